use cellverdict_core::Result;
use cellverdict_core::cell_scores::{Job, score_cells};
use cellverdict_core::neighborhoods::latent::{Fold, Settings, extend_latent, learn_latent};
use extendr_api::prelude::*;
use ndarray::{Array2, ArrayView2};

use crate::bridge::{respond, run};
use crate::convert::{matrix, options, r_matrix, to_r};

fn matrices(values: &[Robj]) -> Result<Vec<ArrayView2<'_, f64>>> {
    values.iter().map(matrix).collect()
}

fn r_matrices(matrices: Vec<Array2<f64>>) -> List {
    List::from_values(matrices.into_iter().map(|x| r_matrix(x.view())))
}

#[extendr]
fn rs_learn_latent(x: Robj, samples: &[i32], folds: Robj, settings: Robj, control: List) -> Robj {
    respond(|| {
        let (folds, settings): (Vec<Fold>, Settings) = (options(&folds)?, options(&settings)?);
        let x = matrix(&x)?;
        run(&control, |task| {
            learn_latent(x, samples, &folds, &settings, task)
        })
        .map(r_matrices)
    })
}

#[extendr]
fn rs_extend_latent(x: Robj, features: List, folds: Robj, settings: Robj, control: List) -> Robj {
    respond(|| {
        let (folds, settings): (Vec<Fold>, Settings) = (options(&folds)?, options(&settings)?);
        let (x, features): (_, Vec<Robj>) = (matrix(&x)?, features.values().collect());
        let folds: Vec<_> = folds.into_iter().zip(matrices(&features)?).collect();
        run(&control, |task| extend_latent(x, &folds, &settings, task)).map(r_matrices)
    })
}

// `x` holds each job's training matrix and then its held-out one.
#[extendr]
fn rs_score_cells(x: List, jobs: Robj, control: List) -> Robj {
    respond(|| {
        let (x, jobs): (Vec<Robj>, Vec<Job>) = (x.values().collect(), options(&jobs)?);
        let x = matrices(&x)?;
        let jobs: Vec<_> = (jobs.iter().zip(x.chunks_exact(2)))
            .map(|(job, x)| (job, x[0], x[1]))
            .collect();
        Ok(to_r(&run(&control, |task| score_cells(&jobs, task))?))
    })
}

extendr_module! {
    mod cell_scores;
    fn rs_learn_latent;
    fn rs_extend_latent;
    fn rs_score_cells;
}
