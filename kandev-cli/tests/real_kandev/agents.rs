//! The test kit's agent, installed as Kimi and Hermes, and the logs that it keeps.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::server::KANDEV;

/// Each agent's command, display name, option and models. Only `mini` lacks the option's `max`, and `nano` has only its `medium`.
/// No board but that of the `replace` test may name `retired`.
pub const AGENTS: [(&str, &str, &str, &[&str]); 2] = [
    (
        "kimi",
        "Kimi",
        "reasoning_effort",
        &["turbo", "gpt-6.2-sol", "gpt-6-luna", "terra", "mini", "nano", "retired"],
    ),
    ("hermes", "Hermes", "effort", &["turbo", "opus", "sonnet", "haiku"]),
];

/// Kandev handles an agent's updates beside its replies, so it may book a turn that takes no time to the model before.
const TURN_SECONDS: f64 = 0.5;

/// A display name and a model. Each has the effort `low` and the mode `default`.
pub type Profile = (&'static str, &'static str);

/// The profile with this model; `turbo` is Kimi's.
pub fn profile(model: &str) -> Profile {
    for (_, name, _, models) in AGENTS {
        if let Some(model) = models.iter().find(|offered| **offered == model) {
            return (name, model);
        }
    }
    panic!("no model {model}")
}

pub fn capabilities() -> Value {
    let select = |id: &str, category: &str, values: &[&str]| {
        let options: Value =
            values.iter().map(|value| json!({"value": value, "name": value})).collect();
        json!({"id": id, "name": id, "category": category, "type": "select", "currentValue": values[0], "options": options})
    };
    let list = |(command, _, option, models): (&str, &str, &str, &[&str])| {
        let others = |efforts: &[&str]| {
            [
                select(option, "thought_level", efforts),
                select("mode", "mode", &["default", "plan", "auto"]),
            ]
        };
        let mut model = select("model", "model", models);
        for choice in model["options"].as_array_mut().unwrap() {
            let efforts: &[&str] = match choice["value"].as_str() {
                Some("mini") => &["low", "medium"],
                Some("nano") => &["medium"],
                _ => continue,
            };
            choice["_meta"] = json!({"kandev-workflow/configOptions": others(efforts)});
        }
        let all: Value =
            [model].into_iter().chain(others(&["low", "medium", "high", "max"])).collect();
        (format!("{command}-acp"), all)
    };
    AGENTS.into_iter().map(list).collect()
}

/// Writes each agent's command into the folder's `bin`.
///
/// Kandev gives its tools only to an agent that declares MCP over HTTP, so `sed` adds that to the agent's greeting.
/// It also keeps a turn from ending while `stalls` has a file named after the task.
/// `tee` keeps Kandev's requests, which have the address of those tools. An agent that inherits our token doesn't start.
/// One whose profile sets `FALLS_BACK_TO` changes to that model in each turn, and one that sets `USAGE` reports those tokens.
pub fn install(folder: &Path) {
    for name in ["bin", "requests", "stalls", "turns"] {
        fs::create_dir_all(folder.join(name)).unwrap();
    }
    fs::write(folder.join("capabilities.json"), capabilities().to_string()).unwrap();
    for (command, ..) in AGENTS {
        let path = folder.join("bin").join(command);
        let (program, folder) = (env!("CARGO_BIN_EXE_kandev-workflow"), folder.display());
        let script = format!(
            r#"#!/bin/sh
[ -z "$WORKFLOW_GUARD_TOKEN" ] || exit 1
tee -a '{folder}/requests/'"$KANDEV_SESSION_ID.log" |
  '{program}' simulate --capabilities '{folder}/capabilities.json' --family {command} \
    --habit logs_turns --habit reports_tokens --habit '{{"costs_cents": 2}}' \
    ${{FALLS_BACK_TO:+--habit "{{\"falls_back_to\": \"$FALLS_BACK_TO\"}}"}} \
    --habit "{{\"prefixes_sessions\": \"{command}-$KANDEV_SESSION_ID-$KANDEV_AGENT_PROFILE_ID-$$-\"}}" 2>>'{folder}/turns/'"$KANDEV_TASK_ID.log" |
  sed -u -e 's/"agentCapabilities":{{/&"mcpCapabilities":{{"http":true}},/' \
    ${{USAGE:+-e "s/\"usage\":{{[^}}]*}}/\"usage\":$USAGE/"}} \
    -e '/"stopReason"/e sleep {TURN_SECONDS}; while [ -f "{folder}/stalls/$KANDEV_TASK_ID" ]; do sleep 0.1; done'
"#
        );
        fs::write(&path, script).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

fn read_log(name: &str) -> Vec<Value> {
    let log = fs::read_to_string(KANDEV.path(name)).unwrap_or_default();
    log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// What the agents of a task logged of each prompt, oldest first.
pub fn logged_turns(task_id: &str) -> Vec<Value> {
    read_log(&format!("turns/{task_id}.log"))
}

/// How many processes have been a session's agent.
pub fn starts(session_id: &str) -> usize {
    let requests = read_log(&format!("requests/{session_id}.log"));
    requests.iter().filter(|request| request["method"] == "initialize").count()
}

/// The address of the MCP server that Kandev last gave to a session's agent.
pub fn tools_url(session_id: &str) -> String {
    let requests = read_log(&format!("requests/{session_id}.log"));
    let url = requests
        .iter()
        .rev()
        .find_map(|request| request["params"]["mcpServers"][0]["url"].as_str());
    url.expect("Kandev gave the agent no tools").to_owned()
}
