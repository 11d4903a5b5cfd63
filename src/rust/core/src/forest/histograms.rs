//! The best gain of each of many features in a node of middle size, from histograms that lie side
//! by side, so that one pass over the bins serves them all.

use super::bins::BINS;
use super::split::{Draw, Search};
use crate::aligned::Aligned;

const LANES: usize = 16;
/// With fewer distinct rows, visiting only the bins that they fill is quicker.
const LEAST_ROWS: usize = 24;
/// The products of two counts are exact in single precision.
const MOST_DRAWS: u32 = 1 << 12;

#[derive(Default)]
pub(super) struct Histograms {
    /// For each class. They are left empty.
    counts: Vec<Aligned<[[u16; LANES]; BINS]>>,
    left: Vec<Aligned<[f32; LANES]>>,
}

impl Histograms {
    pub fn suit(search: &Search) -> bool {
        let is_middling = search.draws.len() >= LEAST_ROWS && search.size() <= MOST_DRAWS;
        is_middling && search.totals.len() <= 8 && search.features.len() >= LANES / 2
    }

    pub fn add_gains(&mut self, search: &Search, gains: &mut Vec<f32>) {
        let classes = search.totals.len();
        self.counts.resize(classes, Aligned([[0; LANES]; BINS]));
        self.left.resize(classes, Aligned([0.0; LANES]));
        for features in search.features.chunks(LANES) {
            self.tally(search, features);
            gains.extend(&best_gains(search, self)[..features.len()]);
        }
    }

    fn tally(&mut self, search: &Search, features: &[u32]) {
        for (first, eight) in [0, 8].into_iter().zip(features.chunks(8)) {
            let columns = search.binned.eight_columns(eight);
            for &Draw { row, class, count } in search.draws {
                let counts = &mut self.counts[class as usize];
                let bins = columns.map(|column| usize::from(column[row as usize]));
                for (lane, bin) in bins.into_iter().enumerate() {
                    counts[bin][(first + lane) % LANES] += count as u16;
                }
            }
        }
    }
}

simd! {
    /// Each lane's largest gain, as `split.rs` defines it, or -1 if it has no split.
    fn best_gains(search: &Search, histograms: &mut Histograms) -> [f32; LANES] {
        let Histograms { counts, left } = histograms;
        // With a length known at compile time, the running counts stay in registers.
        match left.len() {
            2 => scan(search, &mut counts[..2], &mut [Aligned([0.0; LANES]); 2]),
            _ => scan(search, counts, left),
        }
    }
}

#[inline(always)]
fn scan(
    search: &Search,
    counts: &mut [Aligned<[[u16; LANES]; BINS]>],
    left: &mut [Aligned<[f32; LANES]>],
) -> [f32; LANES] {
    let (size, min_leaf) = (search.size() as f32, search.min_leaf as f32);
    let totals = &search.totals[..left.len()];
    left.fill(Aligned([0.0; LANES]));
    let mut best = [-1.0; LANES];
    for bin in 0..search.binned.x.nrows().min(BINS) {
        let (mut on_left, mut contrast) = ([0.0; LANES], [0.0; LANES]);
        for (left, counts) in left.iter_mut().zip(&mut *counts) {
            let counts = std::mem::take(&mut counts[bin]);
            for lane in 0..LANES {
                left[lane] += f32::from(counts[lane]);
                on_left[lane] += left[lane];
            }
        }
        for (left, &total) in left.iter().zip(totals) {
            for lane in 0..LANES {
                let excess = left[lane] * size - on_left[lane] * total as f32;
                contrast[lane] += excess * excess;
            }
        }
        for lane in 0..LANES {
            let (left, right) = (on_left[lane], size - on_left[lane]);
            let gain = contrast[lane] / (left * right);
            let gain = if (left >= min_leaf) & (right >= min_leaf) {
                gain
            } else {
                -1.0
            };
            best[lane] = if gain > best[lane] { gain } else { best[lane] };
        }
    }
    std::hint::black_box(best)
}
