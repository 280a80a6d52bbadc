//! A board in Kandev's export format.

use kandev_rules::{Document, Invalid};
use serde_json::{Value, json};

use super::{Board, Column, Kind, Pin};

impl Board {
    /// The export, with the workflows `Board` and `Other`. Every board that is drawn is valid, until it is edited.
    pub fn document(&self) -> Result<Document, Invalid> {
        let mut workflows = vec![self.to_json()];
        if let Some(other) = &self.other {
            let mut workflow = other.to_json();
            workflow["name"] = json!("Other");
            workflows.push(workflow);
        }
        let export = json!({"version": 2, "type": "kandev_workflow", "workflows": workflows});
        Document::read_value(&export).into_valid()
    }

    /// The first workflow, as an export has it. Keys at their defaults are left out.
    #[doc(hidden)]
    pub fn to_json(&self) -> Value {
        let mut workflow = json!({"name": "Board"});
        if let Some(default) = self.default {
            workflow["agent_profile"] = descriptor(default);
        }
        let steps = self.columns.iter().enumerate();
        workflow["steps"] = steps.map(|(position, column)| self.step(position, column)).collect();
        workflow
    }

    fn step(&self, position: usize, column: &Column) -> Value {
        let name = format!("Step {position}");
        let mut step = json!({"name": name, "position": position, "complete_task_on_enter": false});
        let is_start = self.start.is_some_and(|start| start.index(self.columns.len()) == position);
        if is_start {
            step["is_start_step"] = json!(true);
        }
        if column.is_new {
            step["profile_session_start_policy"] = json!("new");
        }
        if column.completes {
            step["profile_session_end_policy"] = json!("complete");
        }
        if column.has_prompt {
            step["prompt"] = json!("Go");
        }
        if let Some(feeder) = column.feeder {
            step["pull_from_step_position"] = json!(feeder);
        }

        if let Some(mode) = column.mode {
            let action = json!({"type": "set_session_mode", "config": {"mode": mode}});
            add_action(&mut step, "on_enter", action);
        }
        if column.resets {
            add_action(&mut step, "on_enter", json!({"type": "reset_agent_context"}));
        }
        match &column.kind {
            Kind::Plain => {}
            Kind::Set(settings) => add_rule(&mut step, "set", json!(settings.values())),
            Kind::Restore => add_rule(&mut step, "restore_original", json!({})),
            Kind::Pin(pin) => step["agent_profile"] = descriptor(*pin),
            Kind::Initial => step["session_target"] = json!({"kind": "initial"}),
            Kind::Target(source) => {
                step["session_target"] = json!({"kind": "step", "step_position": source});
            }
        }
        if column.starts_agent {
            add_action(&mut step, "on_enter", json!({"type": "auto_start_agent"}));
        }

        for (index, (trigger, to)) in column.moves.iter().enumerate() {
            let mut config = json!({"step_position": to.index(self.columns.len())});
            if index == 0 && column.is_guarded {
                let quorum = json!({"role": "reviewer", "threshold": "all_approve"});
                config["if"] = json!({"wait_for_quorum": quorum});
            }
            add_action(&mut step, trigger, json!({"type": "move_to_step", "config": config}));
        }
        step
    }
}

fn descriptor((agent, model): Pin) -> Value {
    json!({"agent_name": agent, "model": model})
}

fn add_rule(step: &mut Value, operation: &str, mut rule: Value) {
    rule["agent_name"] = json!("codex");
    rule["operation"] = json!(operation);
    add_action(step, "on_enter", json!({"type": "configure_session", "config": {"rules": [rule]}}));
}

fn add_action(step: &mut Value, trigger: &str, action: Value) {
    match &mut step["events"][trigger] {
        Value::Array(actions) => actions.push(action),
        absent => *absent = json!([action]),
    }
}
