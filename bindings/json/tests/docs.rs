//! The methods, requests and error codes in `docs/json-api.md` are those of the API.
#![cfg(test)]

use std::collections::BTreeSet;

use kandev_json::{JsonOperation, call};
use serde_json::{Value, json};

const PAGE: &str = include_str!("../../../docs/json-api.md");

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

fn api() -> Value {
    parse(include_str!("../schema.json"))
}

/// The page's text between two marks.
fn between(start: &str, end: &str) -> &'static str {
    let (_, rest) = PAGE.split_once(start).unwrap_or_else(|| panic!("the page lacks {start}"));
    rest.split_once(end).map_or(rest, |(part, _)| part)
}

/// Each piece of code in backticks.
fn code_in(text: &str) -> BTreeSet<&str> {
    text.split('`').skip(1).step_by(2).collect()
}

/// The cells of each row of the table with this heading row.
fn table(heading: &str) -> Vec<Vec<&'static str>> {
    let rows = between(&format!("{heading}\n"), "\n\n").lines().skip(1);
    rows.map(|row| row.split('|').skip(1).collect()).collect()
}

fn first_column(heading: &str) -> BTreeSet<&'static str> {
    table(heading).iter().flat_map(|cells| code_in(cells[0])).collect()
}

fn keys(object: &Value) -> BTreeSet<&str> {
    object.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn the_listed_methods_are_all_that_exist() {
    let listed = first_column("| Method | Gives |");
    for method in &listed {
        assert_ne!(parse(&call(method, "{}"))["error"]["code"], "unknown_method", "{method}");
    }
    assert_eq!(listed, keys(&api()["properties"]["methods"]["properties"]));
}

#[test]
fn the_listed_operations_are_all_that_exist() {
    let listed = code_in(between("## Operations", "need the host's"));
    for method in &listed {
        let reply = parse(&JsonOperation::start(method, "{}").next());
        assert_ne!(reply["error"]["code"], "unknown_method", "{method}");
    }
    let api = api();
    assert_eq!(listed, keys(&api["properties"]["operations"]["properties"]["start"]["properties"]));
}

#[test]
fn the_listed_error_codes_are_all_that_exist() {
    let api = api();
    let cases = api["$defs"]["ErrorCode"]["oneOf"].as_array().unwrap();
    let codes = cases.iter().map(|case| case["const"].as_str().unwrap()).collect();
    assert_eq!(first_column("| Code | Cause |"), codes);
}

#[test]
fn the_request_shown_gets_a_reply_of_the_shape_shown() {
    let request = between("kandev_call(\"check\", \"", "\");").replace("\\\"", "\"");
    let reply = parse(&call("check", &request));
    assert_eq!(keys(&reply), ["ok"].into());
    assert!(reply["ok"]["findings"].is_array());

    let failure = parse(&call("check", "{}"));
    let shown = between("`{\"error\": {", "}}`").split('"').skip(1).step_by(2).collect();
    assert_eq!(keys(&failure["error"]), shown);
}

/// An answer of the wrong kind is refused only once it has been read, so one operation can try them all.
#[test]
fn each_error_shown_is_read_as_an_answer() {
    let mut tried = 0;
    for cells in table("| `kind` | `ok` | `error` |") {
        for error in code_in(cells[2]).into_iter().filter(|code| code.starts_with('{')) {
            for kind in code_in(cells[0]) {
                let request =
                    json!({"session": {"task_id": "t", "id": "s"}, "step": {"name": "Plan"}});
                let mut operation = JsonOperation::start("enter_step", &request.to_string());
                let answer = json!({"kind": kind, "error": parse(error)});
                let reply = parse(&operation.answer(&answer.to_string()));
                assert_eq!(reply["error"]["code"], "wrong_answer", "{answer}: {reply}");
                tried += 1;
            }
        }
    }
    assert!(tried > 0);
}
