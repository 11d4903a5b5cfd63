//! The negative binomial count model of DESeq2 (Love, Huber and Anders, 2014), in which a count
//! with mean `mu` has variance `mu + dispersion * mu^2`.

pub mod dispersion;
mod gamma;
mod local_fit;
pub mod size_factors;
pub mod stabilizer;
pub mod trend;
