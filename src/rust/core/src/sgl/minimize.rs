//! Minimises the objective on the working set by projected quasi-Newton steps (the two-metric
//! method of Bertsekas, 1982, with the faces of a sparse group penalty for bounds).

use super::centering::center_rows;
use super::columns::{Columns, columns_of};
use super::design::Design;
use super::face::{Face, Point};
use super::lanes::Lane;
use super::loss::Loss;
use super::memory::{MOST_PAIRS, Memory};
use super::penalty::Weights;
use super::working_set::WorkingSet;
use crate::math::{LANES, sum, update};
use crate::{Result, Task};

/// The search gives up after so many steps in all, or so many that made no progress.
const MOST_STEPS: usize = 50_000;
const MOST_IDLE_STEPS: usize = 2_000;
/// Quasi-Newton steps can jam on a tiny group that points the wrong way.
const IDLE_STEPS_PER_CAUTIOUS: usize = 12;
const STEPS_PER_DIAGONAL: usize = 25;

pub struct Minimizer<'a> {
    pub set: WorkingSet,
    pub point: Point,
    /// The loss's derivative by the links, at `point`.
    pub residual: Vec<Lane>,
    pub loss: Loss,
    /// The solution before the last one on the path.
    earlier: Vec<f64>,
    columns: Box<dyn Columns + 'a>,
    face: Face,
    memory: Memory,
    /// The loss's Hessian diagonal, and the factor that fits it to the last step.
    diagonal: Vec<f64>,
    scale: f64,
    steps: usize,
}

impl<'a> Minimizer<'a> {
    pub fn new(design: &'a Design<'a>, loss: Loss) -> Self {
        let columns = columns_of(design, loss.outputs);
        let mut residual = loss.new_table();
        Self {
            set: WorkingSet::default(),
            point: Point {
                loss: loss.evaluate(&mut residual),
                ..Point::default()
            },
            residual,
            loss,
            earlier: Vec::new(),
            columns,
            face: Face::default(),
            memory: Memory::default(),
            diagonal: Vec::new(),
            scale: 1.0,
            steps: 0,
        }
    }

    /// Changes the working set, which must keep every feature with a coefficient.
    pub fn work_on(&mut self, features: Vec<usize>, weights: &Weights) {
        let set = WorkingSet::new(features, weights);
        if set.features == self.set.features {
            return;
        }
        let moves = set.moves_from(&self.set, weights);
        self.set = set;
        self.columns.load(&self.set.features);
        self.memory.carry_over(&moves);
        let Point {
            coefficients,
            gradient,
            ..
        } = &mut self.point;
        for values in [
            coefficients,
            gradient,
            &mut self.earlier,
            &mut self.diagonal,
        ] {
            moves.apply(values);
        }
        let outputs = weights.outputs;
        let rows: Vec<usize> = (0..self.set.features.len())
            .filter(|row| self.diagonal[row * outputs] == 0.0)
            .collect();
        let new: Vec<usize> = rows.iter().map(|&row| self.set.features[row]).collect();
        let mut gradient = vec![0.0; new.len() * outputs];
        self.columns.correlate(&mut gradient, &new, &self.residual);
        let diagonal = self.diagonal_of(&new);
        for (at, row) in rows.into_iter().enumerate() {
            let (from, to) = (
                at * outputs..(at + 1) * outputs,
                row * outputs..(row + 1) * outputs,
            );
            self.point.gradient[to.clone()].copy_from_slice(&gradient[from.clone()]);
            self.diagonal[to].copy_from_slice(&diagonal[from]);
        }
    }

    fn diagonal_of(&self, features: &[usize]) -> Vec<f64> {
        let mut diagonal = vec![0.0; features.len() * self.loss.outputs];
        if !features.is_empty() {
            self.columns.weigh_squares(
                &mut diagonal,
                features,
                &self.loss.curvature(&self.residual),
            );
        }
        diagonal.iter().map(|value| value.max(1e-200)).collect()
    }

    pub fn residual_norm(&self) -> f64 {
        let squares = self
            .residual
            .iter()
            .map(|lane| lane.map(|value| value * value).sum());
        squares.sum::<f64>().max(f64::MIN_POSITIVE).sqrt()
    }

    /// Continues the path's last stretch by `ratio` of its length, if that lowers the objective.
    pub fn extrapolate(&mut self, lambda: f64, ratio: f64) {
        let mut direction = std::mem::replace(&mut self.earlier, self.point.coefficients.clone());
        if ratio > 0.0 {
            update(
                &mut direction,
                [&self.point.coefficients],
                |earlier, [now]| if now == 0.0 { 0.0 } else { now - earlier },
            );
            extrapolate(self, &direction, lambda, ratio);
        }
    }

    /// Returns the KKT residual on the working set, which is above `tolerance` only if the
    /// search gave up.
    pub fn minimize(&mut self, lambda: f64, tolerance: f64, task: &Task) -> Result<f64> {
        minimize(self, lambda, tolerance, task)
    }

    #[inline(always)]
    fn objective(&self, point: &Point, lambda: f64) -> f64 {
        point.loss + lambda * self.set.penalty(&point.coefficients)
    }

    /// The loss at some coefficients, and its derivative by the links.
    fn evaluate(&self, coefficients: Vec<f64>) -> (Point, Vec<Lane>) {
        let mut table = self.loss.new_table();
        self.columns.multiply(
            &mut table,
            &self.set.terms(&coefficients, self.loss.outputs),
        );
        (
            Point {
                coefficients,
                gradient: Vec::new(),
                loss: self.loss.evaluate(&mut table),
            },
            table,
        )
    }

    /// Moves to an evaluated point, and learns the curvature from the step.
    #[inline(always)]
    fn accept(&mut self, (mut point, residual): (Point, Vec<Lane>), lambda: f64) {
        point.gradient.resize(point.coefficients.len(), 0.0);
        self.columns
            .correlate(&mut point.gradient, &self.set.features, &residual);
        self.face.locate(&self.set, &point, lambda);
        self.residual = residual;
        let Point {
            coefficients: mut step,
            gradient: mut change,
            ..
        } = std::mem::replace(&mut self.point, point);
        update(&mut step, [&self.point.coefficients], |old, [new]| {
            new - old
        });
        update(
            &mut change,
            [&self.point.gradient, &step],
            |old, [new, step]| if step == 0.0 { 0.0 } else { new - old },
        );
        let scale = sum([&change, &self.diagonal], |[y, h]| y * y / h)
            / sum([&change, &step], |[y, s]| y * s);
        // That usual estimate leans to the steepest directions, which the memory covers. With far
        // more features than samples, the loss is flat in all others and a long memory pays.
        let samples = self.residual.len() / self.loss.outputs * LANES;
        let is_wide = self.set.features.len() > 8 * samples;
        let (share, pairs) = if is_wide {
            (0.3, MOST_PAIRS)
        } else {
            (0.75, 8)
        };
        if scale.is_finite() && scale > 0.0 {
            self.scale = (share * scale).clamp(1e-6, 1e6);
        }
        self.face.add_group_curvature(&mut change, &step, &self.set);
        self.memory.push(step, change);
        self.memory.keep_newest(pairs);
        self.steps += 1;
        if self.steps % STEPS_PER_DIAGONAL == 0 {
            self.diagonal = self.diagonal_of(&self.set.features);
        }
    }

    /// Shortens a step until it lowers the objective, and says whether it ever did. The step is
    /// quasi-Newton unless `cautious`.
    #[inline(always)]
    fn step(&mut self, lambda: f64, cautious: bool, task: &Task) -> Result<bool> {
        let (face, set, point) = (&self.face, &self.set, &self.point);
        let direction = if cautious {
            Vec::new()
        } else {
            face.direction(set, point, &self.memory, &self.diagonal, self.scale)
        };
        let before = self.objective(point, lambda);
        // Near the minimum the gain drowns in rounding, while the gradient still shows the way.
        let noise = 2e-15 * (before + self.loss.total_weight);
        let mut length = 1.0;
        for _ in 0..40 {
            task.check()?;
            let to = match cautious {
                true => face.proximal_step(set, point, &self.diagonal, length / self.scale),
                false => face.advance(set, &point.coefficients, &direction, length),
            };
            let promised = sum(
                [&to, &point.coefficients, &face.slope],
                |[to, from, slope]| (from - to) * slope,
            );
            if promised <= 0.0 {
                length *= 0.5;
                continue;
            }
            let trial = self.evaluate(to);
            let gained = before - self.objective(&trial.0, lambda);
            if gained + noise >= 1e-4 * promised {
                self.accept(trial, lambda);
                return Ok(true);
            }
            length *= f64::max(0.1, 0.5 * promised / (promised - gained));
        }
        Ok(false)
    }
}

simd! {
    fn extrapolate(solver: &mut Minimizer, direction: &[f64], lambda: f64, ratio: f64) {
        solver.face.locate(&solver.set, &solver.point, lambda);
        let trial = solver.evaluate(solver.face.advance(&solver.set, &solver.point.coefficients, direction, ratio));
        if solver.objective(&trial.0, lambda) < solver.objective(&solver.point, lambda) {
            solver.accept(trial, lambda);
        }
    }

    fn minimize(solver: &mut Minimizer, lambda: f64, tolerance: f64, task: &Task) -> Result<f64> {
        solver.face.locate(&solver.set, &solver.point, lambda);
        let (mut least, mut improved_at, mut failed) = (f64::INFINITY, 0, false);
        let mut checkpoint = f64::INFINITY;
        for step in 0..MOST_STEPS {
            if solver.face.residual <= tolerance {
                // Centring leaves the probabilities, and so the gradient, as they are.
                if center_rows(&mut solver.point.coefficients, &solver.set, solver.loss.outputs) {
                    solver.face.locate(&solver.set, &solver.point, lambda);
                }
                if solver.face.residual <= tolerance {
                    break;
                }
            }
            if solver.face.residual < least {
                (least, improved_at) = (solver.face.residual, step);
            }
            let idle = step - improved_at;
            let cautious = failed || (idle > 0 && idle % IDLE_STEPS_PER_CAUTIOUS == 0);
            let moved = solver.step(lambda, cautious, task)?;
            // On nearly collinear columns the objective can fall for long while the residual does not.
            let mut stalled = false;
            if idle > 0 && idle % MOST_IDLE_STEPS == 0 {
                let objective = solver.objective(&solver.point, lambda);
                stalled = objective > checkpoint * (1.0 - 1e-12);
                checkpoint = objective;
            }
            if stalled || (failed && !moved) {
                break;
            }
            failed = !moved;
            if failed {
                solver.memory.clear();
            }
        }
        Ok(solver.face.residual)
    }
}
