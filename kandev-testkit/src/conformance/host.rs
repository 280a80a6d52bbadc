//! A host's store and agents together, under the `Engine`, against the [`Reference`].

use std::sync::Arc;

use kandev_rules::{Via, Workflow};
use kandev_session::{Agents, TaskStore};
use kandev_workflow::{Engine, Task};

use super::{Broken, Verdict, expect};
use crate::board::Reference;
use crate::strategy::{self, Scenario, TaskEvent};

/// Takes a new task through a scenario on this store and these agents. After each event it sends a prompt, and compares
/// the session, the model that answered, and what is stored with the [`Reference`].
///
/// Codex and Claude must offer [`strategy::full_capabilities`], and take the modes `plan` and `ask`. For real processes,
/// `kandev-workflow simulate` serves that list from a file.
///
/// ```
/// use kandev_testkit::{MemoryStore, SimulatedAgent, SimulatedAgents, conformance, strategy};
///
/// proptest::proptest!(|(scenario in strategy::scenario())| {
///     let agents = SimulatedAgents::new(|_| Ok(SimulatedAgent::new(strategy::full_capabilities())));
///     pollster::block_on(conformance::check_host(MemoryStore::new(), agents, "task", &scenario))?;
/// });
/// ```
pub async fn check_host(
    store: impl TaskStore + 'static,
    agents: impl Agents + Clone,
    task_id: &str,
    scenario: &Scenario,
) -> Result<(), Broken> {
    let store = Arc::new(store);
    let start = || Engine::new(Arc::clone(&store), agents.clone());
    let mut engine = start();
    let mut reference = Reference::default();
    let verdict: Verdict = async {
        let document = scenario.board.document()?;
        for (number, event) in (1..).zip(&scenario.events) {
            if let TaskEvent::Restart = event {
                engine.shut_down().await;
                engine = start();
            }
            let task = engine.task(task_id).started_with("codex");
            let followed = follow(&task, &document.workflows()[0], scenario, event, &mut reference);
            followed.await.map_err(|seen| format!("after event {number}, {seen}"))?;
        }
        Ok(())
    }
    .await;
    engine.shut_down().await;
    Broken::among([(
        "each step runs in the session, and with the settings, of the reference",
        verdict,
    )])
}

/// Plays one event on the task and on the reference, and compares them.
async fn follow(
    task: &Task,
    workflow: &Workflow,
    scenario: &Scenario,
    event: &TaskEvent,
    reference: &mut Reference,
) -> Verdict {
    let (to, via) = match event {
        TaskEvent::Enter(to) => (to, Via::Move),
        TaskEvent::Arrive(to, via) => (to, *via),
        TaskEvent::Restart => return compare(task, reference).await,
        TaskEvent::Choose(choice) => {
            let _ = task.choose(choice).await?;
            reference.sessions[reference.active].values.overlay(choice.values());
            return compare(task, reference).await;
        }
    };
    let to = to.index(scenario.board.columns.len());
    // As in Kandev, a move to the present step does nothing.
    if reference.step != Some(to) {
        reference.enter(&scenario.board, to, via);
        let runs_with = task.enter(workflow, to, via).await?.runs_with();
        let expected = &reference.sessions[reference.active];
        expect("the agent's options", &runs_with.config_options, &expected.values.config_options)?;
        expect("the agent's mode", runs_with.mode.as_deref(), expected.mode)?;
    }
    compare(task, reference).await
}

/// Sends a prompt, and compares the model that answers and the stored sessions with the reference.
async fn compare(task: &Task, reference: &Reference) -> Verdict {
    let expected = &reference.sessions[reference.active].values;
    expect("the model that answered", &task.prompt("Go").await?.model, &expected.model)?;
    let sessions = task.sessions().await?;
    expect("the number of sessions", sessions.len(), reference.sessions.len())?;
    let primary = (0..sessions.len()).filter(|&index| sessions[index].is_primary).collect();
    expect("the primary sessions' indexes", primary, vec![reference.active])?;
    for (index, (session, expected)) in sessions.iter().zip(&reference.sessions).enumerate() {
        let mut stored = strategy::full_capabilities().current();
        stored.overlay(&session.effective());
        expect(&format!("what is stored for session {index}"), &stored, &expected.values)?;
    }
    Ok(())
}
