//! Rules out most blocks of a list for a query, from byte-sized copies of both.
//!
//! Let a query `q` be `v` from its centre `h`, and a point `x` be `u` from its centre `c`. Then
//! `|q - x|^2 < r` just if `2 v.u - |x - h|^2 > |q - c|^2 - r - |h - c|^2`. Only `v.u` needs both,
//! and it is taken from the bytes. Its greatest error is allowed for, so results do not change.

use std::array::from_fn;

use super::bytes::{BytePanel, ByteRows, Sums};
use super::points::{LANES, Lanes, Panel, TILE, squared_distance};
use crate::aligned::Aligned;

/// Some queries of one centre, and the buffers of their search.
pub(super) struct Sieve<'a> {
    pub queries: &'a [&'a [f32]],
    rows: ByteRows,
    centre: &'a [f32],
    distances: Vec<Lanes>,
    /// For the current list and in the units of `v.u`: what is taken from that for each point, and
    /// the least that may remain for each chosen query.
    costs: Vec<[Sums; 2]>,
    floors: Vec<i16>,
    passed: [Vec<usize>; 2],
}

impl<'a> Sieve<'a> {
    pub fn new(queries: &'a [&'a [f32]], centre: &'a [f32]) -> Self {
        Self {
            queries,
            rows: ByteRows::new(queries, centre),
            centre,
            distances: Vec::new(),
            costs: Vec::new(),
            floors: Vec::new(),
            passed: from_fn(|_| vec![0; queries.len() + 1]),
        }
    }

    /// Turns to a list with this `centre`. `reaches` has `|q - c|^2` and `r` of each chosen query.
    pub fn prepare(
        &mut self,
        panel: &Panel,
        bytes: &BytePanel,
        centre: &[f32],
        reaches: impl Iterator<Item = (f32, f32)>,
    ) {
        let (ours, theirs) = (self.rows.rounding, bytes.rounding);
        let units = 0.5 / (ours.unit * theirs.unit);
        let between = squared_distance(self.centre, centre);
        let error = 2.0 * (ours.error * theirs.length + theirs.error * ours.length);
        // The second term covers single precision.
        let margin = error + 1e-4 * (between + ours.length.powi(2) + theirs.length.powi(2));
        let shift = set_costs(self, panel, units) - between - margin;
        self.floors.clear();
        // Costs and floors are rounded too.
        self.floors.extend(
            reaches.map(|(to_centre, radius)| ((to_centre - radius + shift) * units - 2.0) as i16),
        );
    }

    /// Those of the `chosen` queries that may have a neighbour in each block of a pair.
    pub fn sift(&mut self, bytes: &BytePanel, pair: usize, chosen: &[usize]) -> [&[usize]; 2] {
        let counts = sift(self, bytes, pair, chosen);
        from_fn(|half| &self.passed[half][..counts[half]])
    }
}

simd! {
    /// Costs count from the least squared distance to the queries' centre, which is returned.
    fn set_costs(sieve: &mut Sieve, panel: &Panel, units: f32) -> f32 {
        let Sieve { centre, distances, costs, .. } = sieve;
        distances.clear();
        let mut least = [f32::INFINITY; LANES];
        for block in 0..panel.blocks() {
            let new = panel.distances(block, centre, has_fma!());
            least = from_fn(|lane| if new[lane] < least[lane] { new[lane] } else { least[lane] });
            distances.push(new);
        }
        let least = least.into_iter().fold(f32::INFINITY, f32::min);
        costs.resize(panel.blocks().div_ceil(2), [Aligned([0; LANES]); 2]);
        for (costs, distances) in costs.as_flattened_mut().iter_mut().zip(&*distances) {
            for lane in 0..LANES {
                // Adding 2^23 leaves the nearest whole number in the low bits.
                let cost = ((distances[lane] - least) * units).min(i16::MAX.into());
                costs[lane] = (cost + 8_388_608.0).to_bits() as i16;
            }
        }
        least
    }

    fn sift(sieve: &mut Sieve, bytes: &BytePanel, pair: usize, chosen: &[usize]) -> [usize; 2] {
        let Sieve { rows, costs, floors, passed, .. } = sieve;
        let (costs, mut counts) = (costs[pair], [0; 2]);
        let passed = passed.each_mut().map(Vec::as_mut_slice);
        for (tile, floors) in chosen.chunks(TILE).zip(floors.chunks(TILE)) {
            let last = tile.len() - 1;
            let tile = from_fn(|at| tile[at.min(last)]);
            // SAFETY: the bits are those that this version is compiled for.
            let products = unsafe { bytes.products(pair, rows, tile, vector_bits!()) };
            for at in 0..TILE {
                let floor = floors[at.min(last)];
                for half in 0..2 {
                    let mut any = false;
                    for lane in 0..LANES {
                        any |= products[at][half][lane].saturating_sub(costs[half][lane]) >= floor;
                    }
                    passed[half][counts[half]] = tile[at];
                    counts[half] += usize::from(any & (at <= last));
                }
            }
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::super::points::{Points, point};
    use super::*;
    use crate::random::stream;

    #[test]
    fn a_block_passes_if_it_has_a_neighbor_and_seldom_else() {
        for seed in 0..300 {
            let mut random = stream(seed, 0);
            let dimensions = random.random_range(1..40);
            let is_plain = seed % 3 == 0;
            let mut cloud = |size| {
                let mut extent = || {
                    if is_plain {
                        1.0
                    } else {
                        10f32.powi(random.random_range(-9..3))
                    }
                };
                let (shift, spread) = (extent(), extent());
                let centre = vec![shift * random.random::<f32>(); dimensions];
                let value = || centre[0] + spread * random.random_range(-1.0..1.0);
                (
                    Points::from_shape_simple_fn((size, dimensions), value),
                    centre,
                )
            };
            let ((ours, home), (theirs, centre)) = (cloud(21), cloud(50));
            let queries: Vec<_> = (0..21).map(|at| point(&ours, at)).collect();
            let points: Vec<_> = (0..50).map(|at| point(&theirs, at)).collect();
            let bytes = BytePanel::new(&ByteRows::new(&points, &centre));
            let chosen = Vec::from_iter(0..21);
            let mut sieve = Sieve::new(&queries, &home);
            for (half, block) in points.chunks(LANES).enumerate() {
                let mut passed = |radius: &dyn Fn(f32) -> f32| {
                    let reaches = queries.iter().map(|query| {
                        let all = block.iter().map(|point| squared_distance(query, point));
                        (
                            squared_distance(query, &centre),
                            radius(all.fold(f32::MAX, f32::min)),
                        )
                    });
                    sieve.prepare(&Panel::all(&theirs), &bytes, &centre, reaches);
                    sieve.sift(&bytes, 0, &chosen)[half].to_vec()
                };
                assert_eq!(passed(&|nearest| nearest * 1.000_001), chosen);
                assert!(
                    !is_plain || dimensions < 15 || passed(&|nearest| nearest / 2.0).is_empty()
                );
            }
        }
    }
}
