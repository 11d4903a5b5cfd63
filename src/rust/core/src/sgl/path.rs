//! Follows the solution down a path of `lambda`, and certifies it at each value.

use std::f64::consts::SQRT_2;

use serde::Deserialize;

use super::columns::Term;
use super::design::Design;
use super::loss::Loss;
use super::minimize::Minimizer;
use super::penalty::{Penalty, Weights};
use super::screening::Scan;
use crate::{Result, Task};

/// A solution is certified when its KKT residual is at most this fraction of `lambda`.
pub const TOLERANCE: f64 = 1e-4;
/// A longer fall in `lambda` is made in stages, which keeps the working set small.
const STEEPEST_FALL: f64 = 0.6;
/// Close enough to the solution to tell which features it needs.
const ROUGH_TOLERANCE: f64 = 0.02;
/// The working set also takes features that are expected to come this close to moving.
const SCREENING_MARGIN: f64 = 0.035;
/// `lambda` for the model in which only the unpenalised coefficients move.
const UNBOUNDED: f64 = 1e100;

pub struct Problem<'a> {
    pub design: &'a Design<'a>,
    /// The class of each sample, below `n_classes`.
    pub classes: &'a [usize],
    pub n_classes: usize,
    /// A sample of weight 0 has no effect on the solution.
    pub sample_weights: &'a [f64],
    pub penalty: Penalty<'a>,
}

/// A falling sequence.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Lambda {
    Values(Vec<f64>),
    /// Fractions of the least value at which no penalised coefficient is in the model.
    Fractions(Vec<f64>),
}

impl Lambda {
    /// The steps that a path counts on its task.
    pub fn steps(&self) -> usize {
        let (Self::Values(values) | Self::Fractions(values)) = self;
        values.len()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Solution {
    pub lambda: f64,
    /// The features with a coefficient, in order.
    pub features: Vec<usize>,
    /// Class by class within each of those features, on the scale of the given matrix.
    pub coefficients: Vec<f64>,
    pub intercept: Vec<f64>,
    pub loss: f64,
    pub objective: f64,
    /// An upper bound on the KKT residual over all features, as a fraction of `lambda`.
    pub kkt: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    pub lambda_max: f64,
    pub solutions: Vec<Solution>,
}

impl Problem<'_> {
    pub fn solve(&self, lambda: &Lambda, tolerance: f64, task: &Task) -> Result<Path> {
        let mut walk = Walk::start(self, task)?;
        let lambda_max = walk.lambda;
        let (values, unit) = match lambda {
            Lambda::Values(values) => (values, 1.0),
            Lambda::Fractions(fractions) => (fractions, lambda_max),
        };
        let mut solutions = Vec::with_capacity(values.len());
        for lambda in values.iter().map(|value| value * unit) {
            let fall = lambda / walk.lambda;
            let stages = if fall < 1.0 {
                fall.log(STEEPEST_FALL).ceil().min(50.0)
            } else {
                0.0
            };
            for _ in 1..stages as usize {
                walk.descend(
                    walk.lambda * fall.powf(stages.recip()),
                    ROUGH_TOLERANCE,
                    task,
                )?;
            }
            if stages > 0.0 {
                walk.descend(lambda, tolerance, task)?;
            }
            solutions.push(walk.solution(self, lambda));
            task.step()?;
        }
        Ok(Path {
            lambda_max,
            solutions,
        })
    }
}

struct Walk<'a> {
    weights: Weights<'a>,
    solver: Minimizer<'a>,
    scan: Scan<'a>,
    /// The intercept and the unpenalised features, which never leave the working set.
    fixed: Vec<usize>,
    lambda: f64,
    /// The logarithm of the last fall in `lambda`.
    last_fall: f64,
    residual: f64,
    /// How much larger the residual can be in the problem as stated, with a coefficient for each
    /// class and columns that may not be centred.
    residual_factor: f64,
}

impl<'a> Walk<'a> {
    fn start(problem: &Problem<'a>, task: &Task) -> Result<Self> {
        let weights = Weights::new(&problem.penalty, problem.n_classes);
        let features = weights.groups.len();
        let unpenalized = (0..features).filter(|&feature| weights.has_unpenalized(feature));
        let fixed: Vec<usize> = unpenalized
            .chain(problem.design.intercept.then_some(features))
            .collect();
        let loss = Loss::new(problem.classes, problem.sample_weights, weights.outputs);
        let mut solver = Minimizer::new(problem.design, loss);
        solver.work_on(fixed.clone(), &weights);
        let residual = solver.minimize(
            UNBOUNDED,
            1e-12 * solver.loss.total_weight * problem.design.intercept_value(),
            task,
        )?;
        let mut scan = Scan::new(problem.design, weights.outputs);
        scan.update(&solver, &weights);
        // Unpenalised terms that separate the classes leave nothing for the others to explain.
        let separated = solver.point.loss < 1e-9 * solver.loss.total_weight;
        let lambda = if separated {
            0.0
        } else {
            scan.lambda_max(&weights)
        };
        let both_classes = if weights.outputs == 1 && problem.penalty.alpha < 1.0 {
            SQRT_2
        } else {
            1.0
        };
        let residual_factor =
            both_classes * (1.0 + problem.design.hidden_offset / problem.design.intercept_value());
        Ok(Self {
            weights,
            solver,
            scan,
            fixed,
            lambda,
            last_fall: f64::INFINITY,
            residual,
            residual_factor,
        })
    }

    fn descend(&mut self, lambda: f64, tolerance: f64, task: &Task) -> Result<()> {
        let tolerance = tolerance * lambda / self.residual_factor;
        let fall = (self.lambda / lambda).ln();
        let scanned_at = self.solver.residual_norm();
        self.solver
            .extrapolate(lambda, (fall / self.last_fall).min(2.0));
        // Gradients shrink with the residuals. The sequential strong rule ignores that, and
        // takes ten times the features that a wide problem needs.
        let shrinkage = (self.solver.residual_norm() / scanned_at).clamp(lambda / self.lambda, 1.0);
        let guess = lambda / shrinkage * (1.0 - SCREENING_MARGIN);
        let mut features = self.scan.violations(guess, &self.weights).features;
        features.extend(
            self.terms()
                .into_iter()
                .map(|(feature, _)| feature)
                .chain(self.fixed.iter().copied()),
        );
        self.solver.work_on(features, &self.weights);
        (self.lambda, self.last_fall) = (lambda, fall);
        // Where a scan costs less than a few steps, an early one saves solving twice.
        let crowded = self.solver.set.features.len() * 3 > self.weights.groups.len();
        let mut aim = if crowded {
            tolerance.max(ROUGH_TOLERANCE * lambda)
        } else {
            tolerance
        };
        loop {
            let inside = self.solver.minimize(lambda, aim, task)?;
            self.scan.update(&self.solver, &self.weights);
            let mut outside = self.scan.violations(lambda, &self.weights);
            self.residual = inside.max(outside.largest);
            if self.residual <= tolerance || inside > aim {
                return Ok(());
            }
            aim = tolerance;
            if outside.largest > 0.0 {
                outside.features = self
                    .scan
                    .violations(lambda * (1.0 - ROUGH_TOLERANCE), &self.weights)
                    .features;
            }
            outside.features.extend(&self.solver.set.features);
            self.solver.work_on(outside.features, &self.weights);
        }
    }

    fn terms(&self) -> Vec<Term<'_>> {
        self.solver
            .set
            .terms(&self.solver.point.coefficients, self.weights.outputs)
    }

    fn solution(&self, problem: &Problem, lambda: f64) -> Solution {
        let point = &self.solver.point;
        let mut solution = Solution {
            lambda,
            features: Vec::new(),
            coefficients: Vec::new(),
            intercept: vec![0.0; problem.n_classes],
            loss: point.loss,
            objective: point.loss + lambda * self.solver.set.penalty(&point.coefficients),
            kkt: if lambda > 0.0 {
                self.residual * self.residual_factor / lambda
            } else {
                0.0
            },
        };
        let mut rows = self.terms();
        rows.sort_by_key(|&(feature, _)| feature);
        for (feature, row) in rows {
            let of_class = |class: usize| match row {
                [log_odds] => log_odds * (class as f64 - 0.5),
                _ => row[class],
            };
            let scaling = problem.design.scalings.get(feature);
            solution.features.extend(scaling.map(|_| feature));
            for (class, intercept) in solution.intercept.iter_mut().enumerate() {
                match scaling {
                    Some(scaling) => {
                        solution.coefficients.push(of_class(class) * scaling.factor);
                        *intercept -= of_class(class) * scaling.factor * scaling.center;
                    }
                    None => *intercept += of_class(class) * problem.design.intercept_value(),
                }
            }
        }
        if problem.design.intercept {
            let mean = solution.intercept.iter().sum::<f64>() / problem.n_classes as f64;
            solution
                .intercept
                .iter_mut()
                .for_each(|value| *value -= mean);
        }
        solution
    }
}
