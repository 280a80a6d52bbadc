//! A thousand tasks at once on the memory store: the engine, against bare `Session` calls.

use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;

use kandev_acp_model::Catalogue;
use kandev_benches::{Table, medians, task, two_models};
use kandev_session::{Session, Start};
use kandev_testkit::{MemoryStore, SimulatedAgent, SimulatedAgents};
use kandev_workflow::{Engine, Via};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

const TASKS: usize = 1_000;
const ENTRIES: usize = 10;

fn all_at_once<F: Future<Output = ()> + Send + 'static>(
    runtime: &Runtime,
    work: impl Fn(usize) -> F,
) {
    runtime.block_on(async { (0..TASKS).map(work).collect::<JoinSet<()>>().join_all().await });
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let runtime = tokio::runtime::Builder::new_multi_thread().build()?;
    let workflow = Arc::new(two_models()?.workflows()[0].clone());
    let engine = Engine::new(MemoryStore::new(), SimulatedAgents::for_workflow(&workflow));
    let store = MemoryStore::new();
    let mut bare = Vec::new();
    for id in (0..TASKS).map(|number| number.to_string()) {
        let agent = SimulatedAgent::for_workflow(&workflow, Catalogue::builtin(), "codex");
        store.create_session(&id, &id, "codex-acp");
        let session = Session::new(&store, Catalogue::builtin(), &id, &id);
        assert_eq!(runtime.block_on(session.initialize(&agent, Start::First, None)).warning, None);
        bare.push(Arc::new((id, agent)));
    }

    let times = medians([
        task(|| {
            all_at_once(&runtime, |number| {
                let (store, workflow, id_and_agent) =
                    (store.clone(), Arc::clone(&workflow), Arc::clone(&bare[number]));
                async move {
                    let session = Session::new(
                        &store,
                        Catalogue::builtin(),
                        &id_and_agent.0,
                        &id_and_agent.0,
                    );
                    for step in workflow.steps().iter().cycle().take(ENTRIES) {
                        assert_eq!(session.enter_step(&id_and_agent.1, step).await.warning, None);
                        tokio::task::yield_now().await;
                    }
                }
            });
        }),
        task(|| {
            all_at_once(&runtime, |number| {
                let (task, workflow) =
                    (engine.task(&bare[number].0).started_with("codex"), Arc::clone(&workflow));
                async move {
                    for entry in 0..ENTRIES {
                        assert!(
                            task.enter(&workflow, entry % 2, Via::Move)
                                .await
                                .is_ok_and(|entry| entry.warning.is_none())
                        );
                        tokio::task::yield_now().await;
                    }
                }
            });
        }),
    ]);

    let rates = times.iter().map(|time| (TASKS * ENTRIES) as f64 / time).collect::<Vec<_>>();
    println!("entries a second: {:.0} bare, {:.0} through the engine", rates[0], rates[1]);
    let mut table = Table::default();
    table.ratio("bare calls' throughput / the engine's", rates[0] / rates[1], Some(1.6));
    Ok(table.finish())
}
