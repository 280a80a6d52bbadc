//! A required step runs on a permitted model, or its prompt is held.

use serde_json::json;

use super::{STRONG, assert_ran, lines};
use crate::agents::profile;
use crate::board::{Board, Requirement};
use crate::policy::require;
use crate::requests::Creation::StartTask;
use crate::server::KANDEV;
use crate::task::Task;

#[test]
#[ignore = "scripts/test kandev"]
fn a_card_from_another_board_is_mended() {
    let board = Board::of("gpt-6.2-sol: go | go set=gpt-6-luna // go pin=gpt-6.2-sol");
    require(&board, Requirement { step: 2, model: STRONG }, &[]);
    let task = Task::after(&board, StartTask, profile(STRONG), "1 2");
    assert_ran(&task, "0 gpt-6.2-sol low; 1 gpt-6-luna low; 2 gpt-6.2-sol low");
    let [line] = lines(&task).try_into().unwrap();
    assert!(line.contains("'gpt-6.2-sol' in place of 'gpt-6-luna'"), "{line}");
}

#[test]
#[ignore = "scripts/test kandev"]
fn each_message_that_carries_an_old_pick_is_mended() {
    let board = Board::of("gpt-6.2-sol: go | go set=gpt-6.2-sol");
    require(&board, Requirement { step: 1, model: STRONG }, &[]);
    let task =
        Task::after(&board, StartTask, profile(STRONG), "pick=mini say=mini 1 say=mini say=mini");
    assert_ran(
        &task,
        "0 gpt-6.2-sol low; 0 mini low; 1 gpt-6.2-sol low; 1 gpt-6.2-sol low; 1 gpt-6.2-sol low",
    );
    assert_eq!(lines(&task).len(), 2, "{:#?}", lines(&task));
}

/// A task that has replaced the pin `terra` by `mini`, and has been moved into the second step.
fn with_replaced_pin(board: &Board) -> Task<'_> {
    let mut task = Task::create_through(board, StartTask, profile("turbo"), |body| {
        let [pin, replacement] = ["terra", "mini"].map(|model| KANDEV.profile_id(profile(model)));
        let mut body = body.clone();
        body["workflow_agent_overrides"] = json!({pin: replacement});
        KANDEV.post("/tasks", &body).unwrap()
    });
    task.move_to(1);
    task
}

#[test]
#[ignore = "scripts/test kandev"]
fn a_replaced_pin_is_held_until_the_policy_gets_a_fallback() {
    let board = Board::of("go | go pin=terra then=2 |");
    let requirement = Requirement { step: 1, model: "terra" };
    require(&board, requirement, &[]);
    let mut task = with_replaced_pin(&board);
    assert_ran(&task, "0 turbo low");
    assert_eq!(task.holds(), 1, "{:#?}", task.chat());
    assert_eq!(task.step(), 1, "the card has moved on");
    let why = lines(&task).pop().unwrap();
    assert!(["`S1`", "`mini`", "`terra`", "Pick"].iter().all(|word| why.contains(word)), "{why}");

    require(&board, requirement, &["terra"]);
    task.say();
    assert_ran(&task, "0 turbo low; 1 terra low");
    assert_eq!(task.step(), 2);
}

#[test]
#[ignore = "scripts/test kandev"]
fn a_held_prompt_s_advice_works() {
    let board = Board::of("go | go pin=terra");
    require(&board, Requirement { step: 1, model: "terra" }, &[]);
    let mut task = with_replaced_pin(&board);
    assert_eq!(task.holds(), 1, "{:#?}", task.chat());
    task.follow("pick=terra say");
    assert_ran(&task, "0 turbo low; 1 terra low");
}

#[test]
#[ignore = "scripts/test kandev"]
fn an_edited_policy_counts_from_the_next_prompt() {
    let board = Board::of("go");
    let mut task = Task::create(&board, StartTask, profile("turbo"));
    for model in [STRONG, "terra"] {
        require(&board, Requirement { step: 0, model }, &[model]);
        task.say();
    }
    assert_ran(&task, "0 turbo low; 0 gpt-6.2-sol low; 0 terra low");
}
