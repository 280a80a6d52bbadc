//! A Kandev whose profiles all have the guard. The suite runs these with `KANDEV_TEST_GUARD` set.

mod picks;
mod random;
mod requirements;
mod rules;

use crate::server::{KANDEV, poll};
use crate::task::Task;

const STRONG: &str = "gpt-6.2-sol";

/// What the guard has written in the task's chats, from its name to the end of the line.
fn lines(task: &Task<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for line in task.chat().join("\n").lines() {
        if let Some((_, words)) = line.split_once("kandev-workflow: ") {
            lines.push(words.trim_end_matches('`').to_owned());
        }
    }
    lines
}

/// The agent's log has these turns, Kandev's usage rows have their models, and its selector has the last one's.
#[track_caller]
fn assert_ran(task: &Task<'_>, turns: &str) {
    let label = format!("{}: {} ({}): {:#?}", task.board.label, task.story, task.id, lines(task));
    assert_eq!(task.summary(), turns, "{label}");

    let models = Vec::from_iter(task.turns().into_iter().map(|turn| turn.settings.model));
    let sql = "SELECT model FROM task_usage_events WHERE task_id = $1 ORDER BY occurred_at, id";
    let booked = || KANDEV.query(sql, &task.id).concat();
    // Kandev books a turn's usage just after its end.
    poll(10, || (booked().len() == models.len()).then_some(()));
    assert_eq!(booked(), models, "the usage rows of {label}");

    // The selector is that of the session which the chat shows, and that may have had no turn.
    let (last, session) = (task.turns().pop().unwrap(), task.session().unwrap());
    if last.conversation.contains(&session.id) {
        let stored = KANDEV.get(&format!("/task-sessions/{}", session.id));
        let shown = &stored["session"]["metadata"]["acp_model_state"]["current_model_id"];
        assert_eq!(*shown, last.settings.model, "the selector of {label}");
    }
}
