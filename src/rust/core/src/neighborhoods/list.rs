//! The points of one centre, and how they are offered to queries.

use std::array::from_fn;

use super::bytes::{BytePanel, ByteRows};
use super::points::{LANES, Lanes, Panel, Points, TILE, below, key, key_distance, point};
use super::sieve::Sieve;

/// The nearest points so far. It is trimmed only now and then, which is cheaper than a heap.
pub(super) struct Best {
    pub keys: Vec<u64>,
    k: usize,
    pub radius: f32,
}

impl Best {
    pub fn new(k: usize) -> Self {
        Self {
            keys: Vec::with_capacity(2 * k + LANES),
            k,
            radius: f32::INFINITY,
        }
    }

    #[inline(always)]
    fn offer(&mut self, distances: &Lanes, members: &[u32]) {
        for lane in below(distances, &[self.radius; LANES]) {
            self.keys.push(key(distances[lane], members[lane]));
        }
        if self.keys.len() >= 2 * self.k {
            self.trim();
        }
    }

    pub fn trim(&mut self) {
        if self.keys.len() >= self.k {
            self.radius = key_distance(*self.keys.select_nth_unstable(self.k - 1).1);
            self.keys.truncate(self.k);
        }
    }

    pub fn sorted(mut self) -> Vec<u64> {
        self.trim();
        self.keys.sort_unstable();
        self.keys
    }
}

pub(super) struct List {
    panel: Panel,
    bytes: BytePanel,
}

impl List {
    pub fn new(points: &Points, members: Vec<u32>, centre: &[f32]) -> Self {
        let own: Vec<_> = members
            .iter()
            .map(|&row| point(points, row as usize))
            .collect();
        Self {
            bytes: BytePanel::new(&ByteRows::new(&own, centre)),
            panel: Panel::new(points, members),
        }
    }

    /// Offers every point to the searches of `found` that are `chosen`.
    pub fn scan(&self, queries: &[&[f32]], found: &mut [Best], chosen: &[usize]) {
        (0..self.panel.blocks()).for_each(|block| scan(&self.panel, block, queries, found, chosen));
    }

    /// The same, but quicker for many queries. `to_centre` has their squared distances to `centre`.
    pub fn sift(
        &self,
        sieve: &mut Sieve,
        found: &mut [Best],
        chosen: &[usize],
        centre: &[f32],
        to_centre: &[Lanes],
    ) {
        let reach = |&at: &usize| (to_centre[at / LANES][at % LANES], found[at].radius);
        sieve.prepare(&self.panel, &self.bytes, centre, chosen.iter().map(reach));
        let (queries, blocks) = (sieve.queries, self.panel.blocks());
        for first in (0..blocks).step_by(2) {
            for (block, passed) in (first..blocks).zip(sieve.sift(&self.bytes, first / 2, chosen)) {
                scan(&self.panel, block, queries, found, passed);
            }
        }
    }
}

simd! {
    fn scan(list: &Panel, block: usize, queries: &[&[f32]], found: &mut [Best], chosen: &[usize]) {
        for tile in chosen.chunks(TILE) {
            if tile.iter().all(|&at| found[at].radius == 0.0) {
                continue;
            }
            let points = from_fn(|at| queries[tile[at.min(tile.len() - 1)]]);
            let distances = list.tile(block, points, has_fma!());
            for (&at, distances) in tile.iter().zip(&distances) {
                found[at].offer(distances, &list.members[block * LANES..]);
            }
        }
    }
}
