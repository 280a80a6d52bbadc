//! A backend on the `Engine`, with agents whose turns last until the backend lets them end.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use kandev_testkit::{MemoryStore, SimulatedAgent};
use kandev_workflow::model::Field;
use kandev_workflow::session::{Agent, AgentError, EventCause, Launch, OptionList, Reply, Usage};
use kandev_workflow::{
    Agents, Configuration, Engine, Error, Policy, Profile, RunningAgent, Settings, Task, Via,
    Warning, Workflow,
};
use pollster::block_on;
use serde_json::json;

use crate::driver::{Driver, MOST_ROUNDS, Prompted, causes, settings};
use crate::table::{End, Prompt, Scenario, Table, Turn};

/// What the agents and the backend share.
#[derive(Default)]
struct Scene {
    /// The process that was started last, until it is stopped by a restart.
    agent: Option<Arc<SimulatedAgent>>,
    /// The settings that each sending of the present prompt has met.
    met: Vec<String>,
    is_turn_paused: bool,
    usage: Option<Usage>,
    has_worked: bool,
}

struct Launcher {
    make: Box<dyn Fn() -> SimulatedAgent + Send + Sync>,
    scene: Arc<Mutex<Scene>>,
}

#[derive(Clone)]
struct Conversation {
    agent: Arc<SimulatedAgent>,
    scene: Arc<Mutex<Scene>>,
}

impl Agents for Launcher {
    type Running = Conversation;

    async fn start(&self, launch: &Launch) -> Result<Conversation, AgentError> {
        let agent = Arc::new((self.make)());
        if launch.conversation.is_some() {
            agent.reopen();
        }
        self.scene.lock().unwrap().agent = Some(Arc::clone(&agent));
        Ok(Conversation { agent, scene: Arc::clone(&self.scene) })
    }
}

impl Agent for Conversation {
    async fn capabilities(&self) -> OptionList {
        self.agent.capabilities().await
    }

    async fn set(&self, field: &Field, value: &str) -> OptionList {
        self.agent.set(field, value).await
    }

    fn applied_profile(&self) -> Option<Configuration> {
        self.agent.applied_profile()
    }

    fn mode(&self) -> Option<String> {
        Agent::mode(&self.agent)
    }

    async fn set_mode(&self, mode: &str) -> Result<(), AgentError> {
        self.agent.set_mode(mode).await
    }
}

impl RunningAgent for Conversation {
    fn conversation(&self) -> Option<&str> {
        Some("conversation")
    }

    async fn prompt(&self, _: &str) -> Result<Reply, AgentError> {
        let met = settings(&self.agent);
        let turn = self.agent.take_turn();
        poll_fn(|_| {
            let is_paused = self.scene.lock().unwrap().is_turn_paused;
            if is_paused { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
        let mut scene = self.scene.lock().unwrap();
        scene.met.push(met);
        assert!(scene.met.len() < MOST_ROUNDS, "the prompt is resent without end");
        (scene.usage, scene.has_worked) = (turn.usage, turn.has_worked);
        turn.reply
    }

    fn take_usage(&self) -> Option<Usage> {
        self.scene.lock().unwrap().usage.take()
    }

    fn has_worked(&self) -> bool {
        self.scene.lock().unwrap().has_worked
    }

    async fn reset(&self) -> Result<Self, AgentError> {
        self.agent.restart();
        Ok(self.clone())
    }
}

pub struct Backend {
    workflow: Workflow,
    task: Task,
    scene: Arc<Mutex<Scene>>,
    warnings: BTreeSet<String>,
}

impl Backend {
    pub fn new(table: &Table, scenario: &Scenario) -> Self {
        let scene = Arc::default();
        let agents =
            Launcher { make: Box::new(table.agent_maker(scenario)), scene: Arc::clone(&scene) };
        let mut engine = Engine::new(MemoryStore::new().with_history(), agents);
        if let Some(policy) = scenario.policy_text() {
            engine = engine.with_policy(policy.parse::<Policy>().unwrap(), "");
        }
        let profile = Profile::Descriptor(scenario.profile.clone());
        let task = engine.task("task").started_with_profile(profile);
        Self { workflow: table.workflow(), task, scene, warnings: BTreeSet::new() }
    }

    fn post(&mut self, warning: Option<Warning>) {
        self.warnings.extend(causes(&json!(warning)));
    }

    fn send(&mut self, prompt: &Prompt) -> Result<kandev_workflow::Turn, Error> {
        let mut turn = pin!(self.task.prompt("Go"));
        if let Some(next) = &prompt.moved_to {
            self.scene.lock().unwrap().is_turn_paused = true;
            assert!(turn.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
            self.enter(next);
            self.scene.lock().unwrap().is_turn_paused = false;
        }
        block_on(turn)
    }

    /// The present prompt's turns. Only the history has those that failed and were sent again.
    fn take_turns(&mut self) -> Vec<Turn> {
        let met = std::mem::take(&mut self.scene.lock().unwrap().met);
        let mut history = block_on(self.task.history()).unwrap();
        history.retain(|recorded| recorded.event.cause == EventCause::Prompt);
        let bookings = history.split_off(history.len() - met.len());
        let mut turns = Vec::new();
        for (met, recorded) in met.into_iter().zip(bookings) {
            let cost = recorded.event.turn_cost().map(|cost| cost.amount());
            turns.push(Turn { met, booked: recorded.event.model, cost });
        }
        turns
    }
}

impl Driver for Backend {
    fn enter(&mut self, step: &str) {
        let entry = block_on(self.task.enter(&self.workflow, step, Via::Move)).unwrap();
        self.post(entry.warning);
    }

    fn choose(&mut self, choice: &Configuration) {
        let outcome = block_on(self.task.choose(&Settings::new(choice).unwrap())).unwrap();
        self.post(outcome.warning);
    }

    fn restart(&mut self) {
        block_on(self.task.try_stop()).unwrap();
        self.scene.lock().unwrap().agent = None;
    }

    fn prompt(&mut self, prompt: &Prompt) -> Prompted {
        for _ in 0..MOST_ROUNDS {
            let (end, turn) = match self.send(prompt) {
                Ok(turn) => (End::Answered, turn),
                Err(Error::Prompt { turn, .. }) => (End::Failed, *turn),
                Err(Error::Held(held)) if held.can_wait && !prompt.without_waiting => {
                    self.scene.lock().unwrap().agent.as_ref().unwrap().catch_up();
                    continue;
                }
                Err(Error::Held(held)) => {
                    return Prompted { turns: self.take_turns(), ..Prompted::held(&json!(held)) };
                }
                Err(error) => panic!("{error}"),
            };
            self.post(turn.warning);
            return Prompted::sent(end, self.take_turns());
        }
        panic!("the wait never ends");
    }

    fn calls(&self) -> usize {
        self.scene.lock().unwrap().agent.as_ref().map_or(0, |agent| agent.calls().len())
    }

    fn take_warnings(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.warnings)
    }
}
