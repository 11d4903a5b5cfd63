//! Reads the Matrix Market files of 10x folders: a header, then a line `gene cell value` for
//! each value, counted from 1 and in any order.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::str::FromStr;

use flate2::bufread::MultiGzDecoder;

use crate::{Error, Result, Task};

/// A sparse matrix, cell by cell.
#[derive(Debug, PartialEq)]
pub struct Columns {
    pub values: Vec<f64>,
    pub indices: Vec<i32>,
    pub pointers: Vec<i32>,
}

/// Reads a file, gzipped if its name says so, that must have this many genes and cells.
pub fn read_mtx(path: &str, genes: usize, cells: usize, task: &Task) -> Result<Columns> {
    let file = BufReader::with_capacity(1 << 16, File::open(path).map_err(fault)?);
    match path.ends_with(".gz") {
        true => {
            let text = BufReader::with_capacity(1 << 16, MultiGzDecoder::new(file));
            parse(text, genes, cells, task)
        }
        false => parse(file, genes, cells, task),
    }
}

fn fault(what: impl std::fmt::Display) -> Error {
    Error::Input(what.to_string())
}

struct Lines<R> {
    text: R,
    line: String,
    number: usize,
}

impl<R: BufRead> Lines<R> {
    /// The next line that is neither blank nor a comment, as two positions and a third field.
    fn next<T: FromStr>(&mut self) -> Result<Option<(usize, usize, T)>> {
        loop {
            self.line.clear();
            self.number += 1;
            if self.text.read_line(&mut self.line).map_err(fault)? == 0 {
                return Ok(None);
            }
            if !self.line.starts_with('%') && !self.line.trim_ascii().is_empty() {
                break;
            }
        }
        let mut fields = self.line.split_ascii_whitespace();
        let mut parsed = || {
            let (gene, cell) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
            let third = fields.next()?.parse().ok()?;
            fields.next().is_none().then_some((gene, cell, third))
        };
        let malformed = || fault(format!("Line {} is not three numbers.", self.number));
        parsed().map(Some).ok_or_else(malformed)
    }
}

fn parse(mut text: impl BufRead, genes: usize, cells: usize, task: &Task) -> Result<Columns> {
    let mut line = String::new();
    text.read_line(&mut line).map_err(fault)?;
    let banner = line.to_ascii_lowercase();
    if !["%%matrixmarket", "coordinate", "general"]
        .iter()
        .all(|word| banner.contains(word))
    {
        return Err(fault(
            "It is not a general Matrix Market file of coordinates.",
        ));
    }
    let mut lines = Lines {
        text,
        line,
        number: 1,
    };
    let (rows, columns, promised) = lines.next::<usize>()?.unwrap_or_default();
    if (rows, columns) != (genes, cells) {
        return Err(fault(format!(
            "It is {rows} x {columns}, but the files beside it list {genes} features and \
             {cells} barcodes."
        )));
    }
    if promised > i32::MAX as usize {
        return Err(fault("It has over 2^31 values, which need an HDF5 file."));
    }
    let (mut values, mut indices, mut owners) = (Vec::new(), Vec::new(), Vec::new());
    while let Some((gene, cell, value)) = lines.next()? {
        task.check()?;
        if !(1..=genes).contains(&gene) || !(1..=cells).contains(&cell) {
            let number = lines.number;
            return Err(fault(format!("An index on line {number} is out of range.")));
        }
        values.push(value);
        indices.push(gene as i32 - 1);
        owners.push(cell as u32 - 1);
    }
    if values.len() != promised {
        let found = values.len();
        return Err(fault(format!(
            "It has {found} values, not the {promised} of its header."
        )));
    }
    Ok(by_cell(values, indices, &owners, cells))
}

/// A counting sort, which files from Cell Ranger do not need.
fn by_cell(values: Vec<f64>, indices: Vec<i32>, owners: &[u32], cells: usize) -> Columns {
    let mut pointers = vec![0; cells + 1];
    for &cell in owners {
        pointers[cell as usize + 1] += 1;
    }
    for cell in 0..cells {
        pointers[cell + 1] += pointers[cell];
    }
    if owners.is_sorted() {
        return Columns {
            values,
            indices,
            pointers,
        };
    }
    let mut next = pointers.clone();
    let mut sorted = Columns {
        values: values.clone(),
        indices: indices.clone(),
        pointers,
    };
    for (from, &cell) in owners.iter().enumerate() {
        let to = next[cell as usize] as usize;
        (sorted.values[to], sorted.indices[to]) = (values[from], indices[from]);
        next[cell as usize] += 1;
    }
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(body: &str) -> Result<Columns> {
        let text = format!("%%MatrixMarket matrix coordinate real general\n%\n{body}");
        parse(text.as_bytes(), 2, 3, &Task::default())
    }

    #[test]
    fn entries_may_come_in_any_order() {
        let expected = Columns {
            values: vec![1.5, 40.0, 7.0],
            indices: vec![1, 0, 1],
            pointers: vec![0, 1, 1, 3],
        };
        assert_eq!(
            read("2 3 3\r\n1 3 4e1\n2 1 1.5\n\n2 3 7").unwrap(),
            expected
        );
    }

    #[test]
    fn damage_is_an_error() {
        for body in [
            "",
            "3 2 0",
            "2 3 2\n1 1 1",
            "2 3 1\n3 1 1",
            "2 3 1\n1 0 1",
            "2 3 1\n1 1",
        ] {
            assert!(read(body).is_err(), "{body}");
        }
    }
}
