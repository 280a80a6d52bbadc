//! Takes a Kandev task through a workflow's steps, and keeps every setting across restarts.
//!
//! This is the one crate that a backend names. An [`Engine`] joins a [`TaskStore`] with [`Agents`];
//! [`Task::enter`] then switches session, resets the context, and applies the step's rule and mode.
//!
//! | Feature | Gives |
//! |---|---|
//! | `acp` (default) | `AcpAgents`: a command on stdio for each agent family |
//! | `sqlite` (default) | `SqliteStore` |
//! | `postgres` | `PostgresStore` |
//!
//! ```
//! use kandev_testkit::{MemoryStore, SimulatedAgents};
//! use kandev_workflow::{Document, Engine, Via};
//!
//! let document: Document = "
//! - name: Implement
//!   events:
//!     on_enter:
//!     - type: configure_session
//!       config: {rules: [{agent_name: codex, operation: set, model: luna}]}
//! ".parse()?;
//! let workflow = &document.workflows()[0];
//!
//! let engine = Engine::new(MemoryStore::new(), SimulatedAgents::for_workflow(workflow));
//! let task = engine.task("task-1").started_with("codex");
//! let entry = pollster::block_on(task.enter(workflow, "Implement", Via::Move))?;
//!
//! assert_eq!(entry.warning, None);
//! assert_eq!(entry.runs_with().model.as_deref(), Some("luna"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod engine;
mod entry;
mod erased;
mod error;
mod meter;
mod operation;
mod plan;
mod sessions;
mod shield;
mod slots;
mod task;

pub use engine::Engine;
pub use entry::{Arrival, Entry, RunsWith, Turn};
pub use error::Error;
pub use plan::StepName;
pub use task::Task;

#[cfg(feature = "postgres")]
pub use kandev_host::PostgresStore;
#[cfg(feature = "sqlite")]
pub use kandev_host::SqliteStore;
#[cfg(feature = "acp")]
pub use kandev_host::acp::AcpAgents;
pub use kandev_rules::{Document, Via, Workflow};
pub use kandev_session::{Agents, RunningAgent, TaskStore, Warning};

/// Families, capabilities and configurations.
pub use kandev_acp_model as model;
/// The ready stores, and ACP.
#[cfg(any(feature = "acp", feature = "postgres", feature = "sqlite"))]
pub use kandev_host as host;
/// Findings, and their fixes.
pub use kandev_lint as lint;
/// The analysis over a workflow's paths.
pub use kandev_pathflow as pathflow;
/// Documents, steps and rules.
pub use kandev_rules as rules;
/// Outcomes, the host's traits, the history, and operations on one session.
pub use kandev_session as session;

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;
