//! Hints to the processor and the system. None of them changes a result.

use rayon::prelude::*;

use crate::{Result, Task};

/// Starts to load `values[at]` into the cache. A position past the end is harmless.
#[inline(always)]
#[allow(unused_variables, unused_unsafe)]
pub fn prefetch<T>(values: &[T], at: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(values.as_ptr().wrapping_add(at).cast());
    }
}

const HUGE_PAGE: usize = 2 << 20;

/// Zeroes memory that was just allocated. That costs one fault for each page, so it asks for
/// huge ones and shares them between threads.
pub fn fill_zeros(values: &mut [f64], task: &Task) -> Result<()> {
    #[cfg(target_os = "linux")]
    {
        let start = (values.as_ptr().align_offset(HUGE_PAGE)).min(values.len());
        let aligned = &mut values[start..];
        let bytes = size_of_val(aligned) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies within `values`, and the advice leaves its contents alone.
        unsafe { libc::madvise(aligned.as_mut_ptr().cast(), bytes, libc::MADV_HUGEPAGE) };
    }
    let pages = values.par_chunks_mut(HUGE_PAGE / size_of::<f64>());
    pages.try_for_each(|page| {
        page.fill(0.0);
        task.check()
    })
}
