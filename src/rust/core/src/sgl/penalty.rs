//! The penalty as the user states it, and as the solver uses it.

use std::f64::consts::SQRT_2;

use crate::math::larger;

#[derive(Clone, Copy)]
pub struct Penalty<'a> {
    pub alpha: f64,
    /// The group of each feature, in any order.
    pub groups: &'a [usize],
    /// `gamma`, for each group.
    pub group_weights: &'a [f64],
    /// `xi`, class by class within each feature. `None` is all ones.
    pub parameter_weights: Option<&'a [f64]>,
}

/// The penalty is `lambda * (sum l1 |b| + sum l2 |b_g|)` over coefficients `b`, features x outputs.
pub struct Weights<'a> {
    pub outputs: usize,
    pub groups: &'a [usize],
    pub l1: Vec<f64>,
    pub l2: Vec<f64>,
}

impl<'a> Weights<'a> {
    /// Two classes with equal `xi` have `B_2 = -B_1`, so one output `b = B_2 - B_1` is enough.
    pub fn new(penalty: &Penalty<'a>, classes: usize) -> Self {
        let Penalty {
            alpha,
            groups,
            group_weights,
            parameter_weights,
        } = *penalty;
        let symmetric =
            parameter_weights.is_none_or(|xi| xi.chunks(2).all(|pair| pair.first() == pair.last()));
        let outputs = if classes == 2 && symmetric {
            1
        } else {
            classes
        };
        let mut l1: Vec<f64> = match parameter_weights {
            Some(xi) => xi
                .iter()
                .step_by(classes / outputs)
                .map(|xi| alpha * xi)
                .collect(),
            None => vec![alpha; groups.len() * outputs],
        };
        let share = (1.0 - alpha) / if outputs == 1 { SQRT_2 } else { 1.0 };
        let mut l2: Vec<f64> = group_weights.iter().map(|gamma| share * gamma).collect();
        if outputs == 1 && alpha < 1.0 {
            // The norm of a group of one coefficient is its absolute value.
            let mut sizes = vec![0_u32; l2.len()];
            groups.iter().for_each(|&group| sizes[group] += 1);
            for (l1, &group) in l1
                .iter_mut()
                .zip(groups)
                .filter(|(_, group)| sizes[**group] == 1)
            {
                *l1 += std::mem::take(&mut l2[group]);
            }
        }
        Self {
            outputs,
            groups,
            l1,
            l2,
        }
    }

    pub fn l1_of(&self, feature: usize) -> &[f64] {
        &self.l1[feature * self.outputs..][..self.outputs]
    }

    pub fn has_unpenalized(&self, feature: usize) -> bool {
        self.l1_of(feature).contains(&0.0) && self.l2[self.groups[feature]] == 0.0
    }
}

/// The least `lambda >= floor` at which a group with these `(|gradient|, l1)` stays zero:
/// `|max(|gradient| - lambda l1, 0)| <= lambda l2`.
pub fn entry_lambda(terms: impl Iterator<Item = (f64, f64)> + Clone, l2: f64, floor: f64) -> f64 {
    if l2 == 0.0 {
        return terms
            .filter(|&(_, l1)| l1 > 0.0)
            .fold(floor, |top, (size, l1)| larger(size / l1, top));
    }
    // The excess is convex and falling, so Newton's steps rise to its root.
    let mut lambda = floor;
    loop {
        let (squares, slope) = terms
            .clone()
            .fold((0.0, 0.0), |(squares, slope), (size, l1)| {
                let over = larger(size - lambda * l1, 0.0);
                (squares + over * over, slope + over * l1)
            });
        let norm = f64::sqrt(squares);
        let step = (norm - lambda * l2) / (slope / norm + l2);
        if norm == 0.0 || step <= 1e-15 * lambda {
            return lambda;
        }
        lambda += step;
    }
}
