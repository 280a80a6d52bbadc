//! Sessions in memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use kandev_acp_model::Configuration;
use kandev_session::{Patch, SNAPSHOT_KEY, SessionRecord, Store, StoreError};
use serde_json::{Value, json};

use crate::lock;

#[derive(Debug)]
struct Row {
    metadata: Value,
    profile_snapshot: Value,
    started_at: SystemTime,
    is_passthrough: bool,
}

impl Row {
    fn record(&self, id: &str) -> Result<SessionRecord, StoreError> {
        let mut record = SessionRecord::new(id, &self.metadata, &self.profile_snapshot)?;
        record.started_at = Some(self.started_at);
        record.is_passthrough = self.is_passthrough;
        Ok(record)
    }
}

#[derive(Debug, Default)]
struct Tables {
    rows: HashMap<String, Row>,
    tasks: HashMap<String, Vec<String>>,
}

/// A [`Store`] in memory, with metadata in Kandev's shapes. Clones share their sessions.
#[derive(Debug, Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Tables>>);

impl MemoryStore {
    /// A store with no sessions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a session of an agent, started after all earlier ones and marked as the original if it is
    /// its task's first. An id that exists is left as it is.
    pub fn create_session(&self, task_id: &str, session_id: &str, agent_name: &str) {
        let Tables { rows, tasks } = &mut *lock(&self.0);
        if rows.contains_key(session_id) {
            return;
        }
        let siblings = tasks.entry(task_id.to_owned()).or_default();
        let row = Row {
            metadata: if siblings.is_empty() {
                json!({"origin": "task_initial"})
            } else {
                json!({})
            },
            profile_snapshot: json!({"agent_name": agent_name}),
            started_at: SystemTime::UNIX_EPOCH + Duration::from_secs(rows.len() as u64),
            is_passthrough: false,
        };
        siblings.push(session_id.to_owned());
        rows.insert(session_id.to_owned(), row);
    }

    /// Removes a session with everything stored in it.
    pub fn delete_session(&self, session_id: &str) {
        let mut tables = lock(&self.0);
        tables.rows.remove(session_id);
        tables.tasks.values_mut().for_each(|ids| ids.retain(|id| id != session_id));
    }

    /// A session's metadata; null if there is no such session.
    pub fn metadata(&self, session_id: &str) -> Value {
        lock(&self.0).rows.get(session_id).map_or(Value::Null, |row| row.metadata.clone())
    }

    /// Replaces an existing session's metadata.
    pub fn set_metadata(&self, session_id: &str, metadata: Value) {
        if let Some(row) = lock(&self.0).rows.get_mut(session_id) {
            row.metadata = metadata;
        }
    }

    /// Marks an existing session as one whose agent runs in a terminal.
    pub fn set_passthrough(&self, session_id: &str) {
        if let Some(row) = lock(&self.0).rows.get_mut(session_id) {
            row.is_passthrough = true;
        }
    }

    fn update<T>(
        &self,
        session_id: &str,
        change: impl FnOnce(&mut Value) -> T,
    ) -> Result<T, StoreError> {
        let mut tables = lock(&self.0);
        let row = tables
            .rows
            .get_mut(session_id)
            .ok_or_else(|| StoreError::UnknownSession(session_id.to_owned()))?;
        if !row.metadata.is_object() {
            row.record(session_id)?;
        }
        Ok(change(&mut row.metadata))
    }
}

impl Store for MemoryStore {
    async fn sessions(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        let tables = lock(&self.0);
        let ids = tables.tasks.get(task_id).into_iter().flatten();
        ids.filter_map(|id| Some(tables.rows.get(id)?.record(id))).collect()
    }

    async fn patch(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        self.update(session_id, |metadata| patch.apply(metadata))
    }

    async fn write_snapshot(
        &self,
        session_id: &str,
        snapshot: &Configuration,
    ) -> Result<bool, StoreError> {
        self.update(session_id, |metadata| {
            let is_absent = metadata.get(SNAPSHOT_KEY).is_none();
            if is_absent {
                metadata[SNAPSHOT_KEY] = json!(snapshot);
            }
            is_absent
        })
    }
}
