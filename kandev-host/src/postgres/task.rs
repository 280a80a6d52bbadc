//! The transactions that add to a task's sessions, or move it among them.

use deadpool_postgres::tokio_postgres::Client;
use deadpool_postgres::tokio_postgres::error::SqlState;
use kandev_session::{NewRow, StoreError, Switch};

use super::rows;
use super::server::{Fault, query};
use super::update::Update;
use crate::database::{NewSession, must_change};

/// Locks a name until the transaction ends.
pub(super) const LOCK_NAME: &str =
    "SELECT FROM pg_advisory_xact_lock(hashtextextended('kandev-workflow ' || $1, 0))";
/// Gives a row if there is a `tasks` table to lock. Another program's may have other ids, or be closed to us.
const TASKS_TABLE: &str = "
    SELECT FROM pg_attribute
    WHERE attrelid = to_regclass('tasks') AND attname = 'id' AND atttypid IN ('text'::regtype, 'varchar'::regtype)
      AND (has_any_column_privilege(attrelid, 'UPDATE') OR EXISTS (
        SELECT FROM pg_constraint WHERE conrelid = 'task_sessions'::regclass AND confrelid = attrelid))";
const LOCK_ROW: &str = "SELECT FROM tasks WHERE id = $1 FOR UPDATE";
const ANY_SESSION: &str = "SELECT FROM task_sessions WHERE task_id = $1 LIMIT 1";
// Another writer's clock may be ahead of the server's.
const INSERT: &str = "
    INSERT INTO task_sessions (id, task_id, metadata, agent_profile_snapshot, is_primary, started_at, updated_at)
    SELECT $1, $2, $3, $4, $5::integer,
           greatest(clock_timestamp() AT TIME ZONE 'UTC', max(started_at) + interval '1 microsecond'),
           clock_timestamp() AT TIME ZONE 'UTC'
    FROM task_sessions WHERE task_id = $2 AND isfinite(started_at)
    ON CONFLICT (id) DO NOTHING RETURNING id";
const DEMOTE: &str = "
    UPDATE task_sessions SET is_primary = 0, updated_at = now() AT TIME ZONE 'UTC'
    WHERE task_id = $1 AND id <> $2 AND is_primary <> 0";
const PROMOTE: &str =
    "UPDATE task_sessions SET is_primary = 1 WHERE task_id = $1 AND id = $2 RETURNING id";
const FINISH: &str = "
    UPDATE task_sessions SET state = 'COMPLETED', updated_at = now() AT TIME ZONE 'UTC'
    WHERE task_id = $1 AND id = $2";

/// A task that nobody else can add a session to until the transaction ends.
pub(super) struct LockedTask<'a> {
    client: &'a Client,
    id: &'a str,
    /// Whether there is a `tasks` table that lacks this task.
    is_unknown: bool,
}

impl<'a> LockedTask<'a> {
    /// Kandev locks the task's row. There may be none, so we lock its name too, and first.
    pub(super) async fn lock(client: &'a Client, id: &'a str) -> Result<Self, Fault> {
        query(client, LOCK_NAME, &[id]).await?;
        let has_table = !query(client, TASKS_TABLE, &[]).await?.is_empty();
        let is_unknown = has_table && query(client, LOCK_ROW, &[id]).await?.is_empty();
        Ok(Self { client, id, is_unknown })
    }

    pub(super) async fn add_session(&self, session_id: &str, agent: &str) -> Result<(), Fault> {
        let is_first = query(self.client, ANY_SESSION, &[self.id]).await?.is_empty();
        self.insert(&NewSession::of_agent(self.id, session_id, agent, is_first)).await.map(drop)
    }

    pub(super) async fn add_helper(&self, session_id: &str, row: &NewRow) -> Result<(), Fault> {
        self.insert_new(&NewSession::of_row(self.id, session_id, row)).await
    }

    pub(super) async fn switch(&self, switch: &Switch, patch: &Update<'_>) -> Result<bool, Fault> {
        let client = self.client;
        let session_id = &switch.session_id;
        // Patches don't lock the task, but they change what the switch was decided on.
        let locking = format!("{} ORDER BY id FOR NO KEY UPDATE", rows::SESSIONS);
        let sessions = rows::sessions(&query(client, &locking, &[self.id]).await?)?;
        if !switch.is_current(&sessions) {
            return Ok(false);
        }
        if let Some(new) = NewSession::of_switch(switch) {
            self.insert_new(&new).await?;
        }
        query(client, DEMOTE, &[self.id, session_id]).await?;
        if query(client, PROMOTE, &[self.id, session_id]).await?.is_empty() {
            return Err(StoreError::UnknownSession(session_id.clone()).into());
        }
        if let Some(finished) = &switch.finished {
            query(client, FINISH, &[self.id, finished]).await?;
        }
        must_change(!query(client, patch.sql, &patch.values()).await?.is_empty())?;
        Ok(true)
    }

    async fn insert_new(&self, new: &NewSession<'_>) -> Result<(), Fault> {
        if self.insert(new).await? {
            return Ok(());
        }
        Err(StoreError::backend("a session with the new one's id exists").into())
    }

    /// Returns false if the id is taken.
    async fn insert(&self, new: &NewSession<'_>) -> Result<bool, Fault> {
        let is_primary = if new.is_primary { "1" } else { "0" };
        let values = [new.id, new.task_id, &new.metadata, &new.profile_snapshot, is_primary];
        match query(self.client, INSERT, &values).await {
            Err(fault) if self.is_unknown && fault.is(&SqlState::FOREIGN_KEY_VIOLATION) => {
                Err(StoreError::UnknownTask(self.id.to_owned()).into())
            }
            result => Ok(!result?.is_empty()),
        }
    }
}
