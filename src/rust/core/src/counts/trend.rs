//! How dispersion falls with the mean of the normalised counts.

use std::array::from_fn;

use super::local_fit::{LocalFit, fit_polynomial};

/// Estimates below this are at the floor, and say nothing about the trend.
pub const LEAST_INFORMATIVE: f64 = 1e-6;
const LEAST_GENES_FOR_CURVE: usize = 10;

#[derive(Clone, Debug)]
pub enum Trend {
    /// `asymptote + extra_poisson / mean`. A constant trend has no second term.
    Parametric { asymptote: f64, extra_poisson: f64 },
    /// The log dispersion against the log mean.
    Local(LocalFit),
}

impl Trend {
    /// Takes `(mean, dispersion)` for each gene. Falls back from the parametric curve to a local
    /// regression and, with only a handful of genes, to a constant.
    pub fn fit(genes: &[(f64, f64)]) -> Self {
        let genes: Vec<(f64, f64)> = genes
            .iter()
            .copied()
            .filter(|gene| gene.1 > LEAST_INFORMATIVE)
            .collect();
        let curve = || fit_parametric(&genes).or_else(|| fit_local(&genes));
        (genes.len() >= LEAST_GENES_FOR_CURVE)
            .then(curve)
            .flatten()
            .unwrap_or_else(|| {
                let mean = genes.iter().map(|gene| gene.1).sum::<f64>() / genes.len().max(1) as f64;
                Self::Parametric {
                    asymptote: mean.max(LEAST_INFORMATIVE),
                    extra_poisson: 0.0,
                }
            })
    }

    pub fn at(&self, mean: f64) -> f64 {
        match self {
            Self::Parametric {
                asymptote,
                extra_poisson,
            } => asymptote + extra_poisson / mean,
            Self::Local(curve) => curve.at(mean.ln()).exp(),
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Parametric {
                extra_poisson: 0.0, ..
            } => "constant",
            Self::Parametric { .. } => "parametric",
            Self::Local(_) => "local",
        }
    }
}

fn fit_parametric(genes: &[(f64, f64)]) -> Option<Trend> {
    let mut line = [0.1, 1.0];
    for _ in 0..11 {
        let near = |&&(mean, dispersion): &&(f64, f64)| {
            (1e-4..15.0).contains(&(dispersion / (line[0] + line[1] / mean)))
        };
        let points: Vec<(f64, f64)> = genes
            .iter()
            .filter(near)
            .map(|&(mean, dispersion)| (mean.recip(), dispersion))
            .collect();
        let (next, converged) = gamma_regression(&points, line)?;
        if !next.iter().all(|&value| value > 0.0) {
            return None;
        }
        let change: f64 = next
            .iter()
            .zip(line)
            .map(|(new, old)| (new / old).ln().powi(2))
            .sum();
        line = next;
        if change < 1e-6 && converged {
            return Some(Trend::Parametric {
                asymptote: line[0],
                extra_poisson: line[1],
            });
        }
    }
    None
}

/// A gamma GLM with the identity link, under the stopping rule of R's `glm()`.
fn gamma_regression(points: &[(f64, f64)], mut line: [f64; 2]) -> Option<([f64; 2], bool)> {
    let deviance = |line: [f64; 2]| -> f64 {
        let ratios = points.iter().map(|(x, y)| y / (line[0] + line[1] * x));
        ratios.map(|ratio| 2.0 * (ratio - 1.0 - ratio.ln())).sum()
    };
    let mut before = deviance(line);
    for _ in 0..25 {
        let mut next = fit_polynomial(
            points
                .iter()
                .map(|&(x, y)| (x, y, (line[0] + line[1] * x).powi(-2))),
        )?;
        // A step to a negative fitted value is halved until there is none.
        let after = (0..25).find_map(|_| {
            let after = deviance(next);
            if !after.is_finite() {
                next = from_fn(|at| 0.5 * (next[at] + line[at]));
            }
            after.is_finite().then_some(after)
        })?;
        line = next;
        if (after - before).abs() < 1e-8 * (after.abs() + 0.1) {
            return Some((line, true));
        }
        before = after;
    }
    Some((line, false))
}

fn fit_local(genes: &[(f64, f64)]) -> Option<Trend> {
    let points: Vec<_> = genes
        .iter()
        .map(|&(mean, dispersion)| (mean.ln(), dispersion.ln(), mean))
        .collect();
    LocalFit::new(&points).map(Trend::Local)
}
