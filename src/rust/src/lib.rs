//! The binding between R and `cellverdict-core`: slices in, vectors out, no statistics.

use extendr_api::prelude::*;

mod bridge;
mod convert;
mod serialize;

mod blueprint;
mod cell_ranking;
mod cell_scores;
mod counts;
mod evidence;
mod expression;
mod forest;
mod hdf5;
mod model_file;
mod mtx;
mod neighborhoods;
mod pseudobulk;
mod resample;
mod sgl;
mod simulate;

extendr_module! {
    mod cellverdict;
    use evidence;
    use expression;
    use cell_ranking;
    use cell_scores;
    use counts;
    use forest;
    use hdf5;
    use model_file;
    use mtx;
    use resample;
    use blueprint;
    use neighborhoods;
    use pseudobulk;
    use sgl;
    use simulate;
}
