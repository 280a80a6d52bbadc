//! Every decision of a step's rule editor, with no user interface and no I/O.
//!
//! An [`Editor`] holds a document and a [`Context`]. A front end draws its [`StepView`], and sends each
//! thing that the author does as an [`Edit`]. No edit makes a step that Kandev would reject.
//!
//! ```
//! use kandev_editor::{ProfileChoice, Context, Edit, Editor};
//!
//! let mut context = Context::default();
//! context.profiles.push(ProfileChoice::new("profile-1", "Codex, careful", "codex-acp"));
//! let mut editor = Editor::new("[{name: Review}]".parse()?, 0, context)?;
//!
//! editor.apply(0, &Edit::Override { enabled: true })?;
//! editor.apply(0, &Edit::AddRule { family: "codex-acp".into() })?;
//!
//! let view = editor.view(0)?;
//! assert_eq!((view.rules[0].label.as_str(), view.rules[0].operation), ("Codex", "keep"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod context;
mod draft;
mod edit;
mod editor;
mod history;
mod look_ups;
mod names;
mod notices;
mod pins;
mod refusal;
mod restores;
mod selector;
mod summary;
mod view;

pub use context::{Context, Offer, ProfileChoice};
pub use edit::{Edit, OperationKind};
pub use editor::{Behaviour, Editor};
pub use history::Direction;
pub use notices::NoticeView;
pub use refusal::Refusal;
pub use selector::{ChoiceView, FieldView, selector};
pub use summary::{FindingView, RunsView};
pub use view::{FamilyView, RuleView, StepView};
