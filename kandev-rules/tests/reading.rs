//! Reading documents: verdicts, messages, places and limits.
#![cfg(test)]

use kandev_rules::{Code, Document, Severity, Shape, Step, limits};
use serde_json::json;

/// An export whose second step ends with these lines.
fn export(step: &str) -> String {
    let head = "version: 1\ntype: kandev_workflow\nworkflows:\n- name: Ship\n  steps:\n  - {name: Draft, position: 0}\n  - name: Build\n    position: 1\n";
    step.lines().fold(head.to_owned(), |text, line| format!("{text}    {line}\n"))
}

fn with_rules(rules: &str) -> String {
    export(&format!(
        "events:\n  on_enter:\n  - type: configure_session\n    config:\n      rules: {rules}"
    ))
}

fn codes(text: &str) -> Vec<(Code, Severity)> {
    Document::read(text).problems().iter().map(|problem| (problem.code, problem.severity)).collect()
}

fn report(text: &str) -> String {
    Document::read(text)
        .problems()
        .iter()
        .map(|p| format!("{:?} {}: {p}\n", p.severity, p.code))
        .collect()
}

#[test]
fn rules_that_kandev_accepts() {
    for rules in [
        "[{agent_name: ' x ', operation: set, model: '5.6'}]",
        "[{agent_name: x, operation: set, model: '', config_options: {fast: off, think: no}}]",
        "[{agent_name: x, operation: set, model: 123e456, config_options: {}}]",
        "[{agent_name: x, operation: set, model: 2026-01-02-preview, why: [cost]}]",
        "[{agent_name: x, operation: set, config_options: {mode: plan}}]",
        "[{agent_name: codex, operation: keep}, {agent_name: Codex, operation: keep}]",
    ] {
        assert_eq!(report(&with_rules(rules)), "", "{rules}");
    }
}

#[test]
fn rules_that_kandev_rejects() {
    for (rules, code) in [
        ("[]", Code::EmptyRules),
        ("{agent_name: x}", Code::WrongType),
        ("[~]", Code::WrongType),
        ("[{agent_name: ' ', operation: keep}]", Code::MissingValue),
        ("[{agent_name: x, operation: 'keep '}]", Code::InvalidOperation),
        ("[{agent_name: x, operation: set, model: ' '}]", Code::EmptySet),
        ("[{agent_name: x, operation: set, model: 2026-01-02}]", Code::WrongType),
        ("[{agent_name: x, operation: set, model: 08}]", Code::WrongType),
        ("[{agent_name: x, operation: set, model: m, config_options: ~}]", Code::WrongType),
        ("[{agent_name: x, operation: set, config_options: {fast: True}}]", Code::WrongType),
        ("[{agent_name: x, operation: set, config_options: {1: a}}]", Code::WrongType),
        ("[{agent_name: x, operation: set, config_options: {a: ' '}}]", Code::MissingValue),
        ("[{agent_name: x, operation: keep, config_options: {}}]", Code::UnexpectedSettings),
        (
            "[{agent_name: x, operation: keep}, {agent_name: 'x ', operation: keep}]",
            Code::DuplicateAgent,
        ),
    ] {
        assert_eq!(codes(&with_rules(rules)), [(code, Severity::Error)], "{rules}");
    }
}

#[test]
fn every_error_comes_in_one_pass_with_its_place_and_fix() {
    insta::assert_snapshot!(report(&export(
        "wip_limit: '2'
allow_manual_move: 1
pull_from_step_position: 1
color: red
color: blue
events:
  on_enter:
  - auto_start_agent
  - type: set_session_mode
  - type: configure_session
    config:
      rules:
      - {agent_name: codex, operation: restore}
      - {agent_name: claude, operation: set, model: 5.6}
      - {agent_name: grok, operation: set, options: {a: b}}
      - {agent: amp, operation: keep, model: x}
      - agent_name: pi
        operation: set
        model:
  - {type: configure_session, rules: []}
  on_turn_start: {type: move_to_next}
  on_turn_complete:
  - {type: move_to_step, config: {step_id: draft}}
  - {type: move_to_step, config: {step_position: 7}}
  on_comment:
  - {type: move_to_step, config: {step_position: 8}}"
    )));
}

#[test]
fn json_has_places_too_counted_in_characters() {
    let text = "\u{feff}{\"é\\\"\": [1, {}], \"on_enter\":\r\n [{\"名\": null, \"type\": \"set_session_mode\", \"config\": {\"mode\": 1.5}}]}";
    let reading = Document::read(text);
    let [problem] = reading.problems() else { panic!("{}", report(text)) };
    let at = problem.location.clone().unwrap();
    assert_eq!((at.line, at.column, &text[at.span]), (2, 62, "1.5"));
    assert_eq!(problem.path.to_string(), "on_enter[0].config.mode");
}

#[test]
fn a_byte_order_mark_takes_no_column() {
    let reading = Document::read("\u{feff}version: x");
    let problem =
        reading.problems().iter().find(|problem| problem.code == Code::WrongType).unwrap();
    assert_eq!(problem.location.as_ref().map(|at| (at.line, at.column)), Some((1, 10)));
}

#[test]
fn the_four_shapes_are_told_apart() {
    for (text, shape) in [
        (export("").as_str(), Shape::Export),
        ("{id: simple, name: Kanban, steps: [{id: todo, name: To do}]}", Shape::Template),
        ("{steps: [{id: a, workflow_id: w, name: A}], total: 1}", Shape::StoredSteps),
        ("[{id: a, name: A}]", Shape::StoredSteps),
        ("on_enter: [{type: auto_start_agent}]", Shape::Events),
        ("events: {on_exit: []}", Shape::Events),
    ] {
        assert_eq!(text.parse::<Document>().unwrap().shape(), shape, "{text}");
    }
    assert_eq!(codes("# nothing"), [(Code::UnknownShape, Severity::Error)]);
}

#[test]
fn broken_links_are_warnings_in_stored_steps_only() {
    let steps = "[{id: a, name: A, pull_from_step_id: gone}, {id: b, name: B, events: {on_turn_complete: [{type: move_to_step, config: {step_id: gone}}]}}]";
    let expected = [Code::UnknownTarget, Code::DuplicatePosition, Code::UnknownTarget];
    assert_eq!(codes(steps), expected.map(|code| (code, Severity::Warning)));
    assert_eq!(
        codes(&format!("{{id: t, steps: {steps}}}")),
        expected.map(|code| (code, Severity::Error))
    );
}

#[test]
fn later_versions_warn_and_unknown_ones_stop() {
    let text = export(
        "session_target: {kind: step, step_position: 0}\nagent_profile: {agent_name: Codex}",
    );
    insta::assert_snapshot!(report(&text.replace("version: 1", "version: 3")));
    let later = text.replace("version: 1", "version: 4");
    assert!(report(&later).contains("version 4 is not supported"));
    assert!(Document::read(&later).document().is_none());
}

#[test]
fn merge_keys_yield_to_the_map_and_an_anchors_mistake_is_reported_once() {
    let rules = "[&base {agent_name: a, operation: set, model: 1}, {<<: *base, agent_name: b}, {<<: *base, agent_name: c, model: m}]";
    assert_eq!(codes(&with_rules(rules)), [(Code::WrongType, Severity::Error)]);
}

#[test]
fn only_a_second_document_with_content_is_mentioned() {
    assert_eq!(codes(&(export("") + "---\n")), []);
    assert_eq!(codes(&(export("") + "---\na: b\n")), [(Code::ExtraDocument, Severity::Warning)]);
}

#[test]
fn utf16_is_read_and_other_encodings_are_named() {
    let text = export("prompt: café");
    let utf16: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Document::read_bytes(&utf16).text(), text);
    let error = Document::read_bytes(b"a: 1\nb: caf\xe9\n").into_valid().unwrap_err();
    assert_eq!(
        error.to_string(),
        "line 2, column 7: the file is not valid UTF-8 (save it as UTF-8)"
    );
}

#[test]
fn each_limit_admits_its_value_and_refuses_the_next() {
    let list = |count: usize, item: fn(usize) -> String| {
        (0..count).map(item).collect::<Vec<_>>().join(",")
    };
    let documents: [(usize, &dyn Fn(usize) -> String); 6] = [
        (limits::STEPS, &|n| {
            format!("[{}]", list(n, |i| format!(r#"{{"name":"s","position":{i}}}"#)))
        }),
        (limits::FAMILIES, &|n| {
            with_rules(&format!(
                "[{}]",
                list(n, |i| format!("{{agent_name: a{i}, operation: keep}}"))
            ))
        }),
        (limits::OPTIONS, &|n| {
            with_rules(&format!(
                "[{{agent_name: a, operation: set, config_options: {{{}}}}}]",
                list(n, |i| format!("o{i}: v"))
            ))
        }),
        (limits::NESTING, &|n| {
            format!("on_enter: []\nx: {}{}", "[".repeat(n - 1), "]".repeat(n - 1))
        }),
        (limits::NESTING, &|n| {
            format!(r#"{{"on_enter": [], "x": {}{}}}"#, "[".repeat(n - 1), "]".repeat(n - 1))
        }),
        (limits::DOCUMENT_BYTES, &|n| format!("[]{}", " ".repeat(n - 2))),
    ];
    for (limit, document) in documents {
        assert_eq!(codes(&document(limit)), [], "{limit}");
        let past = document(limit + 1);
        assert_eq!(codes(&past), [(Code::LimitExceeded, Severity::Error)], "{limit}");
        assert!(Document::read(&past).document().is_none());
    }
}

#[test]
fn alias_bombs_and_loops_are_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    let bomb = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    assert!(report(&bomb).contains("aliases expand to more than 64 MiB"));
    assert_eq!(codes("a: &a [*a]"), [(Code::Syntax, Severity::Error)]);
}

#[test]
fn other_yaml_is_not_taken_for_a_workflow() {
    for other in [
        "version: 2.1\nworkflows: {build: {jobs: [test]}}",
        "steps: [{name: gcc, id: build}]",
        "- hosts: all",
        "a: {{ b }}",
    ] {
        assert!(!Document::read(other).is_workflow(), "{other}");
    }
    assert!(Document::read(&export("prompt: 'unclosed")).is_workflow());
}

#[test]
fn one_step_is_validated_without_text_and_still_loads_when_invalid() {
    let action = json!({"type": "configure_session", "config": {"rules": [{"agent_name": "codex", "operation": "keep"}]}});
    let mut step = json!({"id": "s", "name": "Build", "agent_profile_id": "", "events": {"on_enter": [action]}});
    assert!(Step::from_value(&step).unwrap().rules().is_some());

    step["agent_profile_id"] = json!("p1");
    assert_eq!(Step::from_value(&step).unwrap_err().problems()[0].code, Code::RulesWithProfile);
    let loaded: Step = serde_json::from_value(step.clone()).unwrap();
    assert!(loaded.rules().is_none() && loaded.has_invalid_rules());
    assert_eq!(json!(loaded), step);
}

#[test]
fn a_syntax_error_names_its_likely_cause() {
    let cases = [
        ("a: 1\nb:\u{a0}2\nc: 3\n", "no-break space"),
        ("// Ours\n{\n\"a\": 1}", "no comments"),
        ("a:\n  b: 1\n\tc: 2\n", "a tab"),
        ("```yaml\na: 1\n```", "fence"),
    ];
    for (text, cause) in cases {
        let help = Document::read(text).problems()[0].help.clone();
        assert!(help.as_ref().is_some_and(|help| help.contains(cause)), "{text}: {help:?}");
    }
}

#[test]
fn a_template_with_a_misspelt_steps_is_still_a_workflow() {
    let reading = Document::read("{id: t, step: [{name: A, events: {on_enter: []}}]}");
    assert_eq!(
        (reading.is_workflow(), reading.problems()[0].help.as_deref()),
        (true, Some("did you mean `steps`?"))
    );
}

#[test]
fn a_list_of_other_things_is_no_list_of_steps() {
    let playbook = "- name: Set up\n  hosts: all\n  tasks: [{name: Ping, ping: null}]";
    for text in [playbook, "- milk", "[1, 2]", "steps: [{uses: checkout}]"] {
        assert_eq!(codes(text), [(Code::UnknownShape, Severity::Error)], "{text}");
    }
}

#[test]
fn a_broken_workflow_is_still_a_workflow() {
    let whole = "version: 1\ntype: kandev_workflow\nworkflows:\n- name: W\n  steps:\n  - {name: A, position: 0}\n";
    let broken = [
        format!("  {whole}"),
        format!("<<<<<<< HEAD\n{whole}=======\n{whole}>>>>>>> theirs\n"),
        whole.replace("  - {name", "<<<<<<< HEAD\n  - {name") + "=======\n>>>>>>> theirs\n",
        whole.replace("type", "\ttype"),
        whole.replace('}', ""),
    ];
    for text in broken {
        let reading = Document::read(&text);
        assert!(reading.is_workflow() && reading.into_valid().is_err(), "{text}");
    }
    assert!(!Document::read("database: kandev_workflow\nports: [").is_workflow());
}

#[test]
fn a_task_returns_to_its_original_session_until_a_step_completes_it() {
    use kandev_rules::{Ledger, Via};
    let document: Document = "
- {id: a, name: A, position: 0, agent_profile_id: p}
- {id: b, name: B, position: 1, agent_profile_id: q}
- {id: c, name: C, position: 2, agent_profile_id: p, profile_session_end_policy: complete}
"
    .parse()
    .unwrap();
    let (workflow, path) = (&document.workflows()[0], [0, 1, 2, 1, 0]);
    let mut ledger = Ledger::default();
    let (mut sessions, mut is_original) = (Vec::new(), Vec::new());
    for step in path {
        let entry = ledger.enter(workflow, kandev_acp_model::Catalogue::builtin(), step, Via::Move);
        let session = entry.unwrap().session;
        sessions.push(session);
        is_original.push(ledger.sessions[session].is_original);
    }
    assert_eq!(sessions, [0, 1, 0, 1, 2]);
    assert_eq!(is_original, [true, false, true, false, false]);
}
