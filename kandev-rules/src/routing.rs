//! Whether a task is in its original session, for callers that keep only that much of it.

use kandev_acp_model::Catalogue;

use crate::{Candidate, Demand, Earlier, Route, Step, Via, Workflow};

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

/// How a workflow's profiles move a task between sessions. It forgets parked sessions other than
/// the original; a [`Journey`](crate::Journey) doesn't.
#[derive(Debug, Clone)]
pub struct Routing<'a> {
    steps: &'a [Step],
    /// A profile is told by whether it is the original session's.
    demands: Vec<Demand<bool>>,
}

impl Workflow {
    /// The routing of a task that begins in this step, whose profile launches the original session.
    pub fn routing(&self, first_step: usize) -> Routing<'_> {
        let resolved = |profile: crate::Profile| profile.resolved(Catalogue::builtin());
        let original = self.demand(first_step).profile.map(resolved);
        let compare = |demand: Demand| demand.map(|own| Some(resolved(own)) == original);
        Routing { steps: &self.steps, demands: self.demands().map(compare).collect() }
    }
}

impl Routing<'_> {
    /// The session after a move between two steps.
    pub fn after(&self, active: ActiveSession, from: usize, to: usize) -> ActiveSession {
        let (Some(previous), Some(demand)) = (self.steps.get(from), self.demands.get(to)) else {
            return active;
        };
        let demand = if from == to { demand.clone().again() } else { demand.clone() };
        let is_open = active.0.is_none_or(|other| other.is_original_open);
        let original = Candidate {
            is_active: active.0.is_none(),
            is_original: true,
            is_finished: !is_open,
            is_target: demand.profile == Some(true),
            ..Candidate::new(Some(true))
        };
        let other = active.0.map(|other| Candidate {
            is_active: true,
            ..Candidate::new(Some(other.has_original_profile))
        });
        match demand.route(Via::Move, &Vec::from_iter([original].into_iter().chain(other))) {
            Route::Keep(_) => active,
            Route::Reuse(_) => ActiveSession::ORIGINAL,
            Route::Create | Route::CreateLike(_) => ActiveSession(Some(Other {
                has_original_profile: demand.profile == Some(true)
                    || demand.target == Some(Earlier::Initial),
                is_original_open: is_open && !(active.0.is_none() && previous.completes_session()),
            })),
        }
    }
}
