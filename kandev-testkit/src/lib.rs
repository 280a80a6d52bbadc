//! Stand-ins for a host, for testing workflows and hosts.
//!
//! [`MemoryStore`] and [`SimulatedAgent`] implement the engine's traits, and a [`Walk`] takes one task
//! through a workflow's steps as Kandev would. A [`Habit`] or a [`FaultyStore`] makes them misbehave.
//! The `suites` feature adds the modules `conformance` and `strategy`.
//!
//! ```
//! use kandev_acp_model::Catalogue;
//! use kandev_rules::Document;
//! use kandev_session::Start;
//! use kandev_testkit::{MemoryStore, SimulatedAgent, Walk};
//!
//! let document: Document = "
//! on_enter:
//! - type: configure_session
//!   config: {rules: [{agent_name: codex, operation: set, model: luna}]}
//! ".parse()?;
//! let (workflow, catalogue) = (&document.workflows()[0], Catalogue::builtin());
//!
//! let store = MemoryStore::new();
//! store.create_session("task", "session", "codex-acp");
//! let mut agent = SimulatedAgent::for_workflow(workflow, catalogue, "codex");
//! let mut walk = Walk::new(workflow, catalogue, &store, "task", "session", Start::First);
//!
//! let visit = pollster::block_on(walk.enter(&mut agent, 0))?;
//! assert_eq!(visit.effective.to_string(), "model=luna");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod agent;
mod agents;
#[cfg(feature = "suites")]
pub mod conformance;
mod faulty;
mod habit;
mod memory;
mod peer;
#[cfg(feature = "suites")]
pub mod strategy;
mod walk;

pub use agent::SimulatedAgent;
pub use agents::{SimulatedAgents, SimulatedConversation};
pub use faulty::FaultyStore;
pub use habit::{Habit, Moment};
pub use memory::MemoryStore;
pub use walk::{Conversation, Visit, Walk, WalkError};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// One test's panic must not hide behind another's poisoned lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
