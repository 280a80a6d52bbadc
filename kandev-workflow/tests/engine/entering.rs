//! Entering steps when nothing fails.

use kandev_testkit::{MemoryStore, SimulatedAgents};
use kandev_workflow::rules::{Descriptor, Profile};
use kandev_workflow::session::{Effect, WarningCause};
use kandev_workflow::{Arrival, Document, Engine, Error, Via};
use serde_json::json;

use crate::rig::*;

fn pinned_board() -> Rig {
    Rig::of(json!([
        step("Plan", &[set("luna")]),
        {"name": "Audit", "prompt": "Look.", "agent_profile": {"agent_name": "Claude", "model": "terra", "mode": "plan"}},
        step("Idle", &[]),
        {"name": "Back", "session_target": {"kind": "initial"}},
        step("Review", &[mode("ask"), restore(), reset()]),
    ]))
}

#[tokio::test]
async fn a_task_switches_returns_and_leaves_one_agent_running() {
    let rig = pinned_board();
    let mut seen = Vec::new();
    for step in ["Plan", "Audit", "Idle", "Back", "Review"] {
        let entry = rig.pass(step).await;
        assert_eq!(rig.agents.running("task").len(), 1);
        let (session, arrival, runs_with) = (entry.session, entry.arrival, entry.runs_with());
        seen.push(format!(
            "{session} {arrival:?} fresh={} prompts={} {runs_with}",
            entry.is_context_fresh, entry.should_prompt
        ));
    }
    assert_eq!(
        seen,
        [
            "1 Created fresh=true prompts=false codex-acp: model=luna, effort=low, speed=low",
            "2 Created fresh=true prompts=true claude-acp: model=terra, effort=low, speed=low, mode=plan",
            "2 Kept fresh=false prompts=false claude-acp: model=terra, effort=low, speed=low, mode=plan",
            "1 Reused fresh=false prompts=false codex-acp: model=luna, effort=low, speed=low",
            "1 Kept fresh=true prompts=false codex-acp: model=sol, effort=low, speed=low, mode=ask",
        ]
    );
    rig.task().stop().await;
    assert!(rig.agents.running("task").is_empty() && rig.engine.busy_tasks().is_empty());
}

#[tokio::test]
async fn the_history_tells_each_start_rule_choice_replay_and_switch() {
    let rig = pinned_board();
    let _ = rig.pass("Plan").await;
    let _ = rig.task().choose(&model_choice("none")).await.unwrap();
    for step in ["Audit", "Back"] {
        let _ = rig.pass(step).await;
    }
    let history = rig.task().history().await.unwrap();
    let told = history.iter().map(|recorded| {
        let event = json!(recorded.event);
        let model =
            event["changes"].as_array().unwrap().iter().find(|change| change["field"] == "model");
        json!([
            event["cause"],
            event["step"],
            model.map(|model| [&model["from"], &model["to"]]),
            !event["warning"].is_null()
        ])
    });
    assert_eq!(
        json!(told.collect::<Vec<_>>()),
        json!([
            ["start", "Plan", [null, "sol"], false],
            ["rule", "Plan", ["sol", "luna"], false],
            ["choice", null, null, true],
            ["switch", "Audit", ["luna", "terra"], false],
            ["start", "Audit", [null, "terra"], false],
            ["switch", "Back", ["terra", "luna"], false],
            ["start", "Back", [null, "sol"], false],
            ["replay", "Back", ["sol", "luna"], false],
        ])
    );
}

#[tokio::test]
async fn policy_new_leaves_a_session_that_has_the_same_profile() {
    let profile = pin("Codex", "luna");
    let rig = Rig::of(json!([
        {"name": "Shape", "agent_profile": profile},
        {"name": "Plan", "agent_profile": profile, "profile_session_start_policy": "new"},
    ]));
    let sessions = [
        rig.pass("Shape").await.session,
        rig.pass("Plan").await.session,
        rig.pass("Plan").await.session,
    ];
    assert_eq!(sessions, [1, 2, 2]);
}

#[tokio::test]
async fn the_snapshot_is_the_profiles_and_not_the_start_steps_rule() {
    let rig = Rig::new(
        json!({"agent_profile": pin("Codex", "terra"), "steps": [step("Build", &[set("luna")]), step("Review", &[restore()])]}),
    );
    let _ = rig.pass("Build").await;
    assert_eq!(rig.pass("Review").await.runs_with().model.unwrap(), "terra");
}

#[tokio::test]
async fn an_arrival_that_applies_no_rule_says_so() {
    let rig = pinned_board();
    let _ = rig.pass("Idle").await;
    let enter = async |step, via| rig.task().enter(&rig.workflow, step, via).await.unwrap();
    let skipped = enter("Plan", Via::TurnStart).await;
    assert_eq!(
        (skipped.runs_with().model.unwrap(), skipped.warning.unwrap().causes),
        ("sol".into(), vec![WarningCause::RuleSkipped])
    );
    assert_eq!(enter("Audit", Via::Event).await.session, 1);
    assert_eq!(enter("Audit", Via::TurnStart).await.session, 2);
}

#[tokio::test]
async fn a_switched_task_resumes_where_it_was_with_its_mode() {
    let mut rig = pinned_board();
    for step in ["Plan", "Audit"] {
        let _ = rig.pass(step).await;
    }
    let warned = rig.task().enter(&rig.workflow, "Review", Via::Move).await.unwrap();
    assert_eq!(warned.warning.unwrap().causes, [WarningCause::NotOriginal]);
    rig.engine.shut_down().await;
    rig.engine = rig.backend();
    assert_eq!(rig.task().current_step(&rig.workflow).await.unwrap(), Some(4));
    assert!(rig.answer().await.starts_with("model=terra"));
    assert_eq!(rig.agents.running("task")[0].mode().unwrap(), "ask");
}

#[tokio::test]
async fn a_profile_id_is_what_the_host_says_and_a_persons_profile_can_be_a_pin() {
    let document: Document =
        "[{name: Open}, {name: Pinned, position: 1, agent_profile_id: cheap}]".parse().unwrap();
    let (workflow, mut cheap) = (&document.workflows()[0], Descriptor::new("Codex"));
    cheap.model = "luna".into();
    let engine = Engine::new(
        MemoryStore::new(),
        SimulatedAgents::for_workflow(workflow).with_profile("cheap", cheap),
    );
    let tasks = [
        (engine.task("a").started_with("codex"), Arrival::Created),
        (engine.task("b").started_with_profile(Profile::Id("cheap".into())), Arrival::Kept),
    ];
    for (task, arrival) in tasks {
        let _ = task.enter(workflow, "Open", Via::Move).await.unwrap();
        let entry = task.enter(workflow, "Pinned", Via::Move).await.unwrap();
        assert_eq!(
            (entry.arrival, entry.runs_with().to_string()),
            (arrival, "codex-acp: model=luna".into())
        );
    }
}

#[tokio::test]
async fn a_session_of_the_last_release_goes_on_under_the_workflows_default() {
    let rig =
        Rig::new(json!({"agent_profile": pin("Codex", "sol"), "steps": [step("Build", &[])]}));
    rig.store.create_session("task", "old", "codex-acp");
    rig.store.set_metadata("old", json!({"origin": "task_initial", "kandev_workflow_acp_session_id": "c", "runtime_config_overrides": {"model": "luna"}}));
    let entry = rig.pass("Build").await;
    assert_eq!((entry.arrival, entry.runs_with().model.unwrap()), (Arrival::Kept, "luna".into()));
}

#[tokio::test]
async fn a_session_in_a_terminal_is_never_switched_or_started() {
    let rig = pinned_board();
    rig.store.create_session("task", "terminal", "codex-acp");
    rig.store.set_passthrough("terminal");
    assert_eq!(rig.pass("Audit").await.arrival, Arrival::Kept);
    let entry = rig.task().enter(&rig.workflow, "Plan", Via::Move).await.unwrap();
    assert_eq!(
        (entry.outcome.effect, entry.warning.unwrap().causes),
        (Effect::Skipped, vec![WarningCause::Passthrough])
    );
    assert!(matches!(rig.task().prompt("Go").await, Err(Error::Passthrough(_))));
    assert_eq!(rig.agents.conversations(), 0);
}

#[tokio::test]
async fn wrong_calls_are_named_and_hold_no_memory() {
    let rig = pinned_board();
    let (task, nobodys) = (rig.task(), rig.engine.task("task"));
    let errors = [
        task.enter(&rig.workflow, "Plna", Via::Move).await.unwrap_err(),
        nobodys.enter(&rig.workflow, 0, Via::Move).await.unwrap_err(),
        task.prompt("Go").await.unwrap_err(),
    ];
    assert_eq!(
        errors.map(|error| error.to_string()),
        [
            "the workflow has no step `Plna`",
            "step `Plan` has no profile, and no agent was chosen for the task",
            "task `task` has no session; enter a step first",
        ]
    );
    assert!(rig.engine.busy_tasks().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn generic_code_spawns_entries_and_backends_that_race_make_one_session() {
    let rig = pinned_board();
    for (step, sessions) in [("Plan", 1), ("Audit", 2)] {
        let enter = |_| {
            tokio::spawn(rig.backend().task("task").started_with("codex").enter(
                &rig.workflow,
                step,
                Via::Move,
            ))
        };
        for entry in (0..8).map(enter).collect::<Vec<_>>() {
            assert_eq!(entry.await.unwrap().unwrap().session, sessions);
        }
        assert_eq!(rig.sessions().await.len(), sessions);
    }
}

#[tokio::test]
async fn a_backend_notices_what_another_has_changed() {
    let rig = pinned_board();
    let _ = rig.pass("Plan").await;
    let _ = rig.backend().task("task").choose(&model_choice("terra")).await.unwrap();
    assert!(rig.answer().await.starts_with("model=terra"));
}
