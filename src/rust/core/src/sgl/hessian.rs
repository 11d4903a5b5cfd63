//! The loss's Hessian by the coefficients, `X' diag(curvature) X`, for one output and far more
//! samples than features. It only seeds the quasi-Newton estimate, so it is kept in single
//! precision and stays in use while the curvature drifts.

use std::collections::HashMap;

use faer::MatRef;
use rayon::prelude::*;

use super::columns::Columns;
use crate::lanes::Lane;
use crate::math::{dot, update};

/// Rows of the Hessian in one parallel job.
const BATCH: usize = 64;
/// Added to the unit diagonal, so that rounding and repeated columns leave it positive definite.
const DAMPING: f64 = 1e-5;

/// A row of the Cholesky factor.
struct Row {
    slot: usize,
    ridge: f64,
    values: Vec<f64>,
}

pub struct Hessian {
    /// The root of each sample's curvature.
    roots: Vec<f64>,
    /// Where each feature is in the three lists below.
    slots: HashMap<usize, usize>,
    /// Columns times `roots`, divided by their `lengths`.
    columns: Vec<f32>,
    lengths: Vec<f64>,
    /// The products of each of those columns with the earlier ones.
    products: Vec<Vec<f32>>,
    /// The slot of each coefficient in the working set.
    working: Vec<usize>,
    /// For the coefficients that move, in the order in which they began to.
    factor: Vec<Row>,
}

impl Hessian {
    pub fn new(curvature: &[Lane]) -> Self {
        Self {
            roots: curvature
                .iter()
                .flat_map(|lane| lane.map(f64::sqrt).0)
                .collect(),
            slots: HashMap::new(),
            columns: Vec::new(),
            lengths: Vec::new(),
            products: Vec::new(),
            working: Vec::new(),
            factor: Vec::new(),
        }
    }

    pub fn work_on(&mut self, features: &[usize], columns: &dyn Columns) {
        let (known, samples) = (self.slots.len(), self.roots.len());
        let mut new = Vec::new();
        let slot_of = |&feature: &usize| {
            *self.slots.entry(feature).or_insert_with(|| {
                new.push(feature);
                known + new.len() - 1
            })
        };
        self.working = features.iter().map(slot_of).collect();
        let all = known + new.len();
        self.columns.resize(all * samples, 0.0);
        let copies = self.columns[known * samples..].par_chunks_mut(samples);
        let lengths = copies
            .zip(new)
            .with_min_len(BATCH / 2)
            .map(|(copy, feature)| {
                let mut values = vec![0.0; samples];
                columns.write(&mut values, feature);
                normalize(copy, &mut values, &self.roots)
            });
        self.lengths.par_extend(lengths);
        let x = MatRef::from_column_major_slice(&self.columns, samples, all);
        let rows = (known..all)
            .into_par_iter()
            .step_by(BATCH)
            .flat_map_iter(|start| {
                let end = all.min(start + BATCH);
                // The few new columns go first, because only the first factor is repacked.
                let block = x.subcols(start, end - start).transpose() * x.subcols(0, end);
                (start..end)
                    .map(move |slot| block.row(slot - start).iter().take(slot).copied().collect())
            });
        self.products.par_extend(rows);
    }

    /// Factors the part for the coefficients that move, given as positions in the working set.
    /// The factor is kept up to the first row that has changed, so the surest should come first.
    #[inline(always)]
    pub fn restrict(&mut self, moving: &[usize], ridge: &[f64]) {
        let mut wanted = vec![None; self.lengths.len()];
        moving
            .iter()
            .for_each(|&at| wanted[self.working[at]] = Some(ridge[at]));
        let is_kept = |row: &&Row| {
            wanted[row.slot]
                .take_if(|ridge| *ridge == row.ridge)
                .is_some()
        };
        let kept = self.factor.iter().take_while(is_kept).count();
        self.factor.truncate(kept);
        for slot in moving.iter().map(|&at| self.working[at]) {
            let Some(ridge) = wanted[slot] else { continue };
            let product = |row: &Row| self.products[slot.max(row.slot)][slot.min(row.slot)].into();
            let mut values: Vec<f64> = self.factor.iter().map(product).collect();
            self.solve_lower(&mut values);
            let rest = 1.0 + ridge / self.lengths[slot].powi(2) - dot(&values, &values);
            values.push((rest.max(0.0) + DAMPING).sqrt());
            self.factor.push(Row {
                slot,
                ridge,
                values,
            });
        }
    }

    #[inline(always)]
    fn solve_lower(&self, values: &mut [f64]) {
        for (at, row) in self.factor.iter().enumerate() {
            values[at] = (values[at] - dot(&row.values[..at], &values[..at])) / row.values[at];
        }
    }

    /// Multiplies by the inverse of the factored part, and zeroes the other entries.
    #[inline(always)]
    pub fn solve(&self, vector: &mut [f64]) {
        let mut by_slot = vec![0.0; self.lengths.len()];
        for (&slot, value) in self.working.iter().zip(&*vector) {
            by_slot[slot] = value / self.lengths[slot];
        }
        let mut values: Vec<f64> = self.factor.iter().map(|row| by_slot[row.slot]).collect();
        self.solve_lower(&mut values);
        by_slot.fill(0.0);
        for (at, row) in self.factor.iter().enumerate().rev() {
            let solved = values[at] / row.values[at];
            update(&mut values[..at], [&row.values], |value, [entry]| {
                value - solved * entry
            });
            by_slot[row.slot] = solved / self.lengths[row.slot];
        }
        for (&slot, value) in self.working.iter().zip(vector) {
            *value = by_slot[slot];
        }
    }
}

/// Writes `values * roots` with a length of 1, and returns the length that it had.
#[apply(simd!)]
fn normalize(copy: &mut [f32], values: &mut [f64], roots: &[f64]) -> f64 {
    update(values, [roots], |value, [root]| value * root);
    let length = dot(values, values).sqrt().max(1e-100);
    let factor = length.recip();
    for (copy, value) in copy.iter_mut().zip(values) {
        *copy = (*value * factor) as f32;
    }
    length
}
