//! Where settings that one step changes carry forward into others.
//!
//! One [`Analysis`] answers for every step and agent family, cycles and joins included. It lists
//! each [`Carry`], and works out an [`Explanation`] for the ones that somebody asks about.
//!
//! That takes every rule to apply, as the specification does. [`Runs`] follows a task's sessions too,
//! and so says what each step really runs with.
//!
//! In this cycle, Review has no rule of its own, and so runs on the model that Implement has set:
//!
//! ```
//! use kandev_acp_model::Catalogue;
//! use kandev_pathflow::Analysis;
//! use kandev_rules::Document;
//!
//! let document: Document = "
//! - name: Implement
//!   position: 0
//!   events:
//!     on_enter:
//!     - type: configure_session
//!       config: {rules: [{agent_name: codex, operation: set, model: luna}]}
//!     on_turn_complete: [{type: move_to_next}]
//! - name: Review
//!   position: 1
//!   events:
//!     on_turn_complete: [{type: move_to_previous}]
//! ".parse()?;
//!
//! let analysis = Analysis::new(&document.workflows()[0], Catalogue::builtin());
//! let carry = analysis.carries().next().unwrap();
//! assert_eq!((carry.step, carry.family), (1, "codex-acp"));
//!
//! let explanation = analysis.explain(carry).unwrap();
//! assert_eq!(explanation.values[0].value, "luna");
//! assert_eq!(explanation.path, [0, 1]);
//! # Ok::<(), kandev_rules::Invalid>(())
//! ```

mod analysis;
mod decisions;
mod explanation;
mod graph;
mod reach;
mod runs;
mod witness;

pub use analysis::{Analysis, Carry};
pub use explanation::{Explanation, Resolutions};
pub use graph::{Edge, EdgeKind, EdgePolicy};
pub use reach::CarriedValue;
pub use runs::{
    Assumptions, Basis, Host, KnownProfile, Moves, NamedStep, Quirk, RuleValue, Run, RunCause,
    Runs, Seen, Setup, TooLarge,
};

// For the other crates of this workspace, and not part of the API.
#[doc(hidden)]
pub use {
    explanation::Summary,
    runs::{Contrast, Departure, KandevRun, Obstacle, RuleReach, Sights, TurnChange, Versions},
};
