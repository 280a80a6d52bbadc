//! The engine's catalogue names the agents that it starts, here with the command as a real agent.

use kandev_testkit::MemoryStore;
use kandev_workflow::model::Family;
use kandev_workflow::{AcpAgents, Catalogue, Document, Engine, Via};

#[test]
fn a_command_is_found_by_any_name_in_the_engine_s_catalogue() {
    let command = format!(
        "'{}' simulate --family codex --capabilities ../examples/capabilities.json",
        env!("CARGO_BIN_EXE_kandev-workflow")
    );
    let catalogue = Catalogue::from_iter([Family::new("house-acp", "House", "Our own agent")]);
    let engine = Engine::with_catalogue(
        MemoryStore::new(),
        AcpAgents::new().with("House", &command),
        catalogue,
    );
    let document: Document = "[{name: Plan}]".parse().unwrap();
    let task = engine.task("task").started_with("Our own agent");
    let entry =
        futures_lite::future::block_on(task.enter(&document.workflows()[0], "Plan", Via::Move))
            .unwrap();
    assert_eq!(entry.runs_with().family.as_deref(), Some("house-acp"));
    futures_lite::future::block_on(engine.shut_down());
}
