//! Sessions in PostgreSQL.

mod connection_string;
mod rows;
mod server;
mod settings;
mod task;
mod tls;
mod update;
mod verifier;

use std::time::Duration;

use deadpool_postgres::Pool;
use deadpool_postgres::tokio_postgres::error::SqlState;
use kandev_acp_model::Configuration;
use kandev_session::{NewRow, Patch, Recorded, SessionRecord, StoreError, Switch, TaskStore};

pub(crate) use self::connection_string::ConnectionString;
use self::server::{Server, query};
pub(crate) use self::settings::checked;
use self::task::{LOCK_NAME, LockedTask};
use self::update::Update;
use crate::TaskSummary;
use crate::database::{CREATE_TABLE, HISTORY_TABLE, PATIENCE, Stored, Write, must_change};

/// A [`TaskStore`] on the `task_sessions` table in PostgreSQL,
/// for several backends that share it. It also works through PgBouncer in transaction mode.
///
/// The store needs a Tokio runtime with timers. Clones share one pool. No error contains the database's URL.
///
/// PostgreSQL's `jsonb` reorders keys, as it does for Kandev's own writes, and cannot hold the NUL character. If the
/// store keeps a history, `TRUNCATE task_sessions` needs `CASCADE`, as for any table that a foreign key refers to.
///
/// # Connecting
///
/// A setting that the connection string leaves out comes from the environment: `PGHOST`, `PGHOSTADDR`, `PGPORT`,
/// `PGDATABASE`, `PGUSER`, `PGPASSWORD`, `PGOPTIONS`, `PGAPPNAME`, `PGCONNECT_TIMEOUT`, `PGTARGETSESSIONATTRS`,
/// `PGCHANNELBINDING`, `PGSSLMODE`, `PGSSLROOTCERT`, `PGSSLCERT`, `PGSSLKEY` and libpq's other variables. The store
/// reads no `.pgpass` or service file.
///
/// If several hosts are named and one hangs, the store tries the next after `connect_timeout`. For this to work,
/// `connect_timeout` must be shorter than the store's patience, the time limit that `with_patience` sets.
///
/// The store can't honour every setting or variable. An unsupported one is refused if it would restrict the connection
/// or choose its server: `service`, `sslcrl`, `sslpassword`, `require_auth`, `requirepeer`, `gssencmode=require` and
/// OAuth. Any other unsupported one is ignored.
///
/// | `sslmode` | Uses TLS | Checks the certificate |
/// |---|---|---|
/// | `disable` | Never | |
/// | `allow` | If the server refuses a plain connection | No |
/// | `prefer` (default) | If that works | No |
/// | `require` | Always | The chain, if there is a file of root certificates |
/// | `verify-ca` | Always | The chain |
/// | `verify-full` | Always | The chain and the host's name |
///
/// The file of root certificates is `sslrootcert`, or else `~/.postgresql/root.crt`. If there is neither, or with
/// `sslrootcert=system`, `verify-full` uses the system's root certificates. `sslcert` and `sslkey` name a client
/// certificate. The store uses TLS 1.2 or 1.3 through rustls, which can't verify an X.509 version 1 certificate.
///
/// **PgBouncer** works in transaction mode, and needs no `max_prepared_statements`. The store sets nothing that
/// outlasts a transaction, and sends `options` only if you give some. The store keeps prepared statements only on a
/// direct connection. To recognize a direct connection, it asks the server where the settings `application_name` and
/// `client_encoding` came from. So if you pass your own pool, give it an `application_name`. Otherwise the server plans
/// each statement anew every time.
///
/// # Locks
///
/// The store switches a task to another session with the transaction below. A store of your own can do the same.
///
/// ```sql
/// BEGIN ISOLATION LEVEL READ COMMITTED;  -- so that the sessions are read as of after the locks
/// SELECT pg_advisory_xact_lock(hashtextextended('kandev-workflow ' || $1, 0));
/// SELECT FROM tasks WHERE id = $1 FOR UPDATE;  -- Kandev's own lock, if that table exists
/// SELECT * FROM task_sessions WHERE task_id = $1 ORDER BY id FOR NO KEY UPDATE;
/// -- Stop unless Switch::is_current. Insert the new row, if there is one.
/// UPDATE task_sessions SET is_primary = (id = $2)::integer WHERE task_id = $1;
/// UPDATE task_sessions SET state = 'COMPLETED' WHERE id = $3;
/// -- Apply the patch, and append its events.
/// COMMIT;
/// ```
#[derive(Clone)]
pub struct PostgresStore {
    server: Server,
    has_history: bool,
}

impl PostgresStore {
    /// Connects as libpq would, by a URL or `key=value` string and the `PG*` variables, and creates
    /// the table where there is none.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        Self::open(&checked(url).map_err(StoreError::backend)?).await
    }

    /// Connects in the same way, but creates nothing. Every write fails.
    pub async fn connect_read_only(url: &str) -> Result<Self, StoreError> {
        Self::open_read_only(&checked(url).map_err(StoreError::backend)?)
    }

    /// Uses the host's pool, and creates the table where there is none.
    ///
    /// Give the pool an `application_name`. Without one its connections might be a pooler's, so
    /// statements are planned anew each time.
    pub async fn from_pool(pool: Pool) -> Result<Self, StoreError> {
        let store = Self { server: Server::new(pool, PATIENCE), has_history: false };
        store.create("task_sessions", CREATE_TABLE).await?;
        Ok(store)
    }

    /// This store, waiting at most this long for a locked row, and a second longer for a silent
    /// server. The default is 10 seconds.
    #[must_use]
    pub fn with_patience(mut self, patience: Duration) -> Self {
        self.server.patience = patience;
        self
    }

    /// This store, keeping a history in the table `kandev_workflow_history`, which it creates where
    /// there is none.
    pub async fn with_history(self) -> Result<Self, StoreError> {
        self.create(HISTORY_TABLE, include_str!("history.sql")).await?;
        Ok(Self { has_history: true, ..self })
    }

    /// Every task that has a session, in the order of their ids' bytes.
    pub async fn tasks(&self) -> Result<Vec<TaskSummary>, StoreError> {
        self.server.read(rows::TASKS, &[]).await?.iter().map(rows::task).collect()
    }

    pub(crate) async fn open(string: &ConnectionString) -> Result<Self, StoreError> {
        Self::from_pool(settings::pool(string)?).await
    }

    pub(crate) fn open_read_only(string: &ConnectionString) -> Result<Self, StoreError> {
        let mut server = Server::new(settings::pool(string)?, PATIENCE);
        server.is_read_only = true;
        Ok(Self { server, has_history: false })
    }

    async fn has_table(&self, name: &str) -> Result<bool, StoreError> {
        Ok(!self.server.read(rows::TABLE, &[name]).await?.is_empty())
    }

    /// Creates a table that is missing. It looks first, since even `IF NOT EXISTS` needs the right to create.
    async fn create(&self, table: &str, sql: &str) -> Result<(), StoreError> {
        if self.has_table(table).await? {
            return Ok(());
        }
        self.server
            .transaction(async |client| {
                query(client, LOCK_NAME, &[""]).await?;
                Ok(client.batch_execute(sql).await?)
            })
            .await
    }

    /// Adds a session of an agent, marked as the original if its task has no other. A session that
    /// exists is left as it is.
    pub async fn create_session(
        &self,
        task_id: &str,
        id: &str,
        agent: &str,
    ) -> Result<(), StoreError> {
        self.server
            .transaction(async |client| {
                LockedTask::lock(client, task_id).await?.add_session(id, agent).await
            })
            .await
    }

    pub(crate) async fn fold<T>(
        &self,
        sql: &str,
        values: &[&str],
        mut all: T,
        add: fn(&mut T, &dyn crate::rows::Row),
    ) -> Result<T, StoreError> {
        self.server.stream(sql, values, |row| add(&mut all, row)).await?;
        Ok(all)
    }

    async fn stored(&self, id: &str) -> Result<Stored, StoreError> {
        rows::stored(&self.server.read(rows::METADATA, &[id]).await?)
    }

    fn patching<'a>(&self, id: &'a str, patch: &Patch) -> Result<Update<'a>, StoreError> {
        Ok(Update::patch(id, Write::new(patch, self.has_history)?, self.server.lock_timeout()))
    }

    /// Returns whether it changed the row.
    async fn update(&self, update: Update<'_>) -> Result<bool, StoreError> {
        let changed = self.server.write(update.sql, &update.values()).await;
        let needs_reason = match &changed {
            Ok(rows) => rows.is_empty(),
            Err(fault) => fault.is(&SqlState::INVALID_TEXT_REPRESENTATION),
        };
        if needs_reason {
            // Reading the row fails with a better error if the session is missing or its metadata is broken.
            self.stored(update.session_id).await?.record(update.session_id)?;
        }
        Ok(!changed?.is_empty())
    }
}

impl TaskStore for PostgresStore {
    async fn load(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        rows::sessions(&self.server.read(rows::SESSIONS, &[task_id]).await?)
    }

    async fn save(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        must_change(self.update(self.patching(session_id, patch)?).await?)
    }

    async fn save_snapshot(&self, id: &str, snapshot: &Configuration) -> Result<bool, StoreError> {
        self.update(Update::snapshot(id, snapshot, self.server.lock_timeout())).await
    }

    async fn switch(&self, switch: &Switch) -> Result<bool, StoreError> {
        let patch = self.patching(&switch.session_id, &switch.patch)?;
        self.server
            .transaction(async |client| {
                LockedTask::lock(client, &switch.task_id).await?.switch(switch, &patch).await
            })
            .await
    }

    async fn add_helper(&self, task_id: &str, id: &str, row: &NewRow) -> Result<(), StoreError> {
        self.server
            .transaction(async |client| {
                LockedTask::lock(client, task_id).await?.add_helper(id, row).await
            })
            .await
    }

    fn has_history(&self) -> bool {
        self.has_history
    }

    async fn history(&self, task_id: &str) -> Result<Vec<Recorded>, StoreError> {
        if !self.has_table(HISTORY_TABLE).await? {
            return Ok(Vec::new());
        }
        self.server.read(rows::HISTORY, &[task_id]).await?.iter().map(rows::recorded).collect()
    }
}

impl std::fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut store = f.debug_struct("PostgresStore");
        store.field("patience", &self.server.patience).finish_non_exhaustive()
    }
}
