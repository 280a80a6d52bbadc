//! The policy that the guard reads. All boards share its file, so each requirement names its workflow.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Mutex;

use serde_json::json;

use crate::board::{Board, Requirement};
use crate::server::KANDEV;

/// Each workflow's entry, by the workflow's id.
static ENTRIES: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// Replaces the requirement of the step's workflow.
pub fn require(board: &Board, Requirement { step, model }: Requirement, fallback: &[&str]) {
    let step = &board.steps[step];
    let workflows = KANDEV.query("SELECT name FROM workflows WHERE id = $1", &step.workflow_id);
    let entry = format!(
        "[[require]]\nworkflows = {}\nsteps = ['{}']\nmodels = ['{model}']\nfallback = {}\n",
        json!(workflows.concat()),
        step.name,
        json!(fallback)
    );
    let mut entries = ENTRIES.lock().unwrap();
    entries.insert(step.workflow_id.clone(), entry);
    // Another task's guard may read the file at any moment.
    let draft = KANDEV.path("policy-draft.toml");
    fs::write(&draft, String::from_iter(entries.values().cloned())).unwrap();
    fs::rename(draft, KANDEV.path("home/.kandev/kandev-workflow.toml")).unwrap();
}
