//! The session that a run happens in.

use kandev_acp_model::Configuration;
use kandev_host::{AnyStore, Database};
use kandev_session::{SessionRecord, Start, Store, StoreError, find_original};
use kandev_testkit::MemoryStore;

use crate::agent::Opening;
use crate::database::{Access, Address};
use crate::error::Error;
use crate::input::family_id;

/// Where a run keeps its session.
pub trait Task {
    fn store(&self) -> &impl Store;

    /// The task's id and the session's.
    fn ids(&self) -> (&str, &str);

    fn start(&self) -> Start;

    fn stored_values(&self) -> Vec<&Configuration> {
        Vec::new()
    }

    async fn opening(&self) -> Result<Opening, Error>;

    /// Called once the agent runs. A row made earlier could miss its first start, and so its snapshot.
    async fn create(&self, family: &str) -> Result<(), Error>;

    async fn remember(&self, acp_session_id: &str) -> Result<(), Error>;
}

impl Task for MemoryStore {
    fn store(&self) -> &impl Store {
        self
    }

    fn ids(&self) -> (&str, &str) {
        ("task", "session")
    }

    fn start(&self) -> Start {
        Start::First
    }

    async fn opening(&self) -> Result<Opening, Error> {
        Ok(Opening::New)
    }

    async fn create(&self, family: &str) -> Result<(), Error> {
        self.create_session("task", "session", family);
        Ok(())
    }

    async fn remember(&self, _: &str) -> Result<(), Error> {
        Ok(())
    }
}

pub struct StoredTask<'a> {
    database: AnyStore,
    address: &'a Address,
    task_id: &'a str,
    session_id: String,
    /// The session, if the task is a known one.
    record: Option<SessionRecord>,
}

impl<'a> StoredTask<'a> {
    /// A known task goes on in its original session; if it has none, in its first, where rules warn.
    pub async fn open(address: &'a Address, task_id: &'a str, family: &str) -> Result<Self, Error> {
        let database = address.open(Access::Write).await?;
        let sessions = database.sessions(task_id).await.map_err(|cause| address.failed(cause))?;
        let first = || sessions.iter().min_by_key(|session| (session.started_at, &session.id));
        let record = find_original(&sessions).session().or_else(first).cloned();
        if let Some(other) = record
            .as_ref()
            .and_then(SessionRecord::agent_name)
            .filter(|name| family_id(name) != family)
        {
            return Err(Error::OtherFamily { task: task_id.to_owned(), family: other.to_owned() });
        }
        let session_id = record
            .as_ref()
            .map_or_else(|| uuid::Uuid::new_v4().to_string(), |record| record.id.clone());
        Ok(Self { database, address, task_id, session_id, record })
    }

    fn checked<T>(&self, result: Result<T, StoreError>) -> Result<T, Error> {
        result.map_err(|cause| self.address.failed(cause))
    }
}

impl Task for StoredTask<'_> {
    fn store(&self) -> &impl Store {
        &self.database
    }

    fn ids(&self) -> (&str, &str) {
        (self.task_id, &self.session_id)
    }

    fn start(&self) -> Start {
        if self.record.is_some() { Start::Resume } else { Start::First }
    }

    fn stored_values(&self) -> Vec<&Configuration> {
        let layers = self
            .record
            .iter()
            .flat_map(|record| [&record.layers().runtime, &record.layers().overrides]);
        layers.chain(self.record.as_ref().and_then(SessionRecord::snapshot)).collect()
    }

    async fn opening(&self) -> Result<Opening, Error> {
        if self.record.is_none() {
            return Ok(Opening::New);
        }
        self.checked(self.database.acp_session_id(&self.session_id).await.map(Opening::Earlier))
    }

    async fn create(&self, family: &str) -> Result<(), Error> {
        self.checked(self.database.create_session(self.task_id, &self.session_id, family).await)
    }

    async fn remember(&self, acp_session_id: &str) -> Result<(), Error> {
        self.checked(self.database.set_acp_session_id(&self.session_id, acp_session_id).await)
    }
}
