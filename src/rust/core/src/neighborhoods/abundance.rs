//! The neighbourhood abundance matrix: where each sample's cells end up after a random walk.

use ndarray::{Array2, ArrayView2, Axis, ShapeBuilder};
use rayon::prelude::*;
use serde::Deserialize;

use crate::order::quantile;
use crate::{Error, Result, Task};

/// The rows of an adjacency matrix `A`, compressed.
pub struct Graph<'a> {
    pub pointers: &'a [i32],
    pub neighbors: &'a [i32],
    /// 1 for every edge if absent.
    pub weights: Option<&'a [f64]>,
}

impl Graph<'_> {
    #[inline(always)]
    fn edges(&self, cell: usize) -> impl Iterator<Item = (usize, f64)> {
        let range = self.pointers[cell] as usize..self.pointers[cell + 1] as usize;
        range.map(|at| {
            (
                self.neighbors[at] as usize,
                self.weights.map_or(1.0, |all| all[at]),
            )
        })
    }
}

#[derive(Deserialize)]
pub struct Walk {
    pub n_samples: usize,
    pub self_weight: f64,
    /// By default the walk ends once the median kurtosis over samples falls by less than 3.
    pub steps: Option<usize>,
}

const CELLS: usize = 1024;

/// The abundance matrix, in which each sample sums to 1, and the number of steps. A step is
/// `Q <- (A + w I) diag(1 / g) Q`, where `g` holds the column sums of `A + w I`.
pub fn abundance(
    graph: &Graph,
    samples: &[usize],
    walk: &Walk,
    task: &Task,
) -> Result<(Array2<f64>, usize)> {
    let (n, cells) = (walk.n_samples, samples.len());
    if graph.pointers.len() != cells + 1 {
        return Err(Error::Internal("a graph does not fit its cells".into()));
    }
    let mut outflow = vec![walk.self_weight; cells];
    let mut sizes = vec![0.0; n];
    for (cell, &sample) in samples.iter().enumerate() {
        graph
            .edges(cell)
            .for_each(|(to, weight)| outflow[to] += weight);
        sizes[sample] += 1.0;
    }
    let share: Vec<f64> = outflow.iter().map(|total| 1.0 / total).collect();
    let (mut now, mut next) = (vec![0.0; n * cells], vec![0.0; n * cells]);
    for (cell, &sample) in samples.iter().enumerate() {
        now[cell * n + sample] = 1.0 / sizes[sample];
    }
    let (mut steps, mut before) = (0, f64::INFINITY);
    while steps < walk.steps.unwrap_or(15) {
        next.par_chunks_mut(n * CELLS)
            .enumerate()
            .try_for_each(|(chunk, next)| {
                step(graph, walk, &share, &now, chunk * CELLS, next);
                task.check()
            })?;
        std::mem::swap(&mut now, &mut next);
        steps += 1;
        if walk.steps.is_none() && steps >= 2 {
            let after = median_kurtosis(&now, n);
            if before - after < 3.0 {
                break;
            }
            before = after;
        }
    }
    let matrix = Array2::from_shape_vec((n, cells).f(), now).expect("the shape is the length");
    Ok((matrix, steps))
}

simd! {
    fn step(graph: &Graph, walk: &Walk, share: &[f64], now: &[f64], first: usize, next: &mut [f64]) {
        let n = walk.n_samples;
        for (cell, next) in (first..).zip(next.chunks_mut(n)) {
            let stays = walk.self_weight * share[cell];
            for (next, now) in next.iter_mut().zip(&now[cell * n..]) {
                *next = stays * now;
            }
            for (from, weight) in graph.edges(cell) {
                let flow = weight * share[from];
                for (next, now) in next.iter_mut().zip(&now[from * n..]) {
                    *next += flow * now;
                }
            }
        }
    }
}

fn median_kurtosis(abundance: &[f64], n: usize) -> f64 {
    let kurtosis = |values: &[f64]| {
        let mean = values.iter().sum::<f64>() / n as f64;
        let squares = values.iter().map(|value| (value - mean) * (value - mean));
        let (second, fourth) = squares.fold((0.0, 0.0), |sums, x| (sums.0 + x, sums.1 + x * x));
        if second > 0.0 {
            n as f64 * fourth / (second * second)
        } else {
            1.0
        }
    };
    let mut all: Vec<f64> = abundance.par_chunks(n).map(kurtosis).collect();
    quantile(&mut all, 0.5).unwrap_or(1.0)
}

/// For each column of `neighbors`, the mean of those rows of `features`.
pub fn neighbor_means(
    features: ArrayView2<f64>,
    neighbors: ArrayView2<i32>,
    task: &Task,
) -> Result<Array2<f64>> {
    let features = features.as_standard_layout();
    let mut means = Array2::zeros((neighbors.ncols(), features.ncols()));
    let rows = means.axis_iter_mut(Axis(0)).into_par_iter().enumerate();
    rows.try_for_each(|(cell, mut mean)| {
        for &neighbor in neighbors.column(cell) {
            mean += &features.row(neighbor as usize);
        }
        mean /= neighbors.nrows() as f64;
        task.check()
    })?;
    Ok(means)
}
