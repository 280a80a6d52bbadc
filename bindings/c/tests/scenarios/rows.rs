//! A host's own `task_sessions`, for one task.

use std::sync::Mutex;

use kandev_workflow::session::{Patch, SNAPSHOT_KEY, StoreError};
use kandev_workflow::{Configuration, Descriptor, SessionRecord, TaskStore};
use serde_json::{Value, json};

use crate::driver::{items, text};

/// A session's id is its index.
#[derive(Default)]
pub struct Rows(Mutex<Vec<Value>>);

impl Rows {
    /// Gives the new session's id.
    pub fn create(&self, profile: &Descriptor) -> String {
        let mut rows = self.0.lock().unwrap();
        let id = rows.len().to_string();
        let metadata = if rows.is_empty() { json!({"origin": "task_initial"}) } else { json!({}) };
        let snapshot = json!({"agent_name": "codex-acp", "model": profile.model});
        rows.push(json!({"id": id, "metadata": metadata, "agent_profile_snapshot": snapshot}));
        id
    }

    pub fn all(&self) -> Value {
        json!(*self.0.lock().unwrap())
    }

    pub fn patch(&self, id: &str, patch: &Value) {
        merge(&mut self.0.lock().unwrap()[id.parse::<usize>().unwrap()]["metadata"], patch);
    }

    pub fn write_snapshot(&self, id: &str, snapshot: &Value) -> bool {
        let metadata = &mut self.0.lock().unwrap()[id.parse::<usize>().unwrap()]["metadata"];
        let is_absent = metadata.get(SNAPSHOT_KEY).is_none();
        if is_absent {
            metadata[SNAPSHOT_KEY] = snapshot.clone();
        }
        is_absent
    }
}

/// RFC 7396.
fn merge(target: &mut Value, patch: &Value) {
    let Some(changes) = patch.as_object() else { return target.clone_from(patch) };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, change) in changes {
        if change.is_null() {
            target.as_object_mut().unwrap().remove(key);
        } else {
            merge(&mut target[key], change);
        }
    }
}

impl TaskStore for Rows {
    async fn load(&self, _: &str) -> Result<Vec<SessionRecord>, StoreError> {
        let record = |row: &Value| {
            SessionRecord::new(&text(&row["id"]), &row["metadata"], &row["agent_profile_snapshot"])
        };
        items(&self.all()).map(record).collect()
    }

    async fn save(&self, id: &str, patch: &Patch) -> Result<(), StoreError> {
        self.patch(id, &patch.to_value());
        Ok(())
    }

    async fn save_snapshot(&self, id: &str, snapshot: &Configuration) -> Result<bool, StoreError> {
        Ok(self.write_snapshot(id, &json!(snapshot)))
    }
}
