//! Crashes, dropped futures, and agents and stores that fail.

use std::sync::{Arc, Mutex};

use kandev_testkit::{Habit, MemoryStore, Moment, SimulatedAgents, SimulatedConversation};
use kandev_workflow::model::{Configuration, Field};
use kandev_workflow::session::{
    Agent, AgentError, Cancellation, Launch, OptionList, Reply, WarningCause,
};
use kandev_workflow::{Agents, Engine, Error, RunningAgent, Via};
use serde_json::json;

use crate::rig::*;

fn board() -> Rig {
    Rig::of(json!([
        step("Plan", &[set("luna")]),
        step("Fresh", &[reset()]),
        {"name": "Audit", "agent_profile": pin("Claude", "terra"), "profile_session_start_policy": "new"},
        step("Review", &[restore()]),
    ]))
}

#[tokio::test]
async fn a_crash_at_any_point_costs_no_snapshot_and_makes_no_second_session() {
    for (step, sessions) in [(0, 1), (2, 2)] {
        for pauses in 0.. {
            let mut rig = board();
            if step > 0 {
                let _ = rig.pass("Plan").await;
            }
            let has_ended = rig.crash_entering(step, Via::Move, pauses).await;
            let entry = rig.task().enter(&rig.workflow, step, Via::Move).await.unwrap();
            let stored = rig.sessions().await;
            assert_eq!((entry.warning, stored.len()), (None, sessions), "{pauses}");
            assert_eq!(stored[0].snapshot().unwrap().model.as_deref(), Some("sol"));
            if has_ended {
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_finished_context_reset_is_not_repeated() {
    let mut rig = board();
    let _ = rig.pass("Plan").await;
    assert!(rig.crash_entering(1, Via::Move, 100).await);
    assert!(!rig.pass("Fresh").await.is_context_fresh);
    assert_eq!(rig.agents.conversations(), 2);
}

#[tokio::test]
async fn a_dropped_future_still_stores_what_the_agent_has_applied() {
    for pauses in 0..4 {
        let rig = board();
        let _ = rig.pass("Fresh").await;
        assert!(
            !advance(&mut Box::pin(rig.task().enter(&rig.workflow, "Plan", Via::Move)), pauses)
                .await
        );
        rig.engine.shut_down().await;
        assert_eq!(rig.sessions().await[0].effective().to_string(), "model=luna");
    }
}

#[test]
fn a_future_dropped_outside_tokio_is_finished_too() {
    let rig = board();
    pollster::block_on(async {
        assert!(
            !advance(&mut Box::pin(rig.task().enter(&rig.workflow, "Plan", Via::Move)), 0).await
        );
        assert!(rig.answer().await.starts_with("model=luna"));
    });
}

#[tokio::test]
async fn a_session_that_cannot_be_prepared_is_not_created() {
    let timeout = Habit::FailsCall { call: 0, moment: Moment::Before, error: AgentError::TimedOut };
    for fault in [Fault::Start, Fault::Agent(timeout)] {
        let rig = board();
        let _ = rig.pass("Plan").await;
        rig.cue(Some(fault));
        let error = rig.task().enter(&rig.workflow, "Audit", Via::Move).await.unwrap_err();
        assert!(matches!(error, Error::NotStarted { .. }));
        assert_eq!((rig.sessions().await.len(), rig.agents.running("task").len()), (1, 1));
        assert_eq!(
            rig.task().history().await.unwrap().pop().unwrap().event.warning,
            Some(error.to_string())
        );
        assert!(rig.answer().await.starts_with("model=luna"));
    }
}

#[tokio::test]
async fn a_cancelled_first_start_was_none() {
    let (rig, cancellation) = (board(), Cancellation::new());
    cancellation.cancel();
    let cancelled =
        rig.task().with_cancellation(&cancellation).enter(&rig.workflow, "Plan", Via::Move).await;
    assert!(matches!(cancelled, Err(Error::Cancelled)));
    let _ = rig.pass("Plan").await;
    assert_eq!(rig.pass("Review").await.runs_with().model.unwrap(), "sol");
}

#[tokio::test]
async fn a_dead_agent_is_started_again_and_a_lost_conversation_is_told() {
    let rig = board();
    let _ = (rig.pass("Plan").await, rig.answer().await);
    rig.agents.running("task")[0].kill();
    rig.cue(Some(Fault::Agent(Habit::CannotReopen)));
    let turn = rig.task().prompt("Go").await.unwrap();
    assert!(turn.text.starts_with("model=luna"));
    assert!(matches!(turn.warning.unwrap().causes[..], [WarningCause::ConversationLost(_)]));
}

#[tokio::test]
async fn a_write_that_fails_warns_and_is_made_later() {
    let rig = board();
    let _ = rig.pass("Fresh").await;
    rig.cue(Some(Fault::Store(1, Moment::Before)));
    let entry = rig.task().enter(&rig.workflow, "Plan", Via::Move).await.unwrap();
    assert_eq!(
        entry.warning.unwrap().causes,
        [WarningCause::NotStored("down, password=[secret]".into())]
    );
    rig.engine.shut_down().await;
    assert_eq!(rig.sessions().await[0].effective().to_string(), "model=luna");
}

#[tokio::test]
async fn a_store_that_is_down_holds_back_a_switch_but_no_prompt() {
    let rig = board();
    let _ = rig.pass("Plan").await;
    let down = || rig.cue(Some(Fault::Store(0, Moment::Before)));
    down();
    let entry = rig.task().enter(&rig.workflow, "Review", Via::Move).await.unwrap();
    assert_eq!(entry.runs_with().model.unwrap(), "luna");
    assert!(matches!(entry.warning.unwrap().causes[..], [WarningCause::StoreUnreadable(_)]));
    down();
    assert!(rig.answer().await.starts_with("model=luna"));
    down();
    assert!(matches!(
        rig.task().enter(&rig.workflow, "Audit", Via::Move).await,
        Err(Error::Store(_))
    ));
}

/// A host's own agents, whose turns never end.
struct Endless<T>(T);

impl Agents for Endless<SimulatedAgents> {
    type Running = Endless<SimulatedConversation>;

    async fn start(&self, launch: &Launch) -> Result<Self::Running, AgentError> {
        self.0.start(launch).await.map(Endless)
    }
}

impl Agent for Endless<SimulatedConversation> {
    async fn capabilities(&self) -> OptionList {
        self.0.capabilities().await
    }

    async fn set(&self, field: &Field, value: &str) -> OptionList {
        self.0.set(field, value).await
    }

    fn applied_profile(&self) -> Option<Configuration> {
        None
    }
}

impl RunningAgent for Endless<SimulatedConversation> {
    fn conversation(&self) -> Option<&str> {
        self.0.conversation()
    }

    async fn prompt(&self, _: &str) -> Result<Reply, AgentError> {
        std::future::pending().await
    }

    async fn reset(&self) -> Result<Self, AgentError> {
        self.0.reset().await.map(Self)
    }
}

#[tokio::test]
async fn no_lock_is_held_across_a_prompt() {
    let rig = board();
    let task = Engine::new(MemoryStore::new(), Endless(rig.agents.clone()))
        .task("task")
        .started_with("codex");
    let _ = task.enter(&rig.workflow, "Plan", Via::Move).await.unwrap();
    let mut turn = Box::pin(task.prompt("Go"));
    assert!(!advance(&mut turn, 10).await);
    assert!(advance(&mut Box::pin(task.choose(&model_choice("terra"))), 10).await);
}

#[tokio::test]
async fn a_change_that_an_agent_made_by_itself_is_told_though_its_restart_fails_once() {
    let rig = board();
    let _ = rig.pass("Plan").await;
    let agent = rig.agents.running("task").remove(0);
    agent.set(&Field::Model, "terra").await.unwrap();
    agent.kill();
    rig.cue(Some(Fault::Start));
    assert!(rig.task().prompt("Go").await.is_err());

    let warning = rig.task().prompt("Go").await.unwrap().warning.unwrap().to_string();
    assert!(warning.contains("terra"), "{warning}");
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[tokio::test]
async fn traces_name_the_task_and_step_without_secrets_or_control_characters() {
    let (rig, log) = (Rig::of(json!([step("Pl\u{1b}[31man", &[set("luna")])])), Log::default());
    let writer = log.clone();
    // A subscriber of this thread alone would race the other tests for tracing's cached interest.
    tracing_subscriber::fmt().with_writer(move || writer.clone()).init();
    rig.cue(Some(Fault::Store(3, Moment::Before)));
    let _ = rig
        .engine
        .task("traced")
        .started_with("codex")
        .enter(&rig.workflow, 0, Via::Move)
        .await
        .unwrap();
    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let entry_log: String = log
        .lines()
        .filter(|line| line.contains(r"enter{task=traced step=Pl\u{1b}[31man"))
        .collect();
    assert!(
        entry_log.contains("runs_with=codex-acp: model=luna")
            && entry_log.contains("password=[secret]"),
        "{log}"
    );
    assert!(!log.contains("hunter2") && !log.contains('\u{1b}'));
}
