//! Entering the present step again, and the defaults that a new host meets.

use kandev_testkit::{MemoryStore, SimulatedAgents};
use kandev_workflow::{Engine, Error, Policy, Via};
use serde_json::json;

use crate::rig::{Rig, model_choice, set, step};

fn board() -> Rig {
    let start = json!({"type": "auto_start_agent"});
    Rig::of(json!([step("Build", &[set("luna"), start.clone()]), step("Review", &[start])]))
}

#[tokio::test]
async fn entering_again_keeps_a_choice_and_asks_for_no_prompt_that_was_answered() {
    let mut rig = board();
    assert!(rig.pass("Build").await.should_prompt);
    assert!(rig.pass("Build").await.should_prompt);
    let _ = (rig.answer().await, rig.task().choose(&model_choice("terra")).await.unwrap());

    rig.engine = rig.backend();
    let again = rig.pass("Build").await;
    assert_eq!((again.should_prompt, again.runs_with().model.unwrap()), (false, "terra".into()));

    assert!(rig.pass("Review").await.should_prompt);
    let back = rig.pass("Build").await;
    assert_eq!((back.should_prompt, back.runs_with().model.unwrap()), (true, "luna".into()));
}

#[tokio::test]
async fn a_held_entry_asks_for_no_prompt() {
    let rig = board();
    let policy: Policy = "[[require]]\nsteps = ['Build']\nmodels = ['sol']".parse().unwrap();
    let task = rig.engine.clone().with_policy(policy, "").task("task").started_with("codex");
    let entry = task.enter(&rig.workflow, "Build", Via::Move).await.unwrap();
    assert!(entry.held.is_some() && !entry.should_prompt);
}

#[tokio::test]
async fn totals_without_a_history_say_why_there_are_none() {
    let engine = Engine::new(MemoryStore::new(), SimulatedAgents::for_workflow(&board().workflow));
    assert!(matches!(engine.task("task").totals().await, Err(Error::NoHistory)));
}

#[tokio::test]
async fn reentering_keeps_the_way_that_the_task_arrived() {
    let rig = board();
    assert!(rig.task().reenter(&rig.workflow).await.unwrap().is_none());
    let _ = rig.pass("Review").await;
    let _ = rig.task().enter(&rig.workflow, "Build", Via::TurnStart).await.unwrap();
    let _ = (rig.task().choose(&model_choice("terra")).await.unwrap(), rig.answer().await);
    let (step, entry) = rig.backend().task("task").reenter(&rig.workflow).await.unwrap().unwrap();
    assert_eq!(
        (step, entry.has_prompted, entry.runs_with().model.unwrap()),
        (0, true, "terra".into())
    );
}
