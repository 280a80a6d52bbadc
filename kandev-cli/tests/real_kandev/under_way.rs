//! Tasks that are under way while their board is changed.

use crate::agents::profile;
use crate::board::Board;
use crate::command::run;
use crate::requests::Creation;
use crate::task::{Task, side_by_side};

#[test]
#[ignore = "needs scripts/test kandev"]
fn after_undo_no_task_keeps_a_rules_model_or_mode() {
    let board = Board::apart("go pin=opus | go pin=haiku mode=auto | go pin=opus");
    let folder = tempfile::tempdir().unwrap();
    let told = run(&folder, &board, "migrate URL --workflow BOARD --yes").2;
    let undo =
        told.split("kandev-workflow undo ").nth(1).unwrap_or_else(|| panic!("{told}")).trim();
    // The second task's agent isn't running.
    let tasks = side_by_side(["1", "1 stop"], |moves| {
        Task::after(&board, Creation::StartTask, profile("opus"), moves)
    });

    let (code, _, told) = run(&folder, &board, &format!("undo {undo}"));
    assert!(
        code == 2 && told.matches("model `haiku` → `opus`, mode `auto` → `default`").count() == 2,
        "{told}"
    );
    let (code, _, told) = run(&folder, &board, &format!("undo {undo} --yes"));
    assert!(code == 0 && told.matches("is set right").count() == 2, "{told}");
    side_by_side(tasks.into_iter().zip(["2", "resume 2"]), |(mut task, moves)| {
        task.follow(moves);
        assert_eq!(task.summary(), "0 opus low; 1 haiku low auto; 2 opus low");
    });
}

#[test]
#[ignore = "needs scripts/test kandev"]
fn after_replace_no_task_goes_on_with_the_retired_model() {
    let board = Board::apart("gpt-6.2-sol: go | go set=retired | go pin=retired");
    let tasks = side_by_side(["1", "2"], |moves| {
        Task::after(&board, Creation::StartTask, profile("turbo"), moves)
    });
    let line = "replace URL --family kimi --model retired --with mini --yes";
    let (code, _, told) = run(&tempfile::tempdir().unwrap(), &board, line);
    assert!(told.matches("is set right").count() == 2, "{code}: {told}");
    let turns = side_by_side(tasks, |mut task| {
        task.follow("say 0 2");
        task.summary()
    });
    assert_eq!(turns[0], "0 gpt-6.2-sol low; 1 retired low; 1 mini low; 0 mini low; 2 mini low");
    assert_eq!(
        turns[1],
        "0 gpt-6.2-sol low; 2 retired low; 2 mini low; 0 gpt-6.2-sol low; 2 mini low"
    );
}
