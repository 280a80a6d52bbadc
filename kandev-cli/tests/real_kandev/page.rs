//! The editor on Kandev's own capability replies, and its download in Kandev's import.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::agents::{AGENTS, profile};
use crate::server::{KANDEV, poll};

fn stored_step(name: &str) -> Value {
    let stored = KANDEV.get(&format!("/workspaces/{}/workflow-steps", KANDEV.workspace()));
    stored["steps"].as_array().unwrap().iter().find(|step| step["name"] == name).unwrap().clone()
}

/// A step's pin, and its rules.
fn settings(step: &Value) -> (&str, &Value) {
    (
        step["agent_profile_id"].as_str().unwrap_or_default(),
        &step["events"]["on_enter"][0]["config"]["rules"],
    )
}

#[test]
#[ignore = "scripts/test web"]
fn the_editor_reads_kandev_s_replies_and_kandev_imports_its_download() {
    let models = poll(60, || {
        let agents = KANDEV.get("/agents/available")["agents"].take();
        let kimi = agents.as_array()?.iter().find(|agent| agent["name"] == "kimi-acp")?;
        Some(kimi["model_config"].clone()).filter(|config| config["status"] == "ok")
    });
    let resolve = |agent: &str, model: &str| {
        KANDEV.post(&format!("/agent-models/{agent}/resolve"), &json!({"model": model}))
    };
    let resolved: Value =
        AGENTS[0].3.iter().map(|&model| (model, resolve("kimi-acp", model).unwrap())).collect();
    let bare = json!({"version": 1, "type": "kandev_workflow", "workflows": [{"name": "Form", "steps": [{"name": "In a form", "position": 0}]}]});
    KANDEV.import(&bare.to_string()).unwrap();
    let step_id = stored_step("In a form")["id"].take();
    let steps = json!([{"id": step_id, "name": "In a form", "position": 0}]);
    let replies = json!({"steps": steps, "profile": KANDEV.profile_id(profile("turbo")), "models": models.unwrap(), "resolved": resolved, "error": resolve("nobody", "mini").unwrap_err()});
    fs::write(KANDEV.path("replies.json"), replies.to_string()).unwrap();

    let mut browser = Command::new("node_modules/.bin/playwright");
    browser
        .args(["test", "kandev.spec"])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../bindings/web"));
    assert!(
        browser.env("KANDEV_TEST_REPLIES", KANDEV.path("replies.json")).status().unwrap().success()
    );

    KANDEV.import(&fs::read_to_string(KANDEV.path("replies.json.download")).unwrap()).unwrap();
    let step = stored_step("Edited");
    let rule = json!({"agent_name": "kimi-acp", "operation": "set", "model": "turbo", "config_options": {"reasoning_effort": "max"}});
    assert_eq!(step["events"]["on_enter"][0]["config"]["rules"], json!([rule]));

    let changes = fs::read_to_string(KANDEV.path("replies.json.changes")).unwrap();
    let changes: Vec<Value> = serde_json::from_str(&changes).unwrap();
    assert_eq!(changes.len(), 10);
    for sent in &changes {
        KANDEV.put(&format!("/workflow/steps/{}", step_id.as_str().unwrap()), sent);
        assert_eq!(settings(&stored_step("In a form")), settings(sent));
    }
}
