use cellverdict_core::Result;
use cellverdict_core::tsv::{Column, format_rows};
use extendr_api::prelude::*;

use crate::bridge::{respond, run};
use crate::convert::unexpected;

fn column(values: &Robj) -> Result<Column<'_>> {
    if let Some(numbers) = values.as_real_slice() {
        return Ok(Column::Numbers(numbers));
    }
    let cells = values.as_str_iter().ok_or_else(|| unexpected("not text"))?;
    Ok(Column::Text(cells.map(str::as_bytes).collect()))
}

#[extendr]
fn rs_format_tsv(table: List, control: List) -> Robj {
    respond(|| {
        let table: Vec<Robj> = table.values().collect();
        let columns: Vec<Column> = table.iter().map(column).collect::<Result<_>>()?;
        let rows = table.first().map_or(0, Robj::len);
        let text = run(&control, |_| Ok(format_rows(&columns, rows)))?;
        Ok(Raw::from_bytes(&text))
    })
}

extendr_module! {
    mod tsv;
    fn rs_format_tsv;
}
