//! The forests behind cell scores: one flat list of jobs, each a fold of training and held-out cells.

use ndarray::{Array3, ArrayView2, ShapeBuilder};
use serde::{Deserialize, Serialize};

use crate::forest::{Binned, Options, Training};
use crate::{Result, Task, map_jobs};

#[derive(Deserialize)]
pub struct Job {
    /// Of the training cells, as are the `weights`.
    classes: Vec<usize>,
    n_classes: usize,
    weights: Vec<f64>,
    growths: Vec<Options>,
    shap: bool,
}

/// What one forest makes of the held-out cells. Tables are column-major.
#[derive(Serialize)]
pub struct Scored {
    /// Cells x classes.
    probabilities: Vec<f64>,
    base: Vec<f64>,
    /// Cells x columns x classes, if they are wanted.
    shap: Vec<f64>,
}

/// Takes each job with its training and held-out matrices, and returns a result for each growth.
pub fn score_cells(
    jobs: &[(&Job, ArrayView2<f64>, ArrayView2<f64>)],
    task: &Task,
) -> Result<Vec<Vec<Scored>>> {
    task.plan(jobs.iter().map(|(job, ..)| job.growths.len()).sum());
    let values = jobs.iter().map(|(_, training, _)| training.len()).max();
    let bytes = size_of::<f64>() * values.unwrap_or(0);
    map_jobs(jobs, bytes, |&(job, training, held_out)| {
        let binned = Binned::new(training, task)?;
        let training = Training::new(&binned, &job.classes, job.n_classes, Some(&job.weights))?;
        let score = |growth| {
            let forest = training.fit(growth, task)?;
            let explained = if job.shap { held_out.ncols() } else { 0 };
            let mut shap = Array3::zeros((held_out.nrows(), explained, job.n_classes).f());
            if job.shap {
                let columns: Vec<usize> = (0..explained).collect();
                forest.shap(held_out, &columns, &columns, shap.view_mut(), task)?;
            }
            let probabilities = forest.predict(held_out, task)?;
            task.step()?;
            Ok(Scored {
                probabilities: probabilities.t().iter().copied().collect(),
                base: forest.base(),
                shap: shap.into_raw_vec_and_offset().0,
            })
        };
        job.growths.iter().map(score).collect()
    })
}
