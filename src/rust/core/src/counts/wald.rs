//! Wald tests of a design's last columns, for every gene.

use std::f64::consts::LOG2_E;

use ndarray::ArrayView2;
use rayon::prelude::*;

use super::ascent::Posterior;
use super::design::Design;
use super::dispersion::{LEAST_MEAN, Likelihood, normalize, rough_dispersion, scale_means};
use super::glm::Regression;
use super::outliers::{Outliers, Verdict};
use super::prior::Prior;
use crate::{Result, Task, math};

pub struct Model<'a> {
    pub design: &'a Design,
    /// Numbers each sample's distinct row of the design, from 0.
    pub rows: &'a [usize],
    pub sizes: &'a [f64],
    /// How many of the last columns are tested.
    pub tested: usize,
    /// The Cook's distance above which a count is an outlier.
    pub cutoff: f64,
}

pub struct GeneTest {
    pub base_mean: f64,
    /// The log2 fold change of each tested column, and its standard error. None for all zeros.
    pub effects: Vec<(f64, f64)>,
    pub has_outlier: bool,
}

/// What is known of a gene before the others are heard.
struct Estimate {
    counts: Vec<f64>,
    means: Vec<f64>,
    base_mean: f64,
    dispersion: f64,
}

/// `counts` are whole, genes x samples. Also returns the name of the dispersion trend.
pub fn test_genes(
    counts: ArrayView2<f64>,
    model: &Model,
    task: &Task,
) -> Result<(Vec<GeneTest>, &'static str)> {
    let parameters = model.design.parameters();
    let tester = Tester {
        model,
        log_sizes: model.sizes.iter().map(|size| size.ln()).collect(),
        outliers: Outliers::new(model.sizes, model.rows, parameters, model.cutoff),
        is_saturated: model.rows.iter().max() == Some(&(parameters - 1)),
    };
    let estimates: Vec<Option<Estimate>> = (0..counts.nrows())
        .into_par_iter()
        .map(|gene| {
            task.step()
                .map(|()| tester.estimate(counts.row(gene).to_vec()))
        })
        .collect::<Result<_>>()?;
    let expressed = estimates.iter().flatten();
    let points: Vec<_> = expressed
        .map(|gene| (gene.base_mean, gene.dispersion))
        .collect();
    let prior = Prior::fit(&points, model.design.samples - parameters);
    let tests = estimates
        .into_par_iter()
        .map(|gene| task.step().map(|()| tester.test(gene, &prior, true)))
        .collect::<Result<_>>()?;
    Ok((tests, prior.trend.name()))
}

struct Tester<'a> {
    model: &'a Model<'a>,
    log_sizes: Vec<f64>,
    outliers: Outliers<'a>,
    /// Whether each distinct row has a parameter, so that group means are the fit.
    is_saturated: bool,
}

impl Tester<'_> {
    fn regression<'a>(&'a self, counts: &'a [f64], dispersion: f64) -> Regression<'a> {
        Regression {
            design: self.model.design,
            counts,
            log_sizes: &self.log_sizes,
            dispersion,
        }
    }

    fn posterior<'a>(&'a self, counts: &'a [f64], means: &'a [f64]) -> Posterior<'a> {
        let design = Some(self.model.design);
        Posterior {
            likelihood: Likelihood {
                counts,
                means,
                design,
            },
            center: 0.0,
            precision: 0.0,
        }
    }

    fn estimate(&self, counts: Vec<f64>) -> Option<Estimate> {
        let Model { design, sizes, .. } = self.model;
        let normalized = normalize(&counts, sizes);
        let base_mean = math::sum([&normalized], |[value]| value) / sizes.len() as f64;
        if base_mean == 0.0 {
            return None;
        }
        let mut means = design.weigh(&vec![1.0; sizes.len()]).project(&normalized).0;
        let start = rough_dispersion(&normalized, &means, sizes, design.parameters());
        if self.is_saturated {
            scale_means(&mut means, sizes);
        } else {
            let regression = self.regression(&counts, start);
            means = regression.means(&regression.fit(), LEAST_MEAN);
        }
        Some(Estimate {
            dispersion: self.posterior(&counts, &means).estimate(start),
            counts,
            means,
            base_mean,
        })
    }

    /// With `screen`, a gene whose outliers could be replaced is tested again, once.
    fn test(&self, gene: Option<Estimate>, prior: &Prior, screen: bool) -> GeneTest {
        let Some(gene) = gene else {
            return GeneTest {
                base_mean: 0.0,
                effects: Vec::new(),
                has_outlier: false,
            };
        };
        let expected = prior.trend.at(gene.base_mean);
        let dispersion = if prior.is_exceeded(gene.dispersion, expected) {
            gene.dispersion
        } else {
            let posterior = Posterior {
                center: expected.ln(),
                precision: prior.variance.recip(),
                ..self.posterior(&gene.counts, &gene.means)
            };
            posterior.shrink(gene.dispersion)
        };
        let regression = self.regression(&gene.counts, dispersion);
        let mut links = regression.fit();
        let means = regression.means(&links, 0.0);
        let weights = regression.weights(&means);
        let fit = self.model.design.weigh(&weights);
        let verdict = if screen {
            self.outliers.judge(&gene.counts, &means, &fit.leverages())
        } else {
            Verdict::default()
        };
        if let Some(mended) = verdict.mended {
            return GeneTest {
                has_outlier: verdict.flagged,
                ..self.test(self.estimate(mended), prior, false)
            };
        }
        let coordinates = fit.sweep(&mut links);
        let effect = |column| {
            let (estimate, variance) = fit.coefficient(column, &coordinates);
            (LOG2_E * estimate, LOG2_E * variance.sqrt())
        };
        let slopes = self.model.design.slopes();
        GeneTest {
            base_mean: gene.base_mean,
            effects: (slopes - self.model.tested..slopes).map(effect).collect(),
            has_outlier: verdict.flagged,
        }
    }
}
