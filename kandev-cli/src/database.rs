//! The `--db` argument.

use kandev_live::DatabaseError;
use kandev_workflow::host::{Address, AnyStore};

use crate::error::Error;

pub struct Database(Address);

impl Database {
    pub fn named(text: &str) -> Result<Self, Error> {
        Ok(Self(text.parse()?))
    }

    pub async fn open(&self) -> Result<AnyStore, Error> {
        self.checked(AnyStore::open(&self.0).await)
    }

    /// Opens it only to read, and asks it something.
    pub async fn read<T>(
        &self,
        ask: impl AsyncFnOnce(&kandev_live::Database) -> Result<T, DatabaseError>,
    ) -> Result<T, Error> {
        self.checked(async { ask(&kandev_live::Database::open(&self.0).await?).await }.await)
    }

    /// The database's name for messages, which has no password.
    pub fn name(&self) -> String {
        self.0.to_string()
    }

    pub fn checked<T>(&self, result: Result<T, impl Into<DatabaseError>>) -> Result<T, Error> {
        result.map_err(|cause| Error::Database { name: self.name(), cause: cause.into() })
    }
}
