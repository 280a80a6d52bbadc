//! What a way into the runtime must do to play a scenario, and how its results are put in the table's words.

use std::collections::BTreeSet;

use kandev_testkit::SimulatedAgent;
use kandev_workflow::Configuration;
use kandev_workflow::session::Agent;
use serde_json::Value;

use crate::table::{End, Prompt, Turn};

/// A loop that has gone round this often would never end.
pub const MOST_ROUNDS: usize = 20;

pub trait Driver {
    fn enter(&mut self, step: &str);
    fn choose(&mut self, choice: &Configuration);
    fn restart(&mut self);
    fn prompt(&mut self, prompt: &Prompt) -> Prompted;
    /// How many settings the running process has been sent; 0 if there is none.
    fn calls(&self) -> usize;
    /// The [`causes`] of every warning since this was last called.
    fn take_warnings(&mut self) -> BTreeSet<String>;
}

/// What became of one prompt.
pub struct Prompted {
    pub end: End,
    pub unmet: Vec<String>,
    pub turns: Vec<Turn>,
}

impl Prompted {
    pub fn sent(end: End, turns: Vec<Turn>) -> Self {
        Self { end, unmet: Vec::new(), turns }
    }

    /// From the JSON of a `Held`.
    pub fn held(held: &Value) -> Self {
        let end = if held["can_wait"] == true { End::CanWait } else { End::Held };
        let unmet = items(&held["shortfalls"]).map(|shortfall| text(&shortfall["what"]));
        Self { end, unmet: unmet.collect(), turns: Vec::new() }
    }
}

/// The causes and failed fields in the JSON of a warning, which may be null.
pub fn causes(warning: &Value) -> BTreeSet<String> {
    let mut names: BTreeSet<_> =
        items(&warning["causes"]).map(|cause| text(&cause["cause"])).collect();
    names.remove("held");
    for outcome in items(&warning["fields"]) {
        let field = &outcome["field"];
        names.insert(format!("field {}", text(field.get("id").unwrap_or(&field["kind"]))));
    }
    names
}

/// What a prompt would meet now: `model/effort`, and `/mode` if there is one.
pub fn settings(agent: &SimulatedAgent) -> String {
    let mut values = agent.current();
    let parts = [values.model, values.config_options.remove("effort"), Agent::mode(agent)];
    Vec::from_iter(parts.into_iter().flatten()).join("/")
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
