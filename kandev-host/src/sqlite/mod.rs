//! Sessions in an SQLite file.

mod read;
mod time;
mod unlocked;
mod write;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kandev_acp_model::Configuration;
use kandev_session::{NewRow, Patch, Recorded, SessionRecord, StoreError, Switch, TaskStore};
use rusqlite::{Connection, OpenFlags};
use serde_json::json;

use crate::database::{PATIENCE, Write};
use crate::rows::{Columns, Query, Row};
use crate::{TaskSummary, lock};

/// A [`TaskStore`] on the `task_sessions` table of an SQLite
/// file, which Kandev may be writing to too.
///
/// It works under any async runtime. Every write, every long read, and whatever has to wait for a lock, runs on a
/// pool of threads for blocking work. Clones share one connection.
///
/// A write is on the disk when it returns. A new row's `started_at` is later than those of its task's other sessions,
/// even if a clock is ahead. `SqliteStore::open(":memory:")` gives a store that keeps nothing.
#[derive(Debug, Clone)]
pub struct SqliteStore {
    connection: Arc<Mutex<Connection>>,
    patience: Duration,
    is_read_only: bool,
    has_write_ahead_log: bool,
    has_history: bool,
}

impl SqliteStore {
    /// Opens a file, and creates it or its table where there is none. Only a database that gets its
    /// table from us is switched to write-ahead logging.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let store = Self::connect(path.as_ref(), flags)?;
        let has_write_ahead_log =
            store.run(|connection| write::prepare(connection).map_err(StoreError::backend)).await?;
        Ok(Self { has_write_ahead_log, ..store })
    }

    /// Opens an existing file, also in a read-only folder. Every write fails.
    pub async fn open_read_only(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::connect(path.as_ref(), OpenFlags::SQLITE_OPEN_READ_ONLY)
    }

    /// This store, waiting at most this long for a busy database. The default is 10 seconds.
    #[must_use]
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// This store, keeping a history in the table `kandev_workflow_history`, which it creates where
    /// there is none.
    pub async fn with_history(self) -> Result<Self, StoreError> {
        self.run(write::create_history).await?;
        Ok(Self { has_history: true, ..self })
    }

    /// Every task that has a session, in the order of their ids' bytes.
    pub async fn tasks(&self) -> Result<Vec<TaskSummary>, StoreError> {
        self.read(read::tasks).await
    }

    fn connect(path: &Path, flags: OpenFlags) -> Result<Self, StoreError> {
        // This only opens the file. SQLite reads it, and takes its locks, at the first statement.
        // Our own mutex guards the connection, so SQLite needs none.
        let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX);
        Ok(Self {
            connection: Arc::new(Mutex::new(connection.map_err(StoreError::backend)?)),
            patience: PATIENCE,
            is_read_only: flags.contains(OpenFlags::SQLITE_OPEN_READ_ONLY),
            has_write_ahead_log: false,
            has_history: false,
        })
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (store, start) = (self.clone(), Instant::now());
        blocking::unblock(move || {
            let mut connection = lock(&store.connection);
            // Time spent behind our own calls counts too. SQLite takes 31 bits of milliseconds.
            let left = store
                .patience
                .saturating_sub(start.elapsed())
                .min(Duration::from_millis(i32::MAX as u64));
            connection.busy_timeout(left).map_err(StoreError::backend)?;
            work(&mut connection)
        })
        .await
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl Fn(&Connection) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        if self.is_read_only {
            return self.run(|connection| unlocked::read(connection, work)).await;
        }
        self.run(move |connection| work(connection)).await
    }

    /// As [`Self::read`], for a few rows. Those take less time than waking another thread, so they are read on the
    /// caller's, unless that meets a lock or an error.
    async fn read_few<T: Send + 'static>(
        &self,
        work: impl Fn(&Connection) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        if (self.has_write_ahead_log || self.is_read_only)
            && let Ok(connection) = self.connection.try_lock()
            && connection.busy_timeout(Duration::ZERO).is_ok()
            && let Ok(result) = work(&connection)
        {
            return Ok(result);
        }
        self.read(work).await
    }

    /// Adds a session of an agent, marked as the original if its task has no other. A session that
    /// exists is left as it is.
    pub async fn create_session(
        &self,
        task_id: &str,
        id: &str,
        agent: &str,
    ) -> Result<(), StoreError> {
        let [task_id, id, agent] = [task_id, id, agent].map(str::to_owned);
        self.run(move |connection| write::add_session(connection, &task_id, &id, &agent)).await
    }

    pub(crate) async fn fold<T: Clone + Send + 'static>(
        &self,
        query: Query<'_>,
        start: T,
        add: fn(&mut T, &dyn Row),
    ) -> Result<T, StoreError> {
        let sql = query.sql.to_owned();
        let values = Vec::from_iter(query.values.iter().map(|&value| value.to_owned()));
        let work = move |connection: &Connection| {
            read::fold(connection, &sql, &values, start.clone(), add).map_err(StoreError::backend)
        };
        if query.has_few_rows { self.read_few(work).await } else { self.read(work).await }
    }

    pub(crate) async fn columns(
        &self,
        tables: &'static [&'static str],
    ) -> Result<Columns, StoreError> {
        self.read_few(move |connection| {
            read::columns(connection, tables).map_err(StoreError::backend)
        })
        .await
    }
}

impl TaskStore for SqliteStore {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        let task_id = task_id.to_owned();
        self.read_few(move |connection| read::sessions(connection, &task_id)).await
    }

    async fn save(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        let (id, write) = (session_id.to_owned(), Write::new(patch, self.has_history)?);
        self.run(move |connection| write::save(connection, &id, &write)).await
    }

    async fn save_snapshot(&self, id: &str, snapshot: &Configuration) -> Result<bool, StoreError> {
        let (id, json) = (id.to_owned(), json!(snapshot).to_string());
        self.run(move |connection| write::snapshot(connection, &id, &json)).await
    }

    async fn switch(&self, switch: &Switch) -> Result<bool, StoreError> {
        let (switch, write) = (switch.clone(), Write::new(&switch.patch, self.has_history)?);
        self.run(move |connection| write::switch(connection, &switch, &write)).await
    }

    async fn add_helper(&self, task_id: &str, id: &str, row: &NewRow) -> Result<(), StoreError> {
        let (task_id, id, row) = (task_id.to_owned(), id.to_owned(), row.clone());
        self.run(move |connection| write::add_helper(connection, &task_id, &id, &row)).await
    }

    fn has_history(&self) -> bool {
        self.has_history
    }

    async fn history(&self, task_id: &str) -> Result<Vec<Recorded>, StoreError> {
        let task_id = task_id.to_owned();
        self.read_few(move |connection| read::history(connection, &task_id)).await
    }
}
