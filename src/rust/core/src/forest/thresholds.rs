//! Puts each threshold midway between the values of its node's two children.
//!
//! Those values are seldom in the cache, so they are asked for at once and read later.

use super::Node;
use super::bins::Binned;
use super::split::{Draw, Split};
use crate::math::larger;
use crate::memory::prefetch;

/// The value of a row in one of the two bins that meet at a node's threshold.
struct Border<'a> {
    node: u32,
    is_left: bool,
    value: &'a f64,
}

#[derive(Default)]
pub(super) struct Thresholds<'a> {
    borders: Vec<Border<'a>>,
    rows: Vec<u32>,
}

impl<'a> Thresholds<'a> {
    /// Notes the split of the last of `nodes` into these `children`.
    pub fn add(
        &mut self,
        nodes: &mut [Node],
        binned: &'a Binned,
        split: Split,
        children: [&[Draw]; 2],
    ) {
        let codes = binned.column(split.feature);
        let code = |draw: &Draw| codes[draw.row as usize];
        let next = children[1].iter().map(code).fold(u8::MAX, u8::min);
        for (draws, bin) in children.into_iter().zip([split.bin, next]) {
            self.rows.resize(self.rows.len().max(draws.len()), 0);
            let mut found = 0;
            for draw in draws {
                self.rows[found] = draw.row;
                found += usize::from(code(draw) == bin);
            }
            self.borders.extend(self.rows[..found].iter().map(|&row| {
                let value = &binned.x[[row as usize, split.feature]];
                prefetch(std::slice::from_ref(value), 0);
                Border {
                    node: nodes.len() as u32 - 1,
                    is_left: bin == split.bin,
                    value,
                }
            }));
        }
        if self.borders.len() > 256 {
            self.set(nodes);
        }
    }

    /// Sets the thresholds of the splits so far.
    pub fn set(&mut self, nodes: &mut [Node]) {
        for borders in self.borders.chunk_by(|one, other| one.node == other.node) {
            let (left, right) = borders.split_at(borders.partition_point(|row| row.is_left));
            let below = left.iter().map(|row| *row.value).fold(f64::MIN, larger);
            let above = -right.iter().map(|row| -row.value).fold(f64::MIN, larger);
            let middle = below.midpoint(above);
            nodes[borders[0].node as usize].threshold = if middle < above { middle } else { below };
        }
        self.borders.clear();
    }
}
