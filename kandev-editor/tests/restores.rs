//! The button "Restore original", on random boards.
#![cfg(test)]

use std::collections::BTreeSet;

use kandev_editor::{Context, Edit, Editor, OperationKind};
use kandev_lint::{Checker, FixScope, Remedy};
use kandev_rules::{Document, Severity};
use kandev_testkit::strategy;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

/// Each warning of a step, by its code and its family.
fn warnings(editor: &Editor, step: usize) -> BTreeSet<(&'static str, Option<String>)> {
    let findings = editor.check(&json!(editor.document()).to_string()).into_iter();
    findings
        .filter(|finding| finding.step == Some(step) && finding.severity >= Severity::Warning)
        .map(|finding| (finding.code, finding.family))
        .collect()
}

/// A board whose default profile has every value that a rule may set.
fn with_known_default() -> impl Strategy<Value = Document> {
    strategy::workflow_of_rules(6).prop_map(|document| {
        let mut export = json!(document);
        export["version"] = json!(3);
        export["workflows"][0]["agent_profile"] =
            json!({"agent_name": "Codex", "model": "other", "config_options": {"effort": "low", "speed": "low"}});
        Document::read_value(&export).into_document().unwrap()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn it_is_offered_where_it_brings_no_warning_and_writes_what_fix_does(
        document in prop_oneof![strategy::workflow_of_rules(6), strategy::workflow(6), with_known_default()],
    ) {
        let text = json!(document).to_string();
        let editor = Editor::new(document, 0, Context::default()).unwrap();
        for (index, step) in editor.workflow().steps().iter().enumerate() {
            for notice in editor.view(index).unwrap().notices {
                let Some(family) = notice.resolves else { continue };
                let mut pressed = editor.clone();
                let restore = Edit::Resolve { family: family.id.clone(), operation: OperationKind::RestoreOriginal };
                pressed.apply(index, &restore).unwrap();
                let holds = warnings(&pressed, index).is_subset(&warnings(&editor, index));
                prop_assert_eq!(notice.can_restore, holds, "{} in {}", family.id, step.name());

                let mut scope = FixScope::default();
                scope.workflow = Some(editor.workflow().name().to_owned());
                scope.step = Some(step.name().to_owned());
                scope.family = Some(family.id);
                let fixed = Checker::default().fix(&text, Remedy::Restore, &scope).unwrap();
                let advised = fixed.added.iter().find(|addition| addition.step_index == index).unwrap();
                let written = pressed.step(index).unwrap().rules().unwrap().as_slice().last().unwrap();
                prop_assert_eq!(written.operation(), advised.rule.operation());
            }
        }
    }
}
