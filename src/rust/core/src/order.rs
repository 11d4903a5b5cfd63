//! Order statistics of values that are not negative. They reorder their input.

/// The values at two neighbouring ranks, from 0. Such doubles order like their bits.
fn ranked_pair(values: &mut [f64], low: usize, high: usize) -> (f64, f64) {
    let (below, &mut upper, _) = values.select_nth_unstable_by_key(high, |value| value.to_bits());
    let lower = below
        .iter()
        .map(|value| value.to_bits())
        .max()
        .filter(|_| low < high);
    (lower.map_or(upper, f64::from_bits), upper)
}

/// The two middle values, which are one if there is an odd number.
pub fn middle_pair(values: &mut [f64]) -> Option<(f64, f64)> {
    let last = values.len().checked_sub(1)?;
    Some(ranked_pair(values, last / 2, last.div_ceil(2)))
}

/// R's default quantile.
pub fn quantile(values: &mut [f64], probability: f64) -> Option<f64> {
    let position = values.len().checked_sub(1)? as f64 * probability;
    let (low, high) = ranked_pair(values, position as usize, position.ceil() as usize);
    Some(low + position.fract() * (high - low))
}
