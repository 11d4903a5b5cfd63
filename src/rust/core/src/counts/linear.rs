//! Moderated t tests of a linear model's last columns, for every gene. The columns can be any
//! numbers: indicators of classes, or amounts.

use ndarray::{Array2, ArrayView2, s};
use rayon::prelude::*;

use super::design::{Design, Weighted};
use super::moderation::Moderation;
use super::voom::Precision;
use crate::{Result, Task, math};

pub struct Model {
    full: Design,
    /// Without the tested columns.
    pub(super) null: Design,
}

pub struct Fit {
    /// Genes x tested columns; NaN for a gene that the other columns explain in full.
    pub estimates: Array2<f64>,
    pub std_errors: Array2<f64>,
    pub freedom: f64,
    /// Genes x samples: weighted residuals of the null design, of length 1 (or 0, as above).
    pub residuals: Array2<f64>,
    /// Their sums of squares before that scaling.
    pub(super) null_squares: Vec<f64>,
}

struct GeneFit {
    /// Each tested column's coefficient, and its variance at a residual variance of 1.
    effects: Vec<(f64, f64)>,
    squares: f64,
    null_squares: f64,
}

impl Model {
    pub fn new(strata: &[usize], columns: ArrayView2<f64>, tested: usize) -> Self {
        Self {
            full: Design::new(strata, columns),
            null: Design::new(strata, columns.slice(s![.., ..columns.ncols() - tested])),
        }
    }

    pub(super) fn tested(&self) -> usize {
        self.full.slopes() - self.null.slopes()
    }

    /// `values` are genes x samples, row-major.
    pub fn fit_values(&self, values: Array2<f64>, task: &Task) -> Result<Fit> {
        let ones = vec![1.0; self.full.samples];
        let shared = self.full.weigh(&ones);
        self.fit(values, task, |values| fit_gene(self, &shared, values))
    }

    /// As `fit_values`, for those of `log_counts()`.
    pub fn fit_counts(&self, values: Array2<f64>, log_sizes: &[f64], task: &Task) -> Result<Fit> {
        let ones = vec![1.0; self.full.samples];
        let null = self.null.weigh(&ones);
        let Some(precision) = Precision::fit(&values, log_sizes, &null) else {
            return self.fit_values(values, task);
        };
        self.fit(values, task, |values| {
            fit_weighted_gene(self, &null, &precision, values)
        })
    }

    fn fit(
        &self,
        mut values: Array2<f64>,
        task: &Task,
        fit_gene: impl Fn(&mut [f64]) -> GeneFit + Sync,
    ) -> Result<Fit> {
        let rows = values.as_slice_mut().expect("row-major values");
        let genes: Vec<GeneFit> = (rows.par_chunks_mut(self.full.samples))
            .map(|row| task.check().map(|()| fit_gene(row)))
            .collect::<Result<_>>()?;
        let freedom = (self.full.samples - self.full.parameters()) as f64;
        let varying = genes.iter().filter(|gene| gene.null_squares > 0.0);
        let variances: Vec<f64> = varying.map(|gene| gene.squares / freedom).collect();
        let moderation = Moderation::fit(&variances, freedom);
        let table = |entry: &dyn Fn((f64, f64), f64) -> f64| {
            Array2::from_shape_fn((genes.len(), self.tested()), |(gene, column)| {
                let gene = &genes[gene];
                (gene.effects.get(column)).map_or(f64::NAN, |&effect| entry(effect, gene.squares))
            })
        };
        Ok(Fit {
            estimates: table(&|effect, _| effect.0),
            std_errors: table(&|effect, squares| (effect.1 * moderation.variance(squares)).sqrt()),
            freedom: moderation.total_freedom(),
            residuals: values,
            null_squares: genes.iter().map(|gene| gene.null_squares).collect(),
        })
    }
}

#[apply(simd!)]
fn fit_weighted_gene(
    model: &Model,
    null: &Weighted,
    precision: &Precision,
    values: &mut [f64],
) -> GeneFit {
    let mut weights = null.project(values).0;
    precision.weigh(&mut weights);
    fit_gene(model, &model.full.weigh(&weights), values)
}

/// Leaves the gene's row of `Fit::residuals` in `values`.
#[inline(always)]
fn fit_gene(model: &Model, fit: &Weighted, values: &mut [f64]) -> GeneFit {
    let sum_squares = |values: &[f64]| math::sum([values, fit.weights], |[x, w]| w * x * x);
    let rounding = 1e-24 * sum_squares(values);
    let coordinates = fit.sweep(values);
    let squares = sum_squares(values);
    fit.restore(values, &coordinates, model.null.slopes());
    let null_squares = sum_squares(values);
    if null_squares <= rounding {
        values.fill(0.0);
        return GeneFit {
            effects: Vec::new(),
            squares: 0.0,
            null_squares: 0.0,
        };
    }
    let scale = null_squares.recip();
    math::update(values, [fit.weights], |x, [w]| x * (w * scale).sqrt());
    let tested = model.null.slopes()..model.full.slopes();
    GeneFit {
        effects: (tested.map(|column| fit.coefficient(column, &coordinates))).collect(),
        squares,
        null_squares,
    }
}
