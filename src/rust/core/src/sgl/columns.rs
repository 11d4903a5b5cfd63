//! The columns of the working set, and the two products that every iteration needs.

use rayon::prelude::*;

use super::design::{Design, Matrix, Scaling};
use super::lanes::{Lane, add_dots, add_products, bundle, dot_squares, unbundle};
use crate::math::LANES;

/// Bundles of samples that stay in cache while columns pass over them.
const BLOCK: usize = 64;
/// Multiplications in one parallel job; with fewer, waking a thread costs more than it saves.
const JOB_WORK: usize = 1 << 18;

/// Features are numbered as in the design. The one after the last is the intercept.
pub struct Columns<'a> {
    design: &'a Design<'a>,
    outputs: usize,
    samples: usize,
    bundles: usize,
    /// Scaled, aligned copies of the dense columns that have been in the working set.
    copies: Vec<Box<[Lane]>>,
    slots: Vec<Option<u32>>,
}

impl<'a> Columns<'a> {
    pub fn new(design: &'a Design<'a>, outputs: usize) -> Self {
        let (samples, features) = design.matrix.shape();
        Self {
            design,
            outputs,
            samples,
            bundles: samples.div_ceil(LANES),
            copies: Vec::new(),
            slots: vec![None; features + 1],
        }
    }

    pub fn new_table(&self) -> Vec<Lane> {
        vec![Lane::default(); self.bundles * self.outputs]
    }

    /// Makes the features ready for products.
    pub fn load(&mut self, features: &[usize]) {
        let Matrix::Dense(x) = &self.design.matrix else {
            return;
        };
        let new: Vec<usize> = features
            .iter()
            .copied()
            .filter(|&feature| self.slots[feature].is_none())
            .collect();
        for (at, &feature) in new.iter().enumerate() {
            self.slots[feature] = Some((self.copies.len() + at) as u32);
        }
        let copy = |&feature: &usize| match self.design.scalings.get(feature) {
            // Padding samples weigh nothing, so their values do not matter.
            Some(scaling) => bundle(x.column(feature))
                .map(|lane| lane.map(|value| (value - scaling.center) * scaling.factor))
                .collect(),
            None => vec![Lane([self.design.intercept_value(); LANES]); self.bundles].into(),
        };
        self.copies.par_extend(
            new.par_iter()
                .with_min_len(self.design.job_size() / 4 + 1)
                .map(copy),
        );
    }

    fn copy(&self, feature: usize) -> &[Lane] {
        &self.copies[self.slots[feature].expect("a loaded feature") as usize]
    }

    /// A sparse column's rows, values and scaling. The intercept is an empty column less -1.
    fn entries(&self, feature: usize) -> (&[i32], &[f64], Scaling) {
        match (&self.design.matrix, self.design.scalings.get(feature)) {
            (Matrix::Sparse(x), Some(&scaling)) => {
                let (rows, values) = x.column(feature);
                (rows, values, scaling)
            }
            _ => (
                &[],
                &[],
                Scaling {
                    center: -1.0,
                    factor: self.design.intercept_value(),
                },
            ),
        }
    }

    fn job_size(&self) -> usize {
        let dense = JOB_WORK
            .div_ceil(self.samples * self.outputs)
            .max(16)
            .next_multiple_of(4);
        if self.design.is_sketched() {
            dense
        } else {
            self.design.job_size().div_ceil(self.outputs)
        }
    }

    /// `link = columns * coefficients`.
    pub fn multiply(&self, link: &mut [Lane], features: &[usize], coefficients: &[f64]) {
        let outputs = self.outputs;
        let rows = features
            .iter()
            .copied()
            .zip(coefficients.chunks_exact(outputs));
        let terms: Vec<_> = rows
            .filter(|(_, row)| row.iter().any(|&value| value != 0.0))
            .collect();
        link.fill(Lane::default());
        if self.design.is_sketched() && self.bundles >= 3 * BLOCK {
            let blocks = link.par_chunks_mut(BLOCK * outputs).enumerate();
            let least = JOB_WORK.div_ceil(BLOCK * LANES * outputs * terms.len().max(1));
            return blocks
                .with_min_len(least)
                .for_each(|(block, link)| self.add_terms(link, &terms, block * BLOCK));
        }
        // A few fixed shares, added in order, so that the sum does not depend on the threads.
        let share = self.job_size().max(terms.len().div_ceil(8));
        if terms.len() < 2 * share {
            return self.add_terms(link, &terms, 0);
        }
        let add_share = |terms| {
            let mut partial = self.new_table();
            self.add_terms(&mut partial, terms, 0);
            partial
        };
        for partial in terms.par_chunks(share).map(add_share).collect::<Vec<_>>() {
            link.iter_mut()
                .zip(partial)
                .for_each(|(link, partial)| *link = link.zip(partial, |a, b| a + b));
        }
    }

    fn add_terms(&self, link: &mut [Lane], terms: &[(usize, &[f64])], first_bundle: usize) {
        let outputs = self.outputs;
        if self.design.is_sketched() {
            let terms: Vec<_> = terms
                .iter()
                .map(|&(feature, row)| (&self.copy(feature)[first_bundle..], row))
                .collect();
            return add_products(link, &terms, outputs);
        }
        let mut column = vec![0.0; self.samples];
        for output in 0..outputs {
            let mut shift = 0.0;
            column.fill(0.0);
            for &(feature, row) in terms.iter().filter(|(_, row)| row[output] != 0.0) {
                let (rows, values, scaling) = self.entries(feature);
                let coefficient = row[output] * scaling.factor;
                shift += coefficient * scaling.center;
                rows.iter()
                    .zip(values)
                    .for_each(|(&row, value)| column[row as usize] += coefficient * value);
            }
            for (link, lane) in link[output..]
                .iter_mut()
                .step_by(outputs)
                .zip(bundle(&column))
            {
                *link = lane.map(|value| value - shift);
            }
        }
    }

    /// `gradient = columns' * residual`.
    pub fn correlate(&self, gradient: &mut [f64], features: &[usize], residual: &[Lane]) {
        if !self.design.is_sketched() {
            return self.sum_sparse(gradient, features, residual, |value| value);
        }
        self.in_jobs(gradient, features, |gradient, features| {
            gradient.fill(0.0);
            for (block, residual) in residual.chunks(4 * BLOCK * self.outputs).enumerate() {
                let columns: Vec<_> = features
                    .iter()
                    .map(|&feature| &self.copy(feature)[4 * block * BLOCK..])
                    .collect();
                add_dots(gradient, &columns, residual, self.outputs);
            }
        });
    }

    /// `diagonal = (columns^2)' * weights`.
    pub fn weigh_squares(&self, diagonal: &mut [f64], features: &[usize], weights: &[Lane]) {
        if !self.design.is_sketched() {
            return self.sum_sparse(diagonal, features, weights, |value| value * value);
        }
        self.in_jobs(diagonal, features, |diagonal, features| {
            for (sums, &feature) in diagonal.chunks_exact_mut(self.outputs).zip(features) {
                dot_squares(sums, self.copy(feature), weights);
            }
        });
    }

    /// `sums = term(columns)' * table`, visiting only the stored entries.
    fn sum_sparse(
        &self,
        sums: &mut [f64],
        features: &[usize],
        table: &[Lane],
        term: impl Fn(f64) -> f64 + Sync,
    ) {
        let by_output: Vec<_> = (0..self.outputs)
            .map(|output| unbundle(table, self.outputs, output, self.samples))
            .collect();
        let totals: Vec<f64> = by_output
            .iter()
            .map(|weights| crate::math::sum([weights], |[weight]| weight))
            .collect();
        self.in_jobs(sums, features, |sums, features| {
            for (sums, &feature) in sums.chunks_exact_mut(self.outputs).zip(features) {
                let (rows, values, Scaling { center, factor }) = self.entries(feature);
                let at_zero = term(-center);
                for ((sum, weights), total) in sums.iter_mut().zip(&by_output).zip(&totals) {
                    let stored = rows.iter().zip(values).map(|(&row, value)| {
                        (term(value - center) - at_zero) * weights[row as usize]
                    });
                    *sum = (stored.sum::<f64>() + at_zero * total) * term(factor);
                }
            }
        });
    }

    fn in_jobs(
        &self,
        sums: &mut [f64],
        features: &[usize],
        job: impl Fn(&mut [f64], &[usize]) + Sync,
    ) {
        let size = self.job_size();
        if features.len() < 2 * size {
            return job(sums, features);
        }
        (sums
            .par_chunks_mut(size * self.outputs)
            .zip(features.par_chunks(size)))
        .for_each(|(sums, features)| job(sums, features));
    }
}
