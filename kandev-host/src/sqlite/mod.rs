//! Sessions in an SQLite file.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use kandev_acp_model::{Configuration, Quoted};
use kandev_session::{Patch, SessionRecord, Store, StoreError};
use rusqlite::{
    Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior, named_params,
};
use serde_json::{Value, json};

use crate::database::{self, ACP_ID_KEY, CREATE_TABLE, Database, PATIENCE, Stored, must_change};
use crate::lock;

const PATCH: &str = include_str!("patch.sql");
const SNAPSHOT: &str = include_str!("snapshot.sql");
// Go's driver stores bytes as a blob, hence the casts.
const SESSIONS: &str = "
    SELECT id, CAST(metadata AS TEXT), CAST(agent_profile_snapshot AS TEXT), CAST(started_at AS TEXT),
           coalesce(is_passthrough, 0) <> 0
    FROM task_sessions WHERE task_id = ?";
const METADATA: &str = "SELECT CAST(metadata AS TEXT) FROM task_sessions WHERE id = ?";
const INSERT: &str = r#"
    INSERT INTO task_sessions (id, task_id, agent_profile_snapshot, metadata, is_primary, started_at, updated_at)
    SELECT :id, :task, :profile, iif(is_first, '{"origin":"task_initial"}', '{}'), is_first, :now, :now
    FROM (SELECT NOT EXISTS (SELECT 1 FROM task_sessions WHERE task_id = :task) AS is_first) WHERE true
    ON CONFLICT (id) DO NOTHING"#;

/// A [`Store`] on the `task_sessions` table of an SQLite file, which Kandev may be writing to too.
///
/// It works under any async runtime: statements run on a pool of threads for blocking work. Clones
/// share one connection.
#[derive(Debug, Clone)]
pub struct SqliteStore {
    connection: Arc<Mutex<Connection>>,
    patience: Duration,
}

impl SqliteStore {
    /// Opens a file, and creates it or its table where there is none. Only a database that gets its
    /// table from us is switched to write-ahead logging.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let store = Self::connect(
            path.as_ref(),
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
        )
        .await?;
        store.run(|connection| prepare(connection).map_err(StoreError::backend)).await?;
        Ok(store)
    }

    /// Opens an existing file. Every write fails.
    pub async fn open_read_only(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::connect(path.as_ref(), OpenFlags::SQLITE_OPEN_READ_ONLY).await
    }

    /// This store, waiting at most this long for a busy database. The default is 10 seconds.
    #[must_use]
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    async fn connect(path: &Path, flags: OpenFlags) -> Result<Self, StoreError> {
        let path = path.to_owned();
        let connection = blocking::unblock(move || Connection::open_with_flags(path, flags)).await;
        Ok(Self {
            connection: Arc::new(Mutex::new(connection.map_err(StoreError::backend)?)),
            patience: PATIENCE,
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

    /// Runs one of the two updates, and returns whether it changed the row.
    async fn update(&self, sql: &'static str, id: &str, value: Value) -> Result<bool, StoreError> {
        let id = id.to_owned();
        self.run(move |connection| {
            let parameters = named_params! {":id": id, ":value": value.to_string(), ":now": now()};
            let changed =
                connection.prepare_cached(sql).and_then(|mut update| update.execute(parameters));
            if changed.map_err(StoreError::backend)? > 0 {
                return Ok(true);
            }
            stored(connection, &id)?.check(&id).map(|()| false)
        })
        .await
    }
}

fn prepare(connection: &mut Connection) -> rusqlite::Result<()> {
    // A write is on the disk when it returns.
    connection.pragma_update(None, "synchronous", "FULL")?;
    if connection.table_exists(None, "task_sessions")? {
        return Ok(());
    }
    // This switch can report a busy database without waiting for it.
    let start = Instant::now();
    while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || start.elapsed() > PATIENCE
        {
            return Err(error);
        }
        thread::sleep(Duration::from_millis(5));
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch(CREATE_TABLE)?;
    transaction.commit()
}

fn unreadable(id: &str, cause: String) -> StoreError {
    StoreError::Unreadable { session_id: id.to_owned(), cause }
}

/// A text column, whose bytes SQLite doesn't check.
fn text(id: &str, row: &rusqlite::Row<'_>, column: usize) -> Result<Option<String>, StoreError> {
    row.get(column).map_err(|error| unreadable(id, error.to_string()))
}

fn stored(connection: &Connection, id: &str) -> Result<Stored, StoreError> {
    let row = connection.query_row(METADATA, [id], |row| Ok(text(id, row, 0))).optional();
    Ok(Stored(row.map_err(StoreError::backend)?.transpose()?))
}

fn record(row: &rusqlite::Row<'_>) -> Result<SessionRecord, StoreError> {
    let id: String = row.get(0).map_err(StoreError::backend)?;
    let mut record =
        SessionRecord::parse(&id, text(&id, row, 1)?.as_deref(), text(&id, row, 2)?.as_deref())?;
    if let Some(time) = text(&id, row, 3)? {
        let not_a_time =
            |_| unreadable(&id, format!("`started_at` is not a time: {}", Quoted(&time)));
        record.started_at = parse_time(&time).map_err(not_a_time)?;
    }
    record.is_passthrough = row.get(4).map_err(StoreError::backend)?;
    Ok(record)
}

/// A time without an offset is in UTC, and year 1 is Go's zero time.
fn parse_time(text: &str) -> Result<Option<SystemTime>, jiff::Error> {
    let pieces = Pieces::parse(text)?;
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let time = pieces.to_numeric_offset().unwrap_or(Offset::UTC).to_timestamp(civil)?;
    (civil.year() > 1).then(|| time.try_into()).transpose()
}

/// As Go's driver writes a time.
fn now() -> String {
    Timestamp::now().strftime("%Y-%m-%d %H:%M:%S%.f+00:00").to_string()
}

impl Store for SqliteStore {
    async fn sessions(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        let task_id = task_id.to_owned();
        self.run(move |connection| {
            let mut select = connection.prepare_cached(SESSIONS).map_err(StoreError::backend)?;
            let rows =
                select.query_map([task_id], |row| Ok(record(row))).map_err(StoreError::backend)?;
            rows.map(|row| row.map_err(StoreError::backend)?).collect()
        })
        .await
    }

    async fn patch(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        must_change(self.update(PATCH, session_id, patch.to_value()).await?)
    }

    async fn write_snapshot(
        &self,
        session_id: &str,
        snapshot: &Configuration,
    ) -> Result<bool, StoreError> {
        self.update(SNAPSHOT, session_id, json!(snapshot)).await
    }
}

impl Database for SqliteStore {
    async fn create_session(
        &self,
        task_id: &str,
        session_id: &str,
        agent_name: &str,
    ) -> Result<(), StoreError> {
        let (task, id, profile) =
            (task_id.to_owned(), session_id.to_owned(), database::profile_snapshot(agent_name));
        self.run(move |connection| {
            let parameters =
                named_params! {":id": id, ":task": task, ":profile": profile, ":now": now()};
            connection.execute(INSERT, parameters).map(drop).map_err(StoreError::backend)
        })
        .await
    }

    async fn acp_session_id(&self, session_id: &str) -> Result<Option<String>, StoreError> {
        let id = session_id.to_owned();
        self.run(move |connection| stored(connection, &id)?.acp_session_id(&id)).await
    }

    async fn set_acp_session_id(
        &self,
        session_id: &str,
        acp_session_id: &str,
    ) -> Result<(), StoreError> {
        must_change(self.update(PATCH, session_id, json!({ACP_ID_KEY: acp_session_id})).await?)
    }
}
