//! A run as JSON.

use kandev_pathflow::KandevRun;
use kandev_session::{SessionRecord, Totals, find_original};
use kandev_workflow::{Entry, Error, Held, Turn};
use serde_json::{Value, json};

use super::{turn_of, warnings};
use crate::output::configuration_json;

pub struct JsonRun {
    family: String,
    /// The original session's snapshot, as it was at the first step.
    original: Option<Value>,
    steps: Vec<Value>,
}

impl JsonRun {
    pub fn new(family: String) -> Self {
        Self { family, original: None, steps: Vec::new() }
    }

    pub fn add_step(&mut self, entry: &Entry, sessions: &[SessionRecord], on_kandev: &[KandevRun]) {
        if self.steps.is_empty() {
            let snapshot = find_original(sessions).session().and_then(SessionRecord::snapshot);
            self.original = snapshot.map(configuration_json);
        }
        let record = sessions.iter().find(|record| record.id == entry.outcome.session_id);
        self.steps.push(json!({
            "step": entry.outcome.step,
            "session": entry.session,
            "arrival": entry.arrival,
            "is_context_fresh": entry.is_context_fresh,
            "runs_with": entry.runs_with(),
            "in_original_session": entry.is_original,
            "effect": entry.outcome.effect,
            "fields": entry.outcome.fields,
            "effective": configuration_json(&entry.reported()),
            "overrides": record.map(|record| configuration_json(&record.layers().overrides)),
            "warning": entry.warning,
            "warnings": warnings(entry).collect::<Vec<_>>(),
            "on_kandev": on_kandev,
        }));
    }

    pub fn add_held(&mut self, held: &Held) {
        if let Some(step) = self.steps.last_mut() {
            step["held"] = json!(held);
        }
    }

    pub fn add_prompt(&mut self, result: &Result<Turn, Error>) {
        let Some(step) = self.steps.last_mut() else { return };
        step["prompt"] = match result {
            Ok(turn) => json!(turn),
            Err(error) => json!({"error": error.to_string()}),
        };
        let Some(turn) = turn_of(result) else { return };
        if let Some(warning) = &turn.warning {
            step["prompt"]["warning"] = json!(warning);
        }
        if let Some(usage) = &turn.usage {
            step["usage"] = json!(usage);
        }
    }

    pub fn with_totals(&self, totals: &Totals) -> Value {
        json!({"family": self.family, "original": self.original, "steps": self.steps, "totals": totals})
    }
}
