//! A host with one Codex task, whose agent starts on `sol` with `high` effort.

use kandev_acp_model::{Capabilities, Catalogue, Configuration, Field, SelectOption};
use kandev_rules::{Settings, Step};
use kandev_session::{Agent, Outcome, Reason, Session, Start};
use kandev_testkit::{Habit, MemoryStore, SimulatedAgent};
use pollster::block_on;
use serde_json::{Value, json};

pub struct Host {
    pub store: MemoryStore,
    pub agent: SimulatedAgent,
}

pub fn effort(current: &str, values: &[&str]) -> SelectOption {
    SelectOption::new("effort", current, values.iter().copied())
}

pub fn offered(model: &str, current_effort: &str) -> Capabilities {
    let models = SelectOption::new("model", model, ["sol", "luna", "terra"]);
    [models, effort(current_effort, &["low", "high", "max"])].into_iter().collect()
}

pub fn with_more(option: SelectOption) -> Capabilities {
    offered("sol", "high").options().iter().cloned().chain([option]).collect()
}

pub fn luna_offers(options: impl IntoIterator<Item = SelectOption>) -> Habit {
    Habit::ModelOffers { model: "luna".into(), options: options.into_iter().collect() }
}

pub fn refuses(field: Field, value: &str) -> Habit {
    Habit::Refuses { field, value: value.into(), message: "not for this account".into() }
}

pub fn step(rules: Value) -> Step {
    let action = json!({"type": "configure_session", "config": {"rules": rules}});
    Step::from_value(
        &json!({"id": "step-1", "name": "Implement", "events": {"on_enter": [action]}}),
    )
    .unwrap()
}

pub fn set(mut values: Value) -> Step {
    values["agent_name"] = json!("codex");
    values["operation"] = json!("set");
    step(json!([values]))
}

pub fn luna_max() -> Step {
    set(json!({"model": "luna", "config_options": {"effort": "max"}}))
}

pub fn restore() -> Step {
    step(json!([{"agent_name": "codex", "operation": "restore_original"}]))
}

pub fn choice(values: Value) -> Settings {
    Settings::new(&serde_json::from_value::<Configuration>(values).unwrap()).unwrap()
}

pub fn failures(outcome: &Outcome) -> Vec<(&str, Reason, Option<&str>)> {
    let fields = outcome.warning.iter().flat_map(|warning| &warning.fields);
    fields
        .map(|field| {
            (field.field.name(), field.status.reason().unwrap().clone(), field.in_effect.as_deref())
        })
        .collect()
}

impl Host {
    pub fn prepared(
        agent_name: &str,
        list: Capabilities,
        habits: impl IntoIterator<Item = Habit>,
    ) -> Self {
        let store = MemoryStore::new();
        store.create_session("task", "original", agent_name);
        Self {
            store,
            agent: habits.into_iter().fold(SimulatedAgent::new(list), SimulatedAgent::with),
        }
    }

    pub fn unstarted() -> Self {
        Self::prepared("codex-acp", offered("sol", "high"), [])
    }

    pub fn with(habits: impl IntoIterator<Item = Habit>) -> Self {
        Self::prepared("codex-acp", offered("sol", "high"), habits).started()
    }

    /// As in Kandev's server: the list never catches up by itself, and a switch resets the effort.
    pub fn lagging(profile: Value, habits: impl IntoIterator<Item = Habit>) -> Self {
        let habits =
            [Habit::ListLags(usize::MAX), Habit::SwitchResetsOptions].into_iter().chain(habits);
        let host = Self::prepared("codex-acp", offered("sol", "high"), habits);
        host.agent.apply_profile(&serde_json::from_value(profile).unwrap());
        host.started()
    }

    pub fn new() -> Self {
        Self::with([])
    }

    pub fn started(self) -> Self {
        assert_eq!(self.initialize(Start::First).warning, None);
        self
    }

    pub fn session(&self) -> Session<'_, MemoryStore> {
        self.named("original")
    }

    pub fn named<'a>(&'a self, id: &'a str) -> Session<'a, MemoryStore> {
        Session::new(&self.store, Catalogue::builtin(), "task", id)
    }

    pub fn initialize(&self, start: Start) -> Outcome {
        block_on(self.session().initialize(&self.agent, start, None))
    }

    pub fn restart(&self) -> Outcome {
        let profile = self.agent.applied_profile().unwrap_or_default();
        self.agent.restart();
        self.agent.apply_profile(&profile);
        self.initialize(Start::Resume)
    }

    pub fn enter(&self, step: &Step) -> Outcome {
        block_on(self.session().enter_step(&self.agent, step))
    }

    /// Enters a step that must give no warning.
    pub fn pass(&self, step: &Step) -> Outcome {
        let outcome = self.enter(step);
        assert_eq!(outcome.warning, None);
        outcome
    }

    pub fn current(&self) -> String {
        self.agent.current().to_string()
    }

    pub fn calls(&self) -> Vec<String> {
        self.agent
            .calls()
            .iter()
            .map(|(field, value)| format!("{}={value}", field.name()))
            .collect()
    }

    pub fn metadata(&self) -> Value {
        self.store.metadata("original")
    }

    /// A session's metadata without our own notes, which are no settings.
    pub fn kandevs_keys(&self, session_id: &str) -> Value {
        let mut metadata = self.store.metadata(session_id);
        metadata.as_object_mut().unwrap().remove("kandev_workflow");
        metadata
    }

    pub fn overrides(&self) -> Value {
        self.metadata()["runtime_config_overrides"].take()
    }

    pub fn snapshot(&self) -> Value {
        self.metadata()["original_effective_config"].take()
    }

    pub fn put(&self, key: &str, value: Value) {
        let mut metadata = self.metadata();
        metadata[key] = value;
        self.store.set_metadata("original", metadata);
    }
}

pub fn terra_low() -> Value {
    json!({"model": "terra", "config_options": {"effort": "low"}})
}

pub fn message(outcome: &Outcome) -> &str {
    outcome.warning.as_ref().map_or("", |warning| &warning.message)
}
