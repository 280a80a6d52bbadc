//! Fixes in a file's own text.
#![cfg(test)]

use kandev_acp_model::Catalogue;
use kandev_lint::{Checker, FixError, FixScope, Fixed, Remedy};
use kandev_pathflow::Moves;
use kandev_rules::{Document, RewriteError};
use kandev_testkit::strategy;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

const SOURCE: &str = "\
- name: Source
  events:
    on_enter: &cheap [{type: configure_session, config: {rules: [{agent_name: Codex, operation: set, model: luna}]}}]
    on_turn_complete: [{type: move_to_next}]
- name: Target
  position: 1
";
const ACTION: &str = "- type: configure_session\n  config:\n    rules:\n      - agent_name: Codex\n        operation: keep\n";

fn fixed(text: &str, remedy: Remedy) -> Result<Fixed, FixError> {
    Checker::default().with_moves(Moves::Board).fix(text, remedy, &FixScope::default())
}

fn warnings(text: &str) -> usize {
    Checker::default()
        .check(&Document::read(text))
        .iter()
        .filter(|finding| finding.code == "carry-forward")
        .count()
}

fn action(indent: usize) -> String {
    ACTION.lines().map(|line| format!("{:indent$}{line}\n", "")).collect()
}

#[test]
fn each_layout_gets_its_rule_and_keeps_the_rest() {
    let flow = "{type: configure_session, config: {rules: [{agent_name: Codex, operation: keep}]}}";
    let rules = "  events:\n    on_enter:\n    - type: configure_session\n      config:\n        rules:\n        - agent_name: 'claude' # theirs\n          operation: keep\n";
    let cases = [
        (
            "  prompt: |\n    Look.\n\n# The end\n".to_owned(),
            format!("  events:\n    on_enter:\n{}  prompt: |\n    Look.\n\n# The end\n", action(6)),
        ),
        (
            "  prompt: |+\n    Look.\n\n".to_owned(),
            format!("  events:\n    on_enter:\n{}  prompt: |+\n    Look.\n\n", action(6)),
        ),
        (
            "  events: {} # none\n  color: red\n".to_owned(),
            format!("  events: # none\n    on_enter:\n{}  color: red\n", action(6)),
        ),
        (
            "  events:\n  color: red\n".to_owned(),
            format!("  events:\n    on_enter:\n{}  color: red\n", action(6)),
        ),
        (
            "  events:\n    on_enter: []\n".to_owned(),
            format!("  events:\n    on_enter:\n{}", action(6)),
        ),
        (
            "  events:\n    on_enter:\n    # Go.\n    - type: auto_start_agent\n".to_owned(),
            format!(
                "  events:\n    on_enter:\n{}    # Go.\n    - type: auto_start_agent\n",
                action(4)
            ),
        ),
        (
            "  events: {on_enter: [{type: auto_start_agent}]}\n".to_owned(),
            format!("  events: {{on_enter: [{flow}, {{type: auto_start_agent}}]}}\n"),
        ),
        (
            rules.to_owned(),
            format!("{rules}        - agent_name: Codex\n          operation: keep\n"),
        ),
    ];
    let savings: [fn(String) -> String; 3] = [
        |text| text,
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |text| text.trim_end().to_owned(),
    ];
    for (before, after) in cases {
        for save in savings {
            assert_eq!(
                fixed(&save(format!("{SOURCE}{before}")), Remedy::Keep).map(|fixed| fixed.document),
                Ok(save(format!("{SOURCE}{after}")))
            );
        }
    }
}

#[test]
fn what_an_alias_shares_is_declined() {
    for shared in [
        "  events: &e {on_exit: []}\n- {name: Far, position: -1, events: *e}\n",
        "  <<: {events: {on_exit: []}}\n",
    ] {
        assert!(
            matches!(
                fixed(&format!("{SOURCE}{shared}"), Remedy::Keep),
                Err(FixError::Rewrite(RewriteError::Shared(_)))
            ),
            "{shared}"
        );
    }
}

#[test]
fn conflicting_rules_are_not_overwritten() {
    let rules = "[{agent_name: codex, operation: keep}, {agent_name: Codex, operation: keep}]";
    let text = format!(
        "{SOURCE}  events: {{on_enter: [{{type: configure_session, config: {{rules: {rules}}}}}]}}\n"
    );
    assert_eq!(fixed(&text, Remedy::Restore), Err(FixError::Conflict("Target".into())));
}

#[test]
fn a_named_step_has_its_note_resolved_too() {
    let mut scope = FixScope::default();
    scope.step = Some("Done".into());
    let added = Checker::default()
        .fix(&format!("{SOURCE}- {{name: Done, position: 2}}\n"), Remedy::Restore, &scope)
        .unwrap()
        .added;
    assert_eq!(
        json!(added),
        json!([{"workflow": "", "step": "Done", "step_index": 2, "rule": {"agent_name": "Codex", "operation": "restore_original"}}])
    );
}

#[test]
fn a_restore_that_a_move_skips_shields_no_later_step() {
    let rest =
        "  events: {on_turn_complete: [{type: move_to_next}]}\n- {name: Done, position: 2}\n";
    let steps = |trigger| {
        let fixed =
            fixed(&(SOURCE.replace("on_turn_complete", trigger) + rest), Remedy::Restore).unwrap();
        json!([
            Vec::from_iter(fixed.added.iter().map(|addition| &addition.step)),
            Vec::from_iter(fixed.left.iter().map(|left| &left.step))
        ])
    };
    assert_eq!(steps("on_turn_complete"), json!([["Target"], []]));
    // The restore in `Target` runs only for a task that is moved there by hand.
    assert_eq!(steps("on_turn_start"), json!([["Target", "Done"], []]));
}

#[test]
fn no_rule_is_added_after_a_pin_has_switched_the_task_away() {
    let rest = "  agent_profile_id: other\n  events: {on_turn_complete: [{type: move_to_next}]}\n- {name: Done, position: 2}\n";
    let text = format!("{SOURCE}{rest}");
    // Unless the pin is of another agent, a person may pick it, and stay in the original session.
    assert_eq!(fixed(&text, Remedy::Restore).unwrap().added[0].step, "Done");
    let checker = Checker::default().with_profile("other", kandev_rules::Descriptor::new("Claude"));
    let only_codex: kandev_lint::Policy = "agents = ['codex']\nmoves = 'board'".parse().unwrap();
    let result = checker
        .with_policy(only_codex, "")
        .fix(&text, Remedy::Restore, &FixScope::default())
        .unwrap();
    assert_eq!(result.added, []);
    assert_eq!(result.left[0].reason, "`Target` has switched the task to another session");
}

#[test]
fn the_restore_goes_past_an_idle_column_to_the_step_that_prompts() {
    let review = "- {name: Review, position: 2, events: {on_enter: [{type: auto_start_agent}]}}\n";
    let added = fixed(&format!("{SOURCE}{review}"), Remedy::Restore).unwrap().added;
    assert_eq!(
        Vec::from_iter(
            added.iter().map(|addition| (addition.step.as_str(), addition.rule.operation().name()))
        ),
        [("Target", "keep"), ("Review", "restore_original")]
    );
}

#[test]
fn what_a_checker_allows_is_not_fixed() {
    let checker = Checker::default().allowing("carry-forward".parse().unwrap());
    assert_eq!(checker.fix(SOURCE, Remedy::Keep, &FixScope::default()).unwrap().document, SOURCE);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_fix_clears_every_warning_that_it_can_and_in_block_yaml_only_adds_lines(document in strategy::workflow_of_rules(7), remedy in prop::sample::select(&[Remedy::Keep, Remedy::Restore][..])) {
        let yaml = document.to_yaml()?;
        for text in [&json!(document).to_string(), &format!("{:#}", json!(document))] {
            let result = fixed(text, remedy)?;
            prop_assert!(warnings(&result.document) <= result.left.len() && serde_json::from_str::<serde_json::Value>(&result.document).is_ok());
        }
        let result = fixed(&yaml, remedy)?;
        let mut lines = result.document.lines();
        prop_assert!(warnings(&result.document) <= result.left.len() && yaml.lines().all(|old| lines.any(|new| new == old)));

        // Each new rule is needed: without it, its own step is warned of again.
        for addition in &result.added {
            let mut without: Document = result.document.parse()?;
            let workflow = without.workflow_mut(0).unwrap();
            let step = workflow.steps().iter().position(|step| step.name() == addition.step).unwrap();
            workflow.step_mut(step).unwrap().remove_rule(Catalogue::builtin(), addition.rule.agent_name())?;
            prop_assert!(warnings(&without.rewrite(&result.document)?) > warnings(&result.document));
        }
    }
}

#[test]
fn a_typo_in_an_agents_name_is_not_spread_unless_it_is_asked_for() {
    let text = SOURCE.replace("Codex", "cluade");
    let misspelt = FixError::Misspelt { name: "cluade".into(), meant: "claude".into() };
    assert_eq!(fixed(&text, Remedy::Keep), Err(misspelt));
    let suggests = |checker: Checker<'_>| {
        checker.check(&Document::read(&text)).iter().any(|finding| finding.suggestion.is_some())
    };
    assert!(!suggests(Checker::default()));
    assert!(suggests(Checker::default().allowing("unknown-agent".parse().unwrap())));

    let mut scope = FixScope::default();
    scope.family = Some("cluade".into());
    assert_eq!(Checker::default().fix(&text, Remedy::Keep, &scope).unwrap().added.len(), 1);
    assert_eq!(fixed(&SOURCE.replace("Codex", "in-house"), Remedy::Keep).unwrap().added.len(), 1);
}
