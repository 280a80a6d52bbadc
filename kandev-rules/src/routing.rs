//! Follows Kandev's profile switches, to know whether a task is in its original session.

use crate::step::SessionTarget;
use crate::{Profile, Step, Workflow};

/// Which session a task is in, as far as that decides whether rules can apply now or later.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ActiveSession(Option<Other>);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Other {
    has_original_profile: bool,
    is_original_open: bool,
}

impl ActiveSession {
    /// The session that the task started with.
    pub const ORIGINAL: Self = Self(None);
}

/// How a workflow's profiles move a task between sessions.
#[derive(Debug, Clone)]
pub struct Routing<'a> {
    steps: &'a [Step],
    /// For each step that asks for a profile, whether it is the original session's.
    wants_original: Vec<Option<bool>>,
}

impl Workflow {
    /// The routing of a task that begins in this step, whose profile launches the original session.
    pub fn routing(&self, first_step: usize) -> Routing<'_> {
        let (index, default) = (self.index(), self.default_profile());
        let wanted = |step: &Step| -> Option<Profile> {
            match step.session_target() {
                Some(SessionTarget::Step(source)) => self.steps[index.find(source)?].profile(),
                _ => step.profile().or_else(|| default.clone()),
            }
        };
        let original = self.steps.get(first_step).and_then(wanted);
        let wants_original = |step: &Step| match step.session_target() {
            Some(SessionTarget::Initial) => Some(true),
            _ => wanted(step).map(|profile| Some(profile) == original),
        };
        Routing {
            steps: &self.steps,
            wants_original: self.steps.iter().map(wants_original).collect(),
        }
    }
}

impl Routing<'_> {
    /// The session after a move between two steps.
    pub fn after(&self, active: ActiveSession, from: usize, to: usize) -> ActiveSession {
        let (Some(previous), Some(step), Some(&Some(wants_original))) =
            (self.steps.get(from), self.steps.get(to), self.wants_original.get(to))
        else {
            return active;
        };
        let has_original_profile = active.0.is_none_or(|other| other.has_original_profile);
        if wants_original && has_original_profile && step.session_target().is_none() {
            return active;
        }
        let is_open = active.0.is_none_or(|other| other.is_original_open);
        if wants_original && is_open && !step.starts_new_session() {
            return ActiveSession::ORIGINAL;
        }
        let is_original_open =
            if active.0.is_none() { !previous.completes_session() } else { is_open };
        ActiveSession(Some(Other { has_original_profile: wants_original, is_original_open }))
    }
}
