use cellverdict_core::outcome::Outcome;
use cellverdict_core::sgl::{Design, Lambda, Matrix, Path, Penalty, Problem, Ridge, Solution};
use cellverdict_core::sparse::Sparse;
use cellverdict_core::{Error, Result, with_thread_awake};
use extendr_api::prelude::*;
use rayon::prelude::*;
use serde::Deserialize;

use crate::bridge::{respond, run};
use crate::convert::{
    codes, doubles, field, integers, matrix, options, r_matrix, to_r, unexpected,
};

/// Lends `body` a dense matrix or a dgCMatrix.
fn with_matrix<T>(x: &Robj, body: impl FnOnce(Matrix) -> Result<T>) -> Result<T> {
    if x.is_real() {
        return body(Matrix::dense(matrix(x)?));
    }
    let slot = |name: &str| {
        x.get_attrib(name)
            .ok_or_else(|| unexpected("not a dgCMatrix"))
    };
    let (pointers, rows, values) = (slot("p")?, slot("i")?, slot("x")?);
    let (samples, features): (usize, usize) = options(&slot("Dim")?)?;
    let sparse = Sparse {
        n_rows: samples,
        pointers: integers(&pointers)?,
        indices: integers(&rows)?,
        values: doubles(&values)?,
    };
    if sparse.damage(features, sparse.values.len()).is_some() || !sparse.has_indices_in_range() {
        return Err(Error::Input("The sparse matrix `x` is damaged.".into()));
    }
    body(Matrix::Sparse(sparse))
}

#[derive(Deserialize)]
struct Settings {
    alpha: f64,
    standardize: bool,
    intercept: bool,
    tolerance: f64,
}

/// One of the paths that share a design.
#[derive(Deserialize)]
struct Job {
    sample_weights: Vec<f64>,
    lambda: Lambda,
}

#[extendr]
fn rs_sgl_paths(x: Robj, problem: List, settings: Robj, jobs: Robj, control: List) -> Robj {
    respond(|| {
        let (settings, jobs): (Settings, Vec<Job>) = (options(&settings)?, options(&jobs)?);
        let (gamma, xi) = (
            field(&problem, "group_weights")?,
            field(&problem, "parameter_weights")?,
        );
        let outcome: Outcome = options(&field(&problem, "outcome")?)?;
        let groups = codes(integers(&field(&problem, "groups")?)?, gamma.len())?;
        let penalty = Penalty {
            alpha: settings.alpha,
            groups: &groups,
            group_weights: doubles(&gamma)?,
            parameter_weights: xi.as_real_slice(),
            ridge: Ridge::default(),
        };
        let paths: Vec<Path> = with_matrix(&x, |x| {
            run(&control, |task| {
                task.plan(jobs.iter().map(|job| job.lambda.steps()).sum());
                let design = Design::new(x, settings.standardize, settings.intercept)?;
                let solve = |job: &Job| {
                    let problem = Problem {
                        design: &design,
                        loss: &*outcome.loss(&job.sample_weights),
                        penalty,
                    };
                    problem.solve(&job.lambda, settings.tolerance, task)
                };
                match &jobs[..] {
                    [job] => Ok(vec![with_thread_awake(|| solve(job))?]),
                    _ => jobs.par_iter().map(solve).collect(),
                }
            })
        })?;
        Ok(List::from_values(paths.iter().map(to_r)))
    })
}

// A links x samples matrix for each solution.
#[extendr]
fn rs_sgl_links(x: Robj, solutions: Robj, control: List) -> Robj {
    respond(|| {
        let solutions: Vec<Solution> = options(&solutions)?;
        let links: Vec<_> = with_matrix(&x, |x| {
            run(&control, |task| {
                solutions
                    .par_iter()
                    .map(|solution| task.check().map(|()| x.link(solution)))
                    .collect()
            })
        })?;
        Ok(List::from_values(
            links.iter().map(|link| r_matrix(link.view())),
        ))
    })
}

extendr_module! {
    mod sgl;
    fn rs_sgl_paths;
    fn rs_sgl_links;
}
