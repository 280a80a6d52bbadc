//! Whether the engine's memory returns when its tasks end. Counting slows the allocator, so this is
//! not part of the timed benchmark.

use std::error::Error;
use std::process::ExitCode;

use kandev_benches::{Table, two_models};
use kandev_testkit::{MemoryStore, SimulatedAgents};
use kandev_workflow::{Engine, Via};
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (runtime, document) =
        (tokio::runtime::Builder::new_current_thread().build()?, two_models()?);
    let workflow = &document.workflows()[0];
    // These outlive the engine, so that dropping it shows what it alone has held.
    let (store, agents) = (MemoryStore::new(), SimulatedAgents::for_workflow(workflow));
    let engine = Engine::new(store.clone(), agents.clone());
    let tasks: Vec<String> = (0..1_000).map(|number| number.to_string()).collect();
    for id in &tasks {
        let _ = runtime.block_on(engine.task(id).started_with("codex").enter(
            workflow,
            0,
            Via::Move,
        ))?;
    }
    let running = HEAP.current_usage();
    tasks.iter().for_each(|id| runtime.block_on(engine.task(id).stop()));
    let ended = HEAP.current_usage();
    drop(engine);
    let (running, ended) = (running - HEAP.current_usage(), ended - HEAP.current_usage());

    println!("the engine holds {running} bytes for 1,000 tasks, and {ended} when they have ended");
    let mut table = Table::default();
    table.ratio("memory afterwards / while they run", ended as f64 / running as f64, Some(0.01));
    Ok(table.finish())
}
