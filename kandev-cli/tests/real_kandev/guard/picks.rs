//! Where no requirement forbids it, a person's pick in the chat stands.

use super::{assert_ran, lines};
use crate::agents::{self, profile};
use crate::board::Board;
use crate::requests::Creation::{Prepared, Started};
use crate::task::{Task, side_by_side};

#[test]
#[ignore = "scripts/test kandev"]
fn a_pick_stands_until_the_next_rule() {
    let board = Board::of("go set=gpt-6-luna,max | go | go set=gpt-6-luna");
    let task = Task::after(&board, Started(0), profile("turbo"), "pick=terra say 1 2 say=turbo");
    assert_ran(&task, "0 gpt-6-luna max; 0 terra max; 1 terra max; 2 gpt-6-luna max; 2 turbo max");
    assert_eq!(lines(&task).len(), 1, "only the first rule was Kandev's to miss");
}

#[test]
#[ignore = "scripts/test kandev"]
fn a_pick_stands_after_a_context_reset() {
    let board = Board::of("go set=gpt-6-luna,max | go reset");
    let task = Task::after(&board, Started(0), profile("turbo"), "pick=terra 1");
    assert_ran(&task, "0 gpt-6-luna max; 1 terra max");
    assert_eq!(task.conversations(), 2);
}

#[test]
#[ignore = "scripts/test kandev"]
fn a_pick_stands_after_a_restart_of_the_agent() {
    // Kandev also ends the agent of a session that the task leaves.
    let cases = [
        ("pick=terra stop resume say", "0 terra max"),
        ("pick=terra 1 2", "1 opus low; 2 terra max"),
    ];
    let board = Board::of("go set=gpt-6-luna,max | go pin=opus | go initial");
    side_by_side(cases, |(actions, turns)| {
        let task = Task::after(&board, Started(0), profile("turbo"), actions);
        assert_ran(&task, &format!("0 gpt-6-luna max; {turns}"));
        assert_eq!(agents::starts(&task.session().unwrap().id), 2);
    });
}

#[test]
#[ignore = "scripts/test kandev"]
fn a_pick_of_what_kandev_would_restore_stands() {
    // Kandev's snapshot has `terra`. It sends that only for the card that isn't moved during a turn.
    let board = Board::of("| go set=terra | restore");
    side_by_side([false, true], |is_during_turn| {
        let mut task = Task::after(&board, Prepared(0), profile("turbo"), "1");
        if is_during_turn {
            task.move_during_turn(2)
        } else {
            task.follow("say 2")
        }
        task.follow("say pick=terra say");
        assert_ran(&task, "1 terra low; 1 terra low; 2 turbo low; 2 terra low");
    });
}

#[test]
#[ignore = "scripts/test kandev"]
fn an_agent_s_task_keeps_its_creator_s_model() {
    let board = Board::of("go | go set=gpt-6-luna,max");
    let creator = Task::after(&board, Started(0), profile("turbo"), "1");
    let task = creator.create_by_agent(None).unwrap();
    assert_ran(&task, "0 gpt-6-luna max");
    assert_eq!(lines(&task), [""; 0]);
}

#[test]
#[ignore = "scripts/test kandev"]
fn a_pick_stands_that_comes_while_no_agent_runs() {
    // The picked model is also that of another step's rule.
    let board = Board::of("set=gpt-6-luna | set=terra");
    let cases = [
        ("pick=terra say", "0 terra low"),
        ("1 0 pick=terra say", "0 terra low"),
        ("say stop 1 0 pick=terra resume say", "0 gpt-6-luna low; 0 terra low"),
    ];
    side_by_side(cases, |(actions, turns)| {
        assert_ran(&Task::after(&board, Prepared(0), profile("turbo"), actions), turns);
    });
}
