//! One gene's dispersion, by maximising the Cox-Reid adjusted likelihood at fixed means.

use super::gamma::{digamma_less_log, ln_gamma};
use crate::math::{self, larger, ln};

pub const LEAST_DISPERSION: f64 = 1e-8;
/// Fitted means are kept above this, which keeps estimates finite when a group is all zeros.
pub const LEAST_MEAN: f64 = 0.5;

/// The estimate under a design with only an intercept, which uses no labels. `counts` are whole.
pub fn blind_dispersion(counts: &[f64], sizes: &[f64]) -> f64 {
    let samples = counts.len() as f64;
    let normalized: Vec<f64> = counts
        .iter()
        .zip(sizes)
        .map(|(count, size)| count / size)
        .collect();
    let (mean, squares) = math::mean_and_squares(&normalized);
    let fitted = larger(mean, 1.0);
    let rough = math::sum([&normalized], |[value]| (value - fitted).powi(2) - fitted)
        / (fitted * fitted * (samples - 1.0));
    let poisson = mean * math::sum([sizes], |[size]| size.recip()) / samples;
    let moments = (squares / (samples - 1.0) - poisson) / (mean * mean);
    let most = larger(samples, 10.0);
    let start = rough.min(moments).clamp(LEAST_DISPERSION, most);
    let means: Vec<f64> = sizes
        .iter()
        .map(|size| larger(size * mean, LEAST_MEAN))
        .collect();
    Likelihood {
        counts,
        means: &means,
    }
    .maximize(start, most)
}

/// A function of the log dispersion.
struct Likelihood<'a> {
    counts: &'a [f64],
    means: &'a [f64],
}

impl Likelihood<'_> {
    fn maximize(&self, start: f64, most: f64) -> f64 {
        // The likelihood is flat at the floor, so DESeq2's ascent never leaves it.
        if start <= LEAST_DISPERSION {
            return start;
        }
        let bend = math::sum([self.means], |[mean]| {
            0.5 * (mean / (mean + start.recip())).powi(2)
        });
        let best = find_peak(
            |at| slope(self, at),
            start.ln(),
            bend,
            LEAST_DISPERSION.ln(),
            most.ln(),
        );
        // DESeq2 also keeps the start when the gain is this slight.
        let before = value(self, start.ln());
        if value(self, best) - before < 1e-6 * before.abs() {
            start
        } else {
            best.exp()
        }
    }
}

/// Follows `slope` uphill from `start` by secant steps, which fall back on bisection. `bend` is
/// a guess at minus the second derivative.
pub fn find_peak(
    slope: impl Fn(f64) -> f64,
    start: f64,
    mut bend: f64,
    least: f64,
    most: f64,
) -> f64 {
    let (mut below, mut above) = (f64::NEG_INFINITY, f64::INFINITY);
    let (mut at, mut rise) = (start, slope(start));
    for _ in 0..60 {
        *(if rise > 0.0 { &mut below } else { &mut above }) = at;
        let step = if bend > 0.0 {
            (rise / bend).clamp(-2.0, 2.0)
        } else {
            2.0 * rise.signum()
        };
        let next = if (below..=above).contains(&(at + step)) {
            at + step
        } else {
            0.5 * (below + above)
        };
        let next = next.clamp(least, most);
        if (next - at).abs() < 2e-4 {
            return next;
        }
        let next_rise = slope(next);
        bend = (rise - next_rise) / (next - at);
        (at, rise) = (next, next_rise);
    }
    at
}

simd! {
    /// Without the terms that do not depend on the dispersion, as DESeq2 has it.
    fn value(gene: &Likelihood, log_dispersion: f64) -> f64 {
        let shape = (-log_dispersion).exp();
        let mut terms = gene.counts.to_vec();
        math::update(&mut terms, [gene.means], #[inline(always)] |count, [mean]| ln_gamma(count + shape) - (count + shape) * ln(mean + shape));
        let shared = shape * shape.ln() - ln_gamma(shape);
        let information = math::sum([gene.means], |[mean]| mean * shape / (mean + shape));
        math::sum([&terms], |[term]| term + shared) - 0.5 * information.ln()
    }

    fn slope(gene: &Likelihood, log_dispersion: f64) -> f64 {
        let shape = (-log_dispersion).exp();
        let shared = digamma_less_log(shape, shape);
        let mut terms = gene.counts.to_vec();
        math::update(&mut terms, [gene.means], #[inline(always)] |count, [mean]| {
            shared - digamma_less_log(count + shape, mean + shape) + (count - mean) / (mean + shape)
        });
        let likelihood = shape * math::sum([&terms], |[term]| term);
        math::update(&mut terms, [gene.means], |_, [mean]| mean / (mean + shape));
        likelihood + 0.5 * math::dot(&terms, &terms) / math::sum([&terms], |[share]| share)
    }
}
