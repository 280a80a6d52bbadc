//! The `--db` argument.

use kandev_host::{AnyStore, PostgresStore, SqliteStore};
use kandev_session::StoreError;

use crate::error::Error;

#[derive(Clone, Copy)]
pub enum Access {
    Read,
    Write,
}

/// A file's path, or a way to reach PostgreSQL.
#[derive(Debug, Clone)]
pub struct Address(String);

impl From<&str> for Address {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl Address {
    fn is_postgres(&self) -> bool {
        let is_key =
            |word: &str| ["host=", "dbname=", "password="].iter().any(|key| word.starts_with(key));
        self.0.starts_with("postgres://")
            || self.0.starts_with("postgresql://")
            || self.0.split(' ').any(is_key)
    }

    pub async fn open(&self, access: Access) -> Result<AnyStore, Error> {
        let opened = match (self.is_postgres(), access) {
            (true, Access::Read) => {
                PostgresStore::connect_read_only(&self.0).await.map(AnyStore::Postgres)
            }
            (true, Access::Write) => PostgresStore::connect(&self.0).await.map(AnyStore::Postgres),
            // SQLite would take an empty name for a database that vanishes.
            _ if self.0.is_empty() || self.0.contains("://") => return Err(Error::NotADatabase),
            (false, Access::Read) => {
                SqliteStore::open_read_only(&self.0).await.map(AnyStore::Sqlite)
            }
            (false, Access::Write) => SqliteStore::open(&self.0).await.map(AnyStore::Sqlite),
        };
        opened.map_err(|cause| self.failed(cause))
    }

    pub fn failed(&self, cause: StoreError) -> Error {
        let name = if self.is_postgres() { "the PostgreSQL database" } else { &self.0 };
        Error::Database { name: name.to_owned(), cause }
    }
}
