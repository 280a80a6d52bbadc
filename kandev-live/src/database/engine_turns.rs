//! Makes a log of each task from the engine's own history.

use std::collections::HashMap;

use kandev_host::rows::{self, Query, Row};
use kandev_session::{Event, EventCause, SessionRecord, StoreError};

use super::task_log::{Author, Happening, Listener, Session, StepKey, TaskLog, Turn};
use super::{Database, text};

/// Task by task: a row for each session, with 0 for the event's id, and then the events.
const HISTORY: &str = "
    SELECT s.task_id, h.id, h.at, s.id, h.event, NULL
    FROM kandev_workflow_history h JOIN task_sessions s ON s.id = h.session_id
    UNION ALL
    SELECT task_id, 0, started_at, id, metadata, agent_profile_snapshot FROM task_sessions
    WHERE id IN (SELECT session_id FROM kandev_workflow_history)
    ORDER BY 1, 2, 3";

// The columns of `HISTORY`.
const TASK_ID: usize = 0;
const EVENT_ID: usize = 1;
const TIME: usize = 2;
const SESSION_ID: usize = 3;
/// An event, or a session's metadata.
const JSON: usize = 4;
const PROFILE_SNAPSHOT: usize = 5;

/// The model that an event has given a session, and who did that.
#[derive(Clone)]
struct ModelChange {
    model: Option<String>,
    author: Option<Author>,
}

/// Gathers rows into a log, and hands that to the listener when the next task begins.
#[derive(Clone)]
struct Reader<L> {
    listener: L,
    task: TaskLog,
    /// By session.
    last_changes: HashMap<String, ModelChange>,
}

impl<L: Listener> Reader<L> {
    fn add(&mut self, row: &dyn Row) {
        let task_id = row.text(TASK_ID).unwrap_or_default();
        if self.task.id != task_id {
            self.finish_task();
            self.task.id = task_id.to_owned();
        }
        if row.integer(EVENT_ID) == Some(0) {
            self.add_session(row);
        } else {
            self.add_event(row);
        }
    }

    fn add_session(&mut self, row: &dyn Row) {
        let id = text(row, SESSION_ID);
        let record = SessionRecord::parse(&id, row.text(JSON), row.text(PROFILE_SNAPSHOT)).ok();
        self.task.sessions.push(Session {
            id,
            started_at: row.time(TIME),
            family: record.as_ref().and_then(|record| record.agent_name().map(str::to_owned)),
            first_model: record.and_then(|record| record.snapshot()?.model.clone()),
            ..Session::default()
        });
    }

    fn add_event(&mut self, row: &dyn Row) {
        let Some(json) = row.text(JSON) else { return };
        let Ok(event) = serde_json::from_str::<Event>(json) else { return };
        let session_id = text(row, SESSION_ID);
        let step = event.step.clone().map(|step| StepKey::Names(event.workflow.clone(), step));
        if event.cause != EventCause::Prompt {
            if let Some(change) = event.changes.iter().find(|change| change.field == "model") {
                let change =
                    ModelChange { model: change.to.clone(), author: author(event.cause, step) };
                self.last_changes.insert(session_id, change);
            }
            return;
        }
        let session = self.task.sessions.iter().find(|session| session.id == session_id);
        let last_change =
            self.last_changes.get(&session_id).filter(|change| change.model == event.model);
        let turn = Turn {
            family: session.and_then(|session| session.family.clone()),
            author: last_change.and_then(|change| change.author.clone()),
            session: session_id,
            cost: event.turn_cost().cloned(),
            step,
            model: event.model,
            tokens: event.tokens,
            ..Turn::default()
        };
        self.task.happenings.push((row.time(TIME), Happening::Turn(Box::new(turn))));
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
    pub(crate) async fn tell_engine_tasks<L: Listener>(
        &self,
        listener: L,
    ) -> Result<L, StoreError> {
        let reader = Reader { listener, task: TaskLog::default(), last_changes: HashMap::new() };
        let mut reader =
            rows::fold(&self.store, Query::new(HISTORY, &[]), reader, Reader::add).await?;
        reader.finish_task();
        Ok(reader.listener)
    }
}
