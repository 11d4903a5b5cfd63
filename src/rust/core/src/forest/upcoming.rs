//! Fetches the codes that the next node will read, as those of a large matrix are seldom cached.

use super::bins::{Binned, LINE};
use super::split::Draw;
use crate::memory::prefetch;

/// The processor follows longer runs of lines by itself.
const MOST_LINES: usize = 128;
/// So many codes stay in the cache anyway.
const CACHED: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Upcoming {
    pub features: Vec<u32>,
    /// The first row of each cache line that the node has a row in.
    lines: Vec<u32>,
}

impl Upcoming {
    /// `draws` are in order of row.
    pub fn set_rows(&mut self, binned: &Binned, draws: &[Draw]) {
        self.lines.clear();
        if binned.x.len() > CACHED && draws.len() <= MOST_LINES * LINE {
            self.lines.resize(draws.len(), 0);
            let (mut count, mut last) = (0, u32::MAX);
            for draw in draws {
                let line = draw.row & !(LINE as u32 - 1);
                self.lines[count] = line;
                count += usize::from(std::mem::replace(&mut last, line) != line);
            }
            self.lines
                .truncate(if count <= MOST_LINES { count } else { 0 });
        }
    }

    /// It helps only for a few `features` at a time between other work, as the processor queues
    /// few loads.
    #[inline(always)]
    pub fn fetch(&self, binned: &Binned, features: &[u32]) {
        for &feature in features {
            let codes = binned.column(feature as usize);
            self.lines
                .iter()
                .for_each(|&row| prefetch(codes, row as usize));
        }
    }
}
