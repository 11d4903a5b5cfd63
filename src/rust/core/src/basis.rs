//! Orthonormal bases, with which covariates are taken out of features and outcomes.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::traits::ComplexField;
use faer::{Accum, Mat, MatRef, Par, Side};
use ndarray::{ArrayView2, Axis};

/// A column-major matrix as faer takes it.
pub fn as_mat(values: ArrayView2<'_, f64>) -> MatRef<'_, f64> {
    let (rows, columns) = values.dim();
    let slice = values.reversed_axes().to_slice();
    MatRef::from_column_major_slice(slice.expect("a column-major matrix"), rows, columns)
}

/// A column of a column-major matrix.
pub fn column(values: ArrayView2<'_, f64>, at: usize) -> &[f64] {
    let column = values.index_axis_move(Axis(1), at);
    column.to_slice().expect("a column-major matrix")
}

/// The lower triangle of `x x'`.
pub fn row_gram<T: ComplexField>(x: MatRef<T>) -> Mat<T> {
    let mut gram = Mat::zeros(x.nrows(), x.nrows());
    let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    let (one, t) = (faer::traits::math_utils::one(), x.transpose());
    matmul(
        &mut gram,
        lower,
        Accum::Replace,
        x,
        whole,
        t,
        whole,
        one,
        Par::Seq,
    );
    gram
}

/// The span of some columns.
pub struct Basis {
    /// Orthonormal, and as many as the rank.
    pub vectors: Mat<f64>,
    /// Each vector as a combination of the columns.
    pub combinations: Mat<f64>,
}

impl Basis {
    /// A direction whose squared length is under 1e-9 of the largest, or of 1, is only rounding.
    pub fn of(columns: MatRef<f64>) -> Self {
        let gram = row_gram(columns.transpose());
        let eigen = gram
            .self_adjoint_eigen(Side::Lower)
            .expect("finite columns");
        let (values, width) = (eigen.S().column_vector(), columns.ncols());
        // The eigenvalues rise.
        let least = 1e-9 * values.iter().copied().fold(1.0, f64::max);
        let first = values.iter().filter(|&&value| value <= least).count();
        let scaled = |row, at| eigen.U()[(row, first + at)] / values[first + at].sqrt();
        let combinations = Mat::from_fn(width, width - first, scaled);
        Self {
            vectors: columns * &combinations,
            combinations,
        }
    }

    pub fn rank(&self) -> usize {
        self.vectors.ncols()
    }

    /// What is left of some columns outside the span.
    pub fn residuals(&self, x: MatRef<f64>) -> Mat<f64> {
        x - &self.vectors * (self.vectors.transpose() * x)
    }
}
