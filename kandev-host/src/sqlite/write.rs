//! The statements that write.

use std::thread;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use kandev_session::{NewRow, StoreError, Switch};
use rusqlite::{Connection, ErrorCode, Params, TransactionBehavior, ffi, named_params, params};

use super::{read, time};
use crate::database::{CREATE_TABLE, NewSession, PATIENCE, Write, must_change};

const PATCH: &str = include_str!("patch.sql");
const SNAPSHOT: &str = include_str!("snapshot.sql");
const CREATE_HISTORY: &str = include_str!("history.sql");
const APPEND: &str = "INSERT INTO kandev_workflow_history (session_id, at, event) VALUES (?, ?, ?)";
const STARTS: &str = "SELECT CAST(started_at AS TEXT) FROM task_sessions WHERE task_id = ?";
const INSERT: &str = "
    INSERT INTO task_sessions (id, task_id, metadata, agent_profile_snapshot, is_primary, started_at, updated_at)
    VALUES (?, ?, ?, ?, ?, ?, ?)";
const DEMOTE: &str = "
    UPDATE task_sessions SET is_primary = 0, updated_at = ?3
    WHERE task_id = ?1 AND id <> ?2 AND is_primary <> 0";
const PROMOTE: &str =
    "UPDATE task_sessions SET is_primary = 1, updated_at = ?3 WHERE task_id = ?1 AND id = ?2";
const FINISH: &str =
    "UPDATE task_sessions SET state = 'COMPLETED', updated_at = ?3 WHERE task_id = ?1 AND id = ?2";

/// Creates the table where there is none, and returns whether the database has a write-ahead log.
pub(super) fn prepare(connection: &mut Connection) -> rusqlite::Result<bool> {
    // A write is on the disk when it returns.
    connection.pragma_update(None, "synchronous", "FULL")?;
    connection.pragma_update(None, "foreign_keys", true)?;
    if !connection.table_exists(None, "task_sessions")? {
        // This switch can report a busy database without waiting for it.
        let start = Instant::now();
        while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
            let is_busy = error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
            if !is_busy || start.elapsed() > PATIENCE {
                return Err(error);
            }
            thread::sleep(Duration::from_millis(5));
        }
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(CREATE_TABLE)?;
        transaction.commit()?;
    }
    connection.pragma_query_value(None, "journal_mode", |row| Ok(row.get_ref(0)? == "wal".into()))
}

/// Does all of `work` or none of it, while nobody else writes.
fn exclusively<T>(
    connection: &mut Connection,
    work: impl FnOnce(&Connection) -> Result<T, StoreError>,
) -> Result<T, StoreError> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate);
    let transaction = transaction.map_err(StoreError::backend)?;
    let result = work(&transaction)?;
    transaction.commit().map_err(StoreError::backend)?;
    Ok(result)
}

/// Returns whether a row changed.
fn execute(connection: &Connection, sql: &str, values: impl Params) -> Result<bool, StoreError> {
    let changed = connection.prepare_cached(sql).and_then(|mut update| update.execute(values));
    Ok(changed.map_err(StoreError::backend)? > 0)
}

pub(super) fn create_history(connection: &mut Connection) -> Result<(), StoreError> {
    exclusively(connection, |connection| {
        connection.execute_batch(CREATE_HISTORY).map_err(StoreError::backend)
    })
}

/// Runs one of the two updates of `metadata`, and returns whether it changed the row.
fn update(connection: &Connection, sql: &str, id: &str, value: &str) -> Result<bool, StoreError> {
    if execute(connection, sql, named_params! {":id": id, ":value": value, ":now": time::now()})? {
        return Ok(true);
    }
    read::stored(connection, id)?.record(id).map(|_| false)
}

fn patch(connection: &Connection, id: &str, write: &Write) -> Result<(), StoreError> {
    must_change(update(connection, PATCH, id, &write.merge_patch)?)?;
    for event in &write.events {
        execute(connection, APPEND, [id, &time::now(), event])?;
    }
    Ok(())
}

pub(super) fn save(connection: &mut Connection, id: &str, write: &Write) -> Result<(), StoreError> {
    if write.events.is_empty() {
        // A single statement is a transaction of its own.
        return patch(connection, id, write);
    }
    exclusively(connection, |connection| patch(connection, id, write))
}

pub(super) fn snapshot(connection: &Connection, id: &str, json: &str) -> Result<bool, StoreError> {
    update(connection, SNAPSHOT, id, json)
}

/// The start time of each of the task's sessions.
fn starts(connection: &Connection, task_id: &str) -> Result<Vec<Option<Timestamp>>, StoreError> {
    read::rows(connection, STARTS, [task_id], |row| {
        Ok(row.get(0).ok().and_then(|text: String| time::parse(&text).ok()?))
    })
}

fn insert(connection: &Connection, new: &NewSession<'_>) -> Result<(), StoreError> {
    let NewSession { task_id, id, metadata, profile_snapshot, is_primary } = new;
    // Another writer's clock may be ahead of ours.
    let latest = starts(connection, task_id)?.into_iter().flatten().max();
    let after = latest.and_then(|time| time.checked_add(SignedDuration::from_micros(1)).ok());
    let now = Timestamp::now();
    let (started_at, now) = (time::format(after.unwrap_or(now).max(now)), time::format(now));
    let values = params![id, task_id, metadata, profile_snapshot, is_primary, started_at, now];
    connection.execute(INSERT, values).map(drop).map_err(|error| {
        let code = error.sqlite_extended_error_code();
        let has_task = || connection.prepare("SELECT 1 FROM tasks WHERE id = ?")?.exists([task_id]);
        if code == Some(ffi::SQLITE_CONSTRAINT_FOREIGNKEY) && has_task() == Ok(false) {
            return StoreError::UnknownTask((*task_id).to_owned());
        }
        StoreError::backend(error)
    })
}

pub(super) fn add_session(
    connection: &mut Connection,
    task_id: &str,
    id: &str,
    agent: &str,
) -> Result<(), StoreError> {
    exclusively(connection, |connection| {
        if read::stored(connection, id)?.0.is_some() {
            return Ok(());
        }
        let is_first = starts(connection, task_id)?.is_empty();
        insert(connection, &NewSession::of_agent(task_id, id, agent, is_first))
    })
}

pub(super) fn add_helper(
    connection: &mut Connection,
    task_id: &str,
    id: &str,
    row: &NewRow,
) -> Result<(), StoreError> {
    exclusively(connection, |connection| insert(connection, &NewSession::of_row(task_id, id, row)))
}

pub(super) fn switch(
    connection: &mut Connection,
    switch: &Switch,
    write: &Write,
) -> Result<bool, StoreError> {
    let Switch { task_id, session_id, finished, .. } = switch;
    exclusively(connection, |connection| {
        if !switch.is_current(&read::sessions(connection, task_id)?) {
            return Ok(false);
        }
        if let Some(new) = NewSession::of_switch(switch) {
            insert(connection, &new)?;
        }
        let now = time::now();
        execute(connection, DEMOTE, [task_id, session_id, &now])?;
        if !execute(connection, PROMOTE, [task_id, session_id, &now])? {
            return Err(StoreError::UnknownSession(session_id.clone()));
        }
        if let Some(finished) = finished {
            execute(connection, FINISH, [task_id, finished, &now])?;
        }
        patch(connection, session_id, write).map(|()| true)
    })
}
