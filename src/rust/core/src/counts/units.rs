//! The replicates of one comparison, pooled from a pseudobulk's profiles only when its job runs.

use ndarray::{Array2, ArrayView2, ShapeBuilder};
use rayon::prelude::*;
use serde::Deserialize;

use crate::basis::column;
use crate::{Result, map_jobs};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Pooling {
    Sum,
    RoundedSum,
    Mean,
}

#[derive(Deserialize)]
pub struct Units {
    genes: Vec<usize>,
    profiles: Vec<usize>,
    /// The unit of each of those profiles.
    unit: Vec<usize>,
    pooling: Pooling,
}

impl Units {
    /// Genes x units, column-major.
    pub fn values(&self, profiles: ArrayView2<f64>) -> Array2<f64> {
        let n_units = self.unit.iter().max().map_or(0, |last| last + 1);
        let mut members = vec![Vec::new(); n_units];
        for (&profile, &unit) in self.profiles.iter().zip(&self.unit) {
            members[unit].push(column(profiles, profile));
        }
        let mut values = vec![0.0; self.genes.len() * n_units];
        let columns = values.par_chunks_mut(self.genes.len().max(1)).zip(members);
        columns.for_each(|(sums, members)| {
            for profile in &members {
                (sums.iter_mut().zip(&self.genes)).for_each(|(sum, &gene)| *sum += profile[gene]);
            }
            match self.pooling {
                Pooling::Sum => {}
                Pooling::RoundedSum => sums.iter_mut().for_each(|x| *x = x.round_ties_even()),
                Pooling::Mean => sums.iter_mut().for_each(|x| *x /= members.len() as f64),
            }
        });
        Array2::from_shape_vec((self.genes.len(), n_units).f(), values).expect("its own shape")
    }
}

/// Runs each job on the values of its units.
pub fn map_units<J: Sync, T: Send>(
    profiles: ArrayView2<f64>,
    jobs: &[(Units, J)],
    run: impl Fn(ArrayView2<f64>, &J) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let sizes = jobs.iter().map(|(x, _)| x.genes.len() * x.profiles.len());
    // A test holds a few matrices of that size.
    let bytes = 4 * size_of::<f64>() * sizes.max().unwrap_or(0);
    map_jobs(jobs, bytes, |(units, job)| {
        run(units.values(profiles).view(), job)
    })
}

pub fn total_genes<J>(jobs: &[(Units, J)]) -> usize {
    jobs.iter().map(|(units, _)| units.genes.len()).sum()
}
