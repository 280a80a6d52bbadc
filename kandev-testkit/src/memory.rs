//! Sessions in memory.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, SystemTime};

use kandev_acp_model::Configuration;
use kandev_session::{
    Patch, Recorded, SNAPSHOT_KEY, SessionRecord, SessionState, StoreError, Switch, TaskStore,
};
use serde_json::{Value, json};

#[derive(Debug)]
struct Row {
    task_id: String,
    metadata: Value,
    profile_snapshot: Value,
    started_at: SystemTime,
    is_passthrough: bool,
    is_primary: bool,
    state: SessionState,
}

impl Row {
    fn record(&self, id: &str) -> Result<SessionRecord, StoreError> {
        let mut record = SessionRecord::new(id, &self.metadata, &self.profile_snapshot)?;
        record.started_at = Some(self.started_at);
        record.is_passthrough = self.is_passthrough;
        record.is_primary = self.is_primary;
        record.state = self.state;
        Ok(record)
    }
}

#[derive(Debug, Default)]
struct Tables {
    rows: HashMap<String, Row>,
    tasks: HashMap<String, Vec<String>>,
    created: u64,
    /// By task, if the store keeps one.
    history: Option<HashMap<String, Vec<Recorded>>>,
}

impl Tables {
    fn sessions(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        let ids = self.tasks.get(task_id).into_iter().flatten();
        ids.filter_map(|id| Some(self.rows.get(id)?.record(id))).collect()
    }

    fn insert(
        &mut self,
        task_id: &str,
        session_id: &str,
        metadata: Value,
        profile_snapshot: Value,
    ) {
        let siblings = self.tasks.entry(task_id.to_owned()).or_default();
        let row = Row {
            task_id: task_id.to_owned(),
            metadata,
            profile_snapshot,
            started_at: SystemTime::UNIX_EPOCH + Duration::from_secs(self.created),
            is_passthrough: false,
            is_primary: siblings.is_empty(),
            state: SessionState::Created,
        };
        self.created += 1;
        siblings.push(session_id.to_owned());
        self.rows.insert(session_id.to_owned(), row);
    }

    fn patch(&mut self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        let row = writable(&mut self.rows, session_id)?;
        patch.apply(&mut row.metadata);
        if let Some(history) = &mut self.history {
            let events = patch.events().iter().cloned();
            let recorded = events.map(|event| Recorded::new(SystemTime::now(), session_id, event));
            history.entry(row.task_id.clone()).or_default().extend(recorded);
        }
        Ok(())
    }
}

fn writable<'a>(rows: &'a mut HashMap<String, Row>, id: &str) -> Result<&'a mut Row, StoreError> {
    let row = rows.get_mut(id).ok_or_else(|| StoreError::UnknownSession(id.to_owned()))?;
    if !row.metadata.is_object() {
        row.record(id)?;
    }
    Ok(row)
}

/// A [`TaskStore`] in memory, with metadata in Kandev's shapes. Clones share their
/// sessions.
#[derive(Debug, Clone, Default)]
pub struct MemoryStore(Arc<RwLock<Tables>>);

impl MemoryStore {
    fn read(&self) -> RwLockReadGuard<'_, Tables> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Tables> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// A store with no sessions.
    pub fn new() -> Self {
        Self::default()
    }

    /// This store and its clones, keeping a history from now on.
    #[must_use]
    pub fn with_history(self) -> Self {
        self.write().history.get_or_insert_default();
        self
    }

    /// Adds a session of an agent, started after all earlier ones and marked as the original if it is
    /// its task's first. An id that exists is left as it is.
    pub fn create_session(&self, task_id: &str, session_id: &str, agent_name: &str) {
        let mut tables = self.write();
        if !tables.rows.contains_key(session_id) {
            let is_first = tables.tasks.get(task_id).is_none_or(Vec::is_empty);
            let metadata = if is_first { json!({"origin": "task_initial"}) } else { json!({}) };
            tables.insert(task_id, session_id, metadata, json!({"agent_name": agent_name}));
        }
    }

    /// Removes a session with everything stored in it.
    pub fn delete_session(&self, session_id: &str) {
        let Tables { rows, tasks, history, .. } = &mut *self.write();
        let Some(Row { task_id, .. }) = rows.remove(session_id) else { return };
        if let Some(ids) = tasks.get_mut(&task_id) {
            ids.retain(|id| id != session_id);
        }
        if let Some(events) = history.as_mut().and_then(|history| history.get_mut(&task_id)) {
            events.retain(|recorded| recorded.session_id != session_id);
        }
    }

    /// A session's metadata; null if there is no such session.
    pub fn metadata(&self, session_id: &str) -> Value {
        self.read().rows.get(session_id).map_or(Value::Null, |row| row.metadata.clone())
    }

    /// Replaces an existing session's metadata.
    pub fn set_metadata(&self, session_id: &str, metadata: Value) {
        if let Some(row) = self.write().rows.get_mut(session_id) {
            row.metadata = metadata;
        }
    }

    /// Marks an existing session as one whose agent runs in a terminal.
    pub fn set_passthrough(&self, session_id: &str) {
        if let Some(row) = self.write().rows.get_mut(session_id) {
            row.is_passthrough = true;
        }
    }
}

impl TaskStore for MemoryStore {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        self.read().sessions(task_id)
    }

    async fn save(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        self.write().patch(session_id, patch)
    }

    async fn save_snapshot(&self, id: &str, snapshot: &Configuration) -> Result<bool, StoreError> {
        let mut tables = self.write();
        let metadata = &mut writable(&mut tables.rows, id)?.metadata;
        let is_absent = metadata.get(SNAPSHOT_KEY).is_none();
        if is_absent {
            metadata[SNAPSHOT_KEY] = json!(snapshot);
        }
        Ok(is_absent)
    }

    async fn switch(&self, switch: &Switch) -> Result<bool, StoreError> {
        let mut tables = self.write();
        let (task_id, session_id) = (&switch.task_id, &switch.session_id);
        if !switch.is_current(&tables.sessions(task_id)?) {
            return Ok(false);
        }
        if let Some(row) = switch.new_row.clone() {
            tables.insert(task_id, session_id, row.metadata, row.profile_snapshot);
        }
        tables.patch(session_id, &switch.patch)?;
        let Tables { rows, tasks, .. } = &mut *tables;
        for id in tasks.get(task_id).into_iter().flatten() {
            let Some(row) = rows.get_mut(id) else { continue };
            row.is_primary = id == session_id;
            if switch.finished.as_ref() == Some(id) {
                row.state = SessionState::Finished;
            }
        }
        Ok(true)
    }

    fn has_history(&self) -> bool {
        self.read().history.is_some()
    }

    async fn history(&self, task_id: &str) -> Result<Vec<Recorded>, StoreError> {
        let tables = self.read();
        let events = tables.history.as_ref().and_then(|history| history.get(task_id));
        Ok(events.cloned().unwrap_or_default())
    }
}
