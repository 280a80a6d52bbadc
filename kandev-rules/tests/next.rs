//! Which step comes next.
#![cfg(test)]

use kandev_rules::{Document, MoveGuard, Via, Workflow};
use serde_json::{Value, json};

/// Stored steps `a`, `b` and `c`, where `b` has these keys.
fn board(mut middle: Value) -> Document {
    (middle["id"], middle["name"], middle["position"]) = (json!("b"), json!("B"), json!(5));
    let steps = json!([{"id": "c", "name": "C", "position": 9}, middle, {"id": "a", "name": "A", "position": -1}]);
    steps.to_string().parse().unwrap()
}

fn completing(actions: Value) -> Document {
    board(json!({"events": {"on_turn_complete": actions}}))
}

fn next(
    workflow: &Workflow,
    from: usize,
    holds: impl FnMut(MoveGuard<'_>) -> bool,
) -> Option<&str> {
    let next = workflow.next_step(from, "on_turn_complete", holds).unwrap()?;
    let step = &workflow.steps()[next.step];
    Some(step.id().unwrap_or(step.name()))
}

#[test]
fn the_example_s_review_goes_by_its_reviewers() {
    let document: Document = include_str!("../../examples/escalate-on-rework.yml").parse().unwrap();
    let decided = |reached: &str| {
        let holds = |guard: MoveGuard<'_>| {
            guard == MoveGuard::Quorum { role: "reviewer", threshold: reached }
        };
        next(&document.workflows()[0], 2, holds)
    };
    assert_eq!(
        ["all_approve", "any_reject", ""].map(decided),
        [Some("Done"), Some("Rework"), None]
    );
}

#[test]
fn the_first_eligible_move_wins() {
    let quorum = json!({"role": "reviewer", "threshold": "all_decide"});
    let cases = [
        (json!({}), Some("c")),
        (json!({"requires_approval": true}), Some("a")),
        (json!({"requires_approval": "true"}), Some("c")),
        (json!({"if": {"wait_for_quorum": quorum}}), Some("a")),
        (json!({"wait_for_quorum": quorum}), Some("a")),
        (json!({"if": {"wait_for_quorum": {"role": "reviewer", "threshold": ""}}}), Some("c")),
    ];
    for (config, expected) in cases {
        let document = completing(
            json!([{"type": "move_to_next", "config": config}, {"type": "move_to_previous"}]),
        );
        assert_eq!(next(&document.workflows()[0], 1, |_| false), expected, "{config}");
    }
    let to_itself = completing(
        json!([{"type": "move_to_step", "config": {"step_id": "b"}}, {"type": "move_to_next"}]),
    );
    assert_eq!(next(&to_itself.workflows()[0], 1, |_| true), None);
}

#[test]
fn a_signal_is_waited_for_and_the_trigger_gives_the_way_of_arriving() {
    let moves = json!([{"type": "move_to_next"}]);
    let events = json!({"on_turn_complete": moves, "on_turn_start": moves, "on_comment": moves});
    let document = board(json!({"auto_advance_requires_signal": true, "events": events}));
    let workflow = &document.workflows()[0];
    assert_eq!(next(workflow, 1, |guard| guard == MoveGuard::Signal), Some("c"));
    let via = |trigger| workflow.next_step(1, trigger, |_| false).unwrap().map(|next| next.via);
    let triggers = ["on_turn_complete", "on_turn_start", "on_comment", "on_heartbeat"];
    assert_eq!(triggers.map(via), [None, Some(Via::TurnStart), Some(Via::Event), None]);
}

#[test]
fn an_approval_ignores_guards_and_moves_backwards_only_by_name() {
    let approved = |actions| {
        let next = completing(actions).workflows()[0].step_after_approval(1).unwrap();
        next.map(|next| next.step)
    };
    let guarded =
        json!({"type": "move_to_step", "config": {"step_id": "a", "requires_approval": true}});
    assert_eq!(approved(json!([{"type": "move_to_previous"}, guarded])), Some(2));
    assert_eq!(approved(json!([{"type": "move_to_previous"}])), None);
    assert_eq!(approved(json!([])), Some(0));
    assert_eq!(approved(json!([{"type": "move_to_step"}, {"type": "move_to_next"}])), Some(0));
}

#[test]
fn a_broken_move_is_in_the_warnings_and_is_an_error_when_it_is_due() {
    for config in [json!({}), json!({"step_id": "gone"})] {
        let document = completing(
            json!([{"type": "move_to_step", "config": config}, {"type": "move_to_next"}]),
        );
        assert_eq!(document.warnings().len(), 1);
        let broken =
            document.workflows()[0].next_step(1, "on_turn_complete", |_| true).unwrap_err();
        assert_eq!(
            broken.to_string(),
            "step `B`: action 1 of `on_turn_complete` names no step of the workflow"
        );
    }
}
