//! Stand-ins for a host, for testing workflows and hosts.
//!
//! [`MemoryStore`] and [`SimulatedAgent`] implement the runtime's traits, and [`SimulatedAgents`] starts such agents
//! for an `Engine`. A [`Habit`] or a [`FaultyStore`] makes them misbehave. The `suites` feature adds the modules
//! `strategy`, `board` and `conformance`.
//!
//! ```
//! use kandev_acp_model::{Catalogue, Field};
//! use kandev_rules::Document;
//! use kandev_session::{Session, Start};
//! use kandev_testkit::{Habit, MemoryStore, SimulatedAgent};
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
//! let agent = SimulatedAgent::for_workflow(workflow, catalogue, "codex").with(Habit::Ignores(Field::Model));
//! let session = Session::new(&store, catalogue, "task", "session");
//! let _ = pollster::block_on(session.initialize(&agent, Start::First, None));
//!
//! let outcome = pollster::block_on(session.enter_step(&agent, &workflow.steps()[0]));
//! assert!(outcome.warning.unwrap().message.contains("accepted it but reports otherwise"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod agent;
mod agents;
#[cfg(feature = "suites")]
pub mod board;
#[cfg(feature = "suites")]
pub mod conformance;
mod faulty;
mod habit;
mod memory;
mod peer;
#[cfg(feature = "suites")]
pub mod strategy;

pub use agent::{SimulatedAgent, SimulatedTurn};
pub use agents::{SimulatedAgents, SimulatedConversation};
pub use faulty::FaultyStore;
pub use habit::{Habit, Moment};
pub use memory::MemoryStore;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks the mutex even if it is poisoned, so that one test's panic doesn't hide behind another's poisoned lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
