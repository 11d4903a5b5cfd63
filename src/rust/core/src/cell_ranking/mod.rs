//! How well forests tell classes apart from the single cells of one type.

mod gather;
mod trials;

pub use gather::{Gathered, Wanted, gather};
pub use trials::{Cells, Settings, Trial, run_trial};
