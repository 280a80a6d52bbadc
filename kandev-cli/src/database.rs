//! The `--db` argument.

use kandev_session::StoreError;
use kandev_workflow::host::{Address, AnyStore};

use crate::error::Error;

pub struct Database(Address);

impl Database {
    pub fn named(text: &str) -> Result<Self, Error> {
        Ok(Self(text.parse()?))
    }

    pub async fn open_with_history(&self) -> Result<AnyStore, Error> {
        let store = self.checked(AnyStore::open(&self.0).await)?;
        self.checked(store.with_history().await)
    }

    pub async fn open_read_only(&self) -> Result<AnyStore, Error> {
        self.checked(AnyStore::open_read_only(&self.0).await)
    }

    pub fn checked<T>(&self, result: Result<T, StoreError>) -> Result<T, Error> {
        result.map_err(|cause| Error::Database { name: self.0.to_string(), cause })
    }
}
