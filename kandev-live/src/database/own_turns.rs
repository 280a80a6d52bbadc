//! Reads the turns in the engine's own history.

use kandev_host::rows::{self, Row};
use kandev_session::{Event, EventCause, SessionRecord, StoreError};

use super::happenings::{Happening, Listener, StepKey, Turn};
use super::{Database, text};

/// A session's row comes before its events.
const HISTORY: &str = "
    SELECT s.task_id, h.id, h.at, s.id, h.event, s.agent_profile_snapshot
    FROM kandev_workflow_history h JOIN task_sessions s ON s.id = h.session_id
    UNION ALL
    SELECT task_id, 0, started_at, id, metadata, agent_profile_snapshot FROM task_sessions
    WHERE id IN (SELECT session_id FROM kandev_workflow_history)
    ORDER BY 1, 2, 3";

fn add(listener: &mut impl Listener, row: &dyn Row) {
    let (task, id) = (row.text(0).unwrap_or_default(), text(row, 3));
    if row.integer(1) == Some(0) {
        let record = SessionRecord::parse(&id, row.text(4), row.text(5)).ok();
        let model = record.and_then(|record| record.snapshot()?.model.clone());
        return listener.hear(
            task,
            row.time(2),
            Happening::Session { id, profile_id: None, model },
        );
    }
    let event = row.text(4).and_then(|text| serde_json::from_str::<Event>(text).ok());
    let Some(event) = event.filter(|event| event.cause == EventCause::Prompt) else { return };
    let turn = Turn {
        family: SessionRecord::parse(&id, None, row.text(5))
            .ok()
            .and_then(|own| own.agent_name().map(str::to_owned)),
        session: id,
        cost: event.turn_cost().cloned(),
        step: event.step.map(|step| StepKey::Names(event.workflow, step)),
        model: event.model,
        tokens: event.tokens,
        ..Turn::default()
    };
    listener.hear(task, row.time(2), Happening::Turn(turn));
}

impl Database {
    pub(crate) async fn tell_own_turns<L: Listener>(&self, listener: L) -> Result<L, StoreError> {
        rows::fold(&self.store, (HISTORY, &[]), listener, add).await
    }
}
