//! One task's sessions, kept in memory as it moves through a workflow.

use std::collections::HashMap;

use kandev_acp_model::Catalogue;

use crate::{Candidate, Earlier, Profile, Route, Via, Workflow};

/// Follows one task through a workflow, without agents or a store. Sessions are numbered from 0,
/// the original, as they are created.
#[derive(Debug, Clone)]
pub struct Journey<'a> {
    workflow: &'a Workflow,
    catalogue: &'a Catalogue,
    sessions: Vec<Candidate>,
    /// The session that each step last ran in.
    last_ran: HashMap<usize, usize>,
    /// The current step, and its session.
    place: Option<(usize, usize)>,
    /// Whether the arrival there has chosen the step's session.
    is_routed: bool,
}

impl<'a> Journey<'a> {
    /// A task that has no session yet.
    pub fn new(workflow: &'a Workflow, catalogue: &'a Catalogue) -> Self {
        Self {
            workflow,
            catalogue,
            sessions: Vec::new(),
            last_ran: HashMap::new(),
            place: None,
            is_routed: false,
        }
    }

    /// Enters the step with this index, and gives the session that runs it.
    pub fn enter(&mut self, step: usize, via: Via) -> usize {
        let mut demand = self.workflow.demand(step).map(|own| own.resolved(self.catalogue));
        let is_again = self.is_routed && self.place.is_some_and(|(current, _)| current == step);
        if is_again {
            demand = demand.again();
        }
        self.is_routed = is_again || via.may_switch() || self.place.is_none();
        let target = match demand.target {
            Some(Earlier::Step(source)) => self.last_ran.get(&source).copied(),
            _ => None,
        };
        for (number, session) in self.sessions.iter_mut().enumerate() {
            session.is_active = self.place.is_some_and(|(_, active)| active == number);
            session.is_target = target == Some(number);
        }
        let session = match demand.route(via, &self.sessions) {
            Route::Keep(session) | Route::Reuse(session) => session,
            Route::Create => self.create(demand.profile),
            Route::CreateLike(other) => self.create(self.sessions[other].profile.clone()),
        };
        if let Some((left, old)) = self.place.replace((step, session))
            && old != session
        {
            let left = self.workflow.steps().get(left);
            self.sessions[old].is_finished |= left.is_some_and(|left| left.completes_session());
        }
        if self.is_routed {
            self.last_ran.insert(step, session);
        }
        session
    }

    fn create(&mut self, profile: Option<Profile>) -> usize {
        let is_original = self.sessions.is_empty();
        self.sessions.push(Candidate { is_original, ..Candidate::new(profile) });
        self.sessions.len() - 1
    }
}
