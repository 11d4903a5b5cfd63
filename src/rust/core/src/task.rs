use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{TryRecvError, channel};

use rayon::prelude::*;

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

/// What the jobs that run side by side may hold between them. One job always runs.
const MEMORY_BUDGET: usize = 4 << 30;

/// Runs as many jobs at once as the threads and the memory budget allow, where each holds about
/// `bytes`. A plain parallel loop has no such bound: a waiting thread starts job after job.
pub fn map_jobs<J: Sync, T: Send>(
    jobs: &[J],
    bytes: usize,
    run: impl Fn(&J) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let at_once = (MEMORY_BUDGET / bytes.max(1)).clamp(1, rayon::current_num_threads());
    let next = AtomicUsize::new(0);
    let take_turns = |_| {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let turns = turns.take_while(|&at| at < jobs.len());
        turns.map(|at| Ok((at, run(&jobs[at])?))).collect()
    };
    let done: Result<Vec<Vec<_>>> = (0..at_once).into_par_iter().map(take_turns).collect();
    let mut done: Vec<(usize, T)> = done?.into_iter().flatten().collect();
    done.sort_by_key(|&(at, _)| at);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}

/// Runs a lone job while a second thread stays awake to share its parallel steps. The solver's are
/// over before a sleeping thread wakes. Calls must not nest or run side by side.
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
