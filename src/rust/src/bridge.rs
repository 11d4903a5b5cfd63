//! Carries every call from R: errors and panics, threads, progress and Ctrl-C.
//! Its other half is R/bridge.R.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use cellverdict_core::{Error, Result, Task};
use extendr_api::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::convert::{field, options};

const TICK: Duration = Duration::from_millis(100);

/// Runs a binding's body. A failure comes back as a value for R to raise, because extendr
/// would hand its text to R as a printf format.
pub fn respond<T: Into<Robj>>(body: impl FnOnce() -> Result<T>) -> Robj {
    let outcome = catch_unwind(AssertUnwindSafe(|| body().map(Into::into)));
    outcome
        .unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            Err(Error::Internal(text.unwrap_or("a panic").to_owned()))
        })
        .unwrap_or_else(failure)
}

fn failure(error: Error) -> Robj {
    let kind = match error {
        Error::Interrupted => "interrupt",
        Error::Input(_) => "input",
        Error::Internal(_) => "internal",
    };
    let mut value = Robj::from(list!(kind = kind, message = error.to_string()));
    value
        .set_class(["cellverdict_failure"])
        .expect("a list takes a class");
    value
}

/// The process's one pool, which is built again after a fork or for another number of threads.
/// `None` takes it as it is.
fn thread_pool(threads: Option<usize>) -> Result<Arc<ThreadPool>> {
    /// With the id of the process that built it.
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut kept = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    let process = std::process::id();
    // A forked child has none of the pool's threads, and to end them it would take their locks.
    std::mem::forget(kept.take_if(|(owner, _)| *owner != process));
    kept.take_if(|(_, pool)| threads.is_some_and(|n| n != pool.current_num_threads()));
    if let Some((_, pool)) = &*kept {
        return Ok(pool.clone());
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(threads.unwrap_or(1))
        .build()
        .map_err(|error| Error::Input(format!("Could not start the threads: {error}.")))?;
    Ok(kept.insert((process, Arc::new(pool))).1.clone())
}

/// Runs `job` on a pool of `control$threads` threads while this thread, the only one that may
/// touch R, calls `control$tick` to draw progress and notice Ctrl-C.
pub fn run<T: Send>(control: &List, job: impl FnOnce(&Task) -> Result<T> + Send) -> Result<T> {
    let mut value = None;
    let keep = |task: &Task| job(task).map(|made| value = Some(made));
    watch(control, Box::new(keep))?;
    Ok(value.expect("the job has ended"))
}

/// Boxed, so that the library holds one copy of `watch()` and not one for each binding.
type Job<'a> = Box<dyn FnOnce(&Task) -> Result<()> + Send + 'a>;

fn watch(control: &List, job: Job) -> Result<()> {
    let tick = field(control, "tick")?;
    let pool = thread_pool(options(&field(control, "threads")?)?)?;
    let task = &Task::default();
    let (sender, receiver) = channel();
    let outcome = pool.in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(job(task))));
        loop {
            match receiver.recv_timeout(TICK) {
                Ok(outcome) => return outcome,
                // The scope raises the job's panic as it ends.
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Interrupted),
                Err(RecvTimeoutError::Timeout) => {
                    let answer = tick.call(pairlist!(task.fraction_done()));
                    if answer.ok().and_then(|go_on| go_on.as_bool()) != Some(true) {
                        task.cancel();
                    }
                }
            }
        }
    });
    // A job that finished just after Ctrl-C must not swallow it.
    task.check()?;
    outcome
}
