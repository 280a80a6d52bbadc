//! The host's store behind a pointer, so that the engine has no type parameter for it.

use async_trait::async_trait;
use kandev_acp_model::Configuration;
use kandev_session::{NewRow, Patch, Recorded, SessionRecord, StoreError, Switch, TaskStore};

/// The host's store.
pub(crate) struct Store(Box<dyn DynStore>);

impl Store {
    pub(crate) fn new(store: impl TaskStore + 'static) -> Self {
        Self(Box::new(store))
    }
}

impl TaskStore for Store {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        self.0.load(task_id).await
    }

    async fn save(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        self.0.save(session_id, patch).await
    }

    async fn save_snapshot(
        &self,
        session_id: &str,
        snapshot: &Configuration,
    ) -> Result<bool, StoreError> {
        self.0.save_snapshot(session_id, snapshot).await
    }

    async fn switch(&self, switch: &Switch) -> Result<bool, StoreError> {
        self.0.switch(switch).await
    }

    async fn add_helper(&self, task_id: &str, id: &str, row: &NewRow) -> Result<(), StoreError> {
        self.0.add_helper(task_id, id, row).await
    }

    fn has_history(&self) -> bool {
        self.0.has_history()
    }

    async fn history(&self, task_id: &str) -> Result<Vec<Recorded>, StoreError> {
        self.0.history(task_id).await
    }
}

/// [`TaskStore`] with boxed futures, so that it can be a `dyn`.
#[async_trait]
trait DynStore: Send + Sync {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError>;
    async fn save(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError>;
    async fn save_snapshot(
        &self,
        session_id: &str,
        snapshot: &Configuration,
    ) -> Result<bool, StoreError>;
    async fn switch(&self, switch: &Switch) -> Result<bool, StoreError>;
    async fn add_helper(
        &self,
        task_id: &str,
        session_id: &str,
        row: &NewRow,
    ) -> Result<(), StoreError>;
    fn has_history(&self) -> bool;
    async fn history(&self, task_id: &str) -> Result<Vec<Recorded>, StoreError>;
}

#[async_trait]
impl<T: TaskStore> DynStore for T {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        TaskStore::load(self, task_id).await
    }

    async fn save(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        TaskStore::save(self, session_id, patch).await
    }

    async fn save_snapshot(
        &self,
        session_id: &str,
        snapshot: &Configuration,
    ) -> Result<bool, StoreError> {
        TaskStore::save_snapshot(self, session_id, snapshot).await
    }

    async fn switch(&self, switch: &Switch) -> Result<bool, StoreError> {
        TaskStore::switch(self, switch).await
    }

    async fn add_helper(
        &self,
        task_id: &str,
        session_id: &str,
        row: &NewRow,
    ) -> Result<(), StoreError> {
        TaskStore::add_helper(self, task_id, session_id, row).await
    }

    fn has_history(&self) -> bool {
        TaskStore::has_history(self)
    }

    async fn history(&self, task_id: &str) -> Result<Vec<Recorded>, StoreError> {
        TaskStore::history(self, task_id).await
    }
}
