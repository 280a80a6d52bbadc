//! Writes the policy's Go types from its schema, so that a new key needs no edit in Go.
#![cfg(test)]

use serde_json::Value;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../go/policy_keys.go");

const HEADER: &str = "// Code generated from the policy's schema by KANDEV_UPDATE=1 cargo test -p kandev-json. DO NOT EDIT.\n\npackage kandev\n";

/// A hand-written Go struct that a generated one embeds, and the keys that it holds.
struct Embedded {
    name: &'static str,
    keys: &'static [&'static str],
}

const COVERAGE: Embedded = Embedded { name: "Coverage", keys: &["host", "moves"] };
const REACH: Embedded = Embedded { name: "Reach", keys: &["files", "workflows", "steps"] };

/// `fresh_context` becomes `FreshContext`.
fn go_name(key: &str) -> String {
    key.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn go_type(schema: &Value) -> String {
    if let Some(reference) = schema["$ref"].as_str() {
        return match reference.trim_start_matches("#/$defs/") {
            "LintCode" => "string",
            "Level" => "Severity",
            name => name,
        }
        .to_owned();
    }
    // An optional key has two types, the second of which is `null`.
    let is_optional = schema["type"].is_array();
    let json_type = if is_optional { &schema["type"][0] } else { &schema["type"] };
    let pointer = if is_optional { "*" } else { "" };
    match json_type.as_str().unwrap() {
        "array" => format!("[]{}", go_type(&schema["items"])),
        "object" => {
            let first_property =
                schema["properties"].as_object().and_then(|all| all.values().next());
            format!(
                "map[string]{}",
                go_type(first_property.unwrap_or(&schema["additionalProperties"]))
            )
        }
        "boolean" => format!("{pointer}bool"),
        "integer" => format!("{pointer}int"),
        "number" => format!("{pointer}float64"),
        "string" => format!("{pointer}string"),
        other => panic!("a key of type {other} has no Go type yet"),
    }
}

fn description(schema: &Value) -> String {
    schema["description"].as_str().expect("each key needs a doc comment").replace('\n', " ")
}

fn go_struct(name: &str, schema: &Value, embedded: &Embedded) -> String {
    let mut text = format!(
        "\n// {name}: {}\ntype {name} struct {{\n\t{}\n",
        description(schema),
        embedded.name
    );
    for (key, property) in schema["properties"].as_object().unwrap() {
        if !embedded.keys.contains(&key.as_str()) {
            text += &format!("\t// {}\n", description(property));
            text +=
                &format!("\t{} {} `json:\"{key},omitzero\"`\n", go_name(key), go_type(property));
        }
    }
    text + "}\n"
}

#[test]
fn the_go_types_of_the_policy_are_current() {
    let definitions = &kandev_json::derive_schema()["$defs"];
    let generated = [
        HEADER.to_owned(),
        go_struct("Policy", &definitions["TeamPolicy"], &COVERAGE),
        go_struct("Allowance", &definitions["Allowance"], &REACH),
        go_struct("Requirement", &definitions["Requirement"], &REACH),
    ]
    .concat();
    if std::env::var_os("KANDEV_UPDATE").is_some() {
        std::fs::write(FILE, &generated).unwrap();
    }
    let is_current = std::fs::read_to_string(FILE).unwrap() == generated;
    assert!(is_current, "policy_keys.go is out of date: run this test with KANDEV_UPDATE=1");
}
