//! `run` with the simulated agent.

use crate::support::run;
use serde_json::{Value, json};

const EXAMPLE: &str = "kandev-cli/tests/cli/boards/set-and-restore.yml";

fn rule(operation: &str, model: Option<&str>) -> Value {
    let mut rule = json!({"agent_name": "codex", "operation": operation});
    if let Some(model) = model {
        rule["model"] = json!(model);
    }
    json!({"type": "configure_session", "config": {"rules": [rule]}})
}

/// Each step's model, and whether it warned.
fn walk(workflow: Value, more: &[&str]) -> Vec<(String, bool)> {
    let result = run(
        &[&["run", "-", "--family", "codex", "--format", "json"], more].concat(),
        &workflow.to_string(),
    )
    .json();
    let steps = result["steps"].as_array().unwrap().iter();
    steps
        .map(|step| {
            (step["effective"]["model"].as_str().unwrap().to_owned(), !step["warning"].is_null())
        })
        .collect()
}

fn expect(steps: &[(&str, bool)]) -> Vec<(String, bool)> {
    steps.iter().map(|&(model, warns)| (model.to_owned(), warns)).collect()
}

#[test]
fn the_example_plans_implements_cheaply_and_restores() {
    insta::assert_snapshot!(run(&["run", EXAMPLE, "--family", "codex"], "").stdout);
    let result = run(&["run", EXAMPLE, "--family", "Claude", "--format", "json"], "").json();
    assert_eq!(result["steps"][0]["overrides"], json!({"model": null, "config_options": {}}));
    assert_eq!(result["steps"][1]["effective"]["model"], "sonnet");
    assert_eq!(result["steps"][2]["effective"], result["original"]);
}

#[test]
fn capabilities_limit_what_the_agent_takes() {
    let model = json!({"id": "model", "name": "Model", "type": "select", "currentValue": "big",
        "options": [{"value": "big", "name": "Big"}, {"value": "gpt-6-luna", "name": "Luna"}]});
    let capabilities = format!("\u{feff}{}", json!({"Codex": [model]}));
    let finished =
        run(&["run", EXAMPLE, "--family", "codex", "--capabilities", "-"], &capabilities);
    assert_eq!(finished.code, 0);
    insta::assert_snapshot!(finished.stdout);
}

#[test]
fn a_start_step_rule_is_not_the_original_and_survives_a_context_reset() {
    let steps = json!([
        {"name": "Skipped", "position": 0},
        {"name": "Build, fast", "position": 1, "is_start_step": true, "events": {"on_enter": [rule("set", Some("luna"))]}},
        {"name": "Fresh", "position": 2, "events": {"on_enter": [{"type": "reset_agent_context"}]}},
        {"name": "Build", "position": 3, "events": {"on_enter": [rule("restore_original", None)]}},
    ]);
    assert_eq!(
        walk(steps.clone(), &[]),
        expect(&[("luna", false), ("luna", false), ("default", false)])
    );
    assert_eq!(
        walk(steps, &["--path", "Build, Build, fast"]),
        expect(&[("default", false), ("luna", false)])
    );
}

#[test]
fn rules_warn_while_a_profile_has_switched_the_session() {
    let mut workflow = json!({"steps": [
        {"name": "Plan", "position": 0},
        {"name": "Audit", "position": 1, "agent_profile_id": "auditor"},
        {"name": "Build", "position": 2, "events": {"on_enter": [rule("set", Some("luna"))]}},
    ]});
    let last = |workflow: &Value| walk(workflow.clone(), &[]).pop().unwrap();
    assert_eq!(last(&workflow), ("default".into(), true), "nothing leads back");
    workflow["agent_profile_id"] = json!("usual");
    assert_eq!(last(&workflow), ("luna".into(), false), "the default profile's session is reused");
    workflow["steps"][0]["profile_session_end_policy"] = json!("complete");
    assert_eq!(last(&workflow), ("default".into(), true), "that session was completed");
}

#[test]
fn a_wrong_name_lists_the_right_ones() {
    let wrong = [
        ["--family", "codex", "--path", "Plan,Reveiw"],
        ["--family", "codx", "--path", "Plan"],
        ["--family", "codex", "--workflow", "x"],
    ];
    let errors = wrong.map(|more| run(&[&["run", EXAMPLE][..], &more].concat(), ""));
    assert!(errors.iter().all(|error| error.code == 2));
    insta::assert_snapshot!(errors.map(|error| error.stderr).concat());
}

#[test]
fn a_document_with_errors_is_not_run() {
    let finished = run(
        &["run", "-", "--family", "codex"],
        &json!({"on_enter": [rule("set", None)]}).to_string(),
    );
    assert_eq!((finished.code, finished.stdout.as_str()), (1, ""));
    assert!(finished.stderr.contains("empty-set"));
}

#[test]
fn a_step_that_kandev_would_run_otherwise_has_a_remark() {
    let rule = |rule: &str| {
        format!(
            "events: {{on_enter: [{{type: configure_session, config: {{rules: [{{agent_name: codex, {rule}}}]}}}}, {{type: auto_start_agent}}]}}"
        )
    };
    let board = format!(
        "[{{name: Inbox}}, {{name: Build, position: 1, {}}}, {{name: Review, position: 2, {}}}]",
        rule("operation: set, model: luna"),
        rule("operation: restore_original")
    );
    let finished = |flags: &[&str]| {
        run(&[&["run", "-", "--family=codex", "--deny-warnings"], flags].concat(), &board)
    };
    let steps = finished(&["--format=json"]).json()["steps"].take();
    assert_eq!(
        json!([
            steps[1]["on_kandev"],
            steps[2]["on_kandev"][0]["model"],
            steps[2]["on_kandev"][0]["quirk"]
        ]),
        json!([[], "luna", "late_snapshot"])
    );
    let text = finished(&[]);
    assert!(
        text.code == 0 && text.stdout.contains("note: on Kandev it may run with model=luna"),
        "{}",
        text.stdout
    );
    assert!(!finished(&["--host=engine"]).stdout.contains("Kandev"));
}
