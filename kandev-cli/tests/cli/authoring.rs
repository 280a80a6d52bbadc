//! `fix`, `explain`, `graph`, the CI formats and completions.

use crate::support::run;

const FORGOTTEN: &str = "examples/forgotten-restore.yml";
const TEXT: &str = include_str!("../../../examples/forgotten-restore.yml");

#[test]
fn fix_leaves_a_file_that_passes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("flow.yml");
    std::fs::write(&path, TEXT).unwrap();
    let (file, read) = (path.to_str().unwrap(), || std::fs::read_to_string(&path).unwrap());

    insta::assert_snapshot!(run(&["fix", file, "--with", "restore", "--diff"], "").stdout);
    assert_eq!(
        (run(&["fix", file, "--with", "restore", "--family", "claude"], "").code, read().as_str()),
        (0, TEXT)
    );
    assert_eq!(run(&["fix", file, "--with", "restore", "--step", "Reviw"], "").code, 2);

    assert_eq!(
        run(&["fix", file, "--with", "restore"], "").stderr,
        ["Plan", "Review"]
            .map(|step| format!(
                "added to `{step}`: {{agent_name: codex, operation: restore_original}}\n"
            ))
            .concat()
    );
    assert_eq!(run(&["check", file, "--deny-warnings"], "").code, 0);
    assert_eq!(run(&["fix", "-", "--with", "restore"], TEXT).stdout, read());
}

#[cfg(unix)]
#[test]
fn fix_writes_through_a_link_and_keeps_the_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let (real, link) = (folder.path().join("real.yml"), folder.path().join("link.yml"));
    std::fs::write(&real, TEXT).unwrap();
    std::fs::set_permissions(&real, std::fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    run(&["fix", link.to_str().unwrap(), "--with", "keep"], "");
    assert!(
        link.is_symlink() && std::fs::read_to_string(&real).unwrap().contains("operation: keep")
    );
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn fix_says_why_it_declines() {
    let shared = TEXT.replace("      - name: Review\n", "      - &review\n        name: Review\n")
        + "      - {<<: *review, position: 3}\n";
    let finished = run(&["fix", "-", "--with", "keep", "--moves", "board"], &shared);
    assert_eq!((finished.code, finished.stdout.as_str()), (1, ""));
    assert!(
        finished.stderr.contains("workflows[0].steps[2] is shared through a YAML anchor"),
        "{}",
        finished.stderr
    );
}

#[test]
fn explain_shows_a_table_and_one_steps_way() {
    let table = run(&["explain", "examples/escalate-on-rework.yml"], "").stdout;
    insta::assert_snapshot!(table + &run(&["explain", FORGOTTEN, "--step", "Review"], "").stdout);
    assert_eq!(
        run(&["explain", FORGOTTEN, "--format", "json"], "").json()["rows"][1]["values"][0]["source"],
        "Implement"
    );
}

#[test]
fn explain_and_graph_cover_every_workflow_unless_one_is_named() {
    let pinned = include_str!("../../../examples/pinned-profiles.yml");
    let both = format!("{pinned}{}", TEXT.split_once("workflows:\n").unwrap().1);
    insta::assert_snapshot!(
        run(&["explain", "-"], &both).stdout + &run(&["graph", "-"], &both).stdout
    );
    let steps = |more: &[&str]| {
        run(&[&["explain", "-", "--format", "json"], more].concat(), &both).json()["steps"].take()
    };
    assert_eq!(
        [steps(&[]), steps(&["--workflow", "Pinned"])].map(|list| list.as_array().unwrap().len()),
        [7, 4]
    );
    let done = &steps(&["--step", "Done"])[0]["may_run_with"][0];
    assert_eq!(
        [&done["family"], &done["model"], &done["source"]],
        ["claude-acp", "opus", "Review"]
    );
}

#[test]
fn graph_colours_by_state() {
    insta::assert_snapshot!(run(&["graph", "examples/escalate-on-rework.yml"], "").stdout);
}

#[test]
fn ci_formats_point_at_the_line() {
    let github =
        run(&["check", FORGOTTEN, "--allow=carry-on-drag", "--format", "github"], "").stdout;
    assert!(
        github.starts_with(
            "::warning file=examples/forgotten-restore.yml,line=31,col=15,title=carry-forward::"
        ),
        "{github}"
    );
    let sarif = run(&["check", FORGOTTEN, "--allow=carry-on-drag", "--format", "sarif"], "").json();
    assert_eq!(
        sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]["region"]["startLine"],
        31
    );
}

#[test]
fn allow_silences_one_code_and_refuses_an_unknown_one() {
    assert_eq!(
        run(&["check", FORGOTTEN, "--deny-warnings", "--allow", "carry-forward"], "").code,
        0
    );
    assert!(
        run(&["check", FORGOTTEN, "--allow", "carry"], "")
            .stderr
            .contains("the choices are carry-forward, ")
    );
}

#[test]
fn the_examples_name_only_what_the_example_agents_offer() {
    let check = |text: &str| {
        run(
            &[
                "check",
                "examples",
                "-",
                "--capabilities",
                "examples/capabilities.json",
                "--allow",
                "carry-forward",
                "--deny-warnings",
            ],
            text,
        )
        .code
    };
    assert_eq!((check(TEXT), check(&TEXT.replace("gpt-6-luna", "gpt-6-lunar"))), (0, 1));
}

#[test]
fn a_hook_can_pass_any_yaml() {
    assert_eq!(
        run(&["check", "--only-workflows", ".pre-commit-hooks.yaml", FORGOTTEN], "")
            .stdout
            .lines()
            .last(),
        Some("1 workflow file checked: 0 errors, 1 warning, 0 notes")
    );
}

#[test]
fn completions_know_the_flags() {
    assert!(run(&["completions", "bash"], "").stdout.contains("--deny-warnings"));
}
