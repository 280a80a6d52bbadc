//! Sessions in memory.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::{Duration, SystemTime};

use kandev_acp_model::Configuration;
use kandev_session::{
    NewRow, Patch, Recorded, SNAPSHOT_KEY, SessionRecord, SessionState, StoreError, Switch,
    TaskStore,
};
use serde_json::{Value, json};

use crate::lock;

/// A stored session.
#[derive(Debug)]
struct Row {
    id: String,
    metadata: Value,
    profile_snapshot: Value,
    started_at: SystemTime,
    is_passthrough: bool,
    is_primary: bool,
    state: SessionState,
}

impl Row {
    fn record(&self) -> Result<SessionRecord, StoreError> {
        let mut record = SessionRecord::new(&self.id, &self.metadata, &self.profile_snapshot)?;
        record.started_at = Some(self.started_at);
        record.is_passthrough = self.is_passthrough;
        record.is_primary = self.is_primary;
        record.state = self.state;
        Ok(record)
    }
}

/// All that is stored of one task.
#[derive(Debug, Default)]
struct Task {
    /// Oldest first.
    rows: Vec<Row>,
    history: Vec<Recorded>,
}

impl Task {
    fn sessions(&self) -> Result<Vec<SessionRecord>, StoreError> {
        self.rows.iter().map(Row::record).collect()
    }

    fn insert(&mut self, id: &str, metadata: Value, profile_snapshot: Value) {
        let last_start = self.rows.last().map_or(SystemTime::UNIX_EPOCH, |row| row.started_at);
        self.rows.push(Row {
            id: id.to_owned(),
            metadata,
            profile_snapshot,
            started_at: last_start + Duration::from_secs(1),
            is_passthrough: false,
            is_primary: self.rows.is_empty(),
            state: SessionState::Created,
        });
    }

    fn row(&mut self, id: &str) -> Result<&mut Row, StoreError> {
        self.rows.iter_mut().find(|row| row.id == id).ok_or_else(|| unknown(id))
    }

    /// A session's metadata, for a write. Metadata that can't be read is an error, so that it is never overwritten.
    fn writable_metadata(&mut self, id: &str) -> Result<&mut Value, StoreError> {
        let row = self.row(id)?;
        if !row.metadata.is_object() {
            row.record()?;
        }
        Ok(&mut row.metadata)
    }

    fn save(&mut self, id: &str, patch: &Patch, has_history: bool) -> Result<(), StoreError> {
        patch.apply(self.writable_metadata(id)?);
        if has_history {
            let events = patch.events().iter().cloned();
            self.history.extend(events.map(|event| Recorded::new(SystemTime::now(), id, event)));
        }
        Ok(())
    }
}

fn unknown(session_id: &str) -> StoreError {
    StoreError::UnknownSession(session_id.to_owned())
}

/// Each task has a lock of its own, so that tasks don't wait for each other. This index is always locked first.
#[derive(Debug, Default)]
struct Index {
    by_task: HashMap<String, Arc<Mutex<Task>>>,
    by_session: HashMap<String, Arc<Mutex<Task>>>,
}

/// A [`TaskStore`] in memory, with metadata in Kandev's shapes. Clones share their sessions.
#[derive(Debug, Clone, Default)]
pub struct MemoryStore {
    index: Arc<RwLock<Index>>,
    has_history: Arc<AtomicBool>,
}

impl MemoryStore {
    /// A store with no sessions.
    pub fn new() -> Self {
        Self::default()
    }

    /// This store and its clones, keeping a history from now on.
    #[must_use]
    pub fn with_history(self) -> Self {
        self.has_history.store(true, Ordering::Relaxed);
        self
    }

    /// Adds a session of an agent, started after all earlier ones and marked as the original if it is
    /// its task's first. An id that exists is left as it is.
    pub fn create_session(&self, task_id: &str, session_id: &str, agent_name: &str) {
        let Index { by_task, by_session } = &mut *self.write();
        if by_session.contains_key(session_id) {
            return;
        }
        let shared = by_task.entry(task_id.to_owned()).or_default();
        let mut task = lock(shared);
        let metadata =
            if task.rows.is_empty() { json!({"origin": "task_initial"}) } else { json!({}) };
        task.insert(session_id, metadata, json!({"agent_name": agent_name}));
        by_session.insert(session_id.to_owned(), Arc::clone(shared));
    }

    /// Removes a session with everything stored in it.
    pub fn delete_session(&self, session_id: &str) {
        if let Some(task) = self.write().by_session.remove(session_id) {
            let mut task = lock(&task);
            task.rows.retain(|row| row.id != session_id);
            task.history.retain(|recorded| recorded.session_id != session_id);
        }
    }

    /// A session's metadata; null if there is no such session.
    pub fn metadata(&self, session_id: &str) -> Value {
        self.with_task_of(session_id, |task| Ok(task.row(session_id)?.metadata.clone()))
            .unwrap_or_default()
    }

    /// Replaces an existing session's metadata.
    pub fn set_metadata(&self, session_id: &str, metadata: Value) {
        let _ = self.with_task_of(session_id, |task| {
            task.row(session_id)?.metadata = metadata;
            Ok(())
        });
    }

    /// Marks an existing session as one whose agent runs in a terminal.
    pub fn set_passthrough(&self, session_id: &str) {
        let _ = self.with_task_of(session_id, |task| {
            task.row(session_id)?.is_passthrough = true;
            Ok(())
        });
    }

    fn with_task_of<T>(
        &self,
        session_id: &str,
        work: impl FnOnce(&mut Task) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let index = self.read();
        let mut task = lock(index.by_session.get(session_id).ok_or_else(|| unknown(session_id))?);
        work(&mut task)
    }

    fn read(&self) -> RwLockReadGuard<'_, Index> {
        self.index.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Index> {
        self.index.write().unwrap_or_else(PoisonError::into_inner)
    }
}

impl TaskStore for MemoryStore {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        match self.read().by_task.get(task_id) {
            Some(task) => lock(task).sessions(),
            None => Ok(Vec::new()),
        }
    }

    async fn save(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        self.with_task_of(session_id, |task| task.save(session_id, patch, self.has_history()))
    }

    async fn save_snapshot(
        &self,
        session_id: &str,
        snapshot: &Configuration,
    ) -> Result<bool, StoreError> {
        self.with_task_of(session_id, |task| {
            let metadata = task.writable_metadata(session_id)?;
            let is_absent = metadata.get(SNAPSHOT_KEY).is_none();
            if is_absent {
                metadata[SNAPSHOT_KEY] = json!(snapshot);
            }
            Ok(is_absent)
        })
    }

    async fn switch(&self, switch: &Switch) -> Result<bool, StoreError> {
        let Index { by_task, by_session } = &mut *self.write();
        let shared = by_task.entry(switch.task_id.clone()).or_default();
        let mut task = lock(shared);
        if !switch.is_current(&task.sessions()?) {
            return Ok(false);
        }
        if let Some(row) = switch.new_row.clone() {
            task.insert(&switch.session_id, row.metadata, row.profile_snapshot);
            by_session.insert(switch.session_id.clone(), Arc::clone(shared));
        }
        task.save(&switch.session_id, &switch.patch, self.has_history())?;
        for row in &mut task.rows {
            row.is_primary = row.id == switch.session_id;
            if switch.finished.as_ref() == Some(&row.id) {
                row.state = SessionState::Finished;
            }
        }
        Ok(true)
    }

    async fn add_helper(&self, task_id: &str, id: &str, row: &NewRow) -> Result<(), StoreError> {
        let Index { by_task, by_session } = &mut *self.write();
        let shared = by_task.entry(task_id.to_owned()).or_default();
        lock(shared).insert(id, row.metadata.clone(), row.profile_snapshot.clone());
        by_session.insert(id.to_owned(), Arc::clone(shared));
        Ok(())
    }

    fn has_history(&self) -> bool {
        self.has_history.load(Ordering::Relaxed)
    }

    async fn history(&self, task_id: &str) -> Result<Vec<Recorded>, StoreError> {
        match self.read().by_task.get(task_id) {
            Some(task) => Ok(lock(task).history.clone()),
            None => Ok(Vec::new()),
        }
    }
}
