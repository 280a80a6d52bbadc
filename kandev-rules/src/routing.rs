//! Two older views of a [`Ledger`].
#![expect(deprecated, reason = "these are the deprecated items")]

use kandev_acp_model::Catalogue;

use crate::{Candidate, Demand, Earlier, Ledger, Profile, Stay, Step, Via, Workflow};

/// Follows one task through a workflow. Sessions are numbered from 0, the original.
#[deprecated(note = "use `Ledger::enter`, which also says what else an entry does")]
#[derive(Debug, Clone)]
pub struct Journey<'a>(&'a Workflow, &'a Catalogue, Ledger);

impl<'a> Journey<'a> {
    /// A task that has no session yet.
    pub fn new(workflow: &'a Workflow, catalogue: &'a Catalogue) -> Self {
        Self(workflow, catalogue, Ledger::default())
    }

    /// Enters the step with this index, and gives the session that runs it.
    pub fn enter(&mut self, step: usize, via: Via) -> usize {
        self.2.enter(self.0, self.1, step, via);
        self.2.sessions.iter().position(|session| session.is_active).unwrap_or(0)
    }
}

/// Which session a task is in, as far as that decides whether rules can apply now or later.
#[deprecated(note = "use `Ledger`")]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ActiveSession {
    /// Set if it is not the original: whether it has the original's profile.
    other: Option<bool>,
    is_original_finished: bool,
}

impl ActiveSession {
    /// The session that the task started with.
    pub const ORIGINAL: Self = Self { other: None, is_original_finished: false };
}

/// How a workflow's profiles move a task between sessions. It forgets parked ones but the original.
#[deprecated(note = "use `Ledger`, which forgets no session")]
#[derive(Debug, Clone)]
pub struct Routing<'a> {
    steps: &'a [Step],
    /// A profile is `true` if it is the original session's.
    demands: Vec<Demand<bool>>,
}

impl Workflow {
    /// The routing of a task that begins in this step, whose profile launches the original session.
    #[deprecated(note = "use `Ledger`, which forgets no session")]
    pub fn routing(&self, first_step: usize) -> Routing<'_> {
        let resolved = |profile: Profile| profile.resolved(Catalogue::builtin());
        let original = self.demand(first_step).profile.map(resolved);
        let compare = |demand: Demand| demand.map(|own| Some(resolved(own)) == original);
        Routing { steps: &self.steps, demands: self.demands().map(compare).collect() }
    }
}

impl Routing<'_> {
    /// The session after a move between two steps.
    pub fn after(&self, active: ActiveSession, from: usize, to: usize) -> ActiveSession {
        let (Some(left), Some(demand)) = (self.steps.get(from), self.demands.get(to)) else {
            return active;
        };
        let stay =
            Stay { step: Some(from), completes: left.completes_session(), ..Stay::default() };
        let is_finished = active.is_original_finished;
        let original = Candidate { is_original: true, is_finished, ..Candidate::new(Some(true)) };
        let other =
            active.other.map(|own| Candidate { is_active: true, ..Candidate::new(Some(own)) });
        let sessions = [original].into_iter().chain(other).collect();
        let mut ledger = Ledger { sessions, stay, ..Ledger::default() };
        if let (Some(Earlier::Step(source)), Some(true)) = (demand.target, demand.profile) {
            ledger.last_ran.insert(source, 0);
        }
        let session = ledger.admit(to, &self.steps[to], demand.clone(), Via::Move).session;
        ActiveSession {
            other: ledger.sessions[session].profile.filter(|_| session > 0),
            is_original_finished: ledger.sessions[0].is_finished,
        }
    }
}
