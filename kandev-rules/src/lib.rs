//! Kandev workflows and their `configure_session` rules.
//!
//! Start from [`Document::read`] for a file's text, or [`Step::from_value`] for one step about to be
//! saved. Reading reports every [`Problem`] in one pass, and keeps what it doesn't understand, so a
//! document can be edited and written back without loss.
//!
//! ```
//! use kandev_rules::{Code, Step};
//! use serde_json::json;
//!
//! let step = json!({"name": "Review", "events": {"on_enter": [{
//!     "type": "configure_session",
//!     "config": {"rules": [{"agent_name": "codex", "operation": "restore"}]},
//! }]}});
//!
//! let invalid = Step::from_value(&step).unwrap_err();
//! let problem = &invalid.problems()[0];
//! assert_eq!(problem.code, Code::InvalidOperation);
//! assert_eq!(problem.path.to_string(), "events.on_enter[0].config.rules[0].operation");
//! assert_eq!(problem.help.as_deref(), Some("did you mean `restore_original`?"));
//! ```
//!
//! Each rule takes a session's settings from one [`State`] to the next:
//!
//! | Operation | From original | From changed |
//! |---|---|---|
//! | `set` | changed | changed |
//! | `keep`, or no rule | original | changed |
//! | `restore_original` | original | original |

mod convert;
mod document;
mod edit;
mod format;
#[cfg(feature = "schemars")]
mod json_schema;
mod ledger;
pub mod limits;
mod next;
mod path;
mod problem;
mod read;
mod reading;
mod reviewers;
mod rewrite;
mod route;
mod rule;
pub mod schema;
mod selection;
mod step;
mod stray;
mod suggest;
mod syntax;
mod workflow;
mod write;

pub use document::{Document, Shape};
pub use edit::EditError;
pub use ledger::{Admission, Ledger, Stay};
pub use next::{BrokenMove, MoveGuard, Next};
pub use path::Path;
pub use problem::{Code, Invalid, Location, Problem, Severity};
pub use reading::Reading;
pub use rewrite::RewriteError;
pub use route::{Candidate, Demand, Earlier, Route, Via};
pub use rule::{Operation, Rule, RuleError, Settings, State};
pub use selection::{Rules, Selection};
pub use step::{Descriptor, Profile, Step};
pub use workflow::Workflow;
pub use write::WriteError;

// For the other crates of this workspace, and not part of the API.
#[doc(hidden)]
pub use {
    rewrite::Outline,
    step::{Move, StepRef, Target},
    stray::{Stray, StrayKind},
    suggest::nearest,
    workflow::StepIndex,
};
