//! Reads the Matrix Market files of 10x folders: a header, then a line `gene cell value` for
//! each value, counted from 1 and in any order.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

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

/// The text is parsed in pieces of about this many bytes, each while the next one is unpacked.
const PIECE: u64 = 1 << 20;

/// Lines of text, and how many came before them.
struct Lines<'a> {
    rest: &'a [u8],
    number: usize,
}

impl Lines<'_> {
    /// The numbers on the next line that is neither blank nor a comment.
    #[inline(always)]
    fn next(&mut self) -> Result<Option<[f64; 3]>> {
        while !self.rest.is_empty() {
            self.number += 1;
            if self.rest[0] == b'%' {
                self.take_while(|byte| byte != b'\n');
            }
            let numbers = (!self.is_at_end()).then(|| [self.field(), self.field(), self.field()]);
            let is_whole = self.is_at_end();
            self.rest = self.rest.get(1..).unwrap_or_default();
            match numbers {
                None => {}
                Some([Some(gene), Some(cell), Some(value)]) if is_whole => {
                    return Ok(Some([gene, cell, value]));
                }
                _ => return Err(fault(format!("Line {} is not three numbers.", self.number))),
            }
        }
        Ok(None)
    }

    #[inline(always)]
    fn take_while(&mut self, mut test: impl FnMut(u8) -> bool) -> &[u8] {
        let length = self.rest.iter().take_while(|&&byte| test(byte)).count();
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// Skips blanks, and says whether the line ends after them.
    #[inline(always)]
    fn is_at_end(&mut self) -> bool {
        self.take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r'));
        matches!(self.rest.first(), None | Some(b'\n'))
    }

    #[inline(always)]
    fn field(&mut self) -> Option<f64> {
        self.is_at_end();
        // Nearly all are a few digits, which are added up on the way.
        let (mut whole, mut is_digits) = (0i64, true);
        let field = self.take_while(|byte| {
            if byte > b' ' {
                is_digits &= byte.is_ascii_digit();
                whole = whole.wrapping_mul(10).wrapping_add(i64::from(byte & 15));
            }
            byte > b' '
        });
        match is_digits && (1..16).contains(&field.len()) {
            true => Some(whole as f64),
            false => std::str::from_utf8(field).ok()?.parse().ok(),
        }
    }
}

/// Replaces `piece` by the next whole lines.
fn read_piece(text: &mut impl BufRead, piece: &mut Vec<u8>) -> Result<()> {
    piece.clear();
    text.take(PIECE).read_to_end(piece).map_err(fault)?;
    text.read_until(b'\n', piece).map(drop).map_err(fault)
}

/// Returns the number of values that the header promises, and that of its lines.
fn read_header(text: &mut impl BufRead, genes: usize, cells: usize) -> Result<(usize, usize)> {
    let mut line = Vec::new();
    text.read_until(b'\n', &mut line).map_err(fault)?;
    let banner = String::from_utf8_lossy(&line).to_ascii_lowercase();
    if !["%%matrixmarket", "coordinate", "general"]
        .iter()
        .all(|word| banner.contains(word))
    {
        return Err(fault(
            "It is not a general Matrix Market file of coordinates.",
        ));
    }
    let (mut sizes, mut number) = (None, 1);
    while sizes.is_none() && !line.is_empty() {
        line.clear();
        text.read_until(b'\n', &mut line).map_err(fault)?;
        sizes = Lines {
            rest: &line,
            number,
        }
        .next()?;
        number += 1;
    }
    let [rows, columns, promised] = sizes.unwrap_or_default();
    if [rows, columns] != [genes as f64, cells as f64] {
        return Err(fault(format!(
            "It is {rows} x {columns}, but the files beside it list {genes} features and \
             {cells} barcodes."
        )));
    }
    if promised > i32::MAX.into() {
        return Err(fault("It has over 2^31 values, which need an HDF5 file."));
    }
    Ok((promised as usize, number))
}

/// Room for the promised values, if there is any: a damaged header may promise too many.
fn room_for<T>(promised: usize) -> Vec<T> {
    let mut values = Vec::new();
    _ = values.try_reserve_exact(promised);
    values
}

fn parse(
    mut text: impl BufRead + Send,
    genes: usize,
    cells: usize,
    task: &Task,
) -> Result<Columns> {
    let (promised, mut number) = read_header(&mut text, genes, cells)?;
    let (mut values, mut indices, mut owners) =
        (room_for(promised), room_for(promised), room_for(promised));
    let mut add = |piece: &[u8]| {
        let mut lines = Lines {
            rest: piece,
            number,
        };
        while let Some([gene, cell, value]) = lines.next()? {
            let fits =
                |at: f64, most| f64::from(at as u32) == at && (1..=most).contains(&(at as usize));
            if !fits(gene, genes) || !fits(cell, cells) {
                let number = lines.number;
                return Err(fault(format!("An index on line {number} is out of range.")));
            }
            values.push(value);
            indices.push(gene as i32 - 1);
            owners.push(cell as u32 - 1);
        }
        number = lines.number;
        task.check()
    };
    let (mut piece, mut next) = (Vec::new(), Vec::new());
    read_piece(&mut text, &mut piece)?;
    while !piece.is_empty() {
        let (added, read) = rayon::join(|| add(&piece), || read_piece(&mut text, &mut next));
        added.and(read)?;
        std::mem::swap(&mut piece, &mut next);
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
    fn lines_are_whole_and_counted_across_pieces() {
        let body = "2 3 300001\n".to_owned() + &"2 1 12345\n".repeat(300_000);
        assert_eq!(
            read(&(body.clone() + "2 1 12345")).unwrap().values,
            vec![12345.0; 300_001]
        );
        let error = read(&(body + "2 1")).unwrap_err().to_string();
        assert!(error.contains("Line 300004 "), "{error}");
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
            "2 3 1\n1 1 1 1",
            "2 3 1\n1.5 1 1",
            "2 3 1\n1 1 1x",
            "2 3 1\n1 1 1\0",
        ] {
            assert!(read(body).is_err(), "{body}");
        }
    }
}
