//! Boards written in a few words.

use serde_json::{Value, json};

use crate::agents::{Profile, profile};

fn descriptor((agent, model): Profile) -> Value {
    json!({"agent_name": agent, "model": model})
}

/// A step from words: `go` prompts, `start`, `reset`, `restore`, `keep`, `set=MODEL[,EFFORT]`, `effort=EFFORT`, `mode=MODE`,
/// `pin=MODEL`, `new`, `complete`, `initial`, `target=STEP`, and the moves `then=STEP` and `turn=STEP`.
/// A `STEP` is a position in the same workflow. Rules are for Kimi, and `opus`, `sonnet` and `haiku` are Hermes's models.
fn step(number: usize, position: usize, words: &str) -> Value {
    let mut step = json!({"name": format!("S{number}"), "position": position, "complete_task_on_enter": false, "events": {}});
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
            "keep" => rules.push(json!({"agent_name": "kimi", "operation": "keep"})),
            "effort" => rules.push(json!({"agent_name": "kimi", "operation": "set", "config_options": {"reasoning_effort": value}})),
            "set" => {
                let (model, effort) = value.split_once(',').unwrap_or((value, ""));
                let (agent, option) = if profile(model).0 == "Kimi" { ("kimi", "reasoning_effort") } else { ("hermes", "effort") };
                let options: Value = Some((option, effort)).filter(|_| !effort.is_empty()).into_iter().collect();
                rules.push(json!({"agent_name": agent, "operation": "set", "model": model, "config_options": options}));
            }
            "pin" => step["agent_profile"] = descriptor(profile(value)),
            "start" => step["is_start_step"] = json!(true),
            "new" => step["profile_session_start_policy"] = json!("new"),
            "complete" => step["profile_session_end_policy"] = json!("complete"),
            "initial" => step["session_target"] = json!({"kind": "initial"}),
            "target" => step["session_target"] = json!({"kind": "step", "step_position": place()}),
            "then" => step["events"]["on_turn_complete"] = moves(),
            "turn" => step["events"]["on_turn_start"] = moves(),
            _ => panic!("no word {word}"),
        }
    }
    if !rules.is_empty() {
        on_enter.push(json!({"type": "configure_session", "config": {"rules": rules}}));
    }
    step["events"]["on_enter"] = on_enter.into();
    step
}

/// An export from steps' words with `|` between them, after `MODEL:` for a default profile. `//` begins another workflow.
/// The steps are named `S0`, `S1` and so on through the whole document.
pub fn export(words: &str) -> Value {
    let (mut workflows, mut number) = (Vec::new(), 0);
    for (index, words) in words.split("//").enumerate() {
        let (default, words) = words.split_once(':').unwrap_or(("", words));
        let mut steps = Vec::new();
        for (position, words) in words.split('|').enumerate() {
            steps.push(step(number, position, words));
            number += 1;
        }
        let mut workflow = json!({"name": format!("Board {index}"), "steps": steps});
        if !default.is_empty() {
            workflow["agent_profile"] = descriptor(profile(default.trim()));
        }
        workflows.push(workflow);
    }
    json!({"version": 2, "type": "kandev_workflow", "workflows": workflows})
}
