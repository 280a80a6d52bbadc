//! The statements that read, and what their rows mean.

use std::time::SystemTime;

use deadpool_postgres::tokio_postgres::Row;
use deadpool_postgres::tokio_postgres::types::{FromSql, Type};
use kandev_session::{Recorded, SessionRecord, StoreError};

use super::server::failed;
use crate::TaskSummary;
use crate::database::{self, Stored};

// Year 1 is Go's zero time. The join supplies the two columns that a host without
// session routing may lack, and else matches nothing.
pub(super) const SESSIONS: &str = "
    SELECT id, metadata, agent_profile_snapshot,
           CASE WHEN started_at > '0002-01-01' AND isfinite(started_at) THEN started_at END,
           is_passthrough <> 0, is_primary <> 0, state
    FROM task_sessions NATURAL LEFT JOIN (SELECT NULL::int AS is_primary, NULL::text AS state) absent
    WHERE task_id = $1";
pub(super) const METADATA: &str = "SELECT metadata FROM task_sessions WHERE id = $1";
pub(super) const TASKS: &str = r#"
    SELECT task_id, count(*), max(updated_at) FILTER (WHERE updated_at > '0002-01-01' AND isfinite(updated_at))
    FROM task_sessions GROUP BY task_id ORDER BY task_id COLLATE "C""#;
pub(super) const HISTORY: &str = "
    SELECT CASE WHEN isfinite(at) THEN at END, session_id, event FROM kandev_workflow_history
    WHERE session_id IN (SELECT id FROM task_sessions WHERE task_id = $1) ORDER BY id";
pub(super) const TABLE: &str = "SELECT WHERE to_regclass($1::text) IS NOT NULL";

fn get<'a, T: FromSql<'a>>(row: &'a Row, column: usize) -> Result<T, StoreError> {
    row.try_get(column).map_err(failed)
}

pub(super) fn sessions(rows: &[Row]) -> Result<Vec<SessionRecord>, StoreError> {
    let session = |row| {
        let mut record = SessionRecord::parse(get(row, 0)?, get(row, 1)?, get(row, 2)?)?;
        record.started_at = get(row, 3)?;
        record.is_passthrough = get::<Option<bool>>(row, 4)?.unwrap_or_default();
        record.is_primary = get::<Option<bool>>(row, 5)?.unwrap_or_default();
        record.state = get::<Option<&str>>(row, 6)?.unwrap_or_default().into();
        Ok(record)
    };
    rows.iter().map(session).collect()
}

pub(super) fn stored(rows: &[Row]) -> Result<Stored, StoreError> {
    Ok(Stored(rows.first().map(|row| get(row, 0)).transpose()?))
}

pub(super) fn task(row: &Row) -> Result<TaskSummary, StoreError> {
    let sessions = get::<i64>(row, 1)?.try_into().map_err(failed)?;
    Ok(TaskSummary { id: get(row, 0)?, sessions, updated_at: get(row, 2)? })
}

pub(super) fn recorded(row: &Row) -> Result<Recorded, StoreError> {
    database::recorded(get(row, 0)?, get(row, 1)?, get(row, 2)?)
}

impl crate::rows::Row for Row {
    fn text(&self, column: usize) -> Option<&str> {
        self.try_get(column).ok()?
    }

    fn integer(&self, column: usize) -> Option<i64> {
        match *self.columns().get(column)?.type_() {
            Type::INT4 => self.try_get::<_, Option<i32>>(column).ok()?.map(i64::from),
            Type::BOOL => self.try_get::<_, Option<bool>>(column).ok()?.map(i64::from),
            _ => self.try_get(column).ok()?,
        }
    }

    fn time(&self, column: usize) -> Option<SystemTime> {
        // Go's zero time is in the year 1.
        self.try_get::<_, Option<SystemTime>>(column)
            .ok()?
            .filter(|&time| time >= SystemTime::UNIX_EPOCH)
    }
}
