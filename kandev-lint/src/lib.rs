//! Everything worth telling the author of a Kandev workflow file.
//!
//! A [`Checker`] holds all that is known beside a file: the agents and what they offer, the profiles, a team's
//! [`Policy`], what runs the workflow, and whether cards may be dragged anywhere. Everything else comes from it.
//!
//! | For | Call |
//! |---|---|
//! | [`Finding`]s: what Kandev would reject, and where a task may run on the wrong model | [`Checker::check`] |
//! | What each step runs with, and how that differs between two versions of a file | [`Checker::overview`], [`Checker::diff`] |
//! | Edits to a file's text, which keep its comments | [`Checker::fix`], [`Checker::migrate`], [`Checker::set_pin`], [`Checker::set_default`], [`set_rule`], [`replace_model`] |
//! | Any of those as text, Markdown, Mermaid or SARIF | [`render`] |
//!
//! ```
//! use kandev_lint::Checker;
//! use kandev_rules::Document;
//!
//! let reading = Document::read("
//! - {name: Backlog, position: 0}
//! - name: Implement
//!   position: 1
//!   events:
//!     on_enter:
//!     - type: configure_session
//!       config: {rules: [{agent_name: codex, operation: set, model: luna}]}
//!     on_turn_complete: [{type: move_to_next}]
//! - {name: Review, position: 2}
//! ");
//! let findings = Checker::default().check(&reading);
//!
//! assert_eq!(findings[0].code, "carry-forward");
//! assert_eq!(findings[0].step.as_deref(), Some("Review"));
//! assert_eq!(findings[0].sources, ["Implement"]);
//! ```

mod allowances;
mod answers;
mod checker;
mod checks;
mod edits;
mod finding;
mod lint;
mod new_findings;
mod policy;
pub mod render;
mod stored_profile;

pub use answers::diff::{PathChange, StepChange};
pub use answers::explain::{FamilyRow, Possibility};
pub use answers::overview::{InSession, MayRunWith, Overview, SeenStep, StepOverview};
pub use checker::Checker;
pub use edits::fix::request::{Addition, FixError, FixScope, Fixed, Remedy, Unfixed};
pub use edits::migrate::{MigrateOptions, Migrated, Migration, StayingPin};
pub use edits::rule::{ChangeError, Edited, EditedPlace, replace_model, set_rule};
pub use finding::{Finding, Label};
pub use kandev_session::{Gate, Observed, Shortfall};
pub use lint::{Lint, UnknownLint};
#[cfg(feature = "toml")]
pub use policy::PolicyError;
pub use policy::{Policy, PolicyUsage, Requirements, StarterPolicy, UnplacedFile};
pub use stored_profile::{ProfileState, StoredProfile};

// For the other crates of this workspace, and not part of the API.
#[doc(hidden)]
pub use answers::board::{BoardGraph, BoardMove, BoardStep};
