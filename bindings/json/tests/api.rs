//! Every method, with each request and reply held to its schema.
#![cfg(test)]

use std::cell::RefCell;
use std::collections::BTreeSet;

use kandev_json::{JsonEditor, JsonOperation, call};
use serde_json::{Value, json};

const FORGOTTEN: &str = include_str!("../../../examples/forgotten-restore.yml");

thread_local!(static CALLED: RefCell<BTreeSet<String>> = RefCell::default());

fn api() -> Value {
    serde_json::from_str(include_str!("../schema.json")).unwrap()
}

fn conforming(path: &[&str], value: Value) -> Value {
    let api = api();
    let mut schema = path.iter().fold(&api, |schema, key| &schema["properties"][key]).clone();
    schema["$defs"] = api["$defs"].clone();
    jsonschema::validate(&schema, &value).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    value
}

fn ok(reply: &str) -> Value {
    serde_json::from_str::<Value>(reply)
        .unwrap()
        .get("ok")
        .unwrap_or_else(|| panic!("{reply}"))
        .clone()
}

fn code(reply: &str) -> Value {
    conforming(&["error"], serde_json::from_str::<Value>(reply).unwrap()["error"].take())["code"]
        .take()
}

fn ask(method: &str, request: Value) -> Value {
    CALLED.with_borrow_mut(|called| called.insert(method.to_owned()));
    let request = conforming(&["methods", method, "request"], request);
    conforming(&["methods", method, "reply"], ok(&call(method, &request.to_string())))
}

fn laid_out(value: &Value, levels: usize) -> String {
    let Some(members) = value.as_object().filter(|_| levels > 0) else { return value.to_string() };
    let member = |(key, value): (&String, &Value)| {
        format!("\n{}:{}", json!(key), laid_out(value, levels - 1))
    };
    format!("{{{}}}", Vec::from_iter(members.iter().map(member)).join(","))
}

#[test]
fn the_schema_file_is_current() {
    let derived = kandev_json::derive_schema();
    if std::env::var_os("KANDEV_UPDATE").is_some() {
        // The libraries embed it, so only the top levels are laid out.
        let text = laid_out(&derived, 2) + "\n";
        std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/schema.json"), text).unwrap();
    } else {
        assert!(derived == api(), "schema.json is out of date: run this test with KANDEV_UPDATE=1");
    }
}

#[test]
fn a_failed_probe_rules_nothing_out_and_is_said() {
    let capabilities = json!({"codex": {"status": "auth_required"}});
    let reply = ask("check", json!({"document": FORGOTTEN, "capabilities": capabilities}));
    let findings = reply["findings"].as_array().unwrap();
    let codes = Vec::from_iter(findings.iter().map(|finding| finding["code"].as_str().unwrap()));
    assert!(codes.contains(&"unchecked-model") && !codes.contains(&"unknown-model"), "{codes:?}");
}

#[test]
fn every_stateless_method_answers() {
    let document = json!({"document": FORGOTTEN});
    let text = "[[require]]\nsteps = ['Review']\noriginal = true\n[[require]]\nsteps = ['Gone']\nfresh_context = true";
    let policy = ask("read_policy", json!({"text": text}))["policy"].take();
    let held = ask(
        "check",
        json!({"document": FORGOTTEN, "policy": policy, "allow": ["carry-forward", "carry-on-drag"]}),
    );
    assert_eq!(
        json!([held["findings"][0]["code"], held["unused"][0]["code"]]),
        json!(["unmet-requirement", "unused-requirement"])
    );
    assert_eq!(ask("check", document.clone())["findings"][0]["sources"], json!(["Implement"]));
    assert_eq!(
        ask(
            "check",
            json!({"document": FORGOTTEN, "allow": ["carry-forward", "carry-on-drag"], "capabilities": {"codex": {"available_models": [{"id": "sol"}]}}})
        )["findings"][0]["code"],
        "unknown-model"
    );
    assert_eq!(
        ask("validate", document.clone())["workflows"],
        json!([{"name": "Quick fix", "steps": ["Plan", "Implement", "Review"]}])
    );
    assert_eq!(ask("validate", json!({"document": "[{}]"}))["problems"][0]["line"], 1);
    let nameless =
        json!({"wip_limit": -1, "events": {"on_enter": [{"type": "configure_session"}]}});
    let problems = ask("validate_step", json!({"step": nameless}))["problems"].take();
    assert_eq!(json!([problems[0]["code"], problems[1]]), json!(["empty-rules", null]));
    assert_eq!(
        ask("analyze", document.clone())["carries"][0]["resolutions"]["keep"],
        json!({"agent_name": "codex", "operation": "keep"})
    );
    assert_eq!(
        ask("explain", json!({"document": FORGOTTEN, "step": 2}))["rows"][0]["path"],
        json!(["Implement", "Review"])
    );
    assert!(ask("graph", document)["mermaid"].as_str().unwrap().starts_with("flowchart"));
    assert_eq!(
        ask("fix", json!({"document": FORGOTTEN, "with": "keep"}))["added"][1]["step"],
        "Review"
    );
    let rule = json!({"agent_name": "codex", "operation": "set", "model": "sol"});
    let set = ask("set", json!({"document": FORGOTTEN, "step": "Review", "rule": rule}));
    let removal = json!({"document": set["document"], "step": "Review", "remove": "Codex"});
    assert_eq!(ask("set", removal)["document"], FORGOTTEN);
    let replacing =
        json!({"document": set["document"], "family": "codex", "model": "sol", "with": "terra"});
    let changes =
        ask("diff", json!({"old": FORGOTTEN, "new": ask("replace", replacing)["document"]}));
    assert_eq!(
        changes["markdown"],
        "### Quick fix\n\n- Plan: may also run on Codex terra (dragged from Review)\n- Review: with Codex, gpt-6-luna → terra\n"
    );
    let pinned = include_str!("../../../examples/pinned-profiles.yml");
    assert_eq!(
        ask("migrate", json!({"document": pinned}))["workflows"][0]["converted"],
        json!(["Plan", "Implement"])
    );
    let profiles = json!([{"id": "p", "descriptor": {"agent_name": "Claude", "model": "opus"}}]);
    let stored = json!({"document": "[{name: A, agent_profile_id: p}]", "profiles": profiles});
    assert_eq!(ask("explain", stored)["steps"][0]["may_run_with"][0]["model"], "opus");

    let export = "{version: 1, type: kandev_workflow, workflows: [{name: W, steps: [{name: A, agent_profile: {agent_name: Codex}}]}]}";
    let descriptor = json!({"agent_name": "Codex"});
    let stored = ask(
        "to_stored",
        json!({"document": export, "workflow_id": "w", "step_ids": ["a"], "profiles": [{"id": "p", "descriptor": descriptor}]}),
    );
    assert_eq!(
        stored["document"]["steps"],
        json!([{"name": "A", "agent_profile_id": "p", "id": "a", "workflow_id": "w"}])
    );
    let portable = ask(
        "to_portable",
        json!({"document": stored["yaml"], "name": "W", "profiles": [{"id": "p", "descriptor": descriptor}]}),
    );
    assert_eq!(
        portable["document"]["workflows"][0]["steps"],
        json!([{"name": "A", "agent_profile": descriptor}])
    );

    let picked = json!([{"id": "s", "is_active": true, "is_original": true}]);
    let routed = ask("route", json!({"document": export, "step": 0, "sessions": picked}));
    assert_eq!(json!([routed["arrival"], routed["profile"]]), json!(["created", descriptor]));

    let row = |id: &str, at: &str| json!({"id": id, "started_at": at, "metadata": r#"{"runtime_config": {"model": "sol"}}"#});
    let rows = [
        row("zero", "0001-01-01T00:00:00Z"),
        row("first", "2026-01-01T02:00:00+02:00"),
        row("later", "2026-01-01T01:00:00Z"),
    ];
    assert_eq!(ask("find_original", json!({"sessions": rows}))["session_id"], "first");
    assert_eq!(
        ask("effective_configuration", json!({"session": rows[0]})),
        json!({"model": "sol"})
    );
    let twins = json!([{"id": "a", "display_name": "Twin"}, {"id": "b", "display_name": "twin"}]);
    assert_eq!(
        ask("resolve_family", json!({"name": "TWIN", "catalogue": twins})),
        json!({"id": null, "candidates": ["a", "b"]})
    );
    assert_eq!(ask("catalogue", json!({}))["families"][0]["id"], "claude-acp");
    assert_eq!(
        ask("launch_profile", json!({"caller": "c", "primary": "p"}))["profile"]["source"],
        "caller"
    );
    assert_eq!(ask("spawn_tool", json!({}))["name"], "spawn_session_kandev");
    let models =
        json!({"current_model_id": "sol", "available_models": [{"id": "sol", "name": "Sol"}]});
    assert_eq!(ask("selector", json!({"capabilities": models}))["fields"][0]["value"], "sol");
    assert_eq!(ask("schemas", json!({}))["api"], api());
    assert_eq!(ask("version", json!({}))["version"], env!("CARGO_PKG_VERSION"));
    let policy =
        json!({"require": [{"models": ["s*"], "enforce": true, "fallback": ["sol", "terra"]}]});
    let compared = |observed: Value| {
        ask(
            "compare",
            json!({"workflow": "W", "step": "Review", "observed": observed, "policy": policy}),
        )
    };
    assert_eq!(
        [json!({"model": "sol"}), json!({"model": "luna"}), json!({})]
            .map(|observed| compared(observed)["must_hold"].clone()),
        [false, true, true]
    );
    assert_eq!(compared(json!({}))["fallbacks"], json!(["sol"]));
    assert_eq!(json!(CALLED.take()), api()["properties"]["methods"]["required"]);
}

#[test]
fn a_bad_call_gets_a_code() {
    let too_few =
        json!({"document": FORGOTTEN, "workflow_id": "w", "step_ids": ["a", "a"]}).to_string();
    let cases = [
        ("chek", "{}", "unknown_method"),
        ("check", "{", "invalid_request"),
        ("check", r#"{"document": "", "colour": true}"#, "invalid_request"),
        ("analyze", r#"{"document": "a: ["}"#, "unreadable"),
        ("explain", r#"{"document": "[]", "family": "codx"}"#, "invalid_request"),
        ("fix", r#"{"document": "[]", "with": "keep", "step": "Nope"}"#, "invalid_request"),
        ("set", r#"{"document": "[]", "step": "A"}"#, "invalid_request"),
        ("migrate", r#"{"document": "[]", "workflow": 1}"#, "invalid_request"),
        ("to_stored", &too_few, "invalid_request"),
        ("find_original", r#"{"sessions": [{"id": "s", "started_at": "today"}]}"#, "unreadable"),
    ];
    for (method, request, expected) in cases {
        assert_eq!(code(&call(method, request)), expected, "{method} {request}");
    }
}

fn entering() -> JsonOperation {
    let rule = json!({"agent_name": "codex", "operation": "set", "model": "luna", "config_options": {"effort": "max"}});
    let step = json!({"name": "Implement", "events": {"on_enter": [{"type": "configure_session", "config": {"rules": [rule]}}]}});
    let request = conforming(
        &["operations", "start", "enter_step"],
        json!({"session": {"task_id": "t", "id": "s"}, "step": step}),
    );
    let mut operation = JsonOperation::start("enter_step", &request.to_string());
    answer(
        &mut operation,
        json!({"kind": "sessions", "ok": [{"id": "s", "agent_profile_snapshot": {"agent_name": "codex-acp"}}]}),
    );
    assert_eq!(
        answer(&mut operation, json!({"kind": "capabilities", "ok": null})),
        json!({"kind": "set", "field": {"kind": "model"}, "value": "luna"})
    );
    operation
}

fn answer(operation: &mut JsonOperation, answer: Value) -> Value {
    conforming(
        &["operations", "next"],
        ok(&operation.answer(&conforming(&["operations", "answer"], answer).to_string())),
    )
}

#[test]
fn a_wrong_answer_leaves_the_request_pending() {
    let mut operation = entering();
    let pending = operation.next();
    let cases = [
        (r#"{"kind": "patch", "ok": null}"#, "wrong_answer"),
        (r#"{"kind": "set", "ok": 7}"#, "invalid_request"),
        (r#"{"kind": "set"}"#, "invalid_request"),
        ("[", "invalid_request"),
    ];
    for (wrong, expected) in cases {
        assert_eq!(
            (code(&operation.answer(wrong)), operation.next()),
            (json!(expected), pending.clone())
        );
    }
    assert_eq!(
        answer(&mut operation, json!({"kind": "set", "error": {"kind": "timed_out"}}))["value"],
        "max"
    );
}

#[test]
fn a_cancelled_operation_still_stores_and_then_takes_no_answer() {
    let mut operation = entering();
    operation.cancel();
    let list = json!([{"id": "model", "type": "select", "currentValue": "luna"}]);
    assert_eq!(
        answer(&mut operation, json!({"kind": "set", "ok": list}))["patch"]["runtime_config_overrides"],
        json!({"model": "luna"})
    );
    let end = answer(&mut operation, json!({"kind": "patch", "ok": null}));
    assert_eq!(
        json!([end["outcome"]["fields"][1]["reason"], end["status_message"]["type"]]),
        json!(["not_sent", "status"])
    );
    assert_eq!(code(&operation.answer(r#"{"kind": "patch", "ok": null}"#)), "wrong_answer");
}

#[test]
fn spawn_runs_by_request_and_answer() {
    let mut operation = JsonOperation::start(
        "spawn",
        r#"{"caller": {"task_id": "t", "session_id": ""}, "arguments": {"prompt": "Go"}}"#,
    );
    assert_eq!(
        answer(&mut operation, json!({"kind": "task", "ok": {"primary_profile_id": "p"}}))["launch"]
            ["profile"]["id"],
        "p"
    );
    let end = answer(
        &mut operation,
        json!({"kind": "launch", "error": {"kind": "conflict", "detail": "workspace_preparing"}}),
    );
    assert_eq!(end["error"]["code"], "CONFLICT");
    assert_eq!(code(&JsonOperation::start("spwan", "{}").next()), "unknown_method");
}

#[test]
fn the_editor_keeps_its_document_between_calls() {
    let mut editor = JsonEditor::open(
        &conforming(&["editor", "open"], json!({"document": FORGOTTEN})).to_string(),
    )
    .unwrap();
    let mut ask = |method: &str, request: Value| {
        let request = conforming(&["editor", "methods", method, "request"], request);
        conforming(
            &["editor", "methods", method, "reply"],
            ok(&editor.call(method, &request.to_string())),
        )
    };
    assert_eq!(ask("view", json!({"step": 2}))["notices"][0]["path"], json!([1, 2]));
    assert_eq!(
        ask(
            "apply",
            json!({"step": 2, "edit": {"edit": "resolve", "family": "codex-acp", "operation": "keep"}})
        )["notices"],
        json!([])
    );
    assert_eq!(ask("overview", json!({}))["board"]["steps"][2]["operations"], json!(["keep"]));
    assert!(ask("save", json!({}))["document"].as_str().unwrap().starts_with("# The mistake"));
    assert_eq!(ask("undo", json!({}))["steps"], json!([2]));
    assert_eq!(ask("save", json!({}))["document"], FORGOTTEN);
    assert_eq!(code(&JsonEditor::open(r#"{"document": ""}"#).unwrap_err()), "unreadable");
}

#[test]
fn route_says_which_session_runs_a_step() {
    let document = "[{name: Shape, agent_profile_id: a, profile_session_end_policy: complete},
        {name: Plan, position: 1, prompt: Go, agent_profile_id: a, profile_session_start_policy: new}]";
    let route = |step: usize, from: usize, via: &str| {
        let sessions =
            json!([{"id": "s", "profile_id": "a", "is_active": true, "is_original": true}]);
        let request = json!({"document": document, "step": step, "from": from, "via": via, "sessions": sessions});
        let reply: Value =
            serde_json::from_str(&kandev_json::call("route", &request.to_string())).unwrap();
        ["arrival", "session_id", "profile_id", "finishes", "starts_prompt"]
            .map(|key| reply["ok"][key].clone())
            .to_vec()
    };
    assert_eq!(json!(route(1, 0, "move")), json!(["created", null, "a", "s", true]));
    for (step, from, via) in [(1, 0, "event"), (1, 1, "move"), (0, 1, "move")] {
        assert_eq!(json!(route(step, from, via)), json!(["kept", "s", null, null, false]));
    }
}

#[test]
fn every_method_takes_the_one_set_up() {
    let is_red =
        |request| ask("graph", request)["mermaid"].as_str().unwrap().contains(":::warning");
    let allowed =
        FORGOTTEN.replace("name: Review", "name: Review # kandev-workflow: allow[carry-forward]");
    assert!(is_red(json!({"document": FORGOTTEN})));
    assert!(!is_red(
        json!({"document": FORGOTTEN, "policy": {"severity": {"carry-forward": "off"}}})
    ));
    assert!(!is_red(json!({"document": allowed})));

    let profiles = json!([{"id": "p", "descriptor": {"agent_name": "Codex", "model": "sol"}}]);
    let migrated = ask("migrate", json!({"document": FORGOTTEN, "profiles": profiles}));
    assert_eq!(migrated["document"], FORGOTTEN);
}

#[test]
fn a_route_is_the_engine_s_after_an_event_and_in_a_terminal() {
    let document = json!([{"id": "a", "name": "A", "position": 0, "agent_profile_id": "p", "profile_session_start_policy": "new",
        "events": {"on_enter": [{"type": "reset_agent_context"}]}}]);
    let route = |from_via: &str, is_passthrough: bool| {
        let session = json!({"id": "s", "profile_id": "p", "is_active": true, "is_passthrough": is_passthrough});
        let request = json!({"document": document.to_string(), "step": 0, "from": 0, "from_via": from_via, "sessions": [session]});
        let reply = ask("route", request);
        json!([reply["arrival"], reply["resets_context"]])
    };
    assert_eq!(route("event", false), json!(["created", true]));
    assert_eq!(route("turn_start", false), json!(["kept", true]));
    assert_eq!(route("move", false), json!(["kept", false]));
    assert_eq!(route("event", true), json!(["kept", false]));
}

#[test]
fn no_method_passes_over_a_requirement_with_files() {
    let policy = json!({"require": [{"files": ["boards"], "models": ["sol"]}]});
    let with_file = |mut request: Value, file: &Value| {
        (request["policy"], request["file"]) = (policy.clone(), file.clone());
        request.to_string()
    };
    let document = json!({"document": FORGOTTEN});
    let observed = json!({"workflow": "W", "step": "Review", "observed": {"model": "luna"}});
    for file in [json!(null), json!("-"), json!("/team/boards/a.yml"), json!("../boards/a.yml")] {
        let checked = ok(&call("check", &with_file(document.clone(), &file)));
        let finding = &checked["findings"][0];
        assert!(finding["code"] == "unchecked-requirement" && finding["severity"] == "error");
        for (method, request) in
            [("compare", &observed), ("explain", &document), ("migrate", &document)]
        {
            let reply = call(method, &with_file(request.clone(), &file));
            assert!(code(&reply) == "invalid_request" && reply.contains("has `files`"), "{reply}");
        }
    }
    let compared = ok(&call("compare", &with_file(observed, &json!("boards/a.yml"))));
    assert_eq!(compared["must_hold"], true);
}
