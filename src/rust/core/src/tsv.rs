//! Rows of a table as tab-separated text.

use std::io::Write;

use rayon::prelude::*;

pub enum Column<'a> {
    /// Ready to be written as it is.
    Text(Vec<&'a [u8]>),
    Numbers(&'a [f64]),
}

/// The lines of columns that have `rows` values each.
pub fn format_rows(columns: &[Column], rows: usize) -> Vec<u8> {
    let line = |mut text: Vec<u8>, row: usize| {
        for column in columns {
            match column {
                Column::Text(cells) => text.extend_from_slice(cells[row]),
                Column::Numbers(numbers) => push_number(&mut text, numbers[row]),
            }
            text.push(b'\t');
        }
        text.pop();
        text.push(b'\n');
        text
    };
    let pieces: Vec<Vec<u8>> = (0..rows).into_par_iter().fold(Vec::new, line).collect();
    pieces.concat()
}

/// With the fewest digits that give the same number back, and R's names for the others.
fn push_number(text: &mut Vec<u8>, number: f64) {
    let written = match number {
        _ if number.is_nan() => text.write_all(b"NA"),
        f64::INFINITY => text.write_all(b"Inf"),
        f64::NEG_INFINITY => text.write_all(b"-Inf"),
        _ if number.abs() < 1e15 && (number as i64) as f64 == number => {
            write!(text, "{}", number as i64)
        }
        _ => write!(text, "{number:?}"),
    };
    written.expect("a vector takes any text");
}
