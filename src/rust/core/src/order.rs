//! Order statistics of values that are not negative. They reorder their input.

/// Each value once.
pub fn ascending(values: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut distinct: Vec<usize> = values.collect();
    distinct.sort_unstable();
    distinct.dedup();
    distinct
}

/// The values at two neighbouring ranks, from 0. Doubles that are not negative order like their
/// bits.
fn ranked_pair(values: &mut [f64], low: usize, high: usize) -> (f64, f64) {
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
    fn pairs_are_those_of_a_sort() {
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
