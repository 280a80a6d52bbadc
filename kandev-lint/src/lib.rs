//! Everything worth telling the author of a Kandev workflow file.
//!
//! A [`Checker`] turns a document into [`Finding`]s: the errors that Kandev's import would give, and
//! warnings where a task may run on the wrong model. [`render`] shows them, and [`fix()`] resolves
//! carry-forward warnings in the text. [`explain()`] and [`Board`] show what each step runs with.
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
mod explain;
mod finding;
mod fix;
mod lint;
pub mod render;

pub use board::{Board, BoardMove, BoardStep};
pub use checker::Checker;
pub use explain::{Possibility, Row, explain};
pub use finding::{Finding, Label};
pub use fix::{Addition, FixError, Fixed, Remedy, Scope, fix};
pub use lint::{Lint, UnknownLint};
