//! Sessions in PostgreSQL.

use std::error::Error;
use std::sync::LazyLock;
use std::time::Duration;

use deadpool_postgres::tokio_postgres::error::SqlState;
use deadpool_postgres::tokio_postgres::{self, Config, NoTls, Row};
use deadpool_postgres::{Client, Manager, Pool};
use kandev_acp_model::Configuration;
use kandev_session::{Patch, SNAPSHOT_KEY, SessionRecord, Store, StoreError};
use serde_json::{Value, json};

use crate::database::{self, ACP_ID_KEY, CREATE_TABLE, Database, PATIENCE, Stored, must_change};

// Each update bounds its own wait for the row, so that a write which we gave up on doesn't land later.
const BOUND: &str = "AND set_config('lock_timeout', $3, true) IS NOT NULL";
static PATCH: LazyLock<String> = LazyLock::new(|| format!("{} {BOUND}", include_str!("patch.sql")));
static MERGE: LazyLock<String> = LazyLock::new(|| format!("{} {BOUND}", include_str!("merge.sql")));
static SNAPSHOT: LazyLock<String> = LazyLock::new(|| {
    format!("{} AND nullif(metadata, '')::jsonb -> '{SNAPSHOT_KEY}' IS NULL", *MERGE)
});
// Year 1 is Go's zero time.
const SESSIONS: &str = "
    SELECT id, metadata, agent_profile_snapshot,
           CASE WHEN started_at > '0002-01-01' AND isfinite(started_at) THEN started_at END,
           coalesce(is_passthrough, 0) <> 0
    FROM task_sessions WHERE task_id = $1";
const METADATA: &str = "SELECT metadata FROM task_sessions WHERE id = $1";
const LOCK: &str = "SELECT pg_advisory_xact_lock(hashtextextended('kandev-workflow ' || $1, 0))";
const INSERT: &str = r#"
    INSERT INTO task_sessions (id, task_id, agent_profile_snapshot, metadata, is_primary, started_at, updated_at)
    SELECT $1, $2, $3, CASE WHEN is_first THEN '{"origin":"task_initial"}' ELSE '{}' END, is_first::integer, at, at
    FROM (SELECT NOT EXISTS (SELECT FROM task_sessions WHERE task_id = $2), clock_timestamp() AT TIME ZONE 'UTC')
         AS new (is_first, at)
    ON CONFLICT (id) DO NOTHING"#;

/// A [`Store`] on the `task_sessions` table in PostgreSQL, for several backends that share it.
///
/// It needs a Tokio runtime with timers. Clones share one pool. No error holds the URL.
#[derive(Clone)]
pub struct PostgresStore {
    pool: Pool,
    patience: Duration,
}

impl PostgresStore {
    /// Connects without TLS, by a URL or `key=value` string, and creates the table where there is none.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        Self::from_pool(pool(&url.parse().map_err(failed)?)?).await
    }

    /// Connects in the same way, but creates nothing. Every write fails.
    pub async fn connect_read_only(url: &str) -> Result<Self, StoreError> {
        let mut config: Config = url.parse().map_err(failed)?;
        config.options(format!(
            "{} -c default_transaction_read_only=on",
            config.get_options().unwrap_or_default()
        ));
        Ok(Self { pool: pool(&config)?, patience: PATIENCE })
    }

    /// Uses the host's pool, which may have TLS, and creates the table where there is none.
    pub async fn from_pool(pool: Pool) -> Result<Self, StoreError> {
        let store = Self { pool, patience: PATIENCE };
        let exists =
            store.select("SELECT to_regclass($1::text) IS NOT NULL", "task_sessions").await?;
        if !exists.iter().any(|row| row.get(0)) {
            store
                .exclusively("", async |transaction| transaction.batch_execute(CREATE_TABLE).await)
                .await?;
        }
        Ok(store)
    }

    /// This store, waiting at most this long for a locked row, and a second longer for a silent
    /// server. The default is 10 seconds.
    #[must_use]
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// The outer error is the pool's or the clock's, and the inner one the server's.
    async fn run<T>(
        &self,
        work: impl AsyncFnOnce(&mut Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<Result<T, tokio_postgres::Error>, StoreError> {
        let mut client = None;
        let attempt =
            async { Ok(work(client.insert(self.pool.get().await.map_err(failed)?)).await) };
        let result =
            tokio::time::timeout(self.patience.saturating_add(Duration::from_secs(1)), attempt)
                .await;
        // A connection that is stuck or lost must not go back into the pool.
        if result.as_ref().map_or(true, |result| matches!(result, Ok(Err(error)) if is_lost(error)))
        {
            drop(client.map(Client::take));
        }
        result.map_err(|_| StoreError::backend("PostgreSQL did not answer in time"))?
    }

    /// After a restart of the server, each pooled connection may fail once.
    async fn select(&self, sql: &str, key: &str) -> Result<Vec<Row>, StoreError> {
        let mut retries = self.pool.status().size;
        loop {
            match self
                .run(async |client| client.query(&client.prepare_cached(sql).await?, &[&key]).await)
                .await?
            {
                Err(error) if is_lost(&error) && retries > 0 => retries -= 1,
                result => return result.map_err(failed),
            }
        }
    }

    async fn exclusively(
        &self,
        name: &str,
        work: impl AsyncFnOnce(&tokio_postgres::Transaction<'_>) -> Result<(), tokio_postgres::Error>,
    ) -> Result<(), StoreError> {
        let locked = async |client: &mut Client| {
            let transaction = client.transaction().await?;
            transaction.execute(LOCK, &[&name]).await?;
            work(&transaction).await?;
            transaction.commit().await
        };
        self.run(locked).await?.map_err(failed)
    }

    async fn stored(&self, id: &str) -> Result<Stored, StoreError> {
        let rows = self.select(METADATA, id).await?;
        Ok(Stored(rows.first().map(|row| row.try_get(0)).transpose().map_err(failed)?))
    }

    /// Runs one of the updates, and returns whether it changed the row.
    async fn update(&self, sql: &str, id: &str, value: Value) -> Result<bool, StoreError> {
        let (value, bound) =
            (value.to_string(), self.patience.as_millis().clamp(1, i32::MAX as u128).to_string());
        let update = async |client: &mut Client| {
            client.execute(&client.prepare_cached(sql).await?, &[&id, &value, &bound]).await
        };
        let changed = self.run(update).await?.map(|rows| rows > 0);
        let is_not_json = |error: &tokio_postgres::Error| {
            error.code() == Some(&SqlState::INVALID_TEXT_REPRESENTATION)
        };
        if changed.as_ref().map_or_else(is_not_json, |changed| !changed) {
            self.stored(id).await?.check(id)?;
        }
        changed.map_err(failed)
    }
}

fn pool(config: &Config) -> Result<Pool, StoreError> {
    Pool::builder(Manager::new(config.clone(), NoTls)).build().map_err(failed)
}

/// Class 57P is the server's farewell.
fn is_lost(error: &tokio_postgres::Error) -> bool {
    error.code().is_none_or(|code| code.code().starts_with("57P"))
}

/// The driver keeps the cause out of its own message, so this shows the last one in the chain.
#[derive(Debug, thiserror::Error)]
#[error("{}", std::iter::successors(Some(self.0.as_ref() as &dyn Error), |error| (*error).source()).last().map(ToString::to_string).unwrap_or_default())]
struct Driver(#[source] Box<dyn Error + Send + Sync>);

fn failed(error: impl Error + Send + Sync + 'static) -> StoreError {
    StoreError::backend(Driver(error.into()))
}

fn record(row: &Row) -> Result<SessionRecord, StoreError> {
    let text = |column: usize| row.try_get::<_, Option<&str>>(column).map_err(failed);
    let mut record = SessionRecord::parse(text(0)?.unwrap_or_default(), text(1)?, text(2)?)?;
    record.started_at = row.try_get(3).map_err(failed)?;
    record.is_passthrough = row.try_get(4).map_err(failed)?;
    Ok(record)
}

impl Store for PostgresStore {
    async fn sessions(&self, task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        self.select(SESSIONS, task_id).await?.iter().map(record).collect()
    }

    async fn patch(&self, session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        must_change(self.update(&PATCH, session_id, patch.to_value()).await?)
    }

    async fn write_snapshot(
        &self,
        session_id: &str,
        snapshot: &Configuration,
    ) -> Result<bool, StoreError> {
        self.update(&SNAPSHOT, session_id, json!({SNAPSHOT_KEY: snapshot})).await
    }
}

impl Database for PostgresStore {
    async fn create_session(
        &self,
        task_id: &str,
        session_id: &str,
        agent_name: &str,
    ) -> Result<(), StoreError> {
        let profile = database::profile_snapshot(agent_name);
        self.exclusively(task_id, async |transaction| {
            transaction.execute(INSERT, &[&session_id, &task_id, &profile]).await.map(drop)
        })
        .await
    }

    async fn acp_session_id(&self, session_id: &str) -> Result<Option<String>, StoreError> {
        self.stored(session_id).await?.acp_session_id(session_id)
    }

    async fn set_acp_session_id(
        &self,
        session_id: &str,
        acp_session_id: &str,
    ) -> Result<(), StoreError> {
        must_change(self.update(&MERGE, session_id, json!({ACP_ID_KEY: acp_session_id})).await?)
    }
}

impl std::fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PostgresStore").field("patience", &self.patience).finish_non_exhaustive()
    }
}
