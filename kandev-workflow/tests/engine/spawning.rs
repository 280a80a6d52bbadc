//! Helpers beside a task's own session.

use kandev_testkit::Moment;
use kandev_workflow::rules::Profile;
use kandev_workflow::session::Occasion;
use kandev_workflow::{Descriptor, Error, Policy, Via};
use serde_json::json;

use crate::rig::{Fault, Rig, pin, restore, set, step};

fn codex(model: &str) -> Option<Profile> {
    let mut descriptor = Descriptor::new("Codex");
    descriptor.model = model.to_owned();
    Some(Profile::Descriptor(descriptor))
}

fn board() -> Rig {
    let pinned = json!({"name": "Test", "agent_profile": pin("Codex", "terra")});
    Rig::of(json!([step("Build", &[set("luna")]), step("Review", &[restore()]), pinned]))
}

#[tokio::test]
async fn a_helper_runs_beside_the_task_and_changes_nothing_about_it() {
    let rig = board();
    let _ = rig.pass("Build").await;
    let before = rig.sessions().await;
    let new = rig.task().spawn(&rig.workflow, codex("terra")).await.unwrap();
    assert_eq!((&*new.profile_id, new.warning), ("codex-acp: model=terra", None));
    assert_eq!(new.runs_with.model.as_deref(), Some("terra"));
    assert!(new.helper.prompt("Help").await.unwrap().text.starts_with("model=terra"));

    let sessions = rig.sessions().await;
    assert_eq!(sessions[0], before[0]);
    assert_eq!(sessions[1].profile().values.model.as_deref(), Some("terra"));
    assert_eq!(rig.task().current_step(&rig.workflow).await.unwrap(), Some(0));
    assert_eq!(rig.pass("Review").await.runs_with().model.unwrap(), "sol");
    // A step that pins the helper's profile gets a session of its own.
    assert_eq!(rig.pass("Test").await.session, 3);

    new.helper.try_stop().await.unwrap();
    assert_eq!(rig.agents.running("task").len(), 1);
    let after_restart = rig.backend().task("task").helper(new.helper.session_id());
    assert_eq!(after_restart.prompt("More").await.unwrap().model.as_deref(), Some("terra"));
    let history = rig.task().history().await.unwrap();
    assert_eq!(history.last().unwrap().event.step.as_deref(), Some("Test"));
    assert!(history.iter().any(|recorded| recorded.event.occasion == Some(Occasion::Spawned)));
}

#[tokio::test]
async fn the_tool_reports_the_profile_that_won_and_sends_the_first_prompt() {
    let rig = board();
    let _ = rig.pass("Test").await;
    let (task, caller) = (rig.task(), rig.sessions().await[0].id.clone());
    let arguments = json!({"prompt": "Help", "agent_profile_id": "mine"});
    let (spawned, first_turn) =
        task.call_spawn_tool(&rig.workflow, &caller, &arguments).await.unwrap();
    assert_eq!(spawned.agent_profile_id, "codex-acp: model=terra");
    assert_eq!(first_turn.await.unwrap().model.as_deref(), Some("terra"));
    assert_eq!(rig.store.metadata(&spawned.session_id)["created_by"], "workflow_switch");

    let elsewhere = json!({"prompt": "Help", "task_id": "other"});
    let refused = task.call_spawn_tool(&rig.workflow, &caller, &elsewhere).await;
    assert_eq!(refused.err().unwrap().code(), "FORBIDDEN");
    task.try_stop().await.unwrap();
    assert!(rig.agents.running("task").is_empty() && rig.engine.busy_tasks().is_empty());
}

#[tokio::test]
async fn the_policy_follows_the_task_s_step_for_its_helpers() {
    let rig = board();
    let policy: Policy = "[[require]]\nsteps = ['Review']\nmodels = ['sol']".parse().unwrap();
    let task = rig.engine.clone().with_policy(policy, "").task("task").started_with("codex");
    let _ = task.enter(&rig.workflow, "Build", Via::Move).await.unwrap();
    let cheap = task.spawn(&rig.workflow, codex("luna")).await.unwrap().helper;
    cheap.prompt("Allowed").await.unwrap();

    let _ = task.enter(&rig.workflow, "Review", Via::Move).await.unwrap();
    assert!(matches!(cheap.prompt("Held").await, Err(Error::Held(_))));
    assert!(matches!(task.spawn(&rig.workflow, codex("luna")).await, Err(Error::Held(_))));
    task.spawn(&rig.workflow, None).await.unwrap().helper.prompt("Strong").await.unwrap();
    let sent = Vec::from_iter(rig.agents.prompts().into_iter().map(|(text, _)| text));
    assert_eq!(
        (sent, rig.agents.running("task").len()),
        (vec!["Allowed".into(), "Strong".into()], 3)
    );
}

#[tokio::test]
async fn a_helper_that_cannot_start_leaves_no_session_and_the_task_s_own_is_no_helper() {
    let rig = board();
    assert!(matches!(rig.task().spawn(&rig.workflow, None).await, Err(Error::NoSession(_))));
    let _ = rig.pass("Build").await;
    rig.cue(Some(Fault::Start));
    assert!(matches!(rig.task().spawn(&rig.workflow, None).await, Err(Error::NotStarted { .. })));
    let [only] = &rig.sessions().await[..] else { panic!("a session was stored") };
    assert!(matches!(rig.task().helper(&only.id).prompt("Go").await, Err(Error::UnknownHelper(_))));
}

#[tokio::test]
async fn a_helper_is_held_to_a_step_whose_write_has_failed() {
    let rig = board();
    let policy: Policy = "[[require]]\nsteps = ['Review']\nmodels = ['sol']".parse().unwrap();
    let task = rig.engine.clone().with_policy(policy, "").task("task").started_with("codex");
    let _ = task.enter(&rig.workflow, "Build", Via::Move).await.unwrap();
    let cheap = task.spawn(&rig.workflow, codex("luna")).await.unwrap().helper;
    rig.cue(Some(Fault::Store(1, Moment::Before)));
    assert!(task.enter(&rig.workflow, "Review", Via::Move).await.unwrap().warning.is_some());
    assert!(matches!(cheap.prompt("Go").await, Err(Error::Held(_))));
    rig.cue(Some(Fault::Store(0, Moment::Before)));
    assert!(matches!(cheap.prompt("Go").await, Err(Error::Store(_))));
}
