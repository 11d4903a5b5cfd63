//! Cells' neighbourhoods: the graph, each sample's abundance in them, and its latent features.
//!
//! An abundance matrix is column-major samples x cells, so one cell's values are adjacent.

mod abundance;
mod fuzzy;
pub mod latent;
mod list;
mod milo;
mod nmf;
mod pca;
mod points;
mod search;

pub use abundance::{Graph, RandomWalk, abundance};
pub use fuzzy::fuzzy_graph;
pub use milo::{CountFits, CountModel, fit_counts, neighbor_medians};
pub use pca::{Columns, Exceedances};
pub use search::{Neighbors, nearest_neighbors};
