//! Replaces each value by a byte that keeps its order, so that no split needs a sort.

use std::array::from_fn;

use ndarray::ArrayView2;
use rayon::prelude::*;

use crate::{Error, Result, Task, math};

pub(super) const BINS: usize = 256;

/// A column with up to 256 distinct values loses nothing. Others are cut at 255 quantiles.
pub struct Binned<'a> {
    pub(super) x: ArrayView2<'a, f64>,
    codes: Vec<u8>,
}

impl<'a> Binned<'a> {
    /// `x` has a row for each sample, and is quickest when column-major.
    pub fn new(x: ArrayView2<'a, f64>, task: &Task) -> Result<Self> {
        let rows = x.nrows();
        if x.is_empty() {
            return Err(Error::Input("A forest needs rows and columns.".into()));
        }
        let mut codes = vec![0; x.len()];
        let columns = codes.par_chunks_mut(rows).enumerate();
        columns.with_min_len(1 + 16_384 / rows).try_for_each_init(
            || (Vec::new(), Vec::new()),
            |(values, sorted), (feature, codes)| {
                values.clear();
                values.extend(x.column(feature));
                if !values
                    .iter()
                    .fold(true, |all, value: &f64| all & value.is_finite())
                {
                    let column = feature + 1;
                    return Err(Error::Input(format!(
                        "Column {column} holds NA, NaN or infinite values."
                    )));
                }
                if rows <= BINS {
                    rank(values, codes);
                } else {
                    cut(values, sorted, codes);
                }
                task.check()
            },
        )?;
        Ok(Self { x, codes })
    }

    #[inline(always)]
    pub(super) fn column(&self, feature: usize) -> &[u8] {
        &self.codes[feature * self.x.nrows()..][..self.x.nrows()]
    }

    /// Columns are read eight at a time, so that their cache misses overlap. If there are fewer
    /// `features`, the last one repeats.
    #[inline(always)]
    pub(super) fn eight_columns(&self, features: &[u32]) -> [&[u8]; 8] {
        from_fn(|at| self.column(features[at.min(features.len() - 1)] as usize))
    }
}

simd! {
    /// Counts the smaller values. For so few, all pairs at once are quicker than a sort. Those at
    /// the floor, such as a gene's zeros, need no comparing.
    fn rank(values: &[f64], codes: &mut [u8]) {
        const LANES: usize = 32;
        let floor = -math::max([values], |[value]| -value);
        let (mut rows, mut above, mut count) = ([0u8; BINS], [0.0; BINS], 0);
        for (row, &value) in values.iter().enumerate() {
            (rows[count], above[count]) = (row as u8, value);
            count += usize::from(value > floor);
        }
        codes.fill(0);
        for (own, rows) in above.chunks_exact(LANES).zip(rows[..count].chunks(LANES)) {
            let mut smaller = [(values.len() - count) as u64; LANES];
            for &other in &above[..count] {
                for lane in 0..LANES {
                    smaller[lane] += u64::from(other < own[lane]);
                }
            }
            for (&row, count) in rows.iter().zip(smaller) {
                codes[usize::from(row)] = count as u8;
            }
        }
    }
}

/// An integer that sorts as the finite value does, and quicker.
#[inline(always)]
fn sort_key(value: f64) -> i64 {
    // Adding zero makes the two zeros one.
    let bits = (value + 0.0).to_bits() as i64;
    bits ^ (bits >> 63) & i64::MAX
}

fn cut(values: &[f64], sorted: &mut Vec<i64>, codes: &mut [u8]) {
    sorted.clear();
    sorted.extend(values.iter().copied().map(sort_key));
    sorted.sort_unstable();
    let mut distinct = 1 + sorted.windows(2).filter(|pair| pair[0] != pair[1]).count();
    // The largest value of each bin. Rows that are left share the bins that are left, so a
    // heavy tie, such as the zeros of a gene, costs one bin only.
    let mut tops = [i64::MAX; BINS];
    let (mut bin, mut held, mut left) = (0, 0, sorted.len());
    for tie in sorted.chunk_by(|left, right| left == right) {
        held += tie.len();
        distinct -= 1;
        if held * (BINS - bin) >= left || distinct < BINS - bin {
            tops[bin] = tie[0];
            (bin, left, held) = (bin + 1, left - held, 0);
        }
    }
    for (code, &value) in codes.iter_mut().zip(values) {
        *code = tops.partition_point(|&top| top < sort_key(value)) as u8;
    }
}
