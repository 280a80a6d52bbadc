//! The statements that change a session's `metadata`.

use std::sync::LazyLock;

use kandev_acp_model::Configuration;
use kandev_session::SNAPSHOT_KEY;
use serde_json::json;

use crate::database::Write;

// Each update bounds its own wait for the row, so that a write which we gave up on doesn't land later.
const BOUND: &str = "AND set_config('lock_timeout', $3, true) IS NOT NULL RETURNING id";
static PATCH: LazyLock<String> = LazyLock::new(|| format!("{} {BOUND}", include_str!("patch.sql")));
// The events get their ids and times while the session's row is locked, so they are in its order.
static PATCH_WITH_EVENTS: LazyLock<String> = LazyLock::new(|| {
    format!(
        "WITH patched AS ({})
        INSERT INTO kandev_workflow_history (session_id, at, event)
        SELECT id, clock_timestamp() AT TIME ZONE 'UTC', unnest(string_to_array($4, chr(10))) FROM patched
        RETURNING 1",
        *PATCH
    )
});
static SNAPSHOT: LazyLock<String> = LazyLock::new(|| {
    let merge = include_str!("merge.sql");
    format!("{merge} AND nullif(metadata, '')::jsonb -> '{SNAPSHOT_KEY}' IS NULL {BOUND}")
});

/// A single SQL statement, which returns no row if it changed none.
pub(super) struct Update<'a> {
    pub(super) sql: &'static str,
    pub(super) session_id: &'a str,
    json: String,
    lock_timeout: String,
    events: Option<String>,
}

impl<'a> Update<'a> {
    pub(super) fn patch(session_id: &'a str, write: Write, lock_timeout: String) -> Self {
        let events = (!write.events.is_empty()).then(|| write.events.join("\n"));
        let sql = if events.is_some() { &PATCH_WITH_EVENTS } else { &PATCH };
        Self { sql, session_id, json: write.merge_patch, lock_timeout, events }
    }

    pub(super) fn snapshot(
        session_id: &'a str,
        snapshot: &Configuration,
        lock_timeout: String,
    ) -> Self {
        let json = json!({SNAPSHOT_KEY: snapshot}).to_string();
        Self { sql: &SNAPSHOT, session_id, json, lock_timeout, events: None }
    }

    pub(super) fn values(&self) -> Vec<&str> {
        let mut values = vec![self.session_id, &self.json, &self.lock_timeout];
        if let Some(events) = &self.events {
            values.push(events);
        }
        values
    }
}
