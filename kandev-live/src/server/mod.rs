//! Kandev's HTTP API.

mod agents;
mod apply;
mod boards;
mod change;
mod client;
mod tasks;

pub use apply::ApplyError;
pub use change::Change;
#[cfg(feature = "guard")]
pub(crate) use client::ESCAPED;
pub use client::{Server, ServerError};
pub use tasks::Stranded;
