//! `check` and `schema`, as a user runs them.

use std::fs;

use crate::support::{command, finish, run};

const WARNS: &str = "examples/forgotten-restore.yml";

#[test]
fn the_examples_give_one_warning() {
    let finished = run(&["check", "examples"], "");
    assert_eq!(finished.code, 0);
    insta::assert_snapshot!(finished.stdout);
}

#[test]
fn json_findings_have_the_promised_fields() {
    let findings = run(&["check", WARNS, "--format", "json"], "").json();
    let keys =
        ["code", "severity", "file", "line", "column", "workflow", "step", "family", "sources"];
    let shown = keys.map(|key| format!("{key}: {}", findings["findings"][1][key]));
    insta::assert_snapshot!(shown.join("\n"));
}

#[test]
fn the_exit_code_tells_findings_from_trouble() {
    let only_a_note = "[{name: Inbox, position: -1}, {name: A, events: {on_enter: [{type: configure_session, config: {rules: [{agent_name: codex, operation: set, model: m}]}}]}}, {name: B, position: 1}]";
    assert_eq!(run(&["check", "--deny-warnings", "-"], only_a_note).code, 0);
    assert_eq!(run(&["check", "--deny-warnings", WARNS], "").code, 1);
    assert_eq!(run(&["check", "-"], "").code, 1);
    assert_eq!(run(&["check"], "").code, 2);

    let partly = run(&["check", "missing.yml", WARNS, "--format", "json"], "");
    assert_eq!((partly.code, &partly.json()["findings"][1]["code"]), (2, &"carry-forward".into()));
    assert!(partly.stderr.contains("cannot read missing.yml"));
}

#[test]
fn a_folder_is_searched_and_other_yaml_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join(".kandev")).unwrap();
    for (name, text) in [
        (".kandev/broken.YML", &b"type: kandev_workflow\nworkflows: ["[..]),
        ("compose.yml", b"version: '3'\nservices: {}"),
        ("chart.yaml", b"a: {{ .Values.b }}"),
        ("latin1.json", b"\"caf\xe9\""),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let findings = run(&["check", folder.path().to_str().unwrap(), "--format", "json"], "").json();
    let [finding] = &findings["findings"].as_array().unwrap()[..] else { panic!("{findings}") };
    assert!(finding["file"].as_str().unwrap().ends_with("broken.YML"));
}

#[test]
fn colour_needs_a_terminal_or_force_and_yields_to_no_color() {
    let has_colour = |variables: &[(&str, &str)]| {
        let mut command = command(&["check", WARNS]);
        command.env_remove("NO_COLOR").envs(variables.iter().copied());
        finish(command, "").stdout.contains('\u{1b}')
    };
    assert!(!has_colour(&[]));
    assert!(has_colour(&[("CLICOLOR_FORCE", "1")]));
    assert!(!has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_closed_pipe_changes_nothing_but_the_output() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = command(&["check", "--deny-warnings", WARNS]);
    command.stdout(writer);
    let finished = finish(command, "");
    assert_eq!((finished.code, finished.stderr.as_str()), (1, ""));
}

#[test]
fn each_schema_is_printed() {
    for (arguments, title) in [
        (&["schema"][..], "export"),
        (&["schema", "action"], "action"),
        (&["schema", "snapshot"], "configuration"),
    ] {
        assert!(run(arguments, "").json()["title"].as_str().unwrap().ends_with(title));
    }
}

#[test]
fn the_right_examples_pass_on_any_move() {
    let right = ["plan-implement-review", "escalate-on-rework", "pinned-profiles"]
        .map(|name| format!("examples/{name}.yml"));
    let flags =
        ["check", "--moves=any", "--deny-warnings", "--capabilities=examples/capabilities.json"];
    let finished = run(&[&flags[..], &right.each_ref().map(String::as_str)].concat(), "");
    assert_eq!(finished.code, 0, "{}", finished.stdout);
}
