//! Arithmetic without branches or calls, so that loops over it vectorise inside `simd!`.

use std::array::from_fn;
use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

pub const LANES: usize = 8;

const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Adding it leaves a small number's nearest integer in the low bits.
pub const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// The polynomial with these coefficients, lowest power first.
#[inline(always)]
pub fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    // Even and odd powers apart make two short chains of dependent steps, not one long one.
    let (square, mut parts) = (x * x, [0.0; 2]);
    for power in (0..N).rev() {
        let part = &mut parts[power % 2];
        *part = if power + 2 < N {
            *part * square + coefficients[power]
        } else {
            coefficients[power]
        };
    }
    parts[0] + x * parts[1]
}

/// `e^x`, with `x` clamped to the range in which that is a normal number.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    const TAYLOR: [f64; 14] = {
        let mut terms = [1.0; 14];
        let mut power = 1;
        while power < terms.len() {
            terms[power] = terms[power - 1] / power as f64;
            power += 1;
        }
        terms
    };
    let x = x.clamp(-708.0, 709.0);
    let rounded = x * LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let rest = x - twos * LN_2_HIGH - twos * LN_2_LOW;
    polynomial(rest, TAYLOR) * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52)
}

/// The natural logarithm of a positive normal number.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const ATANH: [f64; 10] = {
        let mut terms = [0.0; 10];
        let mut power = 0;
        while power < terms.len() {
            terms[power] = 2.0 / (2 * power + 1) as f64;
            power += 1;
        }
        terms
    };
    // x = 2^twos * rest, with rest between 1/sqrt(2) and sqrt(2).
    let offset = 1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits();
    let shifted = x.to_bits().wrapping_add(offset);
    let twos = f64::from_bits(ROUNDER.to_bits() + (shifted >> 52)) - (ROUNDER + 1023.0);
    let rest = f64::from_bits((shifted & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits());
    let ratio = (rest - 1.0) / (rest + 1.0);
    ratio * polynomial(ratio * ratio, ATANH) + twos * LN_2_LOW + twos * LN_2_HIGH
}

/// Unlike `f64::max`, one instruction: it need not care for NaN.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// Folds `term` of equally long slices with `combine`, in an order that is the same on every CPU.
#[inline(always)]
pub fn fold<const N: usize>(
    slices: [&[f64]; N],
    start: f64,
    term: impl Fn([f64; N]) -> f64,
    combine: impl Fn(f64, f64) -> f64,
) -> f64 {
    let length = slices[0].len();
    let whole = length - length % LANES;
    let mut total = start;
    if whole > 0 {
        let mut partial = [start; LANES];
        for at in (0..whole).step_by(LANES) {
            let chunks: [&[f64]; N] = from_fn(|slice| &slices[slice][at..at + LANES]);
            for lane in 0..LANES {
                partial[lane] = combine(partial[lane], term(from_fn(|slice| chunks[slice][lane])));
            }
        }
        total = fold_lanes(partial, &combine);
    }
    let rest = (whole..length).map(|at| term(from_fn(|slice| slices[slice][at])));
    rest.fold(total, combine)
}

#[inline(always)]
pub fn fold_lanes(lanes: [f64; LANES], combine: impl Fn(f64, f64) -> f64) -> f64 {
    // Opaque, or the compiler narrows the loop that filled the lanes to suit this last step.
    let lanes = std::hint::black_box(lanes);
    let four: [f64; 4] = from_fn(|lane| combine(lanes[lane], lanes[lane + 4]));
    combine(combine(four[0], four[2]), combine(four[1], four[3]))
}

#[inline(always)]
pub fn sum<const N: usize>(slices: [&[f64]; N], term: impl Fn([f64; N]) -> f64) -> f64 {
    fold(slices, 0.0, term, |a, b| a + b)
}

#[inline(always)]
pub fn max<const N: usize>(slices: [&[f64]; N], term: impl Fn([f64; N]) -> f64) -> f64 {
    fold(slices, f64::NEG_INFINITY, term, larger)
}

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    sum([a, b], |[a, b]| a * b)
}

/// `out[i] = rule(out[i], [slices[0][i], ...])`.
#[inline(always)]
pub fn update<const N: usize>(
    out: &mut [f64],
    slices: [&[f64]; N],
    rule: impl Fn(f64, [f64; N]) -> f64,
) {
    let slices: [&[f64]; N] = from_fn(|slice| &slices[slice][..out.len()]);
    for (at, value) in (0..out.len()).zip(out) {
        *value = rule(*value, from_fn(|slice| slices[slice][at]));
    }
}

/// Visits, in order, the positions at which `test` holds. Quick when those are few.
#[inline(always)]
pub fn select_where<const N: usize>(
    slices: [&[f64]; N],
    test: impl Fn([f64; N]) -> bool,
    mut visit: impl FnMut(usize),
) {
    for start in (0..slices[0].len()).step_by(64) {
        let length = (slices[0].len() - start).min(64);
        let chunks: [&[f64]; N] = from_fn(|slice| &slices[slice][start..][..length]);
        let bit = |at: usize| u64::from(test(from_fn(|slice| chunks[slice][at]))) << at;
        let mut hits = (0..length).fold(0, |hits, at| hits | bit(at));
        while hits != 0 {
            visit(start + hits.trailing_zeros() as usize);
            hits &= hits - 1;
        }
    }
}

/// The mean, and the sum of squared deviations from it, which is exactly 0 for constant values.
#[inline(always)]
pub fn mean_and_squares(values: &[f64]) -> (f64, f64) {
    let first = values[0];
    let mean = first + sum([values], |[value]| value - first) / values.len() as f64;
    (
        mean,
        sum([values], |[value]| (value - mean) * (value - mean)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_agree_with_the_standard_library() {
        for step in -70_000..70_000 {
            let x = f64::from(step) * 0.010_01;
            assert!((exp(x) / x.exp() - 1.0).abs() < 5e-16, "exp({x})");
            assert!(
                (ln(x.exp()) - x.exp().ln()).abs() <= 5e-16 * x.abs(),
                "ln(exp({x}))"
            );
        }
    }

    #[test]
    fn folds_cover_every_length() {
        for length in 1..40 {
            let values: Vec<f64> = (1..=length).map(f64::from).collect();
            assert_eq!(
                sum([&values], |[value]| value),
                f64::from(length * (length + 1) / 2)
            );
            assert_eq!(max([&values], |[value]| value), f64::from(length));
        }
    }
}
