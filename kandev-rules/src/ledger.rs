//! A task's sessions, and what entering a step does to them.

use std::collections::HashMap;

use kandev_acp_model::Catalogue;

use crate::{Candidate, Demand, Earlier, Profile, Route, Step, Via, Workflow};

/// A task's sessions, numbered from 0 as they were created. A ledger does no I/O: a host either keeps one
/// in memory, or fills one from its stored rows before each entry.
///
/// `P` is whatever the caller tells profiles apart by.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Ledger<P = Profile> {
    /// Oldest first. A host need not set [`Candidate::is_target`]: the ledger does so for each entry.
    pub sessions: Vec<Candidate<P>>,
    /// The session that each step last ran in, by the step's index.
    pub last_ran: HashMap<usize, usize>,
    /// What the last entry has done.
    pub stay: Stay,
}

/// A task's stay in the step that it last entered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stay {
    /// The step's index, if there is such a step.
    pub step: Option<usize>,
    /// The fullest way in which the task has arrived here. A [`Via::Move`] has run `on_enter`; the others have not.
    pub via: Via,
    /// Whether the entry changed the task's session.
    pub has_switched: bool,
    /// Whether the step's end policy is `complete`.
    pub completes: bool,
}

/// What a host must do to enter a step, in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Admission {
    /// How the step gets its session.
    pub route: Route,
    /// The number of the session that runs the step.
    pub session: usize,
    /// The session that the task leaves for good.
    pub finishes: Option<usize>,
    /// Whether the session's conversation is emptied.
    pub resets_context: bool,
    /// The stay that begins. The step's rule and mode apply if its `via` [runs `on_enter`](Via::runs_on_enter).
    pub stay: Stay,
    /// Whether the step's prompt is sent.
    pub starts_prompt: bool,
}

impl<P> Default for Ledger<P> {
    fn default() -> Self {
        Self { sessions: Vec::new(), last_ran: HashMap::new(), stay: Stay::default() }
    }
}

impl<P: Clone + PartialEq> Ledger<P> {
    /// Records that the task enters `step`, which has this index and [demand](Workflow::demand).
    ///
    /// If the task is in that step already, only the parts that the earlier arrival skipped are done. For example, a
    /// move after an event's arrival may still switch the session, but a second move makes no second session.
    pub fn admit(&mut self, index: usize, step: &Step, demand: Demand<P>, via: Via) -> Admission {
        let earlier_arrival =
            if self.stay.step == Some(index) { Some(self.stay.via) } else { None };
        self.mark_target(demand.target);
        let may_be_targeted = demand.profile.is_some();
        let is_routed_already = earlier_arrival.is_some_and(Via::may_switch);
        let demand = if is_routed_already { demand.again() } else { demand };
        let route = demand.route(via, &self.sessions);

        let is_new_task = self.sessions.is_empty();
        let via = match earlier_arrival {
            _ if is_new_task => Via::Move,
            Some(earlier) => via.max(earlier),
            None => via,
        };
        let previous = self.sessions.iter().rposition(|session| session.is_active).unwrap_or(0);
        let session = match route {
            Route::Keep(session) | Route::Reuse(session) => session,
            Route::Create => self.create(demand.profile),
            Route::CreateLike(other) => self.create(self.sessions[other].profile.clone()),
        };
        let switches = session != previous;
        let mut finishes = None;
        if switches && self.stay.completes {
            self.sessions[previous].is_finished = true;
            finishes = Some(previous);
        }
        self.sessions[previous].is_active = false;
        self.sessions[session].is_active = true;
        if may_be_targeted && via.may_switch() {
            self.last_ran.insert(index, session);
        }

        let had_switched = earlier_arrival.is_some() && self.stay.has_switched;
        let has_switched = switches || had_switched;
        let has_run_on_enter = earlier_arrival == Some(Via::Move);
        let may_reset = switches || (!has_run_on_enter && !self.sessions[session].is_passthrough);
        self.stay =
            Stay { step: Some(index), via, has_switched, completes: step.completes_session() };
        Admission {
            route,
            session,
            finishes,
            resets_context: may_reset && via.runs_on_enter() && step.resets_context(),
            stay: self.stay,
            starts_prompt: via.runs_on_enter() && step.starts_prompt(has_switched),
        }
    }

    /// Sets [`Candidate::is_target`] on the session that the targeted step last ran in, and clears it on the others.
    fn mark_target(&mut self, target: Option<Earlier>) {
        let targeted_session = match target {
            Some(Earlier::Step(source)) => self.last_ran.get(&source).copied(),
            _ => None,
        };
        for (number, session) in self.sessions.iter_mut().enumerate() {
            session.is_target = targeted_session == Some(number);
        }
    }

    /// Adds a session, and gives its number.
    fn create(&mut self, profile: Option<P>) -> usize {
        let is_original = self.sessions.is_empty();
        self.sessions.push(Candidate { is_original, ..Candidate::new(profile) });
        self.sessions.len() - 1
    }
}

impl Ledger {
    /// [`Self::admit`] for a workflow's step. `None` if it has no step with this index.
    pub fn enter(
        &mut self,
        workflow: &Workflow,
        catalogue: &Catalogue,
        step: usize,
        via: Via,
    ) -> Option<Admission> {
        let demand = workflow.demand(step).map(|profile| profile.resolved(catalogue));
        Some(self.admit(step, workflow.steps().get(step)?, demand, via))
    }
}
