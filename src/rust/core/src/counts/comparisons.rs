//! What is asked of the units of one cell type, or of one cell type in one study. Tables in the
//! answers are column-major. The other half is R/donor-tests.R and R/linear-tests.R.

use ndarray::{Array2, ArrayView2, ShapeBuilder};
use serde::{Deserialize, Serialize};

use super::design::Design;
use super::shuffles::strongest;
use super::size_factors::{geometric_mean, size_factors};
use super::stabilizer::stabilize;
use super::voom::{Filter, by_gene, log_counts};
use super::{linear, wald};
use crate::basis::column;
use crate::math::update;
use crate::{Result, Task};

#[derive(Deserialize)]
struct Comparison {
    strata: Vec<usize>,
    /// Units x columns, of which the last few are `tested`.
    columns: Vec<f64>,
    tested: usize,
    /// The units' library sizes, where the counts are only of some genes.
    totals: Option<Vec<f64>>,
}

impl Comparison {
    fn by_unit<'a>(&self, table: &'a [f64]) -> ArrayView2<'a, f64> {
        let shape = (self.strata.len(), table.len() / self.strata.len());
        ArrayView2::from_shape(shape.f(), table).expect("its own shape")
    }
}

fn flat(table: &Array2<f64>) -> Vec<f64> {
    table.t().iter().copied().collect()
}

#[derive(Deserialize)]
pub struct WaldJob {
    comparison: Comparison,
    rows: Vec<usize>,
    cutoff: f64,
}

#[derive(Serialize)]
pub struct WaldTests {
    base_mean: Vec<f64>,
    /// Genes x tested columns, NaN for a gene with only zeros.
    estimate: Vec<f64>,
    std_error: Vec<f64>,
    has_outlier: Vec<bool>,
    trend: &'static str,
    positive_counts: bool,
}

impl WaldJob {
    /// Counts two steps for each gene.
    pub fn run(&self, counts: ArrayView2<f64>, task: &Task) -> Result<WaldTests> {
        let comparison = &self.comparison;
        let (sizes, positive_counts) = match &comparison.totals {
            Some(totals) => {
                let typical = geometric_mean(totals);
                (totals.iter().map(|total| total / typical).collect(), false)
            }
            None => size_factors(counts),
        };
        let model = wald::Model {
            design: &Design::new(&comparison.strata, comparison.by_unit(&comparison.columns)),
            rows: &self.rows,
            sizes: &sizes,
            tested: comparison.tested,
            cutoff: self.cutoff,
        };
        let (tests, trend) = wald::test_genes(counts, &model, task)?;
        let (estimate, std_error) = (0..comparison.tested)
            .flat_map(|at| tests.iter().map(move |test| test.effects.get(at)))
            .map(|effect| effect.copied().unwrap_or((f64::NAN, f64::NAN)))
            .unzip();
        Ok(WaldTests {
            base_mean: tests.iter().map(|test| test.base_mean).collect(),
            estimate,
            std_error,
            has_outlier: tests.iter().map(|test| test.has_outlier).collect(),
            trend,
            positive_counts,
        })
    }
}

#[derive(Deserialize)]
pub struct LinearJob {
    comparison: Comparison,
    /// For counts. Without it the values are logs.
    filter: Option<Filter>,
    /// Units x the tested columns of one shuffled outcome after another.
    outcomes: Vec<f64>,
    keep_residuals: bool,
}

#[derive(Serialize)]
pub struct LinearTests {
    /// Those that pass the filter. The next three tables have a row for each.
    #[serde(with = "crate::one_based")]
    genes: Vec<usize>,
    estimate: Vec<f64>,
    std_error: Vec<f64>,
    residuals: Option<Vec<f64>>,
    base_mean: Vec<f64>,
    freedom: f64,
    strongest: Vec<f64>,
    strongest_freedom: f64,
}

impl LinearJob {
    /// Counts one step.
    pub fn run(&self, values: ArrayView2<f64>, task: &Task) -> Result<LinearTests> {
        let comparison = &self.comparison;
        let columns = comparison.by_unit(&comparison.columns);
        let model = linear::Model::new(&comparison.strata, columns, comparison.tested);
        let (fit, genes, base_mean) = match &self.filter {
            Some(filter) => {
                let counts = log_counts(values, comparison.totals.as_deref(), filter);
                let fit = model.fit_counts(counts.values, &counts.log_sizes, task)?;
                (fit, counts.genes, counts.base_means)
            }
            None => {
                let rows = by_gene(values.dim(), |gene, unit| values[[gene, unit]]);
                let means = rows.rows().into_iter().flat_map(|row| row.mean()).collect();
                let genes = (0..values.nrows()).collect();
                (model.fit_values(rows, task)?, genes, means)
            }
        };
        let shuffled = strongest(&model, &fit, comparison.by_unit(&self.outcomes), task)?;
        task.step()?;
        Ok(LinearTests {
            genes,
            estimate: flat(&fit.estimates),
            std_error: flat(&fit.std_errors),
            residuals: self.keep_residuals.then(|| flat(&fit.residuals)),
            base_mean,
            freedom: fit.freedom,
            strongest: flat(&shuffled.statistics),
            strongest_freedom: shuffled.freedom,
        })
    }
}

#[derive(Deserialize)]
pub struct MomentsJob {
    /// Each unit's, 0 or 1.
    classes: Vec<usize>,
    /// For counts, whose variance is stabilised first: the count at which a gene is expressed.
    least_count: Option<f64>,
}

/// By gene.
#[derive(Serialize)]
pub struct Moments {
    means: Vec<Vec<f64>>,
    /// Of the deviations from the classes' means.
    squares: Vec<f64>,
    /// The units that reach `least_count` or, for logs, that differ from the first.
    expressing: Vec<f64>,
    zeros: Vec<f64>,
}

impl MomentsJob {
    pub fn run(&self, raw: ArrayView2<f64>, task: &Task) -> Result<Moments> {
        let stabilized = self
            .least_count
            .map(|_| stabilize(raw, &size_factors(raw).0));
        let values = stabilized.as_ref().map_or(raw.view(), |x| x.view());
        let [mut squares, mut expressing, mut zeros] = [(); 3].map(|()| vec![0.0; raw.nrows()]);
        let mut means = vec![squares.clone(); 2];
        let sizes = [0, 1].map(|class| self.classes.iter().filter(|&&x| x == class).count() as f64);
        for (unit, &class) in self.classes.iter().enumerate() {
            let (own, first) = (column(raw, unit), column(raw, 0));
            update(&mut zeros, [own], |n, [x]| n + f64::from(x == 0.0));
            update(&mut expressing, [own, first], |n, [x, first]| {
                n + f64::from(self.least_count.map_or(x != first, |least| x >= least))
            });
            update(&mut means[class], [column(values, unit)], |sum, [x]| {
                sum + x
            });
        }
        for (means, size) in means.iter_mut().zip(sizes) {
            update(means, [], |sum, []| sum / size);
        }
        for (unit, &class) in self.classes.iter().enumerate() {
            let parts = [column(values, unit), &means[class]];
            update(&mut squares, parts, |sum, [x, mean]| {
                sum + (x - mean).powi(2)
            });
        }
        task.check().map(|()| Moments {
            means,
            squares,
            expressing,
            zeros,
        })
    }
}
