//! The weighted negative log-likelihood as a function of the samples' links.

use std::array::from_fn;

use super::lanes::{Lane, bundle};
use crate::math::{exp, larger, ln};

/// With one output the link is the log odds of the second class; otherwise there is a link for
/// each class.
pub struct Loss {
    pub outputs: usize,
    pub total_weight: f64,
    weights: Vec<Lane>,
    classes: Vec<Lane>,
}

impl Loss {
    pub fn new(classes: &[usize], weights: &[f64], outputs: usize) -> Self {
        let classes: Vec<f64> = classes.iter().map(|&class| class as f64).collect();
        Self {
            outputs,
            total_weight: weights.iter().sum(),
            weights: bundle(weights).collect(),
            classes: bundle(&classes).collect(),
        }
    }

    pub fn new_table(&self) -> Vec<Lane> {
        vec![Lane::default(); self.weights.len() * self.outputs]
    }

    /// Returns the loss, and turns the links into its derivatives by them: `w (p - y)`.
    pub fn evaluate(&self, table: &mut [Lane]) -> f64 {
        if self.outputs == 1 {
            logistic(table, self)
        } else {
            multinomial(table, self)
        }
    }

    /// The second derivatives `w p (1 - p)`, kept off zero so that they can scale a step.
    pub fn curvature(&self, residual: &[Lane]) -> Vec<Lane> {
        let rows = residual.chunks_exact(self.outputs).zip(&self.weights);
        let second = |r: f64, w: f64| r.abs() - r * r / larger(w, f64::MIN_POSITIVE) + 1e-9 * w;
        rows.flat_map(|(row, &weights)| row.iter().map(move |lane| lane.zip(weights, second)))
            .collect()
    }
}

simd! {
    fn logistic(table: &mut [Lane], loss: &Loss) -> f64 {
        let mut total = Lane::default();
        for ((link, weight), class) in table.iter_mut().zip(&loss.weights).zip(&loss.classes) {
            let sign = class.map(|class| 1.0 - 2.0 * class);
            let error = link.zip(sign, |link, sign| link * sign);
            let tail = error.map(#[inline(always)] |error| exp(-error.abs()));
            let cost = error.zip(tail, #[inline(always)] |error, tail| larger(error, 0.0) + ln(1.0 + tail));
            let wrong = error.zip(tail, |error, tail| if error > 0.0 { 1.0 } else { tail } / (1.0 + tail));
            total = Lane(from_fn(|i| total.0[i] + weight.0[i] * cost.0[i]));
            *link = Lane(from_fn(|i| weight.0[i] * sign.0[i] * wrong.0[i]));
        }
        total.sum()
    }

    fn multinomial(table: &mut [Lane], loss: &Loss) -> f64 {
        let mut total = Lane::default();
        for ((links, weight), class) in table.chunks_exact_mut(loss.outputs).zip(&loss.weights).zip(&loss.classes) {
            let is_class = |output: usize| class.map(|class| if class == output as f64 { 1.0 } else { 0.0 });
            let top = links.iter().fold(links[0], |top, &link| top.zip(link, larger));
            let (mut mass, mut own) = (Lane::default(), Lane::default());
            for (output, link) in links.iter_mut().enumerate() {
                let (below, truth) = (link.zip(top, |link, top| link - top), is_class(output));
                own = Lane(from_fn(|i| own.0[i] + truth.0[i] * below.0[i]));
                *link = below.map(exp);
                mass = mass.zip(*link, |a, b| a + b);
            }
            let log_mass = mass.map(ln);
            total = Lane(from_fn(|i| total.0[i] + weight.0[i] * (log_mass.0[i] - own.0[i])));
            let share = mass.map(f64::recip);
            for (output, link) in links.iter_mut().enumerate() {
                let truth = is_class(output);
                *link = Lane(from_fn(|i| weight.0[i] * (link.0[i] * share.0[i] - truth.0[i])));
            }
        }
        total.sum()
    }
}
