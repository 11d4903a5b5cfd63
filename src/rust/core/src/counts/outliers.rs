//! Counts that decide a gene's fit on their own, by Cook's distance.

use super::dispersion::normalize;
use crate::math;

/// In a group of so many samples an outlier can be told, and in one of so many, replaced.
const LEAST_TO_FLAG: usize = 3;
const LEAST_TO_REPLACE: usize = 7;

pub struct Outliers<'a> {
    sizes: &'a [f64],
    /// The samples that share a row of the design, for each row that has `LEAST_TO_FLAG`.
    groups: Vec<Vec<usize>>,
    parameters: usize,
    cutoff: f64,
}

#[derive(Default)]
pub struct Verdict {
    /// The counts to fit again, if any was replaced.
    pub mended: Option<Vec<f64>>,
    /// Whether an outlier remains.
    pub flagged: bool,
}

impl<'a> Outliers<'a> {
    /// `rows` numbers each sample's distinct row of the design.
    pub fn new(sizes: &'a [f64], rows: &[usize], parameters: usize, cutoff: f64) -> Self {
        let mut groups = vec![Vec::new(); rows.len()];
        for (sample, &row) in rows.iter().enumerate() {
            groups[row].push(sample);
        }
        groups.retain(|group| group.len() >= LEAST_TO_FLAG);
        Self {
            sizes,
            groups,
            parameters,
            cutoff,
        }
    }

    pub fn judge(&self, counts: &[f64], means: &[f64], leverages: &[f64]) -> Verdict {
        let mut verdict = Verdict::default();
        if self.groups.is_empty() {
            return verdict;
        }
        let normalized = normalize(counts, self.sizes);
        let dispersion = self.robust_dispersion(&normalized);
        let mut distances = counts.to_vec();
        math::update(&mut distances, [means, leverages], |count, [mean, hat]| {
            (count - mean).powi(2) * hat
                / (mean * (1.0 + dispersion * mean) * self.parameters as f64 * (1.0 - hat).powi(2))
        });
        for group in &self.groups {
            for &sample in group.iter().filter(|&&at| distances[at] > self.cutoff) {
                if group.len() >= LEAST_TO_REPLACE {
                    let typical = trimmed_mean(&mut normalized.clone(), 5);
                    verdict.mended.get_or_insert_with(|| counts.to_vec())[sample] =
                        (typical * self.sizes[sample]).trunc();
                } else {
                    verdict.flagged = true;
                }
            }
        }
        // Between two plain classes, a count that three others exceed is no outlier.
        if verdict.flagged && self.parameters == 2 {
            let pairs = distances.iter().zip(counts);
            let worst = pairs.max_by(|a, b| a.0.total_cmp(b.0)).expect("samples").1;
            verdict.flagged = counts.iter().filter(|&count| count > worst).count() < 3;
        }
        verdict
    }

    fn robust_dispersion(&self, normalized: &[f64]) -> f64 {
        let variance = |group: &Vec<usize>| {
            let (parts, consistency) = match group.len() {
                3 => (3, 2.04),
                4..24 => (4, 1.86),
                _ => (8, 1.51),
            };
            let mut values: Vec<f64> = group.iter().map(|&sample| normalized[sample]).collect();
            let center = trimmed_mean(&mut values, parts);
            math::update(&mut values, [], |value, []| (value - center).powi(2));
            consistency * trimmed_mean(&mut values, parts)
        };
        let largest = self.groups.iter().map(variance).fold(0.0, f64::max);
        let mean = math::sum([normalized], |[value]| value) / normalized.len() as f64;
        ((largest - mean) / (mean * mean)).max(0.04)
    }
}

/// Without the lowest and the highest of so many `parts`. The values are not negative.
fn trimmed_mean(values: &mut [f64], parts: usize) -> f64 {
    let cut = values.len() / parts;
    let kept = values.len() - 2 * cut;
    values.select_nth_unstable_by_key(cut, |value| value.to_bits());
    values[cut..].select_nth_unstable_by_key(kept - 1, |value| value.to_bits());
    math::sum([&values[cut..cut + kept]], |[value]| value) / kept as f64
}
