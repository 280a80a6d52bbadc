//! Boards in Kandev, and what our command says of them.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::server::{KANDEV, Profile};

/// Runs the built command on a document, which it reads from standard input.
pub fn command(arguments: &str, document: &str) -> Value {
    printed(&format!("{arguments} --format json"), document)
}

/// The same for a command whose output is JSON as it is.
pub fn printed(arguments: &str, document: &str) -> Value {
    let mut child = Command::new(env!("CARGO_BIN_EXE_kandev-workflow"))
        .args(arguments.split(' '))
        .args(["-", "--no-config"])
        .current_dir(KANDEV.path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(document.as_bytes()).unwrap();
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout)
        .unwrap_or_else(|error| panic!("{error}: {document}"))
}

pub fn descriptor((agent, model): Profile) -> Value {
    json!({"agent_name": agent, "model": model})
}

/// A step from words: `go` prompts, `reset`, `restore`, `set=MODEL[,EFFORT]`, `effort=EFFORT`, `mode=MODE`,
/// `pin=MODEL`, `new`, `complete`, `initial`, `target=STEP`, and the moves `then=STEP` and `turn=STEP`.
/// Rules are for Kimi, and `opus`, `sonnet` and `haiku` are Hermes's models.
fn step(position: usize, words: &str) -> Value {
    let mut step = json!({"name": format!("S{position}"), "position": position, "complete_task_on_enter": false, "events": {}});
    let (mut on_enter, mut rules) = (Vec::new(), Vec::new());
    for word in words.split_whitespace() {
        let (key, value) = word.split_once('=').unwrap_or((word, ""));
        let place = || json!(value.parse::<usize>().unwrap());
        let moves = || json!([{"type": "move_to_step", "config": {"step_position": place()}}]);
        match key {
            "go" => on_enter.push(json!({"type": "auto_start_agent"})),
            "reset" => on_enter.push(json!({"type": "reset_agent_context"})),
            "mode" => on_enter.push(json!({"type": "set_session_mode", "config": {"mode": value}})),
            "restore" => rules.extend(["kimi", "hermes"].map(|name| json!({"agent_name": name, "operation": "restore_original"}))),
            "effort" => rules.push(json!({"agent_name": "kimi", "operation": "set", "config_options": {"reasoning_effort": value}})),
            "set" => {
                let (model, effort) = value.split_once(',').unwrap_or((value, ""));
                let (agent, option) = if profile(model).0 == "Kimi" { ("kimi", "reasoning_effort") } else { ("hermes", "effort") };
                let options: Value = Some((option, effort)).filter(|_| !effort.is_empty()).into_iter().collect();
                rules.push(json!({"agent_name": agent, "operation": "set", "model": model, "config_options": options}));
            }
            "pin" => step["agent_profile"] = descriptor(profile(value)),
            "new" => step["profile_session_start_policy"] = json!("new"),
            "complete" => step["profile_session_end_policy"] = json!("complete"),
            "initial" => step["session_target"] = json!({"kind": "initial"}),
            "target" => step["session_target"] = json!({"kind": "step", "step_position": place()}),
            "then" => step["events"]["on_turn_complete"] = moves(),
            "turn" => step["events"]["on_turn_start"] = moves(),
            _ => panic!("no word {word}"),
        }
    }
    on_enter.extend(
        (!rules.is_empty())
            .then(|| json!({"type": "configure_session", "config": {"rules": rules}})),
    );
    step["events"]["on_enter"] = on_enter.into();
    step
}

/// The profile with this model; `turbo` is Kimi's.
pub fn profile(model: &str) -> Profile {
    let mut all = crate::server::AGENTS
        .into_iter()
        .flat_map(|(_, name, _, models)| models.iter().map(move |&own| (name, own)));
    all.find(|(_, own)| *own == model).unwrap_or_else(|| panic!("no model {model}"))
}

/// An export from steps' words with `|` between them, after `MODEL:` for a default profile.
pub fn export(words: &str) -> Value {
    let (default, steps) = words.split_once(':').unwrap_or(("", words));
    let steps: Value =
        steps.split('|').enumerate().map(|(position, words)| step(position, words)).collect();
    let mut workflow = json!({"name": "Board", "steps": steps});
    if !default.is_empty() {
        workflow["agent_profile"] = descriptor(profile(default));
    }
    json!({"version": 2, "type": "kandev_workflow", "workflows": [workflow]})
}

/// An imported workflow whose steps are in board order, and whose first is the start step.
pub struct Board {
    /// How a failure names it.
    pub label: String,
    pub export: Value,
    pub id: String,
    pub step_ids: Vec<String>,
}

impl Board {
    pub fn of(words: &str) -> Self {
        Self::import(words, export(words))
    }

    /// Each step that prompts gets a prompt which names it.
    pub fn import(label: &str, mut export: Value) -> Self {
        let name = format!("Board {}", KANDEV.unique());
        let workflow = &mut export["workflows"][0];
        workflow["name"] = json!(name);
        for (index, step) in workflow["steps"].as_array_mut().unwrap().iter_mut().enumerate() {
            if starts_agent(step) || step["prompt"].is_string() {
                step["prompt"] = json!(format!("{{{{task_prompt}}}} @step {index}@"));
            }
        }
        KANDEV.import(&export.to_string()).unwrap_or_else(|error| panic!("{label}: {error}"));
        let id =
            KANDEV.query("SELECT id FROM workflows WHERE name = $1", &name).remove(0).remove(0);
        let step_ids = KANDEV
            .query("SELECT id FROM workflow_steps WHERE workflow_id = $1 ORDER BY position", &id)
            .concat();
        Self { label: label.to_owned(), export, id, step_ids }
    }

    pub fn step(&self, index: usize) -> &Value {
        &self.export["workflows"][0]["steps"][index]
    }

    pub fn is_idle(&self, index: usize) -> bool {
        let (step, text) = (self.step(index), self.step(index).to_string());
        !starts_agent(step)
            && ["agent_profile", "session_target", r#""set""#]
                .iter()
                .all(|word| !text.contains(word))
    }

    /// The model of the first step's pin, or of the default.
    pub fn first_profile(&self) -> Option<Profile> {
        let owners = [self.step(0), &self.export["workflows"][0]];
        owners.into_iter().find_map(|owner| owner["agent_profile"]["model"].as_str()).map(profile)
    }

    /// Where a turn's start moves a task that is in this step.
    pub fn after_turn_start(&self, index: usize) -> usize {
        let target =
            self.step(index)["events"]["on_turn_start"][0]["config"]["step_position"].as_u64();
        target.map_or(index, |target| target as usize)
    }

    /// Where a turn's end moves a task that is in this step, with no approval.
    pub fn after_turn(&self, index: usize) -> usize {
        let action = &self.step(index)["events"]["on_turn_complete"][0];
        match action["type"].as_str() {
            Some("move_to_next") => index + 1,
            Some("move_to_previous") => index - 1,
            Some(_) if action["config"].get("if").is_none() => {
                action["config"]["step_position"].as_u64().unwrap() as usize
            }
            _ => index,
        }
    }

    /// The codes of `check`'s findings.
    pub fn codes(&self, flags: &str) -> Vec<String> {
        let reply = command(format!("check {flags}").trim(), &self.export.to_string());
        reply["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|own| own["code"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Each step's `may_run_with`.
    pub fn answer(&self, flags: &str) -> Vec<Vec<Value>> {
        let reply = command(format!("explain {flags}").trim(), &self.export.to_string());
        reply["steps"]
            .as_array()
            .unwrap()
            .iter()
            .map(|own| own["may_run_with"].as_array().unwrap().clone())
            .collect()
    }
}

pub fn starts_agent(step: &Value) -> bool {
    step["events"]["on_enter"]
        .as_array()
        .is_some_and(|actions| actions.iter().any(|own| own["type"] == "auto_start_agent"))
}
