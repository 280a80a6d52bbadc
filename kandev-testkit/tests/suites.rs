//! The suites pass what is right, and name the promise that a flawed implementation breaks.
#![cfg(test)]

use std::time::Duration;

use kandev_acp_model::{Capabilities, Configuration, Field};
use kandev_rules::Rule;
use kandev_session::{
    Agent, AgentError, Patch, Recorded, SNAPSHOT_KEY, SessionRecord, StoreError, Switch, TaskStore,
};
use kandev_testkit::conformance::{
    StoreFixture, TaskStoreFixture, check_agent, check_store, check_task_store,
};
use kandev_testkit::{Habit, MemoryStore, SimulatedAgent, strategy};
use pollster::block_on;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestError, TestRunner};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    ReadsThenWrites,
    OverwritesSnapshot,
    DropsOtherKeys,
}

#[derive(Clone)]
struct Flawed(MemoryStore, Flaw);

impl TaskStore for Flawed {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        self.0.load(task_id).await
    }

    async fn save(&self, id: &str, patch: &Patch) -> Result<(), StoreError> {
        self.0.save(id, &Patch::new()).await?;
        let mut metadata = self.0.metadata(id);
        match (self.1, metadata.as_object_mut()) {
            (Flaw::ReadsThenWrites, _) => std::thread::sleep(Duration::from_millis(2)),
            (Flaw::DropsOtherKeys, Some(keys)) if keys.contains_key("origin") => {
                keys.retain(|key, _| key.starts_with("runtime_config"))
            }
            _ => return self.0.save(id, patch).await,
        }
        patch.apply(&mut metadata);
        self.0.set_metadata(id, metadata);
        Ok(())
    }

    async fn save_snapshot(&self, id: &str, snapshot: &Configuration) -> Result<bool, StoreError> {
        let is_written = self.0.save_snapshot(id, snapshot).await?;
        if self.1 == Flaw::OverwritesSnapshot {
            let mut metadata = self.0.metadata(id);
            metadata[SNAPSHOT_KEY] = json!(snapshot);
            self.0.set_metadata(id, metadata);
        }
        Ok(is_written)
    }
}

impl StoreFixture for Flawed {
    type Store = Self;

    fn open(&self) -> Self {
        self.clone()
    }

    fn insert(&self, task_id: &str, session_id: &str, metadata: &str) {
        self.0.insert(task_id, session_id, metadata);
    }

    fn metadata(&self, session_id: &str) -> String {
        StoreFixture::metadata(&self.0, session_id)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum TaskFlaw {
    ChecksThenSwitches,
    NeverFinishes,
    SavesOnlyLayers,
    ReversesHistory,
}

#[derive(Clone)]
struct FlawedTasks(MemoryStore, TaskFlaw);

impl TaskStore for FlawedTasks {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        self.0.load(task_id).await
    }

    async fn save(&self, id: &str, patch: &Patch) -> Result<(), StoreError> {
        if self.1 != TaskFlaw::SavesOnlyLayers {
            return self.0.save(id, patch).await;
        }
        let mut layers = Patch::new();
        for (layer, field, value) in patch.changes() {
            match value {
                Some(value) => layers.set(layer, field.clone(), value),
                None => layers.remove(layer, field.clone()),
            };
        }
        self.0.save(id, &layers).await
    }

    async fn save_snapshot(&self, id: &str, snapshot: &Configuration) -> Result<bool, StoreError> {
        self.0.save_snapshot(id, snapshot).await
    }

    async fn switch(&self, switch: &Switch) -> Result<bool, StoreError> {
        let mut switch = switch.clone();
        if self.1 == TaskFlaw::NeverFinishes {
            switch.finished = None;
        }
        if self.1 == TaskFlaw::ChecksThenSwitches {
            if !switch.is_current(&self.load(&switch.task_id).await?) {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_millis(2));
            return self.0.switch(&switch).await.map(|_| true);
        }
        self.0.switch(&switch).await
    }

    fn has_history(&self) -> bool {
        true
    }

    async fn history(&self, task_id: &str) -> Result<Vec<Recorded>, StoreError> {
        let mut history = self.0.history(task_id).await?;
        if self.1 == TaskFlaw::ReversesHistory {
            history.reverse();
        }
        Ok(history)
    }
}

impl TaskStoreFixture for FlawedTasks {
    type TaskStore = Self;

    fn connect(&self) -> Self {
        self.clone()
    }

    fn read_metadata(&self, session_id: &str) -> Value {
        self.0.read_metadata(session_id)
    }

    fn write_metadata(&self, session_id: &str, metadata: &Value) {
        self.0.write_metadata(session_id, metadata);
    }
}

#[test]
fn a_flawed_task_store_is_told_which_promise_it_breaks() {
    let flaws = [
        (TaskFlaw::ChecksThenSwitches, "one of several racing switches is made"),
        (TaskFlaw::NeverFinishes, "finishes only the one it names"),
        (TaskFlaw::SavesOnlyLayers, "every key of a patch is saved"),
        (TaskFlaw::ReversesHistory, "oldest first"),
    ];
    for (flaw, promise) in flaws {
        let store = FlawedTasks(MemoryStore::new().with_history(), flaw);
        let broken = check_task_store(&store).unwrap_err();
        assert!(broken.promises().any(|broken| broken.contains(promise)), "{broken}");
    }
}

#[test]
fn the_memory_store_conforms() {
    check_store(&MemoryStore::new()).unwrap();
    check_task_store(&MemoryStore::new()).unwrap();
    check_task_store(&MemoryStore::new().with_history()).unwrap();
}

#[test]
fn a_flawed_store_is_told_which_promise_it_breaks() {
    let flaws = [
        (Flaw::ReadsThenWrites, "concurrent patches lose no update"),
        (Flaw::OverwritesSnapshot, "the snapshot is written once"),
        (Flaw::DropsOtherKeys, "other keys of the metadata stay as they are"),
    ];
    for (flaw, promise) in flaws {
        let message = check_store(&Flawed(MemoryStore::new(), flaw)).unwrap_err().to_string();
        assert!(message.starts_with(&format!("broken promise: {promise}\n")), "{message}");
    }
}

#[test]
fn the_simulated_agent_conforms_with_or_without_lists() {
    let agent = SimulatedAgent::new(strategy::full_capabilities());
    block_on(check_agent(&agent)).unwrap();
    block_on(check_agent(&agent.with(Habit::AcknowledgesWithoutList))).unwrap();
}

#[test]
fn a_transport_that_swallows_refusals_is_told_so() {
    struct Swallowing(SimulatedAgent);
    impl Agent for Swallowing {
        fn applied_profile(&self) -> Option<kandev_acp_model::Configuration> {
            None
        }

        async fn capabilities(&self) -> Result<Option<Capabilities>, AgentError> {
            self.0.capabilities().await
        }
        async fn set(
            &self,
            field: &Field,
            value: &str,
        ) -> Result<Option<Capabilities>, AgentError> {
            self.0.set(field, value).await.or(Ok(None))
        }
    }
    let broken =
        block_on(check_agent(&Swallowing(SimulatedAgent::new(strategy::full_capabilities()))))
            .unwrap_err();
    assert!(broken.promises().eq(["a refusal is reported as one, and changes nothing"]));
}

fn runner() -> TestRunner {
    TestRunner::new(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })
}

#[test]
fn valid_rules_are_read_and_invalid_ones_are_not() {
    let check = |(valid, invalid): (Rule, _)| {
        prop_assert_eq!(serde_json::from_value::<Rule>(json!(valid))?, valid);
        prop_assert!(serde_json::from_value::<Rule>(invalid).is_err());
        Ok(())
    };
    runner().run(&(strategy::rule(), strategy::invalid_rule()), check).unwrap();
}

#[test]
fn a_workflow_shrinks_to_the_one_rule_that_matters() {
    let has_no_set = |document| {
        prop_assert!(!json!(document).to_string().contains(r#""set""#));
        Ok(())
    };
    let Err(TestError::Fail(_, smallest)) =
        runner().run(&strategy::workflow_of_rules(20), has_no_set)
    else {
        panic!("no workflow had a `set`");
    };
    let steps = smallest.workflows()[0].steps();
    assert_eq!(
        (steps.len(), steps[0].rules().unwrap().as_slice().len(), steps[0].moves().len()),
        (1, 1, 0)
    );
}

#[test]
fn the_engine_s_traits_also_serve_a_session() {
    use kandev_session::{AgentProfile, Agents, Launch, Session, Start};
    let make = |_: &Launch| Ok(SimulatedAgent::new(strategy::full_capabilities()));
    let launch = Launch::new("task", "session", AgentProfile::default());
    let running = block_on(kandev_testkit::SimulatedAgents::new(make).start(&launch)).unwrap();
    block_on(check_agent(&running)).unwrap();

    let tasks = MemoryStore::new();
    tasks.create_session("task", "session", "codex-acp");
    let session = Session::new(&tasks, kandev_acp_model::Catalogue::builtin(), "task", "session");
    assert_eq!(block_on(session.initialize(&running, Start::First, None)).warning, None);
    assert!(tasks.metadata("session")[SNAPSHOT_KEY]["model"].is_string());
}

#[test]
fn boards_have_all_that_decides_a_step_s_session_and_the_next_step() {
    let texts = std::cell::RefCell::new(String::new());
    let keep = |document: kandev_rules::Document| {
        prop_assert_eq!(document.warnings(), []);
        texts.borrow_mut().push_str(&format!("{document:?}"));
        Ok(())
    };
    runner().run(&strategy::workflow(7), keep).unwrap();
    let wanted = "reset_agent_context session_target set_session_mode auto_start_agent on_turn_start \
        wait_for_quorum pull_from_step_position restore_original agent_profile";
    assert_eq!(
        Vec::from_iter(wanted.split(' ').filter(|key| !texts.borrow().contains(key))),
        [""; 0]
    );
}

#[test]
fn a_host_whose_agent_ignores_an_option_fails_with_a_short_board_and_a_list_of_events() {
    let check = |scenario: strategy::Scenario| {
        let agents = kandev_testkit::SimulatedAgents::new(|_| {
            let habit = kandev_testkit::Habit::Ignores(kandev_acp_model::Field::option("effort"));
            Ok(SimulatedAgent::new(strategy::full_capabilities()).with(habit))
        });
        let host =
            kandev_testkit::conformance::check_host(MemoryStore::new(), agents, "task", &scenario);
        Ok(block_on(host)?)
    };
    let Err(TestError::Fail(why, smallest)) = runner().run(&strategy::scenario(), check) else {
        panic!("no scenario showed it");
    };
    let shown = format!("{smallest:?}");
    assert!(why.to_string().contains("after event") && why.to_string().contains("effort"), "{why}");
    assert!(shown.contains("- name: Step 0\n") && shown.contains("\n1. enter Step 0\n"), "{shown}");
    assert!(shown.lines().count() < 40, "{shown}");
}
