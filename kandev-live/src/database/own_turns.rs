//! Makes a log of each task from the engine's own history.

use std::collections::HashMap;

use kandev_host::rows::{self, Row};
use kandev_session::{Event, EventCause, SessionRecord, StoreError};

use super::task_log::{Author, Happening, Listener, Session, StepKey, TaskLog, Turn};
use super::{Database, text};

/// A session's row comes before its events.
const HISTORY: &str = "
    SELECT s.task_id, h.id, h.at, s.id, h.event, NULL
    FROM kandev_workflow_history h JOIN task_sessions s ON s.id = h.session_id
    UNION ALL
    SELECT task_id, 0, started_at, id, metadata, agent_profile_snapshot FROM task_sessions
    WHERE id IN (SELECT session_id FROM kandev_workflow_history)
    ORDER BY 1, 2, 3";

#[derive(Clone)]
struct Reader<L> {
    listener: L,
    task: TaskLog,
    /// By session, the last model that an event has given it, and who did.
    last_changes: HashMap<String, (Option<String>, Option<Author>)>,
}

impl<L: Listener> Reader<L> {
    fn add(&mut self, row: &dyn Row) {
        let (task_id, session_id) = (row.text(0).unwrap_or_default(), text(row, 3));
        if self.task.id != task_id {
            self.finish_task();
            self.task.id = task_id.to_owned();
        }
        if row.integer(1) == Some(0) {
            let record = SessionRecord::parse(&session_id, row.text(4), row.text(5)).ok();
            return self.task.sessions.push(Session {
                id: session_id,
                started_at: row.time(2),
                family: record.as_ref().and_then(|record| record.agent_name().map(str::to_owned)),
                first_model: record.and_then(|record| record.snapshot()?.model.clone()),
                ..Session::default()
            });
        }
        let Some(event) = row.text(4).and_then(|json| serde_json::from_str::<Event>(json).ok())
        else {
            return;
        };
        let step = event.step.clone().map(|step| StepKey::Names(event.workflow.clone(), step));
        if event.cause != EventCause::Prompt {
            if let Some(change) = event.changes.iter().find(|change| change.field == "model") {
                self.last_changes
                    .insert(session_id, (change.to.clone(), author(event.cause, step)));
            }
            return;
        }
        let session = self.task.sessions.iter().find(|session| session.id == session_id);
        let last_change =
            self.last_changes.get(&session_id).filter(|(model, _)| *model == event.model);
        let turn = Turn {
            family: session.and_then(|session| session.family.clone()),
            author: last_change.and_then(|(_, author)| author.clone()),
            session: session_id,
            cost: event.turn_cost().cloned(),
            step,
            model: event.model,
            tokens: event.tokens,
            ..Turn::default()
        };
        self.task.happenings.push((row.time(2), Happening::Turn(Box::new(turn))));
    }

    fn finish_task(&mut self) {
        self.last_changes.clear();
        let task = std::mem::take(&mut self.task);
        if !task.happenings.is_empty() {
            self.listener.hear(task);
        }
    }
}

fn author(cause: EventCause, step: Option<StepKey>) -> Option<Author> {
    match cause {
        EventCause::Rule => step.map(Author::Rule),
        EventCause::Choice => Some(Author::Person),
        EventCause::Drift => Some(Author::Agent),
        EventCause::Enforce => Some(Author::Policy),
        _ => None,
    }
}

impl Database {
    pub(crate) async fn tell_own_tasks<L: Listener>(&self, listener: L) -> Result<L, StoreError> {
        let reader = Reader { listener, task: TaskLog::default(), last_changes: HashMap::new() };
        let mut reader = rows::fold(&self.store, (HISTORY, &[]), reader, Reader::add).await?;
        reader.finish_task();
        Ok(reader.listener)
    }
}
