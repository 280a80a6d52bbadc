//! A store that fails on cue.

use std::sync::atomic::{AtomicUsize, Ordering};

use kandev_acp_model::Configuration;
use kandev_session::{NewRow, Patch, Recorded, SessionRecord, StoreError, Switch, TaskStore};

use crate::Moment;

/// Wraps a [`TaskStore`], counts its calls, and fails one of them.
#[derive(Debug)]
pub struct FaultyStore<S> {
    inner: S,
    fault: Option<(usize, Moment)>,
    calls: AtomicUsize,
}

impl<S> FaultyStore<S> {
    /// A wrapper that only counts.
    pub fn new(inner: S) -> Self {
        Self { inner, fault: None, calls: AtomicUsize::new(0) }
    }

    /// This wrapper, failing the call with this number. Reads and writes count alike, from 0.
    #[must_use]
    pub fn failing(self, call: usize, moment: Moment) -> Self {
        Self { fault: Some((call, moment)), ..self }
    }

    /// How many calls there have been.
    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    /// Counts a call and passes it on to the store, unless it is the call to fail.
    async fn pass<T, F>(&self, call: impl FnOnce() -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        let number = self.calls.fetch_add(1, Ordering::Relaxed);
        if let Some((faulty_call, moment)) = self.fault
            && faulty_call == number
        {
            if moment == Moment::After {
                call().await?;
            }
            return Err(StoreError::backend(format!("injected failure of call {number}")));
        }
        call().await
    }
}

impl<S: TaskStore> TaskStore for FaultyStore<S> {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        self.pass(|| self.inner.load(task_id)).await
    }

    async fn save(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        self.pass(|| self.inner.save(session_id, patch)).await
    }

    async fn save_snapshot(&self, id: &str, snapshot: &Configuration) -> Result<bool, StoreError> {
        self.pass(|| self.inner.save_snapshot(id, snapshot)).await
    }

    async fn switch(&self, switch: &Switch) -> Result<bool, StoreError> {
        self.pass(|| self.inner.switch(switch)).await
    }

    async fn add_helper(&self, task_id: &str, id: &str, row: &NewRow) -> Result<(), StoreError> {
        self.pass(|| self.inner.add_helper(task_id, id, row)).await
    }

    fn has_history(&self) -> bool {
        self.inner.has_history()
    }

    async fn history(&self, task_id: &str) -> Result<Vec<Recorded>, StoreError> {
        self.inner.history(task_id).await
    }
}
