//! The session that a run happens in.

use kandev_acp_model::Catalogue;
use kandev_host::Database;
use kandev_session::{Start, Store, StoreError, find_original};
use kandev_testkit::MemoryStore;

use crate::agent::Opening;
use crate::database::Address;
use crate::error::Error;

/// Where a run keeps its session.
pub trait Task {
    fn store(&self) -> &impl Store;

    /// The task's id and the session's.
    fn ids(&self) -> (&str, &str);

    fn start(&self) -> Start;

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

pub struct StoredTask<'a, D> {
    database: D,
    address: &'a Address,
    task_id: &'a str,
    session_id: String,
    start: Start,
}

impl<'a, D: Database> StoredTask<'a, D> {
    /// A known task goes on in its original session; if it has none, in its first, where rules warn.
    pub async fn find(
        database: D,
        address: &'a Address,
        task_id: &'a str,
        family: &str,
    ) -> Result<Self, Error> {
        let sessions = database.sessions(task_id).await.map_err(|cause| address.failed(cause))?;
        let first = || sessions.iter().min_by_key(|session| (session.started_at, &session.id));
        let Some(session) = find_original(&sessions).session().or_else(first) else {
            let session_id = uuid::Uuid::new_v4().to_string();
            return Ok(Self { database, address, task_id, session_id, start: Start::First });
        };
        match session
            .agent_name()
            .filter(|name| Catalogue::builtin().resolve(name).id() != Some(family))
        {
            Some(other) => {
                Err(Error::OtherFamily { task: task_id.to_owned(), family: other.to_owned() })
            }
            None => Ok(Self {
                database,
                address,
                task_id,
                session_id: session.id.clone(),
                start: Start::Resume,
            }),
        }
    }

    fn checked<T>(&self, result: Result<T, StoreError>) -> Result<T, Error> {
        result.map_err(|cause| self.address.failed(cause))
    }
}

impl<D: Database> Task for StoredTask<'_, D> {
    fn store(&self) -> &impl Store {
        &self.database
    }

    fn ids(&self) -> (&str, &str) {
        (self.task_id, &self.session_id)
    }

    fn start(&self) -> Start {
        self.start
    }

    async fn opening(&self) -> Result<Opening, Error> {
        if self.start == Start::First {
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
