//! Reads any of Kandev's tables, row by row. It is for this workspace's crates, and no part of the API.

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

/// Folds a query's rows into a copy of `start`, and holds only one at a time. Its text values are `$1`, `$2` and so on.
pub async fn fold<T: Clone + Send + 'static>(
    store: &AnyStore,
    (sql, values): (&str, &[&str]),
    start: T,
    add: fn(&mut T, &dyn Row),
) -> Result<T, StoreError> {
    match store {
        #[cfg(feature = "sqlite")]
        AnyStore::Sqlite(store) => store.fold(sql, values, start, add).await,
        #[cfg(feature = "postgres")]
        AnyStore::Postgres(store) => store.fold(sql, values, start, add).await,
    }
}

/// The names of a table's columns; none if there is no such table.
pub async fn columns(store: &AnyStore, table: &str) -> Result<Vec<String>, StoreError> {
    let sql = match store {
        #[cfg(feature = "sqlite")]
        AnyStore::Sqlite(_) => "SELECT name FROM pragma_table_info($1)",
        #[cfg(feature = "postgres")]
        AnyStore::Postgres(_) => {
            "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0"
        }
    };
    fold(store, (sql, &[table]), Vec::new(), |names, row| {
        names.extend(row.text(0).map(str::to_owned))
    })
    .await
}
