//! Kandev's HTTP API.

mod agents;
mod apply;
mod boards;
mod change;
mod client;
mod leftovers;
mod sessions;
mod tasks;
mod undo;

pub use apply::ApplyError;
pub use change::BoardChange;
#[cfg(feature = "guard")]
pub(crate) use client::ESCAPED;
pub use client::{Server, ServerError};
pub use leftovers::Leftover;
#[cfg(feature = "guard")]
pub(crate) use sessions::StoredSession;
pub use tasks::{LeftoverError, TaskUnderWay};
pub use undo::Reversal;
