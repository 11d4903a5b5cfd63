use rand::{RngCore, SeedableRng};
use rand_pcg::Pcg64Mcg;

pub type Random = Pcg64Mcg;

/// The random stream of one unit of work, whichever thread takes it.
pub fn stream(seed: u64, unit: usize) -> Random {
    let base = Random::seed_from_u64(seed).next_u64();
    Random::seed_from_u64(base.wrapping_add(unit as u64))
}
