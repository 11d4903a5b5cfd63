//! Offsets from a centre, rounded to bytes, whose dot products are four times as quick as those
//! in single precision.

use super::points::{LANES, TILE, squared_distance};
use crate::aligned::Aligned;

/// The largest byte. Two products of such a one with twice that still fit 16 bits.
const MOST: i8 = 90;

/// Two dimensions of a block of points, plus `MOST`, as the processor wants one side unsigned.
type Block = Aligned<[[u8; 2]; LANES]>;
pub(super) type Sums = Aligned<[i16; LANES]>;

/// How offsets were rounded.
#[derive(Clone, Copy)]
pub(super) struct Rounding {
    pub unit: f32,
    /// The greatest length of an offset, before or after rounding, and of a rounding error.
    pub length: f32,
    pub error: f32,
}

/// Point by point, two dimensions at a time.
pub(super) struct ByteRows {
    pub rounding: Rounding,
    values: Vec<[i8; 2]>,
    /// For each point, what undoes the shift of a `Block` in its products.
    starts: Vec<i16>,
    width: usize,
}

impl ByteRows {
    pub fn new(points: &[&[f32]], centre: &[f32]) -> Self {
        let (mut longest, mut widest) = (0.0f32, 0.0f32);
        for point in points {
            longest = longest.max(squared_distance(point, centre).sqrt());
            let gaps = point
                .iter()
                .zip(centre)
                .map(|(value, centre)| (value - centre).abs());
            widest = gaps.fold(widest, f32::max);
        }
        // Two lengths of 180 have a product that fits 16 bits, and rounding may add to each.
        let room = (180.0 - (centre.len() as f32).sqrt() / 2.0).max(0.25);
        let unit = (longest / room).max(widest / f32::from(MOST)).max(1e-15);
        let width = centre.len().div_ceil(2);
        let mut values = vec![[0; 2]; points.len() * width];
        let (mut starts, mut error) = (Vec::with_capacity(points.len()), 0.0f32);
        for (point, row) in points.iter().zip(values.chunks_mut(width)) {
            let (mut squares, mut start) = (0.0, 0i16);
            for ((byte, value), centre) in row.as_flattened_mut().iter_mut().zip(*point).zip(centre)
            {
                let exact = (value - centre) / unit;
                *byte = (exact + 0.5f32.copysign(exact)) as i8;
                squares += (exact - f32::from(*byte)).powi(2);
                start = start.wrapping_sub(i16::from(*byte) * i16::from(MOST));
            }
            starts.push(start);
            error = error.max(squares.sqrt() * unit);
        }
        let rounding = Rounding {
            unit,
            length: longest + error,
            error,
        };
        Self {
            rounding,
            values,
            starts,
            width,
        }
    }
}

/// In the order of a `Panel`, but two blocks side by side, so that each query's bytes serve both.
pub(super) struct BytePanel {
    pub rounding: Rounding,
    values: Vec<[Block; 2]>,
}

impl BytePanel {
    pub fn new(rows: &ByteRows) -> Self {
        let size = rows.starts.len().div_ceil(2 * LANES) * rows.width;
        let mut values = vec![[Aligned([[MOST as u8; 2]; LANES]); 2]; size];
        for (at, row) in rows.values.chunks(rows.width).enumerate() {
            for (blocks, bytes) in values[at / (2 * LANES) * rows.width..].iter_mut().zip(row) {
                blocks[at / LANES % 2][at % LANES] =
                    bytes.map(|byte| byte.wrapping_add(MOST) as u8);
            }
        }
        Self {
            rounding: rows.rounding,
            values,
        }
    }

    /// The products of some `rows` with the blocks `2 * pair` and `2 * pair + 1`.
    ///
    /// # Safety
    /// The processor must have vectors of `bits`, as it has those of `vector_bits!()`.
    #[inline(always)]
    pub unsafe fn products(
        &self,
        pair: usize,
        rows: &ByteRows,
        tile: [usize; TILE],
        bits: usize,
    ) -> [[Sums; 2]; TILE] {
        let blocks = &self.values[pair * rows.width..][..rows.width];
        let row = |at: usize| &rows.values[tile[at] * rows.width..][..blocks.len()];
        let mut sums = [[Aligned([0; LANES]); 2]; TILE];
        for (sums, at) in sums.iter_mut().zip(tile) {
            *sums = [Aligned([rows.starts[at]; LANES]); 2];
        }
        let queries = row(0).iter().zip(row(1)).zip(row(2)).zip(row(3));
        for (blocks, (((a, b), c), d)) in blocks.iter().zip(queries) {
            for (sums, &bytes) in sums.iter_mut().zip([a, b, c, d]) {
                // SAFETY: as for the caller.
                unsafe {
                    add_products(&mut sums[0], &blocks[0], bytes, bits);
                    add_products(&mut sums[1], &blocks[1], bytes, bits);
                }
            }
        }
        sums
    }
}

/// Compilers do not find the one instruction that x86 has for this.
#[inline(always)]
#[allow(unused_variables)]
unsafe fn add_products(sums: &mut Sums, block: &Block, bytes: [i8; 2], bits: usize) {
    #[cfg(target_arch = "x86_64")]
    {
        let both = i16::from_le_bytes([bytes[0] as u8, bytes[1] as u8]);
        let (sums, block) = (sums.as_mut_ptr(), block.as_ptr());
        // SAFETY: both point to 64 aligned bytes, and the caller vouches for the processor.
        match bits {
            512 => return unsafe { x86::add_512(sums.cast(), block.cast(), both) },
            256 => return unsafe { x86::add_256(sums.cast(), block.cast(), both) },
            _ => {}
        }
    }
    for (sum, values) in sums.iter_mut().zip(&block.0) {
        let term = |at: usize| i16::from(values[at]) * i16::from(bytes[at]);
        *sum = sum.wrapping_add(term(0) + term(1));
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    #[inline(always)]
    pub unsafe fn add_256(sums: *mut __m256i, block: *const __m256i, both: i16) {
        for half in 0..2 {
            unsafe {
                let products = _mm256_maddubs_epi16(*block.add(half), _mm256_set1_epi16(both));
                *sums.add(half) = _mm256_add_epi16(*sums.add(half), products);
            }
        }
    }

    #[rustversion::since(1.89)]
    #[clippy::msrv = "1.89"]
    #[inline(always)]
    pub unsafe fn add_512(sums: *mut __m512i, block: *const __m512i, both: i16) {
        unsafe {
            *sums = _mm512_add_epi16(*sums, _mm512_maddubs_epi16(*block, _mm512_set1_epi16(both)));
        }
    }

    #[rustversion::before(1.89)]
    pub use add_256 as add_512;
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;
    use crate::random::stream;

    #[test]
    fn products_are_exact_with_each_instruction_set() {
        let mut widths = vec![0];
        #[cfg(target_arch = "x86_64")]
        widths.extend(
            [
                (256, is_x86_feature_detected!("avx2")),
                (512, is_x86_feature_detected!("avx512bw")),
            ]
            .iter()
            .filter_map(|&(bits, is_there)| is_there.then_some(bits)),
        );
        for dimensions in [1, 2, 3, 4, 5, 30, 301] {
            let mut random = stream(1, dimensions);
            // Corners have the largest products.
            let mut value = |_| random.random_range(-3.0..3.0f32).clamp(-1.0, 1.0);
            let values: Vec<f32> = (0..2 * LANES * dimensions).map(&mut value).collect();
            let rows = ByteRows::new(
                &Vec::from_iter(values.chunks(dimensions)),
                &vec![0.0; dimensions],
            );
            let row = |at: usize| rows.values[at * rows.width..][..rows.width].as_flattened();
            let (panel, tile) = (BytePanel::new(&rows), [0, 9, 40, 63]);
            for &bits in &widths {
                // SAFETY: the instructions were detected.
                let found = unsafe { panel.products(0, &rows, tile, bits) };
                for (query, found) in tile.into_iter().zip(found) {
                    for point in 0..2 * LANES {
                        let terms = row(query).iter().zip(row(point));
                        let exact: i32 = terms.map(|(&a, &b)| i32::from(a) * i32::from(b)).sum();
                        assert_eq!(i32::from(found[point / LANES][point % LANES]), exact);
                    }
                }
            }
        }
    }
}
