//! Order statistics of values that are not negative. They reorder their input.

use crate::math::select_where;

/// From this length on, a sample first narrows down where a rank lies.
const LONG: usize = 2048;
const SAMPLE: usize = 256;

/// The values at two neighbouring ranks, from 0.
fn ranked_pair(values: &mut [f64], low: usize, high: usize) -> (f64, f64) {
    if values.len() >= LONG {
        let stride = values.len() / SAMPLE;
        let mut sample: Vec<u64> = values
            .iter()
            .step_by(stride)
            .map(|value| value.to_bits())
            .collect();
        sample.sort_unstable();
        // Two and a half standard errors to either side.
        let at = |rank: usize| f64::from_bits(sample[rank.min(sample.len() - 1)]);
        let (below, mut near) = between(
            values,
            at((low / stride).saturating_sub(20)),
            at(high / stride + 20),
        );
        if below <= low && high < below + near.len() {
            return select_pair(&mut near, low - below, high - below);
        }
    }
    select_pair(values, low, high)
}

simd! {
    /// How many values are below `from`, and those from there up to `to`.
    fn between(values: &[f64], from: f64, to: f64) -> (usize, Vec<f64>) {
        let mut near = Vec::with_capacity(values.len() / 4);
        select_where([values], |[value]| (value >= from) & (value <= to), |at| near.push(values[at]));
        (values.iter().filter(|&&value| value < from).count(), near)
    }
}

/// Doubles that are not negative order like their bits.
fn select_pair(values: &mut [f64], low: usize, high: usize) -> (f64, f64) {
    let (below, &mut upper, _) = values.select_nth_unstable_by_key(high, |value| value.to_bits());
    let lower = below
        .iter()
        .map(|value| value.to_bits())
        .max()
        .filter(|_| low < high);
    (lower.map_or(upper, f64::from_bits), upper)
}

/// The two middle ones of the positive values, which are one if there is an odd number.
pub fn middle_positives(values: &mut [f64]) -> Option<(f64, f64)> {
    let zeros = values.iter().filter(|&&value| value == 0.0).count();
    let last = (values.len() - zeros).checked_sub(1)?;
    Some(ranked_pair(
        values,
        zeros + last / 2,
        zeros + last.div_ceil(2),
    ))
}

/// R's default quantile.
pub fn quantile(values: &mut [f64], probability: f64) -> Option<f64> {
    let position = values.len().checked_sub(1)? as f64 * probability;
    let (low, high) = ranked_pair(values, position as usize, position.ceil() as usize);
    Some(low + position.fract() * (high - low))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_inputs_give_the_sorted_ranks() {
        // The last pattern repeats with the sample's stride, so the sample misleads.
        let patterns: [fn(usize) -> usize; 3] = [|at| at * 7919 % 5003, |at| at % 7, |at| at % 20];
        for pattern in patterns {
            let values: Vec<f64> = (0..5121).map(|at| pattern(at) as f64).collect();
            let mut sorted = values.clone();
            sorted.sort_by(f64::total_cmp);
            for rank in [0, 17, 2560, 3840, 5119] {
                assert_eq!(
                    ranked_pair(&mut values.clone(), rank, rank + 1),
                    (sorted[rank], sorted[rank + 1])
                );
            }
        }
    }
}
