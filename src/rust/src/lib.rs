//! The binding between R and `cellverdict-core`: slices in, vectors out, no statistics.

use extendr_api::prelude::*;

mod bridge;
mod convert;

mod features;
mod forest;
mod mtx;
mod pseudobulk;
mod sgl;
mod simulate;

extendr_module! {
    mod cellverdict;
    use forest;
    use mtx;
    use features;
    use pseudobulk;
    use sgl;
    use simulate;
}
