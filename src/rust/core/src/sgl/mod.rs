//! The multinomial sparse group lasso. For coefficients `B` (features x classes) it minimises
//!
//! ```text
//! sum_i w_i nll_i + lambda [ (1 - alpha) sum_g gamma_g |B_g|_F + alpha sum_jk xi_jk |B_jk| ]
//! ```
//!
//! along a falling path of `lambda`. At each value a quasi-Newton method solves the problem on a
//! working set of features. A scan of all the others then adds those that should have been in
//! it, or certifies the solution by its KKT residual.

mod centering;
mod columns;
mod dense_columns;
mod design;
mod face;
mod lanes;
mod loss;
mod matrix;
mod memory;
mod minimize;
mod path;
mod penalty;
mod screening;
mod sketch;
mod sparse_columns;
#[cfg(test)]
mod tests;
mod working_set;

pub use design::Design;
pub use matrix::{Matrix, Sparse};
pub use path::{Lambda, Path, Problem, Solution, TOLERANCE};
pub use penalty::Penalty;
