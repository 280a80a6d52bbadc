//! The runtime: applies a step's rule to the task's original session, and keeps it across restarts.
//!
//! It reaches the world only through the host's [`TaskStore`] and [`Agent`]. It reads no clock
//! and needs no async runtime. Start from [`Session`], or from [`spawn`] for the tool that starts further sessions.
//!
//! ```
//! use kandev_acp_model::{Catalogue, SelectOption};
//! use kandev_rules::Step;
//! use kandev_session::{Session, Start};
//! use kandev_testkit::{MemoryStore, SimulatedAgent};
//! use serde_json::json;
//!
//! let step = Step::from_value(&json!({"name": "Implement", "events": {"on_enter": [{
//!     "type": "configure_session",
//!     "config": {"rules": [{"agent_name": "codex", "operation": "set", "model": "luna"}]},
//! }]}}))?;
//! let store = MemoryStore::new();
//! store.create_session("task", "session", "codex-acp");
//! let agent = SimulatedAgent::new([SelectOption::new("model", "sol", ["sol", "luna"])].into_iter().collect());
//!
//! let session = Session::new(&store, Catalogue::builtin(), "task", "session");
//! pollster::block_on(session.initialize(&agent, Start::First, None));
//! let outcome = pollster::block_on(session.enter_step(&agent, &step));
//!
//! assert_eq!(outcome.warning, None);
//! assert_eq!(agent.current().model.as_deref(), Some("luna"));
//! # Ok::<(), kandev_rules::Invalid>(())
//! ```

mod agent;
mod agents;
mod belief;
mod cancellation;
mod decision;
mod draft;
mod exchange;
mod gate;
mod history;
#[cfg(feature = "schemars")]
mod json_schema;
mod meter;
mod notes;
mod original;
mod outcome;
mod patch;
mod profile;
mod record;
mod report;
mod request;
mod sanitize;
mod session;
pub mod spawn;
mod standing;
mod storage;
mod store;
mod switch;
mod tokens;
mod turn;
mod usage;
mod warning;

pub use agent::{Agent, AgentError, OptionList};
pub use agents::{Agents, Launch, Reply, RunningAgent};
pub use cancellation::Cancellation;
pub use gate::{Gate, Held, Observed, Retry, Shortfall};
pub use history::{Event, EventCause, FieldChange, Occasion, Recorded};
pub use original::{Original, find_original};
pub use outcome::{Effect, FieldOutcome, Outcome, Reason, Status};
pub use patch::{Layer, Patch};
pub use profile::AgentProfile;
pub use record::{SessionRecord, SessionState};
pub use sanitize::sanitize;
pub use session::{Session, Start};
pub use store::{SNAPSHOT_KEY, StoreError, TaskStore};
pub use switch::{NewRow, Switch};
pub use tokens::Tokens;
pub use turn::{Booking, TurnEnd};
pub use usage::{Cost, Total, Totals, Usage};
pub use warning::{Warning, WarningCause};

// For the other crates of this workspace, and not part of the API.
#[doc(hidden)]
pub use {
    draft::{Draft, DraftScope},
    notes::{Hosting, Stage, StepPlace},
};
