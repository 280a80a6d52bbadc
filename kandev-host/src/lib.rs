//! Ready implementations of [`kandev_session`]'s host traits.
//!
//! | Feature | Gives |
//! |---|---|
//! | `sqlite` (default) | `SqliteStore`, with SQLite bundled |
//! | `postgres` | `PostgresStore`, on a pool of ours or the host's |
//! | `acp` | the module `acp`: an adapter for the host's connection, and a launcher on stdio |
//!
//! `AnyStore` opens whichever an `Address` names. Both stores work on Kandev's `task_sessions` table
//! as it is, and add no column to it.
//!
//! ```
//! # #[cfg(feature = "sqlite")]
//! # pollster::block_on(async {
//! use kandev_host::SqliteStore;
//! use kandev_session::{TaskStore, find_original};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("kandev.db");
//! let store = SqliteStore::open(path).await?;
//! store.create_session("task", "session", "codex-acp").await?;
//!
//! let sessions = store.load("task").await?;
//! assert_eq!(find_original(&sessions).session().unwrap().id, "session");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # }).unwrap();
//! ```

#[cfg(feature = "acp")]
pub mod acp;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod address;
mod address_shape;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod address_syntax;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod any;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod database;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
#[doc(hidden)]
pub mod rows;
#[cfg(feature = "sqlite")]
mod sqlite;

#[doc(hidden)]
pub use address_shape::looks_like_address;
/// The pool's crate, in the version that [`PostgresStore::from_pool`] takes.
#[cfg(feature = "postgres")]
pub use deadpool_postgres;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub use {address::Address, address_syntax::AddressError, any::AnyStore, database::TaskSummary};

/// Locks a mutex even if it is poisoned. What this crate's locks guard stays whole if a holder panics.
#[cfg(any(feature = "acp", feature = "sqlite"))]
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
