use cellverdict_core::mtx::read_mtx;
use extendr_api::prelude::*;

use crate::bridge::{respond, run};

#[extendr]
fn rs_read_mtx(path: &str, genes: usize, cells: usize, control: List) -> Robj {
    respond(|| {
        let read = run(&control, |task| read_mtx(path, genes, cells, task))?;
        Ok(list!(
            values = read.values,
            indices = read.indices,
            pointers = read.pointers
        ))
    })
}

extendr_module! {
    mod mtx;
    fn rs_read_mtx;
}
