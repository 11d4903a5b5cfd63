//! The working set's sparse columns, copied together so that products read memory in order.
//! Centring would fill them in, so it is applied to the products instead.

use std::ops::Range;

use super::columns::{Columns, Term, in_jobs, in_shares};
use super::design::Design;
use super::lanes::{Lane, bundle, unbundle};
use super::matrix::{Sparse, sparse_dot};
use crate::math::sum;

/// Stored values in one parallel job.
const JOB_WORK: usize = 1 << 13;

/// A column is its scaled stored values, less `shift` in every sample.
#[derive(Clone, Default)]
struct Column {
    entries: Range<usize>,
    shift: f64,
}

pub struct SparseColumns<'a> {
    design: &'a Design<'a>,
    x: Sparse<'a>,
    outputs: usize,
    columns: Vec<Column>,
    slots: Vec<u32>,
    rows: Vec<i32>,
    values: Vec<f64>,
}

impl<'a> SparseColumns<'a> {
    pub fn new(design: &'a Design<'a>, x: Sparse<'a>, outputs: usize) -> Self {
        Self {
            design,
            x,
            outputs,
            columns: Vec::new(),
            slots: vec![0; x.pointers.len()],
            rows: Vec::new(),
            values: Vec::new(),
        }
    }

    #[inline(always)]
    fn column(&self, feature: usize) -> (&[i32], &[f64], f64) {
        let Column { entries, shift } = &self.columns[self.slots[feature] as usize];
        (
            &self.rows[entries.clone()],
            &self.values[entries.clone()],
            *shift,
        )
    }

    fn job_size(&self) -> usize {
        let work = JOB_WORK.max(2 * self.x.samples) * self.columns.len();
        work / ((self.values.len() + 1) * self.outputs) + 1
    }

    /// `sums[feature, output] = product(column, the output's values, their total)`.
    fn products(
        &self,
        sums: &mut [f64],
        features: &[usize],
        table: &[Lane],
        product: impl Fn((&[i32], &[f64], f64), &[f64], f64) -> f64 + Sync,
    ) {
        let by_output: Vec<_> = (0..self.outputs)
            .map(|output| unbundle(table, self.outputs, output, self.x.samples))
            .collect();
        let totals: Vec<f64> = by_output
            .iter()
            .map(|values| sum([values], |[value]| value))
            .collect();
        in_jobs(sums, features, self.job_size(), |sums, features| {
            for (sums, &feature) in sums.chunks_exact_mut(self.outputs).zip(features) {
                for ((sum, values), &total) in sums.iter_mut().zip(&by_output).zip(&totals) {
                    *sum = product(self.column(feature), values, total);
                }
            }
        });
    }
}

impl Columns for SparseColumns<'_> {
    fn load(&mut self, features: &[usize]) {
        self.columns.clear();
        self.rows.clear();
        self.values.clear();
        for &feature in features {
            let start = self.rows.len();
            let mut shift = -self.design.intercept_value();
            if let Some(scaling) = self.design.scalings.get(feature) {
                let (rows, values) = self.x.column(feature);
                self.rows.extend_from_slice(rows);
                self.values
                    .extend(values.iter().map(|value| value * scaling.factor));
                shift = scaling.center * scaling.factor;
            }
            self.slots[feature] = self.columns.len() as u32;
            self.columns.push(Column {
                entries: start..self.rows.len(),
                shift,
            });
        }
    }

    fn multiply(&self, link: &mut [Lane], terms: &[Term]) {
        // Two shares keep each half of the columns in one core's cache.
        in_shares(
            link,
            terms,
            self.job_size().max(terms.len() / 4),
            |link, terms| {
                for output in 0..self.outputs {
                    let (mut sums, mut total_shift) = (vec![0.0; self.x.samples], 0.0);
                    for &(feature, row) in terms.iter().filter(|(_, row)| row[output] != 0.0) {
                        let ((rows, values, shift), coefficient) =
                            (self.column(feature), row[output]);
                        total_shift += coefficient * shift;
                        rows.iter()
                            .zip(values)
                            .for_each(|(&row, value)| sums[row as usize] += coefficient * value);
                    }
                    for (link, lane) in link[output..]
                        .iter_mut()
                        .step_by(self.outputs)
                        .zip(bundle(&sums))
                    {
                        *link = lane.map(|value| value - total_shift);
                    }
                }
            },
        );
    }

    fn correlate(&self, gradient: &mut [f64], features: &[usize], residual: &[Lane]) {
        self.products(
            gradient,
            features,
            residual,
            |(rows, values, shift), residual, total| {
                sparse_dot(rows, values, residual) - shift * total
            },
        );
    }

    fn weigh_squares(&self, diagonal: &mut [f64], features: &[usize], weights: &[Lane]) {
        self.products(
            diagonal,
            features,
            weights,
            |(rows, values, shift), weights, total| {
                let stored = rows
                    .iter()
                    .zip(values)
                    .map(|(&row, value)| value * (value - 2.0 * shift) * weights[row as usize]);
                stored.sum::<f64>() + shift * shift * total
            },
        );
    }
}
