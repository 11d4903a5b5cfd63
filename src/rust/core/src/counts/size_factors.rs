//! Median-ratio size factors against a frozen reference.

use ndarray::ArrayView2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::basis::column;
use crate::math::{self, ln};
use crate::order::middle_positives;

/// With fewer genes that are positive in every profile, their median ratio is not to be trusted.
const LEAST_COMPLETE_GENES: usize = 30;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct MedianRatio {
    /// One over each gene's geometric mean, or 0 for a gene that is no part of the reference.
    pub inverse_reference: Vec<f64>,
    /// Whether genes with zeros take part too: DESeq2's "poscounts".
    pub positive_counts: bool,
}

/// For each gene, the sum of the logarithms of its positive counts, and their number.
#[apply(simd!)]
fn sum_logs(profiles: &[&[f64]]) -> (Vec<f64>, Vec<f64>) {
    let genes = profiles.first().map_or(0, |counts| counts.len());
    let (mut logs, mut positives, mut products) =
        (vec![0.0; genes], vec![0.0; genes], vec![1.0; genes]);
    // A product of eight counts cannot overflow, and needs one logarithm.
    for profiles in profiles.chunks(8) {
        products.fill(1.0);
        for counts in profiles {
            math::update(&mut products, [counts], |product, [count]| {
                if count > 0.0 {
                    product * count
                } else {
                    product
                }
            });
            math::update(&mut positives, [counts], |seen, [count]| {
                seen + f64::from(count > 0.0)
            });
        }
        math::update(
            &mut logs,
            [&products],
            #[inline(always)]
            |log, [product]| log + ln(product),
        );
    }
    (logs, positives)
}

/// NaN becomes 0.
#[apply(simd!)]
fn ratios(counts: &[f64], inverse_reference: &[f64]) -> Vec<f64> {
    counts
        .iter()
        .zip(inverse_reference)
        .map(|(count, inverse)| math::larger(count * inverse, 0.0))
        .collect()
}

impl MedianRatio {
    /// The reference for some of the profiles' genes.
    pub fn learn(profiles: &[&[f64]], genes: &[usize]) -> Self {
        let (logs, positives) = sum_logs(profiles);
        let all = profiles.len() as f64;
        let complete = genes.iter().filter(|&&gene| positives[gene] == all).count();
        let positive_counts = complete < LEAST_COMPLETE_GENES.min(genes.len().div_ceil(2));
        let needed = if positive_counts { 1.0 } else { all };
        let inverse = |&gene: &usize| {
            if positives[gene] >= needed {
                (-logs[gene] / all).exp()
            } else {
                0.0
            }
        };
        Self {
            inverse_reference: genes.iter().map(inverse).collect(),
            positive_counts,
        }
    }

    /// The median, on the log scale, of the ratios of those genes' counts to the reference. Zero
    /// and unmeasured (NaN) counts take no part, and `None` says that nothing else was left.
    pub fn size(&self, counts: &[f64]) -> Option<f64> {
        middle_positives(&mut ratios(counts, &self.inverse_reference))
            .map(|(low, high)| (low * high).sqrt())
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
    let profiles: Vec<&[f64]> = (0..counts.ncols()).map(|at| column(counts, at)).collect();
    let mut reference = MedianRatio::learn(&profiles, &Vec::from_iter(0..counts.nrows()));
    let size = |counts: &&[f64]| reference.size(counts).expect("a profile has counts");
    let mut sizes: Vec<f64> = profiles.par_iter().map(size).collect();
    reference.calibrate(&mut sizes);
    (sizes, reference.positive_counts)
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}
