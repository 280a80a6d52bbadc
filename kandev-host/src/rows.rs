//! Reads any of Kandev's tables, row by row. It is for this workspace's crates, and no part of the API.

use std::collections::HashMap;
use std::time::SystemTime;

use kandev_session::StoreError;

use crate::AnyStore;

/// A row of either database. A value that is NULL, or of another type, is `None`.
#[expect(missing_docs, reason = "each reads the column with this index")]
pub trait Row {
    fn text(&self, column: usize) -> Option<&str>;
    fn integer(&self, column: usize) -> Option<i64>;
    fn time(&self, column: usize) -> Option<SystemTime>;
}

/// A statement that reads.
#[derive(Debug, Clone, Copy)]
pub struct Query<'a> {
    pub(crate) sql: &'a str,
    pub(crate) values: &'a [&'a str],
    #[cfg_attr(
        not(feature = "sqlite"),
        expect(dead_code, reason = "only SQLite can block a thread")
    )]
    pub(crate) has_few_rows: bool,
}

impl<'a> Query<'a> {
    /// A statement of any size, with the texts for `$1`, `$2` and so on.
    pub fn new(sql: &'a str, values: &'a [&'a str]) -> Self {
        Self { sql, values, has_few_rows: false }
    }

    /// A statement for one task or for the boards, which is quick enough to run on the caller's thread.
    pub fn small(sql: &'a str, values: &'a [&'a str]) -> Self {
        Self { sql, values, has_few_rows: true }
    }
}

/// Folds a query's rows into a copy of `start`, and holds only one row at a time.
pub async fn fold<T: Clone + Send + 'static>(
    store: &AnyStore,
    query: Query<'_>,
    start: T,
    add: fn(&mut T, &dyn Row),
) -> Result<T, StoreError> {
    match store {
        #[cfg(feature = "sqlite")]
        AnyStore::Sqlite(store) => store.fold(query, start, add).await,
        #[cfg(feature = "postgres")]
        AnyStore::Postgres(store) => store.fold(query.sql, query.values, start, add).await,
    }
}

/// The names of each table's columns.
pub type Columns = HashMap<&'static str, Vec<String>>;

/// The columns of those of these tables that exist.
pub async fn columns(
    store: &AnyStore,
    tables: &'static [&'static str],
) -> Result<Columns, StoreError> {
    match store {
        #[cfg(feature = "sqlite")]
        AnyStore::Sqlite(store) => store.columns(tables).await,
        #[cfg(feature = "postgres")]
        AnyStore::Postgres(store) => {
            let sql = "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0";
            let add: fn(&mut Vec<String>, &dyn Row) =
                |names, row| names.extend(row.text(0).map(str::to_owned));
            let mut columns = Columns::new();
            for &table in tables {
                let names = store.fold(sql, &[table], Vec::new(), add).await?;
                if !names.is_empty() {
                    columns.insert(table, names);
                }
            }
            Ok(columns)
        }
    }
}
