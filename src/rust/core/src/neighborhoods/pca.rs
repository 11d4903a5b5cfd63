//! Products with a matrix that has a column for each cell, standardised a chunk at a time.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par, Side};
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use serde::Serialize;

use crate::basis::{as_mat, row_gram};
use crate::math::select_where;
use crate::{Error, Result, Task};

const CELLS: usize = 512;
/// The thresholds of `exceedances` are the last three quarters of so many steps.
const STEPS: usize = 400;

pub(super) fn product(left: MatRef<f64>, right: MatRef<f64>) -> Mat<f64> {
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    matmul(&mut product, Accum::Replace, left, right, 1.0, Par::Seq);
    product
}

/// The transposes of the chunks, one below another.
pub(super) fn stack(chunks: &[Mat<f64>]) -> Array2<f64> {
    let cells = chunks.iter().map(Mat::ncols).sum();
    let (rows, width) = chunks[0].shape();
    Array2::from_shape_fn((cells, rows), |(cell, row)| {
        chunks[cell / width][(row, cell % width)]
    })
}

/// The matrix `Z`, of variables x cells.
pub struct Columns<'a> {
    x: MatRef<'a, f64>,
    standardize: bool,
    /// Orthonormal columns: the covariates to regress out of each cell's values.
    covariates: Option<MatRef<'a, f64>>,
}

/// How many cells' coefficients reach each threshold.
#[derive(Serialize)]
pub struct Exceedances {
    pub thresholds: Vec<f64>,
    /// The mean count over the permutations.
    pub expected: Vec<f64>,
}

impl<'a> Columns<'a> {
    /// With `standardize`, each column is centred, freed of the covariates and scaled to sd 1.
    pub fn new(
        x: &'a ArrayView2<f64>,
        standardize: bool,
        covariates: Option<&'a ArrayView2<f64>>,
    ) -> Self {
        Self {
            x: as_mat(x.view()),
            standardize,
            covariates: covariates.map(|basis| as_mat(basis.view())),
        }
    }

    fn chunks(&self) -> usize {
        self.x.ncols().div_ceil(CELLS)
    }

    fn chunk(&self, chunk: usize, task: &Task) -> Result<Mat<f64>> {
        task.check()?;
        let raw = self
            .x
            .subcols(chunk * CELLS, CELLS.min(self.x.ncols() - chunk * CELLS));
        let mut z = raw.to_owned();
        if !self.standardize {
            return Ok(z);
        }
        let n = z.nrows() as f64;
        let means: Vec<f64> = raw.col_iter().map(|column| column.sum() / n).collect();
        for (cell, mean) in means.iter().enumerate() {
            z.col_as_slice_mut(cell)
                .iter_mut()
                .for_each(|value| *value -= mean);
        }
        if let Some(basis) = self.covariates {
            let fitted = product(basis.transpose(), z.as_ref());
            matmul(&mut z, Accum::Add, basis, &fitted, -1.0, Par::Seq);
        }
        for (cell, mean) in means.iter().enumerate() {
            let values = z.col_as_slice_mut(cell);
            let sd = (values.iter().map(|value| value * value).sum::<f64>() / (n - 1.0)).sqrt();
            // What is left of a constant column is rounding.
            let scale = if sd > 1e-10 * mean { 1.0 / sd } else { 0.0 };
            values.iter_mut().for_each(|value| *value *= scale);
        }
        Ok(z)
    }

    /// The first `k` left singular vectors of `Z`, each with its largest entry positive.
    pub fn axes(&self, k: usize, task: &Task) -> Result<Array2<f64>> {
        const PARTS: usize = 8;
        let n = self.x.nrows();
        let parts = (0..PARTS).into_par_iter().map(|part| {
            let mut gram = Mat::zeros(n, n);
            for chunk in (part..self.chunks()).step_by(PARTS) {
                gram += row_gram(self.chunk(chunk, task)?.as_ref());
            }
            Ok(gram)
        });
        let parts = parts.collect::<Result<Vec<Mat<f64>>>>()?;
        let gram = parts.iter().fold(Mat::zeros(n, n), |sum, part| sum + part);
        let eigen = gram.self_adjoint_eigen(Side::Lower);
        let eigen = eigen.map_err(|error| Error::Internal(format!("PCA failed: {error:?}")))?;
        let mut axes = Array2::from_shape_fn((n, k), |(row, axis)| eigen.U()[(row, n - 1 - axis)]);
        for mut axis in axes.columns_mut() {
            let largest = axis.fold(
                0.0,
                |most: f64, &x| if x.abs() > most.abs() { x } else { most },
            );
            axis *= largest.signum();
        }
        Ok(axes)
    }

    /// `Z' directions`, of cells x directions.
    pub fn project(&self, directions: ArrayView2<f64>, task: &Task) -> Result<Array2<f64>> {
        let turned = Mat::from_fn(directions.ncols(), directions.nrows(), |i, j| {
            directions[[j, i]]
        });
        let chunks = (0..self.chunks()).into_par_iter();
        let chunks =
            chunks.map(|chunk| Ok(product(turned.as_ref(), self.chunk(chunk, task)?.as_ref())));
        Ok(stack(&chunks.collect::<Result<Vec<_>>>()?))
    }

    /// Counts the entries of `|Z' null|` that reach `largest` times 100/400, 101/400, ... 399/400.
    pub fn exceedances(
        &self,
        null: ArrayView2<f64>,
        largest: f64,
        task: &Task,
    ) -> Result<Exceedances> {
        let (null, step) = (as_mat(null), largest / STEPS as f64);
        task.plan(self.chunks());
        let count = |chunk| {
            let (z, mut counts) = (self.chunk(chunk, task)?, [0; STEPS]);
            for first in (0..null.ncols()).step_by(128) {
                let some = null.subcols(first, 128.min(null.ncols() - first));
                let coefficients = product(z.transpose(), some);
                for at in 0..some.ncols() {
                    tally(&mut counts, coefficients.col_as_slice(at), step.recip());
                }
                task.check()?;
            }
            task.step().map(|()| counts)
        };
        let counts = (0..self.chunks())
            .into_par_iter()
            .map(count)
            .collect::<Result<Vec<_>>>()?;
        let reached =
            |at: usize| counts.iter().flat_map(|counts| &counts[at..]).sum::<u64>() as f64;
        Ok(Exceedances {
            thresholds: (STEPS / 4..STEPS).map(|at| at as f64 * step).collect(),
            expected: (STEPS / 4..STEPS)
                .map(|at| reached(at) / null.ncols() as f64)
                .collect(),
        })
    }
}

#[apply(simd!)]
fn tally(counts: &mut [u64; STEPS], values: &[f64], steps_per_unit: f64) {
    let step = |value: f64| value.abs() * steps_per_unit;
    select_where(
        [values],
        |[value]| step(value) >= (STEPS / 4) as f64,
        |at| {
            counts[(step(values[at]) as u32 as usize).min(STEPS - 1)] += 1;
        },
    );
}
