//! An engine on a store that pauses at every call and fails on cue, with simulated agents.

use std::sync::{Arc, Mutex};

use futures_lite::future::{poll_once, yield_now};
use kandev_testkit::{Habit, MemoryStore, Moment, SimulatedAgent, SimulatedAgents, strategy};
use kandev_workflow::model::Configuration;
use kandev_workflow::rules::Settings;
use kandev_workflow::session::{
    AgentError, NewRow, Patch, Recorded, SessionRecord, StoreError, Switch,
};
use kandev_workflow::{Document, Engine, Entry, Task, TaskStore, Via, Workflow};
use serde_json::{Value, json};

#[derive(Debug, Clone)]
pub enum Fault {
    /// Of the store's call with this number, counted from now.
    Store(usize, Moment),
    /// The next agent doesn't start.
    Start,
    /// The next agent that starts has this habit.
    Agent(Habit),
}

type Cue = Arc<Mutex<Option<Fault>>>;

struct Unsteady(MemoryStore, Cue);

impl Unsteady {
    async fn pass<T>(
        &self,
        call: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        yield_now().await;
        let moment = {
            let mut cue = self.1.lock().unwrap();
            match *cue {
                Some(Fault::Store(0, moment)) => cue.take().and(Some(moment)),
                Some(Fault::Store(left, moment)) => {
                    cue.replace(Fault::Store(left - 1, moment)).and(None)
                }
                _ => None,
            }
        };
        let result = if moment == Some(Moment::Before) { None } else { Some(call.await) };
        yield_now().await;
        result
            .filter(|_| moment.is_none())
            .unwrap_or_else(|| Err(StoreError::backend("down, password=hunter2")))
    }
}

impl TaskStore for Unsteady {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        self.pass(self.0.load(task_id)).await
    }

    async fn save(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        self.pass(self.0.save(session_id, patch)).await
    }

    async fn save_snapshot(&self, id: &str, snapshot: &Configuration) -> Result<bool, StoreError> {
        self.pass(self.0.save_snapshot(id, snapshot)).await
    }

    async fn switch(&self, switch: &Switch) -> Result<bool, StoreError> {
        self.pass(self.0.switch(switch)).await
    }

    async fn add_helper(&self, task_id: &str, id: &str, row: &NewRow) -> Result<(), StoreError> {
        self.pass(self.0.add_helper(task_id, id, row)).await
    }

    fn has_history(&self) -> bool {
        true
    }

    async fn history(&self, task_id: &str) -> Result<Vec<Recorded>, StoreError> {
        self.0.history(task_id).await
    }
}

/// Agents start on `sol`, with `effort` and `speed` at `low`.
pub struct Rig {
    pub workflow: Workflow,
    pub store: MemoryStore,
    pub agents: SimulatedAgents,
    pub engine: Engine,
    cue: Cue,
}

impl Rig {
    /// Takes a workflow without `name`, and steps without `position`.
    pub fn new(workflow: Value) -> Self {
        Self::on(&Document::read_value(&export(workflow)).into_valid().unwrap())
    }

    pub fn on(document: &Document) -> Self {
        let workflow = document.workflows()[0].clone();
        let (store, cue) = (MemoryStore::new().with_history(), Cue::default());
        let agents = SimulatedAgents::new({
            let cue = Arc::clone(&cue);
            move |_| {
                let agent = SimulatedAgent::new(strategy::full_capabilities());
                match cue.lock().unwrap().take_if(|fault| !matches!(fault, Fault::Store(..))) {
                    Some(Fault::Agent(habit)) => Ok(agent.with(habit)),
                    Some(_) => Err(AgentError::Unavailable("log in first".into())),
                    None => Ok(agent),
                }
            }
        });
        let engine = Engine::new(Unsteady(store.clone(), Arc::clone(&cue)), agents.clone());
        Self { workflow, store, agents, engine, cue }
    }

    pub fn of(steps: Value) -> Self {
        Self::new(json!({"steps": steps}))
    }

    /// Another backend on the same store, or the same one after a crash.
    pub fn backend(&self) -> Engine {
        Engine::new(Unsteady(self.store.clone(), Arc::clone(&self.cue)), self.agents.clone())
    }

    pub fn cue(&self, fault: Option<Fault>) {
        *self.cue.lock().unwrap() = fault;
    }

    pub fn task(&self) -> Task {
        self.engine.task("task").started_with("codex")
    }

    /// Enters a step that must give no warning.
    pub async fn pass(&self, step: &str) -> Entry {
        let entry = self.task().enter(&self.workflow, step, Via::Move).await.unwrap();
        assert_eq!(entry.warning, None);
        entry
    }

    /// What a prompt runs with.
    pub async fn answer(&self) -> String {
        self.task().prompt("Go").await.unwrap().text
    }

    pub async fn sessions(&self) -> Vec<SessionRecord> {
        self.store.load("task").await.unwrap()
    }

    /// Enters a step, and dies after this many pauses. Returns whether the entry had ended by then.
    pub async fn crash_entering(&mut self, step: usize, via: Via, pauses: usize) -> bool {
        let mut entry = Box::pin(self.task().enter(&self.workflow, step, via));
        let has_ended = advance(&mut entry, pauses).await;
        std::mem::forget(entry);
        self.agents.running("task").iter().for_each(|agent| agent.kill());
        self.engine = self.backend();
        has_ended
    }
}

pub fn export(mut workflow: Value) -> Value {
    workflow["name"] = json!("Board");
    for (position, step) in workflow["steps"].as_array_mut().unwrap().iter_mut().enumerate() {
        (step["position"], step["complete_task_on_enter"]) = (json!(position), json!(false));
    }
    json!({"version": 2, "type": "kandev_workflow", "workflows": [workflow]})
}

/// Returns whether the future has ended.
pub async fn advance(future: &mut (impl Future + Unpin), pauses: usize) -> bool {
    for _ in 0..=pauses {
        if poll_once(&mut *future).await.is_some() {
            return true;
        }
    }
    false
}

pub fn pin(agent: &str, model: &str) -> Value {
    json!({"agent_name": agent, "model": model})
}

pub fn rule(rule: Value) -> Value {
    json!({"type": "configure_session", "config": {"rules": [rule]}})
}

pub fn set(model: &str) -> Value {
    rule(json!({"agent_name": "codex", "operation": "set", "model": model}))
}

pub fn restore() -> Value {
    rule(json!({"agent_name": "codex", "operation": "restore_original"}))
}

pub fn reset() -> Value {
    json!({"type": "reset_agent_context"})
}

pub fn mode(mode: &str) -> Value {
    json!({"type": "set_session_mode", "config": {"mode": mode}})
}

pub fn step(name: &str, on_enter: &[Value]) -> Value {
    json!({"name": name, "events": {"on_enter": on_enter}})
}

pub fn model_choice(model: &str) -> Settings {
    Settings::new(&Configuration::new().with_model(model)).unwrap()
}
