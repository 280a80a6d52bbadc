//! The schemas accept what the validator accepts.
#![cfg(test)]

use std::cell::Cell;

use kandev_rules::{Code, Document, Severity, schema};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

fn action() -> Value {
    json!({"type": "configure_session", "config": {"rules": [
        {"agent_name": "codex", "operation": "set", "model": "luna", "config_options": {"effort": "max"}},
        {"agent_name": "claude", "operation": "restore_original"},
    ]}})
}

fn export() -> Value {
    json!({"version": 1, "type": "kandev_workflow", "workflows": [{"name": "Ship", "steps": [
        {"name": "Draft", "position": 0, "is_start_step": true, "agent_profile": {"agent_name": "Codex"}, "events": {
            "on_enter": [{"type": "set_session_mode", "config": {"mode": "plan"}}],
            "on_turn_complete": [{"type": "move_to_step", "config": {"step_position": 1}}]}},
        {"name": "Build", "position": 1, "wip_limit": 2, "pull_from_step_position": 0, "events": {
            "on_enter": [action(), {"type": "auto_start_agent"}],
            "on_comment": [{"type": "move_to_step", "config": {"step_position": 0}}]}},
    ]}]})
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    for (key, child) in value.as_object().into_iter().flatten() {
        pointers(child, format!("{at}/{key}"), all);
    }
    for (index, child) in value.as_array().into_iter().flatten().enumerate() {
        pointers(child, format!("{at}/{index}"), all);
    }
    all.push(at);
}

/// `valid` with a few values replaced, keys added or keys removed.
fn mutations(valid: Value) -> impl Strategy<Value = Value> {
    let values = json!([null, true, 0, 1, -1, -0.5, 4, "", " \u{85}", "\u{feff}", "yes", "x", "set", "keep",
        "move_to_step", "configure_session", [], [null], {}, {"": "x"}, {"a": "b"}, action(), [action()]]);
    let keys = vec![
        "model",
        "config_options",
        "agent_profile",
        "config",
        "name",
        "wip_limit",
        "on_exit",
        "other",
    ];
    let change = (any::<Index>(), 0..4, select(keys), select(values.as_array().unwrap().clone()));
    proptest::collection::vec(change, 1..3).prop_map(move |changes| {
        let mut document = valid.clone();
        for (place, how, key, value) in changes {
            let mut all = Vec::new();
            pointers(&document, String::new(), &mut all);
            match (how, document.pointer_mut(&all[place.index(all.len())]).unwrap()) {
                (0, Value::Object(map)) => drop(map.insert(key.into(), value)),
                (1, Value::Object(map)) if !map.is_empty() => {
                    let key = map.keys().nth(key.len() % map.len()).unwrap().clone();
                    map.remove(&key);
                }
                (_, target) => *target = value,
            }
        }
        document
    })
}

/// `wrap` gives the document to validate, or nothing where the value is no longer of the schema's kind.
fn assert_agreement(schema: &Value, valid: Value, wrap: fn(&Value) -> Option<Value>) {
    let validator = jsonschema::draft202012::new(schema).unwrap();
    let beyond_schemas =
        [Code::DuplicateAgent, Code::DuplicatePosition, Code::UnknownTarget, Code::FeederCycle];
    let (cases, accepted) = (4000, Cell::new(0));
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&mutations(valid), |value| {
        let expected = wrap(&value).is_some_and(|document| {
            let reading = Document::read_value(&document);
            reading
                .problems()
                .iter()
                .all(|p| p.severity != Severity::Error || beyond_schemas.contains(&p.code))
        });
        accepted.set(accepted.get() + u32::from(expected));
        prop_assert_eq!(validator.is_valid(&value), expected, "{}", value);
        Ok(())
    });
    result.unwrap();
    assert!(
        (cases / 20..cases * 19 / 20).contains(&accepted.get()),
        "both verdicts must be common"
    );
}

#[test]
fn the_action_schema_agrees_with_the_validator() {
    assert_agreement(&schema::action(), action(), |action| {
        (action["type"] == "configure_session").then(|| json!({"on_enter": [action]}))
    });
}

#[test]
fn the_export_schema_agrees_with_the_validator() {
    assert_agreement(&schema::export(), export(), |export| {
        export.is_object().then(|| export.clone())
    });
}
