use ndarray::{Array2, ShapeBuilder};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::Rng;
use rand_distr::StandardNormal;

use super::*;
use crate::Task;
use crate::random::stream;

struct Case {
    x: Array2<f64>,
    classes: Vec<usize>,
    n_classes: usize,
    sample_weights: Vec<f64>,
    groups: Vec<usize>,
    group_weights: Vec<f64>,
    parameter_weights: Option<Vec<f64>>,
    alpha: f64,
    intercept: bool,
}

/// Correlated, duplicated, constant and half-empty columns on several scales; unsorted groups;
/// uneven weights, some of them zero.
fn random_case(seed: u64, samples: usize, features: usize, n_classes: usize, alpha: f64) -> Case {
    let random = &mut stream(seed, 0);
    let classes: Vec<usize> = (0..samples).map(|sample| sample % n_classes).collect();
    let shared: Vec<f64> = (0..samples)
        .map(|_| random.sample(StandardNormal))
        .collect();
    let mut x = Array2::from_shape_fn((samples, features).f(), |(sample, feature)| {
        let signal = f64::from(feature % 7 == classes[sample]);
        let value = random.sample::<f64, _>(StandardNormal) + shared[sample] + signal;
        if feature % 2 == 1 {
            value.max(0.0)
        } else {
            value * (1 + feature % 5) as f64
        }
    });
    let copy = x.column(1).to_owned();
    x.column_mut(2).assign(&copy);
    x.column_mut(3).fill(2.0);
    let n_groups = random.random_range(2..=features);
    let mut groups: Vec<usize> = (0..features)
        .map(|_| random.random_range(1..n_groups))
        .collect();
    groups[0] = 0;
    let mut draw = |length: usize| -> Vec<f64> {
        (0..length).map(|_| random.random_range(0.5..2.0)).collect()
    };
    let (mut sample_weights, mut group_weights) = (draw(samples), draw(n_groups));
    sample_weights[samples - 1] = 0.0;
    let mut parameter_weights = (seed % 2 == 0).then(|| draw(features * n_classes));
    if let Some(weights) = parameter_weights.as_mut().filter(|_| seed % 4 == 0) {
        weights[..n_classes].fill(0.0);
        group_weights[0] = 0.0;
    }
    Case {
        x,
        classes,
        n_classes,
        sample_weights,
        groups,
        group_weights,
        parameter_weights,
        alpha,
        intercept: seed % 3 > 0,
    }
}

impl Case {
    fn solve(&self, matrix: Matrix) -> Path {
        let design = Design::new(matrix, false, self.intercept).unwrap();
        let penalty = Penalty {
            alpha: self.alpha,
            groups: &self.groups,
            group_weights: &self.group_weights,
            parameter_weights: self.parameter_weights.as_deref(),
        };
        let problem = Problem {
            design: &design,
            classes: &self.classes,
            n_classes: self.n_classes,
            sample_weights: &self.sample_weights,
            penalty,
        };
        let fractions = Lambda::Fractions(vec![1.0, 0.99, 0.7, 0.5, 0.1, 0.01]);
        problem
            .solve(&fractions, TOLERANCE, &Task::default())
            .unwrap()
    }

    /// The optimality conditions, from their definition alone.
    fn kkt_residual(&self, solution: &Solution) -> f64 {
        let mut residual = Matrix::dense(self.x.view()).link(solution);
        for (sample, mut column) in residual.columns_mut().into_iter().enumerate() {
            column.mapv_inplace(f64::exp);
            column /= column.sum();
            column[self.classes[sample]] -= 1.0;
            column *= self.sample_weights[sample];
        }
        let gradient = residual.dot(&self.x);
        let totals = residual.sum_axis(ndarray::Axis(1));
        let mut worst =
            totals.fold(0.0_f64, |worst, total| worst.max(total.abs())) * f64::from(self.intercept);
        let mut beta = Array2::<f64>::zeros(gradient.dim());
        for (at, &value) in solution.coefficients.iter().enumerate() {
            beta[[at % self.n_classes, solution.features[at / self.n_classes]]] = value;
        }
        for (group, gamma) in self.group_weights.iter().enumerate() {
            let members = || {
                beta.indexed_iter()
                    .filter(|((_, feature), _)| self.groups[*feature] == group)
            };
            let norm = members()
                .map(|(_, value)| value * value)
                .sum::<f64>()
                .sqrt();
            let pull = solution.lambda * (1.0 - self.alpha) * gamma;
            let slopes = members().map(|((class, feature), &value)| {
                let xi = self
                    .parameter_weights
                    .as_ref()
                    .map_or(1.0, |xi| xi[feature * self.n_classes + class]);
                let (gradient, threshold) = (
                    gradient[[class, feature]],
                    solution.lambda * self.alpha * xi,
                );
                if value == 0.0 {
                    (gradient.abs() - threshold).max(0.0)
                } else {
                    (gradient + threshold * value.signum() + pull * value / norm).abs()
                }
            });
            worst = worst.max(if norm == 0.0 && pull > 0.0 {
                slopes.map(|slope| slope * slope).sum::<f64>().sqrt() - pull
            } else {
                slopes.fold(0.0, f64::max)
            });
        }
        worst / solution.lambda
    }
}

fn to_sparse(x: &Array2<f64>) -> (Vec<i32>, Vec<i32>, Vec<f64>) {
    let (mut pointers, mut rows, mut values) = (vec![0], Vec::new(), Vec::new());
    for column in x.columns() {
        for (row, &value) in column
            .iter()
            .enumerate()
            .filter(|(_, value)| **value != 0.0)
        {
            rows.push(row as i32);
            values.push(value);
        }
        pointers.push(rows.len() as i32);
    }
    (pointers, rows, values)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn dense_and_sparse_solutions_are_optimal(
        seed in 0..1_000_000_u64,
        samples in 30..90_usize,
        features in 5..120_usize,
        n_classes in 2..7_usize,
        alpha in prop::sample::select(vec![0.0, 0.3, 0.95, 1.0]),
    ) {
        let case = random_case(seed, samples, features, n_classes, alpha);
        let (pointers, rows, values) = to_sparse(&case.x);
        let sparse = Sparse { samples, pointers: &pointers, rows: &rows, values: &values };
        for matrix in [Matrix::dense(case.x.view()), Matrix::Sparse(sparse)] {
            let path = case.solve(matrix);
            prop_assert!(path.solutions[0].features.iter().all(|&feature| feature == 0));
            prop_assert!(path.solutions[1].objective < path.solutions[0].objective);
            for solution in &path.solutions {
                prop_assert!(solution.kkt <= TOLERANCE, "reported {}", solution.kkt);
                prop_assert!(case.kkt_residual(solution) <= solution.kkt + 1e-9);
            }
        }
    }
}

#[test]
fn threads_change_nothing_on_tall_and_wide_problems() {
    for (samples, features, alpha) in [(3000, 150, 0.9), (100, 6000, 0.0)] {
        let case = random_case(1, samples, features, 3, alpha);
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap();
            pool.install(|| case.solve(Matrix::dense(case.x.view())))
        };
        let path = on(1);
        assert_eq!(path, on(3));
        assert!(
            path.solutions
                .iter()
                .all(|solution| case.kkt_residual(solution) <= TOLERANCE)
        );
    }
}
