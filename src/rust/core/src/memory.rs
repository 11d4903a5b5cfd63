//! Hints to the processor and the system. None of them changes a result.

use std::alloc::{GlobalAlloc, Layout, System};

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

/// Fresh memory costs a fault for each page that is touched, so this asks Linux for huge ones.
#[allow(unused_variables)]
pub fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    #[cfg(target_os = "linux")]
    if bytes >= 2 * HUGE_PAGE && !start.is_null() {
        let skipped = start.align_offset(HUGE_PAGE).min(bytes);
        let whole = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the advice leaves the contents of any range alone.
        unsafe {
            libc::madvise(
                start.wrapping_add(skipped).cast(),
                whole,
                libc::MADV_HUGEPAGE,
            )
        };
    }
}

/// The system's allocator, with `prefer_huge_pages` for every new allocation.
pub struct HugePages;

// SAFETY: each call goes to `System` as it came.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let start = unsafe { System.alloc(layout) };
        prefer_huge_pages(start, layout.size());
        start
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let start = unsafe { System.alloc_zeroed(layout) };
        prefer_huge_pages(start, layout.size());
        start
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        unsafe { System.realloc(start, layout, bytes) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        unsafe { System.dealloc(start, layout) }
    }
}

/// Zeroes memory that was just allocated, and shares its faults between threads.
pub fn fill_zeros(values: &mut [f64], task: &Task) -> Result<()> {
    let pages = values.par_chunks_mut(HUGE_PAGE / size_of::<f64>());
    pages.try_for_each(|page| {
        page.fill(0.0);
        task.check()
    })
}
