//! Boards that look right and break their requirement on Kandev, and the recommended board, which holds.

use serde_json::Value;

use crate::agents::profile;
use crate::board::{Board, Requirement};
use crate::requests::Creation;
use crate::task::{Task, side_by_side};
use crate::walk::{BEGINNINGS, walk};

const STRONG: &str = "gpt-6.2-sol";

/// After *Start task* and these moves, the step runs on a weaker model, and a plain `check` has an error that says so.
/// Gives that finding.
fn assert_broken_and_found(words: &str, step: usize, moves: &str, turns: &str) -> Value {
    let (board, requirement) = (Board::of(words), Requirement { step, model: STRONG });
    let task = Task::after(&board, Creation::StartTask, profile("turbo"), moves);
    assert_eq!(task.summary(), turns);
    assert_eq!(task.breaches(requirement).len(), 1);

    let findings = board.findings_under(requirement);
    let Some(finding) = findings.iter().find(|finding| finding["code"] == "unmet-requirement")
    else {
        panic!("`check` passes it: {findings:#?}");
    };
    assert_eq!([&finding["severity"], &finding["step"]], ["error", &board.steps[step].name]);
    assert_eq!(task.surprises(&board.answer("")), [""; 0]);
    finding.clone()
}

#[test]
#[ignore = "scripts/test kandev"]
fn a_drag_skips_the_step_that_sets_the_model_back() {
    let words = "gpt-6.2-sol: go | go set=gpt-6-luna | go set=gpt-6.2-sol | go";
    assert_broken_and_found(
        words,
        3,
        "1 3",
        "0 gpt-6.2-sol low; 1 gpt-6-luna low; 3 gpt-6-luna low",
    );
}

#[test]
#[ignore = "scripts/test kandev"]
fn start_task_passes_over_an_idle_column_and_skips_the_rule() {
    assert_broken_and_found("mini: start | go set=gpt-6.2-sol", 1, "", "1 mini low");
}

#[test]
#[ignore = "scripts/test kandev"]
fn a_card_from_another_workflow_brings_its_model_into_a_pinned_step() {
    let words = "gpt-6.2-sol: go | go set=gpt-6-luna // go pin=gpt-6.2-sol";
    let finding = assert_broken_and_found(
        words,
        2,
        "1 2",
        "0 gpt-6.2-sol low; 1 gpt-6-luna low; 2 gpt-6-luna low",
    );
    assert!(
        finding.to_string().contains("S1"),
        "the finding doesn't name the rule's step: {finding}"
    );
}

#[test]
#[ignore = "scripts/test kandev"]
fn the_recommended_board_has_no_finding_and_holds_however_a_task_comes() {
    let recommended = "gpt-6.2-sol: start | go set=gpt-6.2-sol,high | go set=gpt-6-luna,medium | go set=gpt-6.2-sol,high | keep";
    let requirement = Requirement { step: 3, model: STRONG };
    assert_eq!(Board::of(recommended).findings_under(requirement), [Value::Null; 0]);

    // Cards also come from a workflow with the same default, and from one with a weaker default.
    let board = Board::of(&format!(
        "{recommended} // gpt-6.2-sol: go set=terra,low // terra: go set=gpt-6-luna,max"
    ));
    let findings = board.findings_under(requirement);
    assert!(findings.iter().all(|finding| finding["severity"] != "error"), "{findings:#?}");
    let answer = board.answer("");
    let assert_holds = |task: Task<'_>| {
        assert_eq!(
            task.turns().pop().map(|turn| turn.step),
            Some(requirement.step),
            "{}",
            task.story
        );
        assert_eq!([task.breaches(requirement), task.surprises(&answer)].concat(), [""; 0]);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            side_by_side(BEGINNINGS.into_iter().zip(0..), |(beginning, seed)| {
                assert_holds(walk(&board, beginning, requirement.step, seed).0);
            })
        });
        side_by_side([(5, STRONG), (6, "terra")], |(step, model)| {
            assert_holds(Task::after(&board, Creation::NoSession(step), profile(model), "say 3"));
        });
    });
}
