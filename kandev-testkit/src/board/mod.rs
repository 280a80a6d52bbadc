//! A random board as plain data, and a [`Reference`] for what its steps run with.
//!
//! [`strategy::board`](crate::strategy::board) draws one. Neither shares any code with the engine or the analysis,
//! so they can judge both.

mod export;
mod reference;

use std::fmt::{self, Debug, Formatter};
use std::ops::Range;

use kandev_rules::Settings;
use proptest::sample::Index;

pub use reference::{ExpectedSession, Reference};

/// A profile: an agent's name and a model.
pub type Pin = (&'static str, &'static str);

/// Every profile that a board may name.
pub const PINS: [Pin; 3] = [("Codex", "luna"), ("Codex", "terra"), ("Claude", "luna")];

/// How a step chooses its session or its settings. Kandev allows one of these at a time.
#[derive(Debug, Clone)]
pub enum Kind {
    /// The step chooses neither.
    Plain,
    /// A `set` for Codex.
    Set(Settings),
    /// A `restore_original` for Codex.
    Restore,
    /// The step pins a profile.
    Pin(Pin),
    /// The step returns to the task's first session.
    Initial,
    /// The step returns to the session of the earlier, pinned step with this index.
    Target(usize),
}

/// A step of a board.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Column {
    /// The step's rule, pin or target.
    pub kind: Kind,
    /// Whether the step's start policy is `new`.
    pub is_new: bool,
    /// Whether the step's end policy is `complete`.
    pub completes: bool,
    /// Whether the step resets the context.
    pub resets: bool,
    /// The permission mode that the step sets.
    pub mode: Option<&'static str>,
    /// Each move's trigger, and which of its workflow's steps it leads to.
    pub moves: Vec<(&'static str, Index)>,
    /// Whether the step's first move waits for the reviewers' approval.
    pub is_guarded: bool,
    /// The index of the earlier step that this step pulls tasks from.
    pub feeder: Option<usize>,
    /// Whether the step has a prompt text.
    pub has_prompt: bool,
    /// Whether the step has `auto_start_agent`.
    pub starts_agent: bool,
}

/// A board of one or two workflows. The board's `Debug` output is its YAML.
#[derive(Clone)]
#[non_exhaustive]
pub struct Board {
    /// Which step is flagged as the start.
    pub start: Option<Index>,
    /// The workflow's default profile.
    pub default: Option<Pin>,
    /// The steps, named `Step 0`, `Step 1` and so on.
    pub columns: Vec<Column>,
    /// A second workflow of the document. Its steps are numbered after this one's.
    pub other: Option<Box<Board>>,
}

impl Board {
    /// The numbers of both workflows' steps.
    #[doc(hidden)]
    pub fn all_steps(&self) -> Range<usize> {
        0..self.columns.len() + self.other.as_ref().map_or(0, |other| other.columns.len())
    }

    /// A step's workflow, and the number of that workflow's first step.
    #[doc(hidden)]
    pub fn workflow_of(&self, step: usize) -> (&Self, usize) {
        match &self.other {
            Some(other) if step >= self.columns.len() => (other, self.columns.len()),
            _ => (self, 0),
        }
    }

    /// The step with this number, which must be one of [`Self::all_steps`].
    pub fn column(&self, step: usize) -> &Column {
        let (workflow, first) = self.workflow_of(step);
        &workflow.columns[step - first]
    }

    /// The default profile of a step's workflow.
    #[doc(hidden)]
    pub fn default_at(&self, step: usize) -> Option<Pin> {
        let (workflow, _) = self.workflow_of(step);
        workflow.default
    }

    /// The step that this one's `session_target` names.
    #[doc(hidden)]
    pub fn target(&self, step: usize) -> Option<usize> {
        let Kind::Target(source) = self.column(step).kind else { return None };
        let (_, first) = self.workflow_of(step);
        Some(first + source)
    }

    /// The step's pin, that of the step that it targets, or else the default.
    pub fn profile(&self, step: usize) -> Option<Pin> {
        match self.column(self.target(step).unwrap_or(step)).kind {
            Kind::Pin(profile) => Some(profile),
            _ => self.default_at(step),
        }
    }
}

impl Debug for Board {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.document() {
            Ok(document) => document.fmt(f),
            Err(_) => write!(f, "{}", self.to_json()),
        }
    }
}
