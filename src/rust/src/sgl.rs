use cellverdict_core::sgl::{Design, Lambda, Matrix, Path, Penalty, Problem, Solution, Sparse};
use cellverdict_core::{Error, Result, with_thread_awake};
use extendr_api::prelude::*;
use rayon::prelude::*;
use serde::Deserialize;

use crate::bridge::{respond, run};
use crate::convert::{
    codes, doubles, field, integers, matrix, options, r_matrix, r_positions, unexpected,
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
        samples,
        pointers: integers(&pointers)?,
        rows: integers(&rows)?,
        values: doubles(&values)?,
    };
    if !sparse.is_whole(features) {
        return Err(Error::Input("The sparse matrix `x` is damaged.".into()));
    }
    body(Matrix::Sparse(sparse))
}

pub fn r_path(path: &Path) -> Robj {
    let solutions = path.solutions.iter().map(|solution| {
        list!(
            lambda = solution.lambda,
            features = r_positions(&solution.features),
            coefficients = &solution.coefficients,
            intercept = &solution.intercept,
            loss = solution.loss,
            objective = solution.objective,
            kkt = solution.kkt
        )
    });
    list!(
        lambda_max = path.lambda_max,
        solutions = List::from_values(solutions)
    )
    .into()
}

#[derive(Deserialize)]
struct Settings {
    n_classes: usize,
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
        let classes = codes(integers(&field(&problem, "classes")?)?, settings.n_classes)?;
        let groups = codes(integers(&field(&problem, "groups")?)?, gamma.len())?;
        let penalty = Penalty {
            alpha: settings.alpha,
            groups: &groups,
            group_weights: doubles(&gamma)?,
            parameter_weights: xi.as_real_slice(),
        };
        let paths: Vec<Path> = with_matrix(&x, |x| {
            run(&control, |task| {
                task.plan(jobs.iter().map(|job| job.lambda.steps()).sum());
                let design = Design::new(x, settings.standardize, settings.intercept)?;
                let solve = |job: &Job| {
                    let problem = Problem {
                        design: &design,
                        classes: &classes,
                        n_classes: settings.n_classes,
                        sample_weights: &job.sample_weights,
                        penalty,
                    };
                    problem.solve(&job.lambda, settings.tolerance, task)
                };
                match &jobs[..] {
                    [only] => Ok(vec![with_thread_awake(|| solve(only))?]),
                    several => several.par_iter().map(solve).collect(),
                }
            })
        })?;
        Ok(List::from_values(paths.iter().map(r_path)))
    })
}

// A classes x samples matrix for each solution.
#[extendr]
fn rs_sgl_links(x: Robj, solutions: List, control: List) -> Robj {
    respond(|| {
        let read = |solution: Robj| {
            let solution = List::try_from(solution).map_err(unexpected)?;
            let positions = codes(integers(&field(&solution, "features")?)?, usize::MAX)?;
            Ok(Solution {
                features: positions.into_iter().map(|position| position - 1).collect(),
                coefficients: doubles(&field(&solution, "coefficients")?)?.to_vec(),
                intercept: doubles(&field(&solution, "intercept")?)?.to_vec(),
                ..Solution::default()
            })
        };
        let solutions: Vec<Solution> = solutions.values().map(read).collect::<Result<_>>()?;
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
