//! The best gain of each of many features in a small node with two classes, by comparing all
//! pairs of draws.

use super::split::{Draw, Search};
use crate::aligned::Aligned;

const LANES: usize = 64;

/// A byte for each of `LANES` features.
type Bytes = Aligned<[u8; LANES]>;

#[derive(Default)]
pub(super) struct Pairs {
    /// The node's draws in order of class, and the codes of each.
    draws: Vec<Draw>,
    tile: Vec<Bytes>,
}

impl Pairs {
    pub fn suit(search: &Search) -> bool {
        // Beyond so many distinct rows, histograms are quicker. Draws are counted in bytes.
        let most = 6 + search.binned.bins() / 7;
        let is_small = search.draws.len() <= most && search.size() <= u8::MAX.into();
        is_small && search.totals.len() == 2 && search.features.len() >= LANES / 4
    }

    pub fn add_gains(&mut self, search: &Search, gains: &mut Vec<f32>) {
        search.draws.clone_into(&mut self.draws);
        self.draws.sort_unstable_by_key(|draw| draw.class);
        self.tile.resize(self.draws.len(), Aligned([0; LANES]));
        for (features, upcoming) in search.chunks(LANES) {
            self.fill_tile(search, features);
            gains.extend(&best_gains(search, &self.draws, &self.tile, upcoming)[..features.len()]);
        }
    }

    fn fill_tile(&mut self, search: &Search, features: &[u32]) {
        for (at, eight) in features.chunks(8).enumerate() {
            let columns = search.binned.eight_columns(eight);
            for (codes, draw) in self.tile.iter_mut().zip(&self.draws) {
                let found = columns.map(|column| column[draw.row as usize]);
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
    fn best_gains(
        search: &Search,
        draws: &[Draw],
        tile: &[Bytes],
        upcoming: &[u32],
    ) -> [f32; LANES] {
        let (firsts, seconds) = (search.totals[0] as f32, search.totals[1] as f32);
        let min_leaf = search.min_leaf as f32;
        let middle = draws.partition_point(|draw| draw.class == 0);
        let mut best = [-1.0; LANES];
        let mut upcoming = upcoming.chunks(upcoming.len().div_ceil(tile.len().div_ceil(2)));
        for cuts in tile.chunks(2) {
            search.fetch(upcoming.next().unwrap_or_default());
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
