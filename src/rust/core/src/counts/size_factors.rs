//! Median-ratio size factors against a frozen reference.

use ndarray::ArrayView2;
use rayon::prelude::*;
use serde::Deserialize;

use crate::math::{self, ln};
use crate::order::middle_pair;

/// With fewer genes that are positive in every profile, their median ratio is not to be trusted.
const LEAST_COMPLETE_GENES: usize = 30;

#[derive(Clone, Debug, Deserialize)]
pub struct MedianRatio {
    /// One over each gene's geometric mean, or 0 for a gene that is no part of the reference.
    pub inverse_reference: Vec<f64>,
    /// Whether genes with zeros take part too: DESeq2's "poscounts".
    pub positive_counts: bool,
}

/// Adds up the logarithms of the training profiles.
pub struct ReferenceSums {
    logs: Vec<f64>,
    positives: Vec<f64>,
    profiles: f64,
}

impl ReferenceSums {
    pub fn new(genes: usize) -> Self {
        Self {
            logs: vec![0.0; genes],
            positives: vec![0.0; genes],
            profiles: 0.0,
        }
    }

    pub fn add(&mut self, counts: &[f64]) {
        add_logs(&mut self.logs, &mut self.positives, counts);
        self.profiles += 1.0;
    }

    pub fn finish(self) -> MedianRatio {
        let complete = self
            .positives
            .iter()
            .filter(|&&count| count == self.profiles)
            .count();
        let positive_counts = complete < LEAST_COMPLETE_GENES.min(self.logs.len().div_ceil(2));
        let needed = if positive_counts { 1.0 } else { self.profiles };
        let inverse = |(log, &count): (&f64, &f64)| {
            if count >= needed {
                (-log / self.profiles).exp()
            } else {
                0.0
            }
        };
        MedianRatio {
            inverse_reference: self.logs.iter().zip(&self.positives).map(inverse).collect(),
            positive_counts,
        }
    }
}

simd! {
    fn add_logs(logs: &mut [f64], positives: &mut [f64], counts: &[f64]) {
        math::update(logs, [counts], #[inline(always)] |log, [count]| log + ln(if count > 0.0 { count } else { 1.0 }));
        math::update(positives, [counts], |seen, [count]| seen + f64::from(count > 0.0));
    }
}

impl MedianRatio {
    /// The median, on the log scale, of a profile's ratios to the reference. Zero and unmeasured
    /// (NaN) counts take no part, and `None` says that nothing else was left.
    pub fn size(&self, counts: &[f64]) -> Option<f64> {
        let mut ratios = vec![0.0; counts.len()];
        let mut used = 0;
        for (count, inverse) in counts.iter().zip(&self.inverse_reference) {
            ratios[used] = count * inverse;
            used += usize::from(ratios[used] > 0.0);
        }
        middle_pair(&mut ratios[..used]).map(|(low, high)| (low * high).sqrt())
    }

    /// The training profiles' sizes are relative already, unless zeros were skipped: then this
    /// rescales them, and all later ones, to a geometric mean of 1.
    pub fn calibrate(&mut self, sizes: &mut [f64]) {
        if self.positive_counts {
            let typical = geometric_mean(sizes);
            sizes
                .iter_mut()
                .chain(&mut self.inverse_reference)
                .for_each(|value| *value /= typical);
        }
    }
}

/// The size factors of genes x profiles, none of them empty, and whether zeros had to be skipped.
pub fn size_factors(counts: ArrayView2<f64>) -> (Vec<f64>, bool) {
    let profile = |at: usize| counts.column(at).to_slice().expect("column-major counts");
    let mut sums = ReferenceSums::new(counts.nrows());
    (0..counts.ncols()).for_each(|at| sums.add(profile(at)));
    let mut reference = sums.finish();
    let size = |at| reference.size(profile(at)).expect("a profile has counts");
    let mut sizes: Vec<f64> = (0..counts.ncols()).into_par_iter().map(size).collect();
    reference.calibrate(&mut sizes);
    (sizes, reference.positive_counts)
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}
