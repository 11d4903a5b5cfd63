use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{TryRecvError, channel};

use crate::{Error, Result};

/// What the workers of one call share with the thread that watches them.
#[derive(Default)]
pub struct Task {
    cancelled: AtomicBool,
    planned: AtomicUsize,
    done: AtomicUsize,
}

impl Task {
    /// Adds steps to the progress bar.
    pub fn plan(&self, steps: usize) {
        self.planned.fetch_add(steps, Relaxed);
    }

    /// Counts one planned step as done, and fails after Ctrl-C.
    pub fn step(&self) -> Result<()> {
        self.done.fetch_add(1, Relaxed);
        self.check()
    }

    /// Fails after Ctrl-C. Long loops call it several times a second.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            return Err(Error::Interrupted);
        }
        Ok(())
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn fraction_done(&self) -> f64 {
        (self.done.load(Relaxed) as f64 / self.planned.load(Relaxed).max(1) as f64).min(1.0)
    }
}

/// Runs `job` while a second thread stays awake to share its parallel steps. A sleeping thread
/// takes longer to wake than the solver's steps last. Calls must not nest or run side by side.
pub fn with_thread_awake<T: Send>(job: impl FnOnce() -> T + Send) -> T {
    // The sender is dropped when the job ends, also by a panic.
    let (running, ended) = channel::<()>();
    let work = move || {
        let _running = running;
        job()
    };
    let stand_by = move || {
        while ended.try_recv() == Err(TryRecvError::Empty) {
            if rayon::yield_now() != Some(rayon::Yield::Executed) {
                std::thread::yield_now();
            }
        }
    };
    rayon::join(work, stand_by).0
}
