//! Thins the features of a small node with two classes down to those that may split it best.
//!
//! All pairs of draws are compared for many features at once, which is several times quicker than
//! a histogram for each. The exact search then decides among those left, so trees do not change.

use std::array::from_fn;

use super::split::{Draw, Search};
use crate::aligned::Aligned;

const LANES: usize = 64;
/// Draws are counted in bytes.
const MOST_DRAWS: u32 = u8::MAX as u32;

/// A byte for each of `LANES` features.
type Bytes = Aligned<[u8; LANES]>;

#[derive(Default)]
pub(super) struct Shortlist {
    /// The node's draws in order of class, and the codes of each.
    draws: Vec<Draw>,
    tile: Vec<Bytes>,
    gains: Vec<f32>,
    features: Vec<u32>,
}

impl Shortlist {
    /// The features of `search` that remain, in their order.
    pub fn of<'a>(&'a mut self, search: &Search<'a, '_>) -> &'a [u32] {
        let is_small = search.totals.len() == 2 && search.totals.iter().sum::<u32>() <= MOST_DRAWS;
        if !is_small || search.features.len() < LANES / 2 {
            return search.features;
        }
        search.draws.clone_into(&mut self.draws);
        self.draws.sort_unstable_by_key(|draw| draw.class);
        self.tile.resize(self.draws.len(), Aligned([0; LANES]));
        self.gains.clear();
        for features in search.features.chunks(LANES) {
            self.fill_tile(search, features);
            self.gains
                .extend(&best_gains(search, &self.draws, &self.tile)[..features.len()]);
        }
        // The margin is far above the rounding of single precision.
        let least = self.gains.iter().copied().fold(0.0, f32::max) * (1.0 - 1e-5);
        let scored = search.features.iter().zip(&self.gains);
        self.features.clear();
        self.features
            .extend(scored.filter(|pair| *pair.1 >= least).map(|pair| pair.0));
        &self.features
    }

    /// Eight columns at a time, so that their cache misses overlap.
    fn fill_tile(&mut self, search: &Search, features: &[u32]) {
        for (at, eight) in features.chunks(8).enumerate() {
            let columns: [&[u8]; 8] = from_fn(|lane| {
                search
                    .binned
                    .column(eight[lane.min(eight.len() - 1)] as usize)
            });
            for (codes, draw) in self.tile.iter_mut().zip(&self.draws) {
                let found: [u8; 8] = from_fn(|lane| columns[lane][draw.row as usize]);
                codes[8 * at..][..8].copy_from_slice(&found);
            }
        }
    }
}

/// How many draws go left at each of two cuts. Two, so that the sums need not wait for each other.
#[inline(always)]
fn count_left(draws: &[Draw], tile: &[Bytes], cuts: [&Bytes; 2]) -> [[u8; LANES]; 2] {
    let (mut one, mut other) = ([0u8; LANES], [0u8; LANES]);
    for (codes, draw) in tile.iter().zip(draws) {
        let add = |left: &mut [u8; LANES], cut: &Bytes| {
            for lane in 0..LANES {
                left[lane] += u8::from(codes[lane] <= cut[lane]).wrapping_neg() & draw.count as u8;
            }
        };
        add(&mut one, cuts[0]);
        add(&mut other, cuts[1]);
    }
    // Opaque, or the compiler narrows the loop to suit the caller's.
    std::hint::black_box([one, other])
}

simd! {
    /// Each lane's largest gain, as `split.rs` defines it, or -1 if it has no split.
    fn best_gains(search: &Search, draws: &[Draw], tile: &[Bytes]) -> [f32; LANES] {
        let (firsts, seconds) = (search.totals[0] as f32, search.totals[1] as f32);
        let min_leaf = search.min_leaf as f32;
        let middle = draws.partition_point(|draw| draw.class == 0);
        let mut best = [-1.0; LANES];
        for cuts in tile.chunks(2) {
            let cuts = [&cuts[0], &cuts[cuts.len() - 1]];
            let of_first = count_left(&draws[..middle], &tile[..middle], cuts);
            let of_second = count_left(&draws[middle..], &tile[middle..], cuts);
            for (first, second) in of_first.iter().zip(&of_second) {
                for lane in 0..LANES {
                    let (first, second) = (f32::from(first[lane]), f32::from(second[lane]));
                    let (left, right) = (first + second, firsts + seconds - first - second);
                    let excess = first * seconds - second * firsts;
                    let gain = excess * excess / (left * right);
                    let is_better = (left >= min_leaf) & (right >= min_leaf) & (gain > best[lane]);
                    best[lane] = if is_better { gain } else { best[lane] };
                }
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;
    use rand::Rng;

    use super::super::bins::{BINS, Binned};
    use super::super::split::best_split;
    use super::*;
    use crate::Task;
    use crate::random::stream;

    #[test]
    fn the_best_split_is_among_those_left() {
        for seed in 0..300 {
            let mut random = stream(seed, 0);
            let (rows, levels) = (random.random_range(2..85), random.random_range(1..40));
            let x = Array2::from_shape_fn((rows, 150), |_| random.random_range(0..levels).into());
            let binned = Binned::new(x.view(), &Task::default()).unwrap();
            let mut totals = [0; 2];
            let draw = |row| {
                let (class, count) = (row % 2, random.random_range(1..4));
                totals[class as usize] += count;
                Draw { row, class, count }
            };
            let draws: Vec<Draw> = (0..rows as u32).map(draw).collect();
            let features: Vec<u32> = (0..150).collect();
            let search = Search {
                binned: &binned,
                draws: &draws,
                totals: &totals,
                features: &features,
                min_leaf: random.random_range(1..5),
            };
            let best = |features| {
                let split = best_split(
                    &Search { features, ..search },
                    &mut [0; 2 * BINS],
                    &mut [0; 2],
                );
                split.map(|split| (split.feature, split.bin))
            };
            let mut shortlist = Shortlist::default();
            let left = shortlist.of(&search);
            assert_eq!(best(left), best(&features));
            assert!(rows < 30 || left.len() < 20);
        }
    }
}
