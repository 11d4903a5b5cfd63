//! Distances from one point to many at once, and k-means on them.

use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;

use crate::aligned::Aligned;
use crate::{Result, Task};

pub(super) const LANES: usize = 32;
pub(super) type Lanes = Aligned<[f32; LANES]>;

/// Row-major points x dimensions.
pub(super) type Points = Array2<f32>;

#[inline(always)]
pub(super) fn point(points: &Points, at: usize) -> &[f32] {
    &points.as_slice().expect("points are row-major")[at * points.ncols()..][..points.ncols()]
}

/// Some points in blocks of `LANES`, each stored dimension by dimension.
pub(super) struct Panel {
    pub members: Vec<u32>,
    lanes: Vec<Lanes>,
    dimensions: usize,
}

impl Panel {
    pub fn new(points: &Points, members: Vec<u32>) -> Self {
        let dimensions = points.ncols();
        // Unused lanes are infinitely far from everything.
        let mut lanes =
            vec![Aligned([f32::INFINITY; LANES]); members.len().div_ceil(LANES) * dimensions];
        for (at, &member) in members.iter().enumerate() {
            let block = &mut lanes[at / LANES * dimensions..];
            for (lanes, &value) in block.iter_mut().zip(point(points, member as usize)) {
                lanes[at % LANES] = value;
            }
        }
        Self {
            members,
            lanes,
            dimensions,
        }
    }

    pub fn all(points: &Points) -> Self {
        Self::new(points, (0..points.nrows() as u32).collect())
    }

    #[inline(always)]
    pub fn blocks(&self) -> usize {
        self.members.len().div_ceil(LANES)
    }

    /// Squared distances. Differences are taken first, so duplicates are at exactly zero.
    #[inline(always)]
    pub fn distances(&self, block: usize, point: &[f32]) -> Lanes {
        let mut sums = [0.0; LANES];
        for (lanes, &value) in self.lanes[block * self.dimensions..].iter().zip(point) {
            for lane in 0..LANES {
                let gap = lanes[lane] - value;
                sums[lane] += gap * gap;
            }
        }
        // Without this barrier, the callers' uses make the compiler cut the lanes into odd pieces.
        std::hint::black_box(Aligned(sums))
    }
}

/// The lanes whose value is below their limit.
#[inline(always)]
pub(super) fn below(values: &Lanes, limits: &[f32; LANES]) -> impl Iterator<Item = usize> + use<> {
    let mut flags = [0u8; LANES];
    for lane in 0..LANES {
        flags[lane] = u8::from(values[lane] < limits[lane]);
    }
    // The product gathers the low bits of eight bytes into the top byte.
    let mut bits = 0;
    for (at, eight) in std::hint::black_box(flags).chunks_exact(8).enumerate() {
        let eight = u64::from_le_bytes(eight.try_into().expect("a chunk of eight"));
        bits |= eight.wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * at);
    }
    std::iter::from_fn(move || {
        let lane = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lane
    })
}

pub(super) fn squared_distance(left: &[f32], right: &[f32]) -> f32 {
    left.iter()
        .zip(right)
        .map(|(left, right)| (left - right) * (left - right))
        .sum()
}

simd! {
    fn nearest(centres: &Panel, point: &[f32]) -> usize {
        let (mut best, mut least) = (0, f32::INFINITY);
        for block in 0..centres.blocks() {
            let distances = centres.distances(block, point);
            for lane in below(&distances, &[least; LANES]) {
                if distances[lane] < least {
                    (best, least) = (block * LANES + lane, distances[lane]);
                }
            }
        }
        best
    }
}

/// The nearest centre of each of the first `n` points.
pub(super) fn assign(
    points: &Points,
    n: usize,
    centres: &Points,
    task: &Task,
) -> Result<Vec<usize>> {
    let centres = Panel::all(centres);
    let home = |at| task.check().map(|()| nearest(&centres, point(points, at)));
    (0..n).into_par_iter().with_min_len(512).map(home).collect()
}

/// Moves `centres` by Lloyd's algorithm on the first `n` points.
pub(super) fn k_means(
    points: &Points,
    n: usize,
    centres: &mut Points,
    rounds: usize,
    task: &Task,
) -> Result<()> {
    for _ in 0..rounds {
        let mut sums = Points::zeros(centres.dim());
        let mut sizes = Array1::<f32>::zeros(centres.nrows());
        for (at, home) in assign(points, n, centres, task)?.into_iter().enumerate() {
            sums.row_mut(home).scaled_add(1.0, &points.row(at));
            sizes[home] += 1.0;
        }
        for (home, mut centre) in centres.axis_iter_mut(Axis(0)).enumerate() {
            if sizes[home] > 0.0 {
                centre.assign(&(&sums.row(home) / sizes[home]));
            }
        }
    }
    Ok(())
}
