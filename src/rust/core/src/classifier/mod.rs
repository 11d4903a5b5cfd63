//! Trains models on one training set after another, with the features learned anew in each, and
//! applies them to that set's held-out samples.

mod batches;
mod models;

use ndarray::{Array2, ArrayView2, Axis, ShapeBuilder, s};
use rayon::prelude::*;
use serde::Deserialize;

pub use batches::BatchShift;
use models::Table;
pub use models::{Fitted, Model};

use crate::features::{Frozen, Normalization, Profiles, Selection, Spec};
use crate::{Result, Task};

pub struct Cohort<'a> {
    pub profiles: Profiles<'a>,
    pub labels: Labels,
}

/// With a value for each sample. Those of samples that are not trained on are never read.
#[derive(Deserialize)]
pub struct Labels {
    pub classes: Vec<usize>,
    pub n_classes: usize,
    pub batches: Option<Vec<usize>>,
}

#[derive(Deserialize)]
pub struct Fold {
    pub training: Vec<usize>,
    pub weights: Vec<f64>,
    pub held_out: Vec<usize>,
    pub spec: Spec,
    /// Standardised columns for the training samples and then the held-out ones: first the
    /// composition features, then the covariates.
    pub composition: Vec<Vec<f64>>,
    pub covariates: Vec<Vec<f64>>,
    pub seed: u64,
}

/// Features, and the models that are fitted to them.
#[derive(Deserialize)]
pub struct Recipe {
    /// `None` leaves expression out.
    pub normalization: Option<Normalization>,
    pub composition: bool,
    pub models: Vec<Model>,
}

pub struct Trained {
    /// The learned features and models, if they were asked for.
    pub learned: Option<Learned>,
    pub n_features: usize,
    /// For each model, a classes x held-out samples matrix of links for each of its settings.
    pub links: Vec<Vec<Array2<f64>>>,
    /// `(lambda, kkt)` of every solution.
    pub certificates: Vec<(f64, f64)>,
    /// Each held-out sample's `distance`.
    pub distances: Vec<f64>,
}

pub struct Learned {
    pub frozen: Frozen,
    pub shift: Option<BatchShift>,
    pub models: Vec<Fitted>,
}

/// How far each row lies from the training mean: the mean square of its known features.
pub fn distances(values: ArrayView2<f64>) -> Vec<f64> {
    let mut sums = vec![(0.0, 0.0); values.nrows()];
    for column in values.columns() {
        for ((squares, known), value) in sums
            .iter_mut()
            .zip(column)
            .filter(|(_, value)| !value.is_nan())
        {
            *squares += value * value;
            *known += 1.0;
        }
    }
    sums.into_iter()
        .map(|(squares, known)| squares / known)
        .collect()
}

/// For each row, the share of the `weights` on the columns that it has a value in.
pub fn known_shares(values: ArrayView2<f64>, weights: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; values.nrows()];
    let columns = values.columns().into_iter().zip(weights);
    for (column, &weight) in columns.filter(|&(_, &weight)| weight > 0.0) {
        for (sum, value) in sums.iter_mut().zip(column) {
            *sum += if value.is_nan() { 0.0 } else { weight };
        }
    }
    let total: f64 = weights.iter().sum();
    let share = |sum| if total > 0.0 { sum / total } else { 1.0 };
    sums.into_iter().map(share).collect()
}

impl Cohort<'_> {
    /// The results by fold and recipe.
    pub fn train(
        &self,
        folds: &[Fold],
        recipes: &[Recipe],
        keep: bool,
        task: &Task,
    ) -> Result<Vec<Vec<Trained>>> {
        let models = recipes.iter().flat_map(|recipe| &recipe.models);
        task.plan(folds.len() * models.map(Model::steps).sum::<usize>());
        let mut results = Vec::new();
        // In waves, as a waiting thread would otherwise start, and hold in memory, fold after fold.
        for wave in folds.chunks(rayon::current_num_threads()) {
            let trained = wave
                .par_iter()
                .map(|fold| self.train_fold(fold, recipes, keep, task));
            results.extend(trained.collect::<Result<Vec<_>>>()?);
        }
        Ok(results)
    }

    fn train_fold(
        &self,
        fold: &Fold,
        recipes: &[Recipe],
        keep: bool,
        task: &Task,
    ) -> Result<Vec<Trained>> {
        let selection = Selection::new(&self.profiles, &fold.training, &fold.spec, task)?;
        let classes: Vec<usize> = fold
            .training
            .iter()
            .map(|&sample| self.labels.classes[sample])
            .collect();
        let batches = |samples: &[usize]| -> Option<Vec<usize>> {
            self.labels
                .batches
                .as_ref()
                .map(|batches| samples.iter().map(|&sample| batches[sample]).collect())
        };
        let train = |recipe: &Recipe| {
            let composition = if recipe.composition {
                &fold.composition[..]
            } else {
                &[]
            };
            let extras: Vec<&Vec<f64>> = composition.iter().chain(&fold.covariates).collect();
            let (frozen, mut training) = match recipe.normalization {
                Some(normalization) => Frozen::learn(&selection, normalization, extras.len()),
                None => (
                    Frozen::empty(),
                    Array2::zeros((classes.len(), extras.len()).f()),
                ),
            };
            let mut held_out = Array2::zeros((fold.held_out.len(), training.ncols()).f());
            frozen.transform(&self.profiles, &fold.held_out, held_out.view_mut());
            let mut groups = frozen.widths();
            let genes: usize = groups.iter().sum();
            for (at, values) in extras.iter().enumerate() {
                let (first, rest) = values.split_at(classes.len());
                training
                    .column_mut(genes + at)
                    .assign(&ndarray::aview1(first));
                held_out
                    .column_mut(genes + at)
                    .assign(&ndarray::aview1(rest));
            }
            groups.extend(Some(composition.len()).filter(|&width| width > 0));
            let shift = batches(&fold.training).zip(batches(&fold.held_out)).map(
                |(trained_in, held_in)| {
                    let shift = BatchShift::learn(training.view(), &groups, &trained_in, &classes);
                    shift.apply(training.view_mut(), &trained_in);
                    shift.apply(held_out.view_mut(), &held_in);
                    shift
                },
            );
            let distances = distances(held_out.slice(s![.., ..genes]));
            for values in [&mut training, &mut held_out] {
                let blocks = values.axis_chunks_iter_mut(Axis(1), 1024).into_par_iter();
                blocks.for_each(|mut block| {
                    block.mapv_inplace(|value| if value.is_nan() { 0.0 } else { value })
                });
            }
            let table = Table {
                values: training.view(),
                groups: &groups,
                classes: &classes,
                n_classes: self.labels.n_classes,
                weights: &fold.weights,
            };
            let models = table.fit(&recipe.models, held_out.view(), fold.seed, keep, task)?;
            let (models, links): (Vec<_>, _) = models.into_iter().unzip();
            Ok(Trained {
                n_features: training.ncols() - fold.covariates.len(),
                certificates: models.iter().flat_map(Fitted::certificates).collect(),
                learned: keep.then_some(Learned {
                    frozen,
                    shift,
                    models,
                }),
                links,
                distances,
            })
        };
        recipes.iter().map(train).collect()
    }
}
