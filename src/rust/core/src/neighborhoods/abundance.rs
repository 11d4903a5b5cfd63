//! The neighbourhood abundance matrix: where each sample's cells end up after a random walk.

use ndarray::{ArrayViewMut2, Axis};
use rayon::prelude::*;
use serde::Deserialize;

use crate::math::sum;
use crate::order::quantile;
use crate::sparse::{SparseMatrix, SparseView};
use crate::{Error, Result, Task};

/// A column for each row of an adjacency matrix `A`. Without values, every edge weighs 1.
pub type Graph<'a> = SparseView<'a, Option<&'a [f64]>>;

impl Graph<'_> {
    fn edges(&self, cell: usize) -> impl Iterator<Item = (usize, f64)> {
        let weight = |at: usize| self.values.map_or(1.0, |weights| weights[at]);
        self.range(cell)
            .map(move |at| (self.indices[at] as usize, weight(at)))
    }
}

#[derive(Deserialize)]
pub struct RandomWalk {
    pub n_samples: usize,
    pub self_weight: f64,
    /// By default the walk ends once the median kurtosis over samples falls by less than 3.
    pub steps: Option<usize>,
}

const CELLS: usize = 256;
const BAND: usize = 16;

/// One cell's abundances of a few samples. The samples walk band by band, so that the cells'
/// values stay in the cache however many samples there are.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Band([f64; BAND]);

/// Fills `values`, in which each sample then sums to 1, and returns the number of steps. A step is
/// `Q <- (A + w I) diag(1 / g) Q`, where `g` holds the column sums of `A + w I`.
pub fn abundance(
    graph: &Graph,
    samples: &[usize],
    walk: &RandomWalk,
    mut values: ArrayViewMut2<f64>,
    task: &Task,
) -> Result<usize> {
    let (n, cells) = (walk.n_samples, samples.len());
    if graph.pointers.len() != cells + 1 {
        return Err(Error::Internal("a graph does not fit its cells".into()));
    }
    if i32::try_from(cells + graph.indices.len()).is_err() {
        return Err(Error::Input("The graph has more than 2^31 edges.".into()));
    }
    let flows = flows(graph, walk.self_weight);
    let mut sizes = vec![0.0; n];
    samples.iter().for_each(|&sample| sizes[sample] += 1.0);
    let blank = |_| vec![Band::default(); cells];
    let mut bands: Vec<_> = (0..n.div_ceil(BAND)).into_par_iter().map(blank).collect();
    for (cell, &sample) in samples.iter().enumerate() {
        bands[sample / BAND][cell].0[sample % BAND] = 1.0 / sizes[sample];
    }
    let (mut next, mut steps, mut before) = (blank(0), 0, f64::INFINITY);
    while steps < walk.steps.unwrap_or(15) {
        for now in &mut bands {
            let chunks = next.par_chunks_mut(CELLS).enumerate();
            chunks.for_each(|(chunk, next)| step(&flows.view(), now, chunk * CELLS, next));
            std::mem::swap(now, &mut next);
            task.check()?;
        }
        steps += 1;
        if walk.steps.is_none() && steps >= 2 {
            let after = median_kurtosis(&bands, n);
            if before - after < 3.0 {
                break;
            }
            before = after;
        }
    }
    let columns = values.axis_iter_mut(Axis(1)).into_par_iter().enumerate();
    columns.for_each(|(cell, mut column)| {
        gather(column.as_slice_mut().expect("column-major"), &bands, cell);
    });
    Ok(steps)
}

/// A column for each cell: the cells that pass it a share of what they have.
fn flows(graph: &Graph, self_weight: f64) -> SparseMatrix {
    let cells = graph.n_rows;
    let mut outflow = vec![self_weight; cells];
    for (to, weight) in (0..cells).flat_map(|cell| graph.edges(cell)) {
        outflow[to] += weight;
    }
    let mut flows = SparseMatrix::new(cells, cells + graph.indices.len());
    for cell in 0..cells {
        let edges = std::iter::once((cell, self_weight)).chain(graph.edges(cell));
        flows.push_column(edges.map(|(from, weight)| (from as i32, weight / outflow[from])));
    }
    flows
}

#[apply(simd!)]
fn step(flows: &SparseView, now: &[Band], first: usize, next: &mut [Band]) {
    for (cell, next) in (first..).zip(next) {
        let mut sums = [0.0; BAND];
        for (from, share) in flows.entries(cell) {
            for (sum, value) in sums.iter_mut().zip(&now[from].0) {
                *sum += share * value;
            }
        }
        *next = Band(sums);
    }
}

#[inline(always)]
fn gather(values: &mut [f64], bands: &[Vec<Band>], cell: usize) {
    for (values, band) in values.chunks_mut(BAND).zip(bands) {
        values.copy_from_slice(&band[cell].0[..values.len()]);
    }
}

fn median_kurtosis(bands: &[Vec<Band>], n: usize) -> f64 {
    let of_cell = |values: &mut Vec<f64>, cell| {
        gather(values, bands, cell);
        kurtosis(values)
    };
    let cells = (0..bands[0].len()).into_par_iter();
    let mut all: Vec<f64> = cells.map_init(|| vec![0.0; n], of_cell).collect();
    quantile(&mut all, 0.5).unwrap_or(1.0)
}

#[apply(simd!)]
fn kurtosis(values: &[f64]) -> f64 {
    let mean = sum([values], |[x]| x) / values.len() as f64;
    let second = sum([values], |[x]| (x - mean).powi(2));
    match second > 0.0 {
        true => values.len() as f64 * sum([values], |[x]| (x - mean).powi(4)) / second.powi(2),
        false => 1.0,
    }
}
