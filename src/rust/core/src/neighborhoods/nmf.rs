//! Non-negative factors `X ~ H' W` of least squared error, by coordinate descent.

use std::ops::RangeInclusive;

use faer::{Mat, MatRef};
use ndarray::{Array2, ArrayView2, Axis};
use rand::Rng;
use rayon::prelude::*;

use super::pca::{product, stack};
use super::points::{Points, assign, k_means, point, squared_distance};
use crate::basis::as_mat;
use crate::random::stream;
use crate::{Result, Task};

const CELLS: usize = 1024;
const ROUNDS: usize = 200;
const TOLERANCE: f64 = 1e-4;

/// `W'`, of cells x `rank`, scaled so that each row of `H` has length 1.
pub fn nmf(x: ArrayView2<f64>, rank: usize, seed: u64, task: &Task) -> Result<Array2<f64>> {
    let size = 2.0 * (x.mean().unwrap_or(0.0) / rank as f64).sqrt();
    let (x, mut random) = (as_mat(x), stream(seed, rank));
    let mut start = |columns| Mat::from_fn(rank, columns, |_, _| size * random.random::<f64>());
    let mut h = start(x.nrows());
    let firsts = (0..x.ncols()).step_by(CELLS);
    let mut w: Vec<Mat<f64>> = firsts
        .map(|first| start(CELLS.min(x.ncols() - first)))
        .collect();
    let mut first_violation = None;
    for _ in 0..ROUNDS {
        let gram = product(h.as_ref(), h.transpose());
        let parts = w.par_iter_mut().enumerate().map(|(chunk, w)| {
            let x = x.subcols(chunk * CELLS, w.ncols());
            let violation = descend(w, &gram, product(h.as_ref(), x).as_ref());
            let sums = [w.transpose(), x.transpose()].map(|right| product(w.as_ref(), right));
            task.check().map(|()| (violation, sums))
        });
        let (mut gram, mut cross) = (Mat::zeros(rank, rank), Mat::zeros(rank, x.nrows()));
        let mut violation = 0.0;
        for (own, [own_gram, own_cross]) in parts.collect::<Result<Vec<_>>>()? {
            violation += own;
            gram += own_gram;
            cross += own_cross;
        }
        violation += descend(&mut h, &gram, cross.as_ref());
        if violation <= TOLERANCE * *first_violation.get_or_insert(violation) {
            break;
        }
    }
    let lengths: ndarray::Array1<f64> = h.row_iter().map(|row| row.norm_l2()).collect();
    Ok(stack(&w) * lengths)
}

/// One sweep over each column `f` of `factor`, on `f' G f / 2 - c' f` with `f >= 0`. Returns the
/// sum of the projected gradients' sizes.
fn descend(factor: &mut Mat<f64>, gram: &Mat<f64>, cross: MatRef<f64>) -> f64 {
    let mut violation = 0.0;
    // Columns are independent, so taking them innermost keeps the processor's pipeline full.
    for row in (0..gram.nrows()).filter(|&row| gram[(row, row)] > 0.0) {
        let (weights, step) = (gram.col_as_slice(row), gram[(row, row)].recip());
        for column in 0..factor.ncols() {
            let values = factor.col_as_slice_mut(column);
            let fitted: f64 = weights
                .iter()
                .zip(&*values)
                .map(|(left, right)| left * right)
                .sum();
            let gradient = fitted - cross[(row, column)];
            violation += if values[row] == 0.0 {
                -gradient.min(0.0)
            } else {
                gradient.abs()
            };
            values[row] = (values[row] - gradient * step).max(0.0);
        }
    }
    violation
}

/// The rank whose factors, cut by k-means into that many clusters, have the best mean silhouette
/// among the columns of `x`. The time is quadratic in the cells, so pass a sample of them.
pub fn choose_rank(
    x: ArrayView2<f64>,
    ranks: RangeInclusive<usize>,
    seed: u64,
    task: &Task,
) -> Result<usize> {
    let single = |x: ArrayView2<f64>| Points::from_shape_fn(x.dim(), |at| x[at] as f32);
    let (cells, n) = (single(x.t()), x.ncols());
    let distance = |(i, j)| squared_distance(point(&cells, i), point(&cells, j)).sqrt();
    let distances = Array2::from_shape_fn((n, n), distance);
    let mut best = (*ranks.start(), f32::NEG_INFINITY);
    let score = |rank| {
        let factors = single(nmf(x, rank, seed, task)?.view());
        // Each cluster starts from the cell that has most of one factor.
        let top =
            |factor| (0..n).max_by(|&i, &j| factors[[i, factor]].total_cmp(&factors[[j, factor]]));
        let tops: Vec<usize> = (0..rank).filter_map(top).collect();
        let mut centres = factors
            .select(Axis(0), &tops)
            .as_standard_layout()
            .into_owned();
        k_means(&factors, n, &mut centres, 20, task)?;
        Ok((
            rank,
            silhouette(&distances, &assign(&factors, n, &centres, task)?, rank),
        ))
    };
    for scored in ranks
        .into_par_iter()
        .map(score)
        .collect::<Result<Vec<_>>>()?
    {
        best = if scored.1 > best.1 { scored } else { best };
    }
    Ok(best.0)
}

fn silhouette(distances: &Array2<f32>, cluster: &[usize], clusters: usize) -> f32 {
    let mut sizes = vec![0.0; clusters];
    cluster.iter().for_each(|&own| sizes[own] += 1.0);
    let width = |(cell, &own): (usize, &usize)| {
        let mut sums = vec![0.0; clusters];
        distances
            .row(cell)
            .iter()
            .zip(cluster)
            .for_each(|(distance, &to)| sums[to] += distance);
        let others = (0..clusters).filter(|&other| other != own && sizes[other] > 0.0);
        let between = others
            .map(|other| sums[other] / sizes[other])
            .fold(f32::INFINITY, f32::min);
        let within = sums[own] / (sizes[own] - 1.0);
        (between - within) / between.max(within)
    };
    // A cell that is alone in its cluster, or in the only cluster, counts as 0.
    let widths = cluster
        .iter()
        .enumerate()
        .map(width)
        .filter(|width| !width.is_nan());
    widths.sum::<f32>() / cluster.len() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn planted_factors_and_their_number_are_found() {
        let (mut random, task) = (stream(2, 0), Task::default());
        let planted = |(cell, factor)| f64::from(cell % 4 == factor) + 0.1 * random.random::<f64>();
        let weights = Array2::from_shape_fn((400, 4), planted);
        let parts = Array2::from_shape_fn((4, 20), |_| random.random::<f64>().ln().powi(2));
        let cells = weights.dot(&parts);
        assert_eq!(choose_rank(cells.t(), 2..=12, 1, &task).unwrap(), 4);
        let standard =
            |x: Array2<f64>| (&x - x.mean_axis(Axis(0)).unwrap()) / x.std_axis(Axis(0), 0.0);
        let found = standard(nmf(cells.t(), 4, 1, &task).unwrap());
        let correlations = standard(weights).t().dot(&found) / 400.0;
        for of_factor in correlations.rows() {
            assert!(of_factor.iter().any(|&correlation| correlation > 0.98));
        }
    }
}
