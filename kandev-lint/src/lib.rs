//! Everything worth telling the author of a Kandev workflow file.
//!
//! A [`Checker`] turns a document into [`Finding`]s: the errors that Kandev's import would give, and
//! warnings where a task may run on the wrong model, under a team's [`Policy`]. [`render`] shows them. An [`Overview`] says what
//! each step runs with, and [`diff()`] where that has changed. [`Checker::fix`], [`Checker::migrate`],
//! [`set_rule`] and [`replace_model`] edit a file's text, and keep its comments.
//!
//! ```
//! use kandev_lint::Checker;
//! use kandev_rules::Document;
//!
//! let reading = Document::read("
//! - name: Implement
//!   position: 0
//!   events:
//!     on_enter:
//!     - type: configure_session
//!       config: {rules: [{agent_name: codex, operation: set, model: luna}]}
//!     on_turn_complete: [{type: move_to_next}]
//! - {name: Review, position: 1}
//! ");
//! let findings = Checker::default().check(&reading);
//!
//! assert_eq!(findings[0].code, "carry-forward");
//! assert_eq!(findings[0].step.as_deref(), Some("Review"));
//! assert_eq!(findings[0].sources, ["Implement"]);
//! ```

mod board;
mod checker;
mod checks;
mod diff;
mod edit;
mod explain;
mod finding;
mod fix;
mod lint;
mod migrate;
mod overview;
mod policy;
pub mod render;

pub use board::{Board, BoardMove, BoardStep};
pub use checker::Checker;
pub use diff::{StepChange, diff};
pub use edit::{ChangeError, Edited, Place, replace_model, set_rule};
pub use explain::{Possibility, Row, explain};
pub use finding::{Finding, Label};
pub use fix::{Addition, FixError, Fixed, Remedy, Scope, Unfixed, fix};
pub use lint::{Lint, UnknownLint};
pub use migrate::{Migrated, Migration, StayingPin};
pub use overview::{InSession, MayRunWith, Overview, StepOverview};
#[cfg(feature = "toml")]
pub use policy::PolicyError;
pub use policy::{Policy, Usage};
