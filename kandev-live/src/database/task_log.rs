//! What happened to tasks, as one stream: each task's in order, and one task after another.

use std::collections::BTreeMap;
use std::time::SystemTime;

use kandev_session::{Cost, Tokens};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trigger {
    Created,
    Dragged,
    Automatic,
    Other,
}

/// The step and workflow are ids.
#[derive(Debug, Clone)]
pub(crate) struct Move {
    pub(crate) from: Option<String>,
    pub(crate) to: String,
    pub(crate) workflow: String,
    pub(crate) trigger: Trigger,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum StepKey {
    /// One of Kandev's steps, which may be deleted by now.
    Id(String),
    /// The engine's history has names: the workflow's, which older rows lack, and the step's.
    Names(Option<String>, String),
}

/// Whatever is `None` was not recorded.
#[derive(Debug, Clone, Default)]
pub(crate) struct Turn {
    pub(crate) session: String,
    pub(crate) step: Option<StepKey>,
    pub(crate) family: Option<String>,
    pub(crate) model: Option<String>,
    pub(crate) options: BTreeMap<String, String>,
    pub(crate) mode: Option<String>,
    pub(crate) tokens: Option<Tokens>,
    pub(crate) cost: Option<Cost>,
    pub(crate) is_estimate: bool,
}

#[derive(Debug, Clone)]
pub(crate) enum Happening {
    /// A session has begun, with a profile of Kandev's or, in the engine's history, with this model.
    Session {
        id: String,
        profile_id: Option<String>,
        model: Option<String>,
    },
    Move(Move),
    Turn(Turn),
}

/// A copy may be thrown away, if the database changes under a read that could take no lock.
pub(crate) trait Listener: Clone + Send + 'static {
    fn hear(&mut self, task: &str, at: Option<SystemTime>, happening: Happening);
}
