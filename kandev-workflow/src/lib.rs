//! Takes a Kandev task through a workflow's steps, and keeps every setting across restarts.
//!
//! This is the one crate that a backend names. An [`Engine`] joins a [`TaskStore`] with [`Agents`];
//! [`Task::enter`] then switches session, resets the context, and applies the step's rule and mode.
//! What a backend needs is on this page. The modules have the rest: [`rules`] to edit documents, [`lint`] and
//! [`pathflow`] to check them, and [`session`] and [`model`] to write a store or agents of your own.
//!
//! | Feature | Gives |
//! |---|---|
//! | `acp` (default) | `AcpAgents`: a command on stdio for each agent family |
//! | `sqlite` (default) | `SqliteStore` |
//! | `postgres` | `PostgresStore` |
//! | `live` | The module `live`: a running Kandev's boards, changes to them, and audits |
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

mod dyn_agents;
mod dyn_store;
mod engine;
mod entry;
mod error;
mod helper;
mod live_agent;
mod modules;
mod operation;
mod plan;
mod sessions;
mod shield;
mod shutdown;
mod slots;
mod spawn;
mod task;

pub use engine::Engine;
pub use entry::{Arrival, Entry, Turn};
pub use error::Error;
pub use helper::{Helper, NewHelper};
pub use modules::*;
pub use plan::StepName;
pub use task::Task;

#[doc(inline)]
pub use kandev_acp_model::{Catalogue, Configuration, RunsWith};
#[cfg(feature = "postgres")]
#[doc(inline)]
pub use kandev_host::PostgresStore;
#[cfg(feature = "sqlite")]
#[doc(inline)]
pub use kandev_host::SqliteStore;
#[cfg(feature = "acp")]
#[doc(inline)]
pub use kandev_host::acp::AcpAgents;
#[doc(inline)]
pub use kandev_lint::Policy;
#[doc(inline)]
pub use kandev_rules::{Descriptor, Document, MoveGuard, Profile, Settings, Via, Workflow};
#[doc(inline)]
pub use kandev_session::{
    Agents, Cancellation, Held, Outcome, Recorded, RunningAgent, SessionRecord, TaskStore, Totals,
    Warning,
};

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;
