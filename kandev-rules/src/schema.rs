//! JSON Schemas (draft 2020-12), for completion in editors.
//!
//! A schema accepts exactly what the validator accepts, except that it cannot see:
//!
//! - two rules with one agent name, or two steps with one position;
//! - a move or feeder that names no step, and feeder cycles;
//! - repeated keys, and the [`limits`] other than options per rule;
//! - the width of a number, and that a fraction in `version` is dropped.

use std::collections::{BTreeMap, BTreeSet};

use kandev_acp_model::{Capabilities, SelectOption};
use serde_json::{Value, json};

use crate::format::{self, CONFIGURE_SESSION, Fields, Type};
use crate::limits;
use crate::syntax::{FALSE_WORDS, TRUE_WORDS};

/// Any character that isn't Unicode whitespace; ECMAScript's `\S` differs in two.
const NOT_BLANK: &str = r"[^\t-\r \u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]";

/// The schema of one `configure_session` action.
pub fn action() -> Value {
    let mut schema = titled("Kandev configure_session action", configure_session());
    schema["properties"]["type"] = json!({"const": CONFIGURE_SESSION});
    schema["required"] = json!(["type", "config"]);
    schema
}

/// The schema of the portable export, versions 1 to 3.
pub fn export() -> Value {
    let mut schema = titled("Kandev workflow export", record(format::EXPORT));
    schema["type"] = json!("object");
    schema["required"] = json!(["version", "type", "workflows"]);
    schema["$defs"] = json!({"action": any_action(), "configure_session": configure_session()});
    let header = &mut schema["properties"];
    header["version"] = json!({"enum": (1..=format::LATEST_VERSION).collect::<Vec<_>>()});
    header["type"] = json!({"const": format::EXPORT_TYPE});
    header["workflows"]["type"] = json!("array");
    header["workflows"]["contains"] = json!({"type": "object"});
    let workflow = &mut header["workflows"]["items"];
    require_name(workflow);
    constrain_step(&mut workflow["properties"]["steps"]["items"]);
    schema
}

/// The schema of a usable `original_effective_config` in a session's metadata.
pub fn snapshot() -> Value {
    let has = |key: &str, value: Value| json!({"required": [key], "properties": {key: value}});
    let schema = json!({
        "type": "object",
        "properties": {
            "model": {"type": ["string", "null"]},
            "config_options": {"type": ["object", "null"], "additionalProperties": {"type": "string"}},
        },
        "anyOf": [
            has("model", json!({"type": "string", "minLength": 1})),
            has("config_options", json!({"type": "object", "minProperties": 1})),
        ],
    });
    titled("Kandev original effective configuration", schema)
}

/// Narrows one of this module's schemas, so that a rule or profile with one of these agent `names` takes only the
/// models and option values that are `offered`. An editor then completes those values.
#[doc(hidden)]
pub fn offering(mut schema: Value, names: &[&str], offered: &Capabilities) -> Value {
    let mut options = BTreeMap::<&str, BTreeSet<String>>::new();
    add_option_values(&mut options, offered);
    if let Some(models) = offered.model() {
        for model in models.choices.iter() {
            if let Some(under_model) = &model.options {
                add_option_values(&mut options, under_model);
            }
        }
    }
    let options: Value =
        options.into_iter().map(|(id, values)| (id, json!({"enum": values}))).collect();
    let mut then = json!({"properties": {"config_options": {"properties": options}}});
    if let Some(models) = offered.model() {
        // An export writes an empty model for a profile without one.
        then["properties"]["model"] = json!({"anyOf": [{"enum": choice_values(models)}, {"type": ["string", "null"], "maxLength": 0}]});
    }
    let is_family =
        json!({"required": ["agent_name"], "properties": {"agent_name": {"enum": names}}});
    add_condition(&mut schema, &json!({"if": is_family, "then": then}));
    schema
}

fn choice_values(option: &SelectOption) -> Vec<String> {
    option.choices.iter().map(|choice| choice.value.clone()).collect()
}

/// Adds the values of every option in `list` but the model, by option id.
fn add_option_values<'a>(values: &mut BTreeMap<&'a str, BTreeSet<String>>, list: &'a Capabilities) {
    for option in list.other_options() {
        values.entry(&option.id).or_default().extend(choice_values(option));
    }
}

/// Adds a condition to each part of a schema that names an agent and a model.
fn add_condition(schema: &mut Value, condition: &Value) {
    if ["agent_name", "model"].iter().all(|key| schema["properties"].get(key).is_some()) {
        let mut conditions = schema["allOf"].as_array().cloned().unwrap_or_default();
        conditions.push(condition.clone());
        schema["allOf"] = Value::Array(conditions);
        return;
    }
    match schema {
        Value::Object(parts) => {
            for part in parts.values_mut() {
                add_condition(part, condition);
            }
        }
        Value::Array(parts) => {
            for part in parts {
                add_condition(part, condition);
            }
        }
        _ => {}
    }
}

fn titled(title: &str, mut schema: Value) -> Value {
    schema["$schema"] = json!("https://json-schema.org/draft/2020-12/schema");
    schema["title"] = json!(title);
    schema
}

fn not_blank() -> Value {
    json!({"type": "string", "pattern": NOT_BLANK})
}

fn record(fields: Fields) -> Value {
    let mut properties = serde_json::Map::new();
    properties.extend(fields.iter().map(|&(key, kind)| (key.to_owned(), typed(kind))));
    json!({"type": ["object", "null"], "properties": properties})
}

fn typed(kind: Type) -> Value {
    match kind {
        Type::Text => json!({"type": ["string", "number", "boolean", "null"]}),
        Type::Integer => json!({"type": ["number", "null"]}),
        Type::Flag => {
            let words = format!("^({}|{})$", TRUE_WORDS.join("|"), FALSE_WORDS.join("|"));
            json!({"type": ["boolean", "string", "null"], "pattern": words})
        }
        Type::FreeForm => json!({"type": ["object", "null"]}),
        Type::Record(fields) => record(fields),
        Type::Records(fields) => json!({"type": ["array", "null"], "items": record(fields)}),
    }
}

fn any_action() -> Value {
    let mut action = record(format::ACTION);
    action["properties"]["type"]["examples"] = json!(format::ACTION_TYPES);
    action
}

fn require_name(owner: &mut Value) {
    owner["required"] = json!(["name"]);
    owner["properties"]["name"] = json!({"type": ["string", "number", "boolean"], "minLength": 1});
}

fn is_action(action_type: &str) -> Value {
    json!({"type": "object", "required": ["type"], "properties": {"type": {"const": action_type}}})
}

fn needs_config(key: &str, value: Value) -> Value {
    json!({
        "type": "object",
        "required": ["config"],
        "properties": {"config": {"type": "object", "required": [key], "properties": {key: value}}},
    })
}

/// Adds what the validator asks of a step beyond its fields' types.
fn constrain_step(step: &mut Value) {
    require_name(step);
    step["properties"]["wip_limit"]["exclusiveMinimum"] = json!(-1);
    let triggers = &mut step["properties"]["events"]["properties"];
    for (trigger, _) in format::EVENTS {
        triggers[trigger]["items"] = json!({"$ref": "#/$defs/action"});
        if !matches!(*trigger, "on_enter" | "on_exit") {
            triggers[trigger]["items"]["if"] = is_action("move_to_step");
            triggers[trigger]["items"]["then"] =
                needs_config("step_position", json!({"type": "number"}));
        }
    }
    let on_enter = &mut triggers["on_enter"];
    on_enter["items"]["allOf"] = json!([
        {"if": is_action(CONFIGURE_SESSION), "then": {"$ref": "#/$defs/configure_session"}},
        {"if": is_action("set_session_mode"), "then": needs_config("mode", not_blank())},
    ]);
    on_enter["contains"] = is_action(CONFIGURE_SESSION);
    on_enter["minContains"] = json!(0);
    on_enter["maxContains"] = json!(1);
    // A step that pins a profile cannot have rules.
    step["if"] =
        json!({"required": ["agent_profile"], "properties": {"agent_profile": {"type": "object"}}});
    step["then"] = json!({"properties": {"events": {"properties": {
        "on_enter": {"items": {"not": is_action(CONFIGURE_SESSION)}},
    }}}});
}

fn configure_session() -> Value {
    let rule = json!({
        "type": "object",
        "required": ["agent_name", "operation"],
        "properties": {
            "agent_name": {
                "description": "The agent family that started the task, such as codex or claude.",
                "type": "string",
                "pattern": NOT_BLANK,
            },
            "operation": {
                "description": "Replace the named fields, keep what arrives, or return to the session's first settings.",
                "enum": format::OPERATIONS,
            },
            "model": {"description": "A model id, exactly as the agent lists it.", "type": "string"},
            "config_options": {
                "description": "Values by ACP option id, such as reasoning_effort.",
                "type": "object",
                "maxProperties": limits::OPTIONS,
                "propertyNames": not_blank(),
                "additionalProperties": not_blank(),
            },
        },
        "if": {"properties": {"operation": {"const": "set"}}},
        "then": {"anyOf": [
            {"required": ["model"], "properties": {"model": not_blank()}},
            {"required": ["config_options"], "properties": {"config_options": {"minProperties": 1}}},
        ]},
        "else": {"properties": {"model": false, "config_options": false}},
    });
    needs_config("rules", json!({"type": "array", "minItems": 1, "items": rule}))
}
