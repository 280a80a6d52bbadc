//! `check` has an error just where Kandev's import rejects the file.

use serde_json::{Value, json};

use crate::command::command;
use crate::server::KANDEV;
use crate::words::export;

/// A pointer into the second step of a valid board, or from the top if it begins with a slash, and
/// each value to try there.
fn edits() -> Vec<(String, Value)> {
    let rules = |rule: Value| json!([{"type": "configure_session", "config": {"rules": [rule]}}]);
    let set = |more: Value| {
        let mut rule = json!({"agent_name": "kimi", "operation": "set"});
        rule.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        rules(rule)
    };
    let keep = json!({"agent_name": "kimi", "operation": "keep"});
    let mut edits = Vec::from_iter([
        ("/version", json!([0, 1, 4, "2"])),
        ("/type", json!(["other", null])),
        ("name", json!(["", "S0", 7])),
        ("position", json!([0, -3, "1"])),
        ("wip_limit", json!([-1, 0, "many"])),
        ("pull_from_step_position", json!([0, 1, 9])),
        ("complete_task_on_enter", json!([true, null, "true", 1])),
        ("disable_unclassified_fallback", json!([true, "maybe"])),
        ("profile_session_start_policy", json!(["new", "other", 3, []])),
        ("agent_profile", json!([{"agent_name": "Kimi", "model": "terra"}, "Kimi"])),
        ("session_target", json!([
            null, "initial", {}, {"kind": "initial"}, {"kind": "initial", "step_position": 0}, {"kind": "other"},
            {"kind": "step"}, {"kind": "step", "step_position": 0}, {"kind": "step", "step_position": 2}, {"kind": "step", "step_position": 9},
        ])),
        ("events/on_enter", json!([
            set(json!({"model": "terra"})), set(json!({})), set(json!({"model": 5})), set(json!({"config_options": {"effort": 1}})),
            rules(json!({"agent_name": "", "operation": "keep"})), rules(json!({"agent_name": "kimi", "operation": "reset"})),
            rules(json!({"agent_name": "kimi", "operation": "keep", "model": "terra"})),
            [{"type": "configure_session", "config": {"rules": []}}],
            [{"type": "configure_session", "config": {"rules": [keep, keep]}}],
            [{"type": "set_session_mode"}], [{"type": "other"}],
        ])),
        ("/workflows/0/steps/0/events/on_enter", json!([rules(keep.clone())])),
        ("/workflows/0/steps/2/events/on_enter", json!([rules(keep.clone())])),
    ].map(|(pointer, values)| (pointer.to_owned(), values)));
    let to = |config: Value| json!([{"type": "move_to_step", "config": config}]);
    for trigger in [
        "enter",
        "exit",
        "turn_start",
        "turn_complete",
        "comment",
        "agent_error",
        "heartbeat",
        "other",
    ] {
        let moves = [json!({"step_position": 0}), json!({"step_position": 9}), json!({})].map(to);
        edits.push((format!("events/on_{trigger}"), json!(moves)));
    }
    edits
}

#[test]
#[ignore = "scripts/test kandev"]
fn the_import_s_verdicts_are_ours() {
    let (mut verdicts, mut disagreements) = ([0, 0], Vec::new());
    for (pointer, values) in edits() {
        let pointer = if pointer.starts_with('/') {
            pointer
        } else {
            format!("/workflows/0/steps/1/{pointer}")
        };
        let (owner, key) = pointer.rsplit_once('/').unwrap();
        for value in values.as_array().unwrap() {
            let mut document = export("pin=terra | | initial");
            document["workflows"][0]["name"] = json!(format!("Import {}", KANDEV.unique()));
            document.pointer_mut(owner).unwrap()[key] = value.clone();
            let (theirs, ours) =
                (KANDEV.import(&document.to_string()), command("check", &document.to_string()));
            let is_valid = ours["findings"]
                .as_array()
                .unwrap()
                .iter()
                .all(|finding| finding["severity"] != "error");
            verdicts[usize::from(theirs.is_ok())] += 1;
            disagreements.extend(
                (theirs.is_ok() != is_valid).then(|| format!("{pointer} = {value}: {theirs:?}")),
            );
        }
    }
    assert!(disagreements.is_empty(), "{disagreements:#?}");
    assert!(verdicts.iter().all(|&count| count >= 20), "rejected and accepted: {verdicts:?}");
}
