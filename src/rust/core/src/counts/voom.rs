//! Counts as log counts per million with precision weights (Law, Chen, Shi and Smyth, 2014).
//!
//! The weights come from a design without the tested columns, so they know nothing of the outcome.

use std::f64::consts::LOG2_E;

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use serde::Deserialize;

use super::design::Weighted;
use super::local_fit::LocalFit;
use super::size_factors::geometric_mean;
use super::tmm::effective_sizes;
use crate::basis::column;
use crate::math::{self, ln};
use crate::order::quantile;

/// With fewer genes, neither their ratios nor their trend can be trusted.
const LEAST_GENES: usize = 30;
const TREND_STEPS: usize = 2048;

/// The filter of Chen, Lun and Smyth (2016).
#[derive(Deserialize)]
pub struct Filter {
    /// The count that a gene needs in a library of the median size.
    pub min_count: f64,
    pub min_samples: f64,
}

pub struct LogCounts {
    /// The genes that pass the filter.
    pub genes: Vec<usize>,
    /// Those genes x samples, row-major.
    pub values: Array2<f64>,
    /// log2 of each effective library size, in millions.
    pub log_sizes: Vec<f64>,
    /// The mean normalised count of every gene.
    pub base_means: Vec<f64>,
}

/// `counts` are genes x samples. `totals` are given where the counts are only of some genes, and
/// are then the library sizes as they stand.
pub fn log_counts(counts: ArrayView2<f64>, totals: Option<&[f64]>, filter: &Filter) -> LogCounts {
    let profiles: Vec<&[f64]> = (0..counts.ncols()).map(|at| column(counts, at)).collect();
    let own_total = |counts: &&[f64]| math::sum([counts], |[count]| count);
    let mut sizes = totals.map_or_else(|| profiles.par_iter().map(own_total).collect(), Vec::from);
    let genes = expressed_genes(&profiles, &sizes, filter);
    let gather = |counts: &&[f64]| genes.iter().map(|&gene| counts[gene]).collect();
    let mut kept: Vec<Vec<f64>> = profiles.par_iter().map(gather).collect();
    if totals.is_none() && genes.len() >= LEAST_GENES {
        sizes = effective_sizes(&kept, &sizes);
    }
    let log_sizes: Vec<f64> = (sizes.iter().map(|size| ((size + 1.0) / 1e6).log2())).collect();
    (kept.par_iter_mut().zip(&log_sizes)).for_each(|(counts, &size)| take_logs(counts, size));
    let typical = geometric_mean(&sizes) / sizes.len() as f64;
    let mut base_means = vec![0.0; counts.nrows()];
    for (counts, size) in profiles.iter().zip(&sizes) {
        let share = typical / size;
        math::update(&mut base_means, [counts], |sum, [x]| sum + share * x);
    }
    LogCounts {
        values: by_gene((genes.len(), kept.len()), |gene, sample| kept[sample][gene]),
        genes,
        log_sizes,
        base_means,
    }
}

/// A genes x samples matrix, row-major.
pub fn by_gene(shape: (usize, usize), value: impl Fn(usize, usize) -> f64 + Sync) -> Array2<f64> {
    let mut values = vec![0.0; shape.0 * shape.1];
    (values.par_chunks_mut(shape.1).enumerate()).for_each(|(gene, row)| {
        (row.iter_mut().enumerate()).for_each(|(sample, cell)| *cell = value(gene, sample));
    });
    Array2::from_shape_vec(shape, values).expect("the shape is its own")
}

#[apply(simd!)]
fn take_logs(counts: &mut [f64], log_size: f64) {
    math::update(
        counts,
        [],
        #[inline(always)]
        |count, []| LOG2_E * ln(count + 0.5) - log_size,
    );
}

#[apply(simd!)]
fn expressed_genes(profiles: &[&[f64]], totals: &[f64], filter: &Filter) -> Vec<usize> {
    let median = quantile(&mut totals.to_vec(), 0.5).expect("a design has samples");
    let (mut reached, mut sums) = (vec![0.0; profiles[0].len()], vec![0.0; profiles[0].len()]);
    for (counts, total) in profiles.iter().zip(totals) {
        let least = filter.min_count * (total / median);
        math::update(&mut reached, [counts], |seen, [count]| {
            seen + f64::from(count >= least)
        });
        math::update(&mut sums, [counts], |sum, [count]| sum + count);
    }
    let least_sum = (1.5 * filter.min_count).max(f64::MIN_POSITIVE);
    let passes = |&gene: &usize| reached[gene] >= filter.min_samples && sums[gene] >= least_sum;
    (0..sums.len()).filter(passes).collect()
}

/// The precision of a log count at evenly spaced fitted log counts. It is constant beyond them.
pub struct Precision<'a> {
    log_sizes: &'a [f64],
    start: f64,
    steps_per_unit: f64,
    table: Vec<f64>,
}

impl<'a> Precision<'a> {
    /// `null` is the unweighted fit of the design without its tested columns.
    pub fn fit(values: &Array2<f64>, log_sizes: &'a [f64], null: &Weighted) -> Option<Self> {
        let samples = log_sizes.len();
        let mean_size = log_sizes.iter().sum::<f64>() / samples as f64;
        let rows = values.as_slice()?.par_chunks(samples);
        let points: Vec<_> = rows.map(|row| trend_point(row, null, mean_size)).collect();
        if points.len() < LEAST_GENES {
            return None;
        }
        let curve = LocalFit::new(&points)?;
        let levels = || points.iter().map(|point| point.0);
        let (start, end) = (levels().reduce(f64::min)?, levels().reduce(f64::max)?);
        let steps_per_unit = TREND_STEPS as f64 / (end - start);
        // A parabola can dip towards zero where genes are few, which would give them all weight.
        let floor = 0.25 * quantile(&mut Vec::from_iter(points.iter().map(|point| point.1)), 0.5)?;
        let precision = |step: usize| {
            let root_deviation = curve.at(start + step as f64 / steps_per_unit);
            root_deviation.max(floor).powi(-4)
        };
        (floor > 0.0).then(|| Self {
            log_sizes,
            start,
            steps_per_unit,
            table: (0..=TREND_STEPS).map(precision).collect(),
        })
    }

    /// Turns a gene's fitted log counts per million into their weights.
    #[inline(always)]
    pub fn weigh(&self, fitted: &mut [f64]) {
        math::update(fitted, [self.log_sizes], |fitted, [size]| {
            let step = (fitted + size - self.start) * self.steps_per_unit + 0.5;
            self.table[(step as usize).min(TREND_STEPS)]
        });
    }
}

/// The mean log count, the square root of the residuals' deviation, and a weight of 1.
#[apply(simd!)]
fn trend_point(values: &[f64], null: &Weighted, mean_size: f64) -> (f64, f64, f64) {
    let samples = values.len() as f64;
    let mut residuals = values.to_vec();
    null.sweep(&mut residuals);
    (
        math::sum([values], |[value]| value) / samples + mean_size,
        (math::dot(&residuals, &residuals) / samples).powf(0.25),
        1.0,
    )
}
