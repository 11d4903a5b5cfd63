use ndarray::{Array2, ArrayView2, Axis};

use crate::memory::prefetch;

/// A pseudobulk. NaN counts are unmeasured, which only data for prediction may be.
pub struct Profiles<'a> {
    /// Genes x profiles, column-major.
    counts: ArrayView2<'a, f64>,
    /// Samples x cell types: the column of each profile that is not missing.
    columns: Array2<Option<usize>>,
}

impl<'a> Profiles<'a> {
    /// A profile with no counts is missing too.
    pub fn new(counts: ArrayView2<'a, f64>, mut columns: Array2<Option<usize>>) -> Self {
        columns.mapv_inplace(|column| {
            column.filter(|&at| counts.column(at).iter().any(|&count| count > 0.0))
        });
        Self { counts, columns }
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

    pub fn get(&self, sample: usize, cell_type: usize) -> Option<&'a [f64]> {
        let column = self
            .counts
            .index_axis_move(Axis(1), self.columns[[sample, cell_type]]?);
        Some(column.to_slice().expect("column-major counts"))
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
