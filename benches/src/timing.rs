//! Times several pieces of work against each other.

use std::hint::black_box;
use std::time::{Duration, Instant};

const ROUNDS: usize = 15;
const ROUND: Duration = Duration::from_millis(15);
/// Cold caches are no part worth mentioning of a run that takes longer, so it needs no second one.
const LONG_RUN: Duration = Duration::from_millis(200);

/// Runs once and says how long it took.
pub type Task<'a> = Box<dyn FnMut() -> Duration + 'a>;

/// Times `work`, but not the dropping of its result.
pub fn task<'a, T>(mut work: impl FnMut() -> T + 'a) -> Task<'a> {
    Box::new(move || {
        let start = Instant::now();
        let _result = black_box(work());
        start.elapsed()
    })
}

/// Each task's median time in seconds. Tasks take turns, so that a busy moment slows them alike.
pub fn medians<'a>(tasks: impl IntoIterator<Item = Task<'a>>) -> Vec<f64> {
    let mut tasks: Vec<(Task<'a>, Vec<Duration>)> =
        tasks.into_iter().map(|task| (task, Vec::new())).collect();
    for _ in 0..ROUNDS {
        for (task, samples) in &mut tasks {
            // The first run refills the caches that the other tasks emptied.
            let first = task();
            if first > LONG_RUN {
                samples.push(first);
                continue;
            }
            let start = Instant::now();
            samples.push(task());
            while start.elapsed() < ROUND {
                samples.push(task());
            }
        }
    }
    let median = |(_, mut samples): (Task<'a>, Vec<Duration>)| {
        samples.sort_unstable();
        samples[samples.len() / 2].as_secs_f64()
    };
    tasks.into_iter().map(median).collect()
}

/// Times one entry of a task that goes back and forth between the steps of [`two_models`](crate::two_models).
#[cfg(feature = "runtime")]
pub fn entries(
    runtime: &tokio::runtime::Runtime,
    engine_task: kandev_workflow::Task,
) -> Result<Task<'_>, kandev_rules::Invalid> {
    let (document, engine_task, mut step) =
        (crate::two_models()?, engine_task.started_with("codex"), 0);
    Ok(task(move || {
        step = 1 - step;
        let entry = engine_task.enter(&document.workflows()[0], step, kandev_workflow::Via::Move);
        assert!(runtime.block_on(entry).is_ok_and(|entry| entry.warning.is_none()));
    }))
}
