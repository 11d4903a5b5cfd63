//! Models of counts: weighted linear models of their logarithms, as in limma-voom, and the negative
//! binomial model of DESeq2 (Love, Huber and Anders, 2014), in which a count with mean `mu` has
//! variance `mu + dispersion * mu^2`.

mod ascent;
pub mod comparisons;
pub mod design;
pub mod dispersion;
mod gamma;
pub mod glm;
mod linear;
mod local_fit;
mod moderation;
mod outliers;
mod prior;
mod shuffles;
pub mod size_factors;
pub mod stabilizer;
mod tmm;
pub mod trend;
pub mod units;
mod voom;
mod wald;
