//! The shape of `bindings/scenarios.json`. Its `about` says what each key means.

use std::collections::{BTreeMap, BTreeSet};

use kandev_testkit::{Habit, SimulatedAgent};
use kandev_workflow::{Configuration, Descriptor, Document, Workflow};
use serde::Deserialize;
use serde_json::{Value, json};

/// The name of the board's workflow.
pub const WORKFLOW: &str = "Board";

#[derive(Deserialize)]
pub struct Table {
    options: Vec<Value>,
    mode_option: Value,
    board: Value,
    pub scenarios: Vec<Scenario>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    #[serde(default)]
    pub not_in: BTreeMap<String, String>,
    policy: Option<Vec<String>>,
    #[serde(default = "codex_on_sol")]
    pub profile: Descriptor,
    pub fallback_model: Option<String>,
    #[serde(default)]
    has_mode_option: bool,
    #[serde(default)]
    habits: Vec<Habit>,
    pub events: Vec<Event>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Enter(String),
    Choose(Configuration),
    Restart,
    Prompt(Prompt),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prompt {
    pub without_waiting: bool,
    pub moved_to: Option<String>,
    pub by_record_step: bool,
    pub host_cost: Option<f64>,
    pub turns: Vec<Turn>,
    pub end: End,
    pub unmet: Vec<String>,
    pub calls: Option<usize>,
    pub warns: BTreeSet<String>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Turn {
    pub met: String,
    pub booked: Option<String>,
    pub cost: Option<f64>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    #[default]
    Answered,
    Failed,
    Held,
    CanWait,
}

fn codex_on_sol() -> Descriptor {
    let mut profile = Descriptor::new("Codex");
    profile.model = "sol".to_owned();
    profile
}

impl Table {
    pub fn read() -> Self {
        serde_json::from_str(include_str!("../../../scenarios.json")).unwrap()
    }

    pub fn workflow(&self) -> Workflow {
        let workflow = json!({"name": WORKFLOW, "steps": self.board});
        let export = json!({"version": 1, "type": "kandev_workflow", "workflows": [workflow]});
        Document::read_value(&export).into_valid().unwrap().workflows()[0].clone()
    }

    /// The step with this name, in Kandev's JSON.
    pub fn step(&self, name: &str) -> &Value {
        self.board.as_array().unwrap().iter().find(|step| step["name"] == name).unwrap()
    }

    /// What makes each process of a scenario's agent.
    pub fn agent_maker(&self, scenario: &Scenario) -> impl Fn() -> SimulatedAgent + use<> {
        let (mut options, habits) = (self.options.clone(), scenario.habits.clone());
        if scenario.has_mode_option {
            options.push(self.mode_option.clone());
        }
        move || {
            let agent = SimulatedAgent::new(serde_json::from_value(json!(options)).unwrap());
            habits.iter().cloned().fold(agent, SimulatedAgent::with)
        }
    }
}

impl Scenario {
    pub fn policy_text(&self) -> Option<String> {
        self.policy.as_ref().map(|lines| lines.join("\n"))
    }
}
