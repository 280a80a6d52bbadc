//! Everything worth telling the author of a Kandev workflow file.
//!
//! A [`Checker`] turns a document into [`Finding`]s: the errors that Kandev's import would give, and
//! warnings where changed settings carry forward. [`render`] shows them.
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

mod checker;
mod checks;
mod finding;
pub mod render;

pub use checker::Checker;
pub use finding::{Finding, Label};
