//! The algorithms of cellverdict. Nothing here knows R.
//!
//! Results never depend on the number of threads: sums run over fixed chunks that are added
//! in order, and each tree, fold or cell has a random stream of its own.

#[macro_use(apply)]
extern crate macro_rules_attribute;

mod aligned;
mod basis;
mod error;
mod one_based;
mod random;
#[macro_use]
mod simd;
mod task;

pub mod block;
pub mod blueprint;
pub mod cell_ranking;
pub mod cell_scores;
pub mod counts;
pub mod evidence;
pub mod expression;
pub mod features;
pub mod forest;
pub mod lanes;
pub mod learner;
pub mod math;
pub mod memory;
pub mod model_file;
pub mod neighborhoods;
pub mod order;
pub mod outcome;
pub mod pseudobulk;
pub mod resample;
pub mod sgl;
pub mod simulate;
pub mod source;
pub mod sparse;

pub use error::{Error, Result};
pub use task::{Task, map_jobs, with_thread_awake};
