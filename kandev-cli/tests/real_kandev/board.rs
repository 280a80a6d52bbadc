//! Boards in Kandev, and what our command says of them.

use serde_json::{Value, json};

use crate::agents::{Profile, profile};
use crate::command::command;
use crate::server::KANDEV;
use crate::words::export;

/// An imported document. Its steps are numbered in board order, on through all its workflows.
pub struct Board {
    /// How a failure names it.
    pub label: String,
    pub export: Value,
    pub workspace: String,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub id: String,
    pub workflow_id: String,
    pub name: String,
    pub prompts: bool,
    pub pin: Option<Profile>,
    /// The default profile of the step's workflow.
    pub default: Option<Profile>,
    /// The step that a task is in once a turn has started here.
    pub after_turn_start: usize,
    /// The step that a task is in once a turn has ended here, with no approval.
    pub after_turn: usize,
}

/// A policy with one requirement: this step runs on this model.
#[derive(Clone, Copy)]
pub struct Requirement {
    pub step: usize,
    pub model: &'static str,
}

fn starts_agent(step: &Value) -> bool {
    let Some(actions) = step["events"]["on_enter"].as_array() else { return false };
    actions.iter().any(|action| action["type"] == "auto_start_agent")
}

/// The position to which a trigger moves a task.
fn destination(step: &Value, trigger: &str, position: usize) -> usize {
    let action = &step["events"][trigger][0];
    match action["type"].as_str() {
        Some("move_to_next") => position + 1,
        Some("move_to_previous") => position - 1,
        Some("move_to_step") if action["config"].get("if").is_none() => {
            action["config"]["step_position"].as_u64().unwrap() as usize
        }
        _ => position,
    }
}

/// The profile that a step or a workflow names. Kandev must have stored the same one.
fn kept_profile(owner: &Value, stored_id: &str) -> Option<Profile> {
    let named = owner["agent_profile"]["model"].as_str().map(profile);
    if let Some(named) = named {
        assert!(!stored_id.is_empty(), "the import dropped {named:?} of {}", owner["name"]);
        let sql = "SELECT model FROM agent_profiles WHERE id = $1";
        assert_eq!(KANDEV.query(sql, stored_id).concat(), [named.1]);
    }
    named
}

impl Board {
    pub fn of(words: &str) -> Self {
        Self::import(words, export(words))
    }

    /// As [`Self::of`], in a workspace of its own.
    pub fn apart(words: &str) -> Self {
        Self::import_into(&KANDEV.add_workspace(), words, export(words))
    }

    pub fn import(label: &str, export: Value) -> Self {
        Self::import_into(KANDEV.workspace(), label, export)
    }

    /// Each workflow gets a name of its own, and each step that prompts gets a prompt which names it.
    fn import_into(workspace: &str, label: &str, mut export: Value) -> Self {
        let mut number = 0;
        for workflow in export["workflows"].as_array_mut().unwrap() {
            workflow["name"] = json!(format!("Board {:04}", KANDEV.unique()));
            for step in workflow["steps"].as_array_mut().unwrap() {
                if starts_agent(step) || step["prompt"].is_string() {
                    step["prompt"] = json!(format!("{{{{task_prompt}}}} @step {number}@"));
                }
                number += 1;
            }
        }
        KANDEV
            .import_into(workspace, &export.to_string())
            .unwrap_or_else(|error| panic!("{label}: {error}"));
        Self { workspace: workspace.to_owned(), ..Self::find(label, export) }
    }

    /// Looks up a document that Kandev has imported.
    pub fn find(label: &str, export: Value) -> Self {
        let mut steps = Vec::new();
        for workflow in export["workflows"].as_array().unwrap() {
            let sql = "SELECT id, COALESCE(agent_profile_id, '') FROM workflows WHERE name = $1";
            let stored = KANDEV.query(sql, workflow["name"].as_str().unwrap()).remove(0);
            let (workflow_id, default) = (&stored[0], kept_profile(workflow, &stored[1]));
            let sql = "SELECT id, COALESCE(agent_profile_id, '') FROM workflow_steps WHERE workflow_id = $1 ORDER BY position";
            let first = steps.len();
            for (position, stored) in KANDEV.query(sql, workflow_id).iter().enumerate() {
                let step = &workflow["steps"][position];
                steps.push(Step {
                    id: stored[0].clone(),
                    workflow_id: workflow_id.clone(),
                    name: step["name"].as_str().unwrap().to_owned(),
                    prompts: starts_agent(step),
                    pin: kept_profile(step, &stored[1]),
                    default,
                    after_turn_start: first + destination(step, "on_turn_start", position),
                    after_turn: first + destination(step, "on_turn_complete", position),
                });
            }
        }
        Self { label: label.to_owned(), export, workspace: KANDEV.workspace().to_owned(), steps }
    }

    /// Pins a step to a profile that an import can't tell from others.
    pub fn pin(&self, step: usize, profile_id: &str) {
        KANDEV.put(
            &format!("/workflow/steps/{}", self.steps[step].id),
            &json!({"agent_profile_id": profile_id}),
        );
    }

    pub fn step_number(&self, id: &str) -> usize {
        self.steps.iter().position(|step| step.id == id).unwrap()
    }

    /// The first step's pin, or else its default.
    pub fn first_profile(&self) -> Option<Profile> {
        self.steps[0].pin.or(self.steps[0].default)
    }

    pub fn findings(&self, flags: &str) -> Vec<Value> {
        let reply = command(&format!("check {flags}"), &self.export.to_string());
        reply["findings"].as_array().unwrap().clone()
    }

    /// The findings of a `check` with no flag, under a policy that has only this requirement.
    pub fn findings_under(&self, requirement: Requirement) -> Vec<Value> {
        let (step, model) = (&self.steps[requirement.step].name, requirement.model);
        let name = format!("policy-{}.toml", KANDEV.unique());
        let policy = format!("[[require]]\nsteps = ['{step}']\nmodels = ['{model}']\n");
        std::fs::write(KANDEV.path(&name), policy).unwrap();
        self.findings(&format!("--config {name}"))
    }

    /// Each step's `may_run_with`.
    pub fn answer(&self, flags: &str) -> Vec<Vec<Value>> {
        let reply = command(&format!("explain {flags}"), &self.export.to_string());
        let steps = reply["steps"].as_array().unwrap();
        assert_eq!(steps.len(), self.steps.len(), "{}", self.label);
        steps.iter().map(|step| step["may_run_with"].as_array().unwrap().clone()).collect()
    }
}
