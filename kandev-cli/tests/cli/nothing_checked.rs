//! `check` says what it has not checked.

use crate::support::Folder;

const FORGOTTEN: &str = include_str!("../../../examples/forgotten-restore.yml");
const CAPABILITIES: &str = include_str!("../../../examples/capabilities.json");

#[test]
fn no_workflow_at_all_is_no_pass() {
    let folder = Folder::with(&[
        ("a.yml", FORGOTTEN),
        ("other/compose.yml", "services: {}"),
        ("list.json", "[]"),
        ("steps.json", r#"{"steps": []}"#),
    ]);
    for paths in ["other", "a.yml other", "list.json", "steps.json"] {
        let finished = folder.run(&format!("check {paths}"));
        assert!(
            finished.code == 2 && finished.stderr.contains("there is no workflow in"),
            "{paths}"
        );
    }
    assert_eq!(folder.run("check --only-workflows other list.json").code, 0);
}

#[test]
fn capabilities_that_cannot_check_a_model_say_so() {
    let board = FORGOTTEN.replace("gpt-6-luna", "retired");
    let check = |capabilities: &str| {
        let folder = Folder::with(&[("a.yml", &board), ("agents.json", capabilities)]);
        let finished = folder.run("check a.yml --capabilities agents.json");
        (finished.code, finished.stdout + &finished.stderr)
    };
    let with = |old: &str, new: &str| CAPABILITIES.replacen(old, new, 1);
    let broken_options =
        r#""name": "6 Luna", "_meta": {"kandev-workflow/configOptions": [{"id": 1}]}"#;
    for (capabilities, code, said) in [
        (CAPABILITIES.to_owned(), 0, "warning[unknown-model]"),
        (with(r#""select""#, r#""SELECT""#), 2, "its `type` is `SELECT`"),
        (with(r#""select""#, r#""dropdown""#), 2, "its `type` is `dropdown`"),
        (with(r#""name": "6 Luna""#, broken_options), 2, "the options under `gpt-6-luna`"),
        ("{}".to_owned(), 2, "lists no agent"),
        (with("{", r#"{"Codex": [],"#), 2, "lists `codex-acp` twice"),
        (r#"{"codex": []}"#.to_owned(), 0, "note[unchecked-model]"),
        (with("codex-acp", "codex-apc"), 0, "a list for `codex-apc`"),
    ] {
        let (exit, printed) = check(&capabilities);
        assert!(exit == code && printed.contains(said), "{said}: {printed}");
    }
    assert!(!check(r#"{"claude": []}"#).1.contains("unchecked-model"));
}

#[test]
fn under_a_requirement_the_text_ends_with_what_no_board_shows() {
    let folder = Folder::with(&[
        ("a.yml", FORGOTTEN),
        ("kandev-workflow.toml", "[[require]]\nsteps = ['Review']\nmodels = ['sol']"),
    ]);
    assert_eq!(
        folder.run("check a.yml").stdout.lines().last().unwrap(),
        "No board shows a pick in the chat, a task's own pins, an agent's fallback or a move during a turn; `guard` stops those, and `audit` finds them."
    );
    for flags in ["--no-config", "--format json", "--format github"] {
        assert!(!folder.run(&format!("check a.yml {flags}")).stdout.contains("No board shows"));
    }
}
