//! Runs statements so that they are right on any pool, behind a pooler, and at any default isolation.

use std::error::Error;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deadpool_postgres::tokio_postgres::error::SqlState;
use deadpool_postgres::tokio_postgres::types::{ToSql, Type};
use deadpool_postgres::tokio_postgres::{self, IsolationLevel, Row};
use deadpool_postgres::{Client, Pool};
use futures_lite::StreamExt;
use kandev_session::StoreError;
use tokio::time::error::Elapsed;
use tokio::time::timeout;

/// How long a query over a whole table may take to give its next row.
const LONG_SORT: Duration = Duration::from_secs(60);

/// Gives a row if the connection is direct. The driver sends both settings when it connects. A pooler's
/// connections to the server began without ours, and get them by `SET`.
const IS_DIRECT: &str = "
    SELECT FROM pg_settings WHERE name IN ('application_name', 'client_encoding') AND source = 'client'
    HAVING count(*) = 2";
const BOUND_WAITS: &str = "SELECT set_config('lock_timeout', $1, true)";

/// Keeps the driver's error whole until we know what it means.
#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error(transparent)]
    Driver(#[from] tokio_postgres::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Fault {
    pub(super) fn is(&self, code: &SqlState) -> bool {
        matches!(self, Self::Driver(error) if error.code() == Some(code))
    }

    /// Whether the connection is gone. The server ends one with an error of class 57P, and a pooler with class 08.
    fn is_lost(&self) -> bool {
        let Self::Driver(error) = self else { return false };
        let Some(state) = error.code() else { return true };
        state.code().starts_with("57P") || state.code().starts_with("08")
    }
}

impl From<Fault> for StoreError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Driver(error) => failed(error),
            Fault::Store(error) => error,
        }
    }
}

/// The driver keeps the cause out of its own message, so this shows the last one in the chain.
#[derive(Debug, thiserror::Error)]
#[error("{}", root_cause(self.0.as_ref()))]
struct Driver(#[source] Box<dyn Error + Send + Sync>);

fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}

pub(super) fn failed(error: impl Error + Send + Sync + 'static) -> StoreError {
    StoreError::backend(Driver(error.into()))
}

fn silent(_: Elapsed) -> StoreError {
    StoreError::backend("PostgreSQL did not answer in time")
}

/// Runs a statement in one round trip, and leaves nothing behind on the server's connection.
pub(super) async fn query(
    client: &tokio_postgres::Client,
    sql: &str,
    values: &[&str],
) -> Result<Vec<Row>, Fault> {
    let values: Vec<(&(dyn ToSql + Sync), Type)> =
        values.iter().map(|value| (value as _, Type::TEXT)).collect();
    Ok(client.query_typed(sql, &values).await?)
}

#[derive(Clone)]
pub(super) struct Server {
    pool: Pool,
    pub(super) patience: Duration,
    pub(super) is_read_only: bool,
    may_be_pooler: Arc<AtomicBool>,
}

impl Server {
    pub(super) fn new(pool: Pool, patience: Duration) -> Self {
        Self { pool, patience, is_read_only: false, may_be_pooler: Arc::default() }
    }

    /// The patience, as a value for PostgreSQL's `lock_timeout`.
    pub(super) fn lock_timeout(&self) -> String {
        self.patience.as_millis().clamp(1, i32::MAX as u128).to_string()
    }

    /// Tries again on a lost connection, since each pooled one may fail once after a restart of the server.
    pub(super) async fn read(&self, sql: &str, values: &[&str]) -> Result<Vec<Row>, StoreError> {
        let mut retries = self.pool.status().size;
        loop {
            match self.run(async |client| self.statement(client, sql, values).await).await {
                Err(fault) if fault.is_lost() && retries > 0 => retries -= 1,
                result => return Ok(result?),
            }
        }
    }

    /// Hands over each row as it comes. Only a silence is bounded, since there may be millions.
    pub(super) async fn stream(
        &self,
        sql: &str,
        values: &[&str],
        mut each: impl FnMut(&Row),
    ) -> Result<(), StoreError> {
        let client =
            timeout(self.patience, self.pool.get()).await.map_err(silent)?.map_err(failed)?;
        let rows = client.query_typed_raw(
            sql,
            values.iter().map(|value| (value as &(dyn ToSql + Sync), Type::TEXT)),
        );
        let mut rows = pin!(timeout(LONG_SORT, rows).await.map_err(silent)?.map_err(failed)?);
        while let Some(row) = timeout(LONG_SORT, rows.next()).await.map_err(silent)? {
            each(&row.map_err(failed)?);
        }
        Ok(())
    }

    pub(super) async fn write(&self, sql: &str, values: &[&str]) -> Result<Vec<Row>, Fault> {
        self.check_writable()?;
        self.run(async |client| self.statement(client, sql, values).await).await
    }

    /// Does all of `work` or none of it. Each statement sees what was committed before it began.
    pub(super) async fn transaction<T>(
        &self,
        work: impl AsyncFnOnce(&tokio_postgres::Client) -> Result<T, Fault>,
    ) -> Result<T, StoreError> {
        self.check_writable()?;
        Ok(self.run(async |client| self.read_committed(client, work).await).await?)
    }

    /// The server isn't asked to be read-only, since a pooler would pass that setting on to other clients.
    fn check_writable(&self) -> Result<(), StoreError> {
        if self.is_read_only { Err(StoreError::backend("the store is read-only")) } else { Ok(()) }
    }

    async fn run<T>(
        &self,
        work: impl AsyncFnOnce(&mut Client) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut client = None;
        let attempt = async { work(client.insert(self.pool.get().await.map_err(failed)?)).await };
        let limit = self.patience.saturating_add(Duration::from_secs(1));
        let result = timeout(limit, attempt).await;
        // A connection that is stuck or lost must not go back into the pool.
        let is_unusable = match &result {
            Ok(Ok(_)) => false,
            Ok(Err(fault)) => fault.is_lost(),
            Err(_timed_out) => true,
        };
        if is_unusable && let Some(client) = client {
            drop(Client::take(client));
        }
        result.map_err(silent)?
    }

    async fn read_committed<T>(
        &self,
        client: &mut Client,
        work: impl AsyncFnOnce(&tokio_postgres::Client) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let builder = client.build_transaction().isolation_level(IsolationLevel::ReadCommitted);
        let transaction = builder.start().await?;
        query(transaction.client(), BOUND_WAITS, &[&self.lock_timeout()]).await?;
        let result = work(transaction.client()).await?;
        transaction.commit().await?;
        Ok(result)
    }

    /// Runs a single statement, as a transaction of its own.
    async fn statement(
        &self,
        client: &mut Client,
        sql: &str,
        values: &[&str],
    ) -> Result<Vec<Row>, Fault> {
        let result = if self.keeps_statements(client).await? {
            let statement = client.prepare_cached(sql).await?;
            let values: Vec<&(dyn ToSql + Sync)> = values.iter().map(|value| value as _).collect();
            client.query(&statement, &values).await.map_err(Fault::from)
        } else {
            query(client, sql, values).await
        };
        match result {
            // The server's default isolation is stricter, and another writer came first.
            Err(fault) if fault.is(&SqlState::T_R_SERIALIZATION_FAILURE) => {
                self.read_committed(client, async |client| query(client, sql, values).await).await
            }
            result => result,
        }
    }

    /// Whether statements may be prepared. Behind a pooler, a prepared statement's name may mean nothing, or another
    /// client's statement.
    async fn keeps_statements(&self, client: &Client) -> Result<bool, Fault> {
        if self.may_be_pooler.load(Ordering::Relaxed) {
            return Ok(false);
        }
        let is_direct =
            client.statement_cache.size() > 0 || !query(client, IS_DIRECT, &[]).await?.is_empty();
        self.may_be_pooler.fetch_or(!is_direct, Ordering::Relaxed);
        Ok(is_direct)
    }
}
