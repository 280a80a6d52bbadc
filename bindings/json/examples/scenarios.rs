//! Plays seeded tasks on the Rust engine and prints, a line each, what was asked and what came of it.
//! The Go tests replay them and must get the same.

use std::error::Error;
use std::sync::Mutex;

use kandev_acp_model::{Capabilities, Catalogue, Configuration, Field};
use kandev_session::{Agent, AgentError, Session, Start};
use kandev_testkit::strategy::{self, TaskEvent};
use kandev_testkit::{FaultyStore, Habit, MemoryStore, Moment, SimulatedAgent};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

const SCENARIOS: usize = 300;

struct Recording {
    agent: SimulatedAgent,
    calls: Mutex<Vec<Value>>,
}

impl Recording {
    fn calls(&self) -> std::sync::MutexGuard<'_, Vec<Value>> {
        self.calls.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn note(
        &self,
        call: Value,
        result: Result<Option<Capabilities>, AgentError>,
    ) -> Result<Option<Capabilities>, AgentError> {
        self.calls().push(
            json!({"call": call, "options": result.as_ref().ok(), "error": result.as_ref().err()}),
        );
        result
    }
}

impl Agent for Recording {
    fn applied_profile(&self) -> Option<Configuration> {
        Some(Configuration::new())
    }

    async fn capabilities(&self) -> Result<Option<Capabilities>, AgentError> {
        self.note(json!("capabilities"), self.agent.capabilities().await)
    }

    async fn set(&self, field: &Field, value: &str) -> Result<Option<Capabilities>, AgentError> {
        self.note(json!(format!("{}={value}", field.name())), self.agent.set(field, value).await)
    }
}

fn moment() -> impl Strategy<Value = Moment> {
    select(&[Moment::Before, Moment::After][..])
}

fn habit() -> impl Strategy<Value = Habit> {
    let texts = [
        AgentError::Refused,
        AgentError::Unreadable,
        AgentError::Unavailable,
        AgentError::Disconnected,
    ];
    let errors = texts
        .map(|error| error("token=hunter2 in /home/me".into()))
        .into_iter()
        .chain([AgentError::TimedOut, AgentError::Cancelled]);
    let failure = (0..12_usize, moment(), select(errors.collect::<Vec<_>>()));
    prop_oneof![
        1 => select(vec![Habit::AcknowledgesWithoutList, Habit::SwitchResetsOptions, Habit::Ignores(Field::option("speed"))]),
        2 => failure.prop_map(|(call, moment, error)| Habit::FailsCall { call, moment, error }),
    ]
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut runner = TestRunner::deterministic();
    let scenario = (
        strategy::workflow(4),
        strategy::capabilities(),
        vec(habit(), 0..4),
        (0..24_usize, moment()),
        strategy::history(12),
    );
    for _ in 0..SCENARIOS {
        let (document, list, habits, (faulty_call, moment), history) =
            scenario.new_tree(&mut runner).map_err(|why| why.to_string())?.current();
        let memory = MemoryStore::new();
        memory.create_session("task", "session", "codex-acp");
        let store = FaultyStore::new(&memory).failing(faulty_call, moment);
        let session = Session::new(&store, Catalogue::builtin(), "task", "session");
        let agent = Recording {
            agent: habits.into_iter().fold(SimulatedAgent::new(list), SimulatedAgent::with),
            calls: Mutex::default(),
        };

        let mut operations = Vec::new();
        for (number, event) in [TaskEvent::Restart].into_iter().chain(history).enumerate() {
            // Every fifth event finds the agent stopped.
            let is_stopped = number % 5 == 4;
            let start = match number {
                0 => Start::First,
                _ if number % 3 == 0 => Start::ContextReset,
                _ => Start::Resume,
            };
            let (method, argument, outcome) = pollster::block_on(async {
                match &event {
                    TaskEvent::Enter(index) => match index.get(document.workflows()[0].steps()) {
                        step if is_stopped => {
                            ("record_step", json!(step), session.record_step(step, start).await)
                        }
                        step => ("enter_step", json!(step), session.enter_step(&agent, step).await),
                    },
                    TaskEvent::Choose(choice) if is_stopped => (
                        "record_choice",
                        json!(choice.values()),
                        session.record_choice(choice).await,
                    ),
                    TaskEvent::Choose(choice) => {
                        ("choose", json!(choice.values()), session.choose(&agent, choice).await)
                    }
                    _ => {
                        agent.agent.restart();
                        ("initialize", Value::Null, session.initialize(&agent, start, None).await)
                    }
                }
            });
            operations.push(json!({"method": method, "argument": argument, "start": start, "calls": std::mem::take(&mut *agent.calls()), "outcome": outcome, "metadata": memory.metadata("session")}));
        }
        println!(
            "{}",
            json!({"faulty_call": faulty_call, "moment": moment, "operations": operations})
        );
    }
    Ok(())
}
