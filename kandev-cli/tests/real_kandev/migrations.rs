//! Boards before and after `migrate`, compared by what the agents logged.

use crate::board::Board;
use crate::command::printed;
use crate::requests::Creation;
use crate::task::{Task, side_by_side};
use crate::words::export;

/// A board, the moves of a task, and its conversations before and after.
const CASES: [(&str, &str, [usize; 2]); 4] = [
    ("go pin=opus|go pin=haiku|go pin=opus", "1 2 1 0 2", [2, 1]),
    ("go pin=opus|go pin=haiku then=2|go pin=sonnet|go pin=terra", "1 3 0 1", [4, 2]),
    ("go pin=opus mode=plan|go pin=haiku mode=auto|go pin=sonnet mode=plan", "1 2 1", [3, 1]),
    // The reset would empty a shared conversation, so that pin must stay.
    ("go pin=opus|go pin=sonnet|go pin=haiku reset|go pin=sonnet", "1 2 3 0", [3, 2]),
];

#[test]
#[ignore = "needs scripts/test kandev"]
fn a_migrated_board_prompts_as_it_did_in_fewer_conversations() {
    side_by_side(CASES, |(words, moves, conversations)| {
        let boards = [
            Board::of(words),
            Board::import(
                words,
                serde_json::from_str(&printed("migrate", &export(words).to_string())).unwrap(),
            ),
        ];
        let logs = side_by_side(&boards, |board| {
            let task =
                Task::after(board, Creation::Started(0), board.first_profile().unwrap(), moves);
            (task.summary(), task.conversations())
        });
        assert_eq!(logs[0].0, logs[1].0, "{words}");
        assert_eq!([logs[0].1, logs[1].1], conversations, "{words}: {}", logs[0].0);
    });
}
