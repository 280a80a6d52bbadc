//! `--workflow` of `check` and `fix`.

use crate::support::Folder;

/// Each board forgets to restore, and a card from Chores brings `mini` along.
const TWO: &str = "\
version: 1
type: kandev_workflow
workflows:
  - name: Chores
    agent_profile: {agent_name: Codex, model: sol}
    steps:
      - {name: Plan, position: 0, events: {on_enter: [{type: auto_start_agent}]}}
      - {name: Build, position: 1, events: {on_enter: [{type: configure_session, config: {rules: [{agent_name: codex, operation: set, model: mini}]}}, {type: auto_start_agent}], on_turn_complete: [{type: move_to_next}]}}
      - {name: Tidy, position: 2, events: {on_enter: [{type: auto_start_agent}]}}
  - name: Release
    agent_profile: {agent_name: Codex, model: sol}
    steps:
      - {name: Plan, position: 0, events: {on_enter: [{type: auto_start_agent}]}}
      - {name: Build, position: 1, events: {on_enter: [{type: configure_session, config: {rules: [{agent_name: codex, operation: set, model: luna}]}}, {type: auto_start_agent}], on_turn_complete: [{type: move_to_next}]}}
      - {name: Review, position: 2, events: {on_enter: [{type: auto_start_agent}]}}
";

#[test]
fn check_reports_on_one_workflow_and_cards_still_come_from_the_others() {
    let folder = Folder::with(&[
        ("a.yml", TWO),
        ("kandev-workflow.toml", "[[require]]\nsteps = ['Review']\nmodels = ['sol', 'luna']"),
    ]);
    let check = |name: &str| {
        let finished = folder.run(&format!("check . --workflow {name} --format json"));
        let findings = finished.json()["findings"].as_array().unwrap().clone();
        assert!(!findings.is_empty() && findings.iter().all(|finding| finding["workflow"] == name));
        finished.code
    };
    assert_eq!(["Chores", "Release"].map(check), [0, 1]);
}

#[test]
fn fix_changes_only_the_named_workflow() {
    let folder = Folder::with(&[("a.yml", TWO)]);
    assert_eq!(folder.run("fix a.yml --workflow Release").code, 0);
    let (chores, _) = TWO.split_once("  - name: Release").unwrap();
    assert!(folder.read("a.yml").starts_with(chores) && folder.read("a.yml") != TWO);
}

#[test]
fn an_unknown_workflow_lists_the_names() {
    let folder = Folder::with(&[("a.yml", TWO)]);
    for command in ["check", "fix"] {
        let finished = folder.run(&format!("{command} a.yml --workflow Nope"));
        assert!(finished.code == 2 && finished.stderr.contains("`Chores`, `Release`"), "{command}");
    }
}
