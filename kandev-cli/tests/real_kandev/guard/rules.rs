//! With no requirement, a step gets what Kandev skips or misses of its rule.

use serde_json::json;

use super::{assert_ran, lines};
use crate::agents::profile;
use crate::board::Board;
use crate::requests::Creation::{NoSession, Prepared, StartTask, Started, WithoutStarting};
use crate::server::KANDEV;
use crate::task::{Task, side_by_side};

#[test]
#[ignore = "scripts/test kandev"]
fn a_new_task_gets_its_step_s_rule_and_mode_and_one_line_says_so() {
    let board = Board::of("start | go set=gpt-6-luna,max mode=plan | go set=terra");
    let mut task = Task::create(&board, StartTask, profile("turbo"));

    task.follow("say 2");
    assert_ran(&task, "1 gpt-6-luna max plan; 1 gpt-6-luna max plan; 2 terra max plan");
    assert_eq!(
        lines(&task),
        [
            "in 'S1', the model is set to 'gpt-6-luna' in place of 'turbo', and 'mode' is set to 'plan' in place of \
          'default', and 'reasoning_effort' is set to 'max' in place of 'low'."
        ]
    );
}

#[test]
#[ignore = "scripts/test kandev"]
fn a_task_that_waits_gets_its_step_s_rule_when_it_starts() {
    let cases = [
        ("set=gpt-6-luna | go", WithoutStarting, "start 1", "0 gpt-6-luna low; 1 gpt-6-luna low"),
        ("| set=gpt-6-luna", NoSession(0), "1 open say", "1 gpt-6-luna low"),
        ("| go mode=plan", NoSession(0), "1", "1 turbo low plan"),
    ];
    side_by_side(cases, |(words, creation, actions, turns)| {
        assert_ran(&Task::after(&Board::of(words), creation, profile("turbo"), actions), turns);
    });
}

#[test]
#[ignore = "scripts/test kandev"]
fn a_card_that_is_moved_during_a_turn_gets_the_rule() {
    let board = Board::of("go | set=gpt-6-luna,max");
    let mut task = Task::create(&board, Started(0), profile("turbo"));
    task.move_during_turn(1);
    task.say();
    assert_ran(&task, "0 turbo low; 0 turbo low; 1 gpt-6-luna max");
    assert_eq!(lines(&task).len(), 1, "Kandev has applied the rule by itself");
}

#[test]
#[ignore = "scripts/test kandev"]
fn a_restore_behind_an_idle_column_returns_to_the_profile() {
    let cases = [
        ("| go set=gpt-6-luna,max | go restore", Prepared(0), "1 gpt-6-luna max; 2 turbo low"),
        ("| go set=gpt-6-luna,max | go restore", NoSession(0), "1 gpt-6-luna max; 2 turbo low"),
        ("| set=gpt-6-luna,max | go restore", Prepared(0), "2 turbo low"),
    ];
    side_by_side(cases, |(words, creation, turns)| {
        let board = Board::of(words);
        let task = Task::after(&board, creation, profile("turbo"), "1 2 say");
        assert_ran(&task, &format!("{turns}; 2 turbo low"));
    });
}

#[test]
#[ignore = "scripts/test kandev"]
fn an_option_that_a_cheap_model_has_reset_comes_back() {
    // `mini` has no effort `high`. No board pins `gpt-6-luna`, so no import takes the added profile for the usual one.
    let board = Board::of("go | go set=mini | go restore");
    let mut task = Task::create_through(&board, Started(0), profile("gpt-6-luna"), |body| {
        let (mut body, id) = (
            body.clone(),
            KANDEV.add_profile(
                profile("gpt-6-luna"),
                &json!({"config_options": {"reasoning_effort": "high"}}),
            ),
        );
        (body["agent_profile_id"], body["metadata"]["agent_profile_id"]) = (json!(id), json!(id));
        KANDEV.post("/tasks", &body).unwrap()
    });
    task.follow("1 2");
    assert_ran(&task, "0 gpt-6-luna high; 1 mini low; 2 gpt-6-luna high");
}

#[test]
#[ignore = "scripts/test kandev"]
fn a_card_that_comes_back_gets_the_rule_again() {
    // Between its two stays, the session gets no prompt and no call.
    let cases = [
        (
            "| go set=gpt-6-luna | go restore |",
            "1 2 3 2",
            "1 gpt-6-luna low; 2 turbo low; 2 turbo low",
        ),
        (
            "terra: | go set=gpt-6-luna | go pin=opus",
            "1 say=mini 2 1",
            "1 gpt-6-luna low; 1 mini low; 2 opus low; 1 gpt-6-luna low",
        ),
    ];
    side_by_side(cases, |(words, actions, turns)| {
        assert_ran(
            &Task::after(&Board::of(words), WithoutStarting, profile("turbo"), actions),
            turns,
        );
    });
}

#[test]
#[ignore = "scripts/test kandev"]
fn what_the_guard_has_set_outlasts_a_context_reset_and_a_restart() {
    let cases = [
        (
            "go set=terra,max mode=plan | go reset",
            Started(0),
            "1 stop resume say",
            "0 terra max plan; 1 terra max plan; 1 terra max plan",
        ),
        (
            "| go set=terra,max | go restore | go reset",
            Prepared(0),
            "1 2 3 stop resume say",
            "1 terra max; 2 turbo low; 3 turbo low; 3 turbo low",
        ),
    ];
    side_by_side(cases, |(words, creation, actions, turns)| {
        assert_ran(&Task::after(&Board::of(words), creation, profile("turbo"), actions), turns);
    });
}
