//! Why a pin stays.

use std::collections::BTreeMap;

use kandev_pathflow::{NamedStep, RunCause};

use crate::answers::tasks::named;

#[derive(Debug, Clone)]
pub(super) struct Reason {
    /// The reason's stable name.
    pub(super) code: &'static str,
    /// As a clause.
    pub(super) message: String,
    /// What the author could change.
    pub(super) help: String,
    /// The names of the steps on a way that shows it. Empty if it is so on every way.
    pub(super) path: Vec<String>,
}

/// The pins that stay: each step with its reason.
pub(super) type Stays = BTreeMap<usize, Reason>;

impl Reason {
    pub(super) fn new(
        code: &'static str,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Self {
        Self { code, message: message.into(), help: help.into(), path: Vec::new() }
    }

    /// This reason, also saying what a path doesn't show of how its task begins.
    pub(super) fn for_task(mut self, cause: RunCause) -> Self {
        self.message += match cause {
            RunCause::NotStarted | RunCause::Unprompted => ", if the task isn't started at once",
            RunCause::NoSession => ", if the task is created without a session",
            RunCause::CreatedByAgent => ", if an agent creates the task",
            RunCause::OtherProfile => ", if the task comes with another profile",
            RunCause::FallbackModel => ", if the profile's model isn't offered",
            _ => "",
        };
        self
    }
}

/// A way on which a draft breaks the promise.
pub(super) struct Breach {
    /// The workflow's steps on that way. The cause is in the last of them, or before.
    pub(super) steps: Vec<usize>,
    pub(super) reason: Reason,
}

impl Breach {
    pub(super) fn on(way: &[NamedStep<'_>], mut reason: Reason) -> Self {
        reason.path = way.iter().copied().map(named).collect();
        Self { steps: way.iter().filter_map(|step| step.index).collect(), reason }
    }
}
