use ndarray::{Array2, ArrayView2};

use crate::basis::column;
use crate::memory::prefetch;

/// A pseudobulk. NaN counts are unmeasured, which only data for prediction may be.
pub struct Profiles<'a> {
    /// Genes x profiles, column-major.
    counts: ArrayView2<'a, f64>,
    /// Each profile's total over all genes, where the counts are only of some.
    totals: Option<&'a [f64]>,
    /// Samples x cell types: the column of each profile that is not missing.
    columns: Array2<Option<usize>>,
}

#[derive(Clone, Copy)]
pub struct Profile<'a> {
    pub counts: &'a [f64],
    pub total: Option<f64>,
}

impl<'a> Profiles<'a> {
    /// A profile with no counts is missing too.
    pub fn new(
        counts: ArrayView2<'a, f64>,
        totals: Option<&'a [f64]>,
        mut columns: Array2<Option<usize>>,
    ) -> Self {
        let has_counts = |&at: &usize| match totals {
            Some(totals) => totals[at] > 0.0,
            None => counts.column(at).iter().any(|count| count.abs() > 0.0),
        };
        columns.mapv_inplace(|column| column.filter(has_counts));
        Self {
            counts,
            totals,
            columns,
        }
    }

    pub fn samples(&self) -> Vec<usize> {
        (0..self.columns.nrows()).collect()
    }

    pub fn genes(&self) -> usize {
        self.counts.nrows()
    }

    pub fn cell_types(&self) -> usize {
        self.columns.ncols()
    }

    pub fn get(&self, sample: usize, cell_type: usize) -> Option<Profile<'a>> {
        let at = self.columns[[sample, cell_type]]?;
        Some(Profile {
            counts: column(self.counts, at),
            total: self.totals.map(|totals| totals[at]),
        })
    }
}

pub fn gather(counts: &[f64], genes: &[usize]) -> Vec<f64> {
    let count = |&gene: &usize| {
        // A page ahead, as the processor's own guesses stop at the end of one.
        prefetch(counts, gene + 512);
        counts[gene]
    };
    genes.iter().map(count).collect()
}
