//! The samples x features matrix, centred and scaled without a copy.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, aview1};
use rayon::prelude::*;

use super::Solution;
use super::sketch::{PADDING, RoundedResidual, Rounding, bound_products, round_column};
use crate::{Error, Result, math};

/// A compressed sparse column matrix.
#[derive(Clone, Copy)]
pub struct Sparse<'a> {
    pub samples: usize,
    pub pointers: &'a [i32],
    pub rows: &'a [i32],
    pub values: &'a [f64],
}

impl<'a> Sparse<'a> {
    pub fn is_whole(&self, features: usize) -> bool {
        self.pointers.len() == features + 1
            && self.pointers[0] == 0
            && self.pointers.is_sorted()
            && [self.rows.len(), self.values.len()] == [self.pointers[features] as usize; 2]
            && self
                .rows
                .iter()
                .map(|&row| row as u32)
                .max()
                .is_none_or(|last| (last as usize) < self.samples)
    }

    #[inline(always)]
    pub fn column(&self, feature: usize) -> (&'a [i32], &'a [f64]) {
        let range = self.pointers[feature] as usize..self.pointers[feature + 1] as usize;
        (&self.rows[range.clone()], &self.values[range])
    }
}

/// A column-major matrix.
#[derive(Clone, Copy)]
pub struct Dense<'a> {
    samples: usize,
    values: &'a [f64],
}

impl<'a> Dense<'a> {
    #[inline(always)]
    pub fn column(&self, feature: usize) -> &'a [f64] {
        &self.values[feature * self.samples..][..self.samples]
    }
}

#[derive(Clone, Copy)]
pub enum Matrix<'a> {
    Dense(Dense<'a>),
    Sparse(Sparse<'a>),
}

impl<'a> Matrix<'a> {
    /// `x` must be column-major and have rows.
    pub fn dense(x: ArrayView2<'a, f64>) -> Self {
        let values = x.reversed_axes().to_slice().expect("a column-major matrix");
        Self::Dense(Dense {
            samples: x.nrows(),
            values,
        })
    }

    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Dense(x) => (x.samples, x.values.len() / x.samples),
            Self::Sparse(x) => (x.samples, x.pointers.len() - 1),
        }
    }

    /// A solution's linear predictor, classes x samples.
    pub fn link(&self, solution: &Solution) -> Array2<f64> {
        let (samples, classes) = (self.shape().0, solution.intercept.len());
        let mut link =
            Array2::from_shape_fn((classes, samples), |(class, _)| solution.intercept[class]);
        for (&feature, row) in solution
            .features
            .iter()
            .zip(solution.coefficients.chunks(classes))
        {
            for (mut link, &coefficient) in link.rows_mut().into_iter().zip(row) {
                match self {
                    Self::Dense(x) => link.scaled_add(coefficient, &aview1(x.column(feature))),
                    Self::Sparse(x) => {
                        let (rows, values) = x.column(feature);
                        for (&row, value) in rows.iter().zip(values) {
                            link[row as usize] += coefficient * value;
                        }
                    }
                }
            }
        }
        link
    }
}

/// The solver sees a column as `(x - center) * factor`.
#[derive(Clone, Copy, Default)]
pub struct Scaling {
    pub center: f64,
    pub factor: f64,
}

pub struct Design<'a> {
    pub matrix: Matrix<'a>,
    pub intercept: bool,
    pub(super) scalings: Vec<Scaling>,
    /// The largest mean that was taken out of a column for the solver's sake alone.
    pub(super) hidden_offset: f64,
    copies: Vec<i8>,
    roundings: Vec<Rounding>,
}

#[derive(Clone, Copy)]
struct Convention {
    centered: bool,
    /// What the sum of squared deviations is divided by, if columns are scaled.
    divisor: Option<f64>,
}

impl Convention {
    #[inline(always)]
    fn scaling(self, mean: f64, squares: f64) -> Scaling {
        let factor = match self.divisor {
            _ if !squares.is_finite() => f64::NAN,
            _ if squares == 0.0 => f64::from(!self.centered),
            Some(divisor) => (divisor / squares).sqrt(),
            None => 1.0,
        };
        Scaling {
            center: if self.centered { mean } else { 0.0 },
            factor,
        }
    }
}

/// Columns in one parallel job: about this many values.
const JOB_VALUES: usize = 1 << 17;

impl<'a> Design<'a> {
    /// Standardises as msgl does: dense columns by their mean and `n - 1` standard deviation,
    /// sparse ones by their population standard deviation alone. An intercept absorbs any
    /// centring, so with one all columns are centred, which only helps the solver.
    pub fn new(matrix: Matrix<'a>, standardize: bool, intercept: bool) -> Result<Self> {
        let (samples, features) = matrix.shape();
        let mut design = Self {
            matrix,
            intercept,
            scalings: vec![Scaling::default(); features],
            hidden_offset: 0.0,
            copies: Vec::new(),
            roundings: Vec::new(),
        };
        match matrix {
            Matrix::Dense(x) => {
                let divisor = standardize.then_some(samples as f64 - 1.0);
                design.sketch_dense(
                    x,
                    Convention {
                        centered: intercept || standardize,
                        divisor,
                    },
                );
            }
            Matrix::Sparse(x) => {
                let convention = Convention {
                    centered: intercept,
                    divisor: standardize.then_some(samples as f64),
                };
                (design.scalings.par_iter_mut().enumerate()).for_each(|(feature, scaling)| {
                    *scaling = sparse_scaling(&x, feature, convention)
                });
            }
        }
        if !(standardize && design.is_sketched()) {
            let offsets = design
                .scalings
                .iter()
                .map(|scaling| (scaling.center * scaling.factor).abs());
            design.hidden_offset = offsets.fold(0.0, f64::max);
        }
        match design
            .scalings
            .iter()
            .position(|scaling| !scaling.factor.is_finite())
        {
            Some(feature) => Err(Error::Input(format!(
                "Column {} of `x` holds NA, NaN, infinite or extreme values.",
                feature + 1
            ))),
            None => Ok(design),
        }
    }

    fn sketch_dense(&mut self, x: Dense, convention: Convention) {
        let stride = x.samples.next_multiple_of(PADDING);
        let job = self.job_size();
        self.copies = vec![0; stride * self.scalings.len()];
        self.roundings = vec![Rounding::default(); self.scalings.len()];
        (
            self.scalings.par_chunks_mut(job),
            self.roundings.par_chunks_mut(job),
            self.copies.par_chunks_mut(job * stride),
        )
            .into_par_iter()
            .enumerate()
            .for_each(|(at, (scalings, roundings, copies))| {
                sketch_columns(&x, at * job, convention, scalings, roundings, copies)
            });
    }

    /// The value in the intercept's column. An uncentred column's gradient is the centred one's
    /// plus its mean times the intercept's; a large value here keeps that second part small.
    pub(super) fn intercept_value(&self) -> f64 {
        (8.0 * self.hidden_offset).max(1.0)
    }

    pub(super) fn job_size(&self) -> usize {
        let (samples, features) = self.matrix.shape();
        let column_length = match self.matrix {
            Matrix::Dense(_) => samples,
            Matrix::Sparse(x) => 8 * x.values.len() / features.max(1),
        };
        JOB_VALUES.div_ceil(column_length + 16)
    }

    pub(super) fn is_sketched(&self) -> bool {
        matches!(self.matrix, Matrix::Dense(_))
    }

    /// Bounds on `|column . residual|` for a range of features, exact unless `is_sketched()`.
    pub(super) fn bound_gradient(
        &self,
        bounds: &mut [f64],
        features: Range<usize>,
        residuals: &Residuals,
    ) {
        if self.is_sketched() {
            let stride = self.copies.len() / self.roundings.len();
            let copies = &self.copies[features.start * stride..features.end * stride];
            return bound_products(
                bounds,
                copies,
                &self.roundings[features],
                &residuals.rounded,
            );
        }
        for (feature, bounds) in features.zip(bounds.chunks_exact_mut(residuals.columns.len())) {
            self.exact_gradient(bounds, feature, residuals);
        }
    }

    /// `|column . residual|` for each output.
    #[inline]
    pub(super) fn exact_gradient(&self, sizes: &mut [f64], feature: usize, residuals: &Residuals) {
        let Scaling { center, factor } = self.scalings[feature];
        for ((size, residual), total) in sizes
            .iter_mut()
            .zip(&residuals.columns)
            .zip(&residuals.totals)
        {
            let product = match &self.matrix {
                Matrix::Dense(x) => centered_dot(x.column(feature), center, residual),
                Matrix::Sparse(x) => {
                    let (rows, values) = x.column(feature);
                    sparse_dot(rows, values, residual) - center * total
                }
            };
            *size = (product * factor).abs();
        }
    }
}

/// The loss's derivative by each sample's link, output by output, ready for a scan.
#[derive(Default)]
pub struct Residuals {
    columns: Vec<Vec<f64>>,
    totals: Vec<f64>,
    rounded: Vec<RoundedResidual>,
}

impl Residuals {
    pub fn new(columns: Vec<Vec<f64>>) -> Self {
        Self {
            totals: columns
                .iter()
                .map(|column| math::sum([column], |[value]| value))
                .collect(),
            rounded: columns
                .iter()
                .map(|column| RoundedResidual::new(column))
                .collect(),
            columns,
        }
    }
}

#[inline(always)]
pub fn sparse_dot(rows: &[i32], values: &[f64], dense: &[f64]) -> f64 {
    let (rows, values) = (rows.chunks_exact(4), values.chunks_exact(4));
    let term = |(&row, value): (&i32, &f64)| value * dense[row as usize];
    let rest: f64 = rows
        .remainder()
        .iter()
        .zip(values.remainder())
        .map(term)
        .sum();
    rows.zip(values).fold(rest, |total, (rows, values)| {
        let pair =
            |at: usize| term((&rows[at], &values[at])) + term((&rows[at + 1], &values[at + 1]));
        total + (pair(0) + pair(2))
    })
}

fn sparse_scaling(x: &Sparse, feature: usize, convention: Convention) -> Scaling {
    let (_, values) = x.column(feature);
    if values.is_empty() {
        return Scaling::default();
    }
    let (mean, squares) = math::mean_and_squares(values);
    let share = values.len() as f64 / x.samples as f64;
    let zeros = (x.samples - values.len()) as f64;
    convention.scaling(mean * share, squares + mean * mean * share * zeros)
}

simd! {
    fn sketch_columns(x: &Dense, first: usize, convention: Convention, scalings: &mut [Scaling], roundings: &mut [Rounding], copies: &mut [i8]) {
        for (at, copy) in copies.chunks_exact_mut(x.samples.next_multiple_of(PADDING)).enumerate() {
            let values = x.column(first + at);
            let (mean, squares) = math::mean_and_squares(values);
            scalings[at] = convention.scaling(mean, squares);
            roundings[at] = round_column(copy, values, scalings[at].center, scalings[at].factor);
        }
    }

    fn centered_dot(values: &[f64], center: f64, residual: &[f64]) -> f64 {
        math::sum([values, residual], |[value, residual]| (value - center) * residual)
    }
}
