//! A task's stored sessions, and their translation to and from a [`Ledger`].

use kandev_acp_model::Catalogue;
use kandev_rules::{Admission, Candidate, Ledger, Route};
use kandev_session::{
    AgentProfile, SessionRecord, SessionState, Stage, StepPlace, TaskStore, find_original,
};

use crate::plan::{Plan, StepKeys, Target};
use crate::{Error, Task};

pub(crate) struct Sessions {
    /// Oldest first.
    records: Vec<SessionRecord>,
    /// The index of the task's original session.
    original: Option<usize>,
}

/// A session in which a step has run. The greatest is where the step ran last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ran {
    /// Grows each time the step runs in another session.
    rank: u64,
    /// The session's index.
    session: usize,
}

/// A profile that is compared with [`AgentProfile::is_same`].
#[derive(Clone)]
struct Identity(AgentProfile);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.is_same(&other.0)
    }
}

impl Sessions {
    pub(crate) async fn load(task: &Task) -> Result<Self, Error> {
        let records = task.engine.shared.store.load(task.id()).await.map_err(Error::Store)?;
        Ok(Self::new(records))
    }

    pub(crate) fn new(mut records: Vec<SessionRecord>) -> Self {
        records.sort_by(|a, b| (a.started_at, &a.id).cmp(&(b.started_at, &b.id)));
        let original = find_original(&records).session();
        let original = original
            .and_then(|original| records.iter().position(|record| record.id == original.id));
        Self { records, original }
    }

    pub(crate) fn records(&self) -> &[SessionRecord] {
        &self.records
    }

    pub(crate) fn into_records(self) -> Vec<SessionRecord> {
        self.records
    }

    /// The index of the session that the task is in. `None` for a task without sessions.
    pub(crate) fn active(&self) -> Option<usize> {
        if self.records.is_empty() {
            return None;
        }
        let primary = self.records.iter().rposition(|record| record.is_primary);
        Some(primary.or(self.original).unwrap_or(0))
    }

    pub(crate) fn active_record(&self) -> Option<&SessionRecord> {
        self.records.get(self.active()?)
    }

    /// As [`Task::current_step`].
    pub(crate) fn current_step(&self, steps: &StepKeys) -> Result<Option<usize>, Error> {
        match self.active_record() {
            Some(record) => steps.find(&record.place),
            None => Ok(None),
        }
    }

    /// Where the step with this key last ran.
    fn last_ran(&self, key: &str) -> Option<Ran> {
        let records = self.records.iter().enumerate();
        records
            .filter_map(|(session, record)| {
                Some(Ran { rank: *record.place.ran.get(key)?, session })
            })
            .max()
    }

    /// Finds a target's session after its key has changed: the step was renamed or moved, or its workflow renamed.
    ///
    /// The session must have the target's profile, and have run a step whose key the workflow no longer has. An old key
    /// with the target's id or name is preferred, and then the highest rank.
    fn ran_before_an_edit(
        &self,
        target: &Target,
        plan: &Plan,
        catalogue: &Catalogue,
    ) -> Option<usize> {
        let wanted = plan.demand.profile.clone().map(Identity);
        let mut best = None;
        for (session, record) in self.records.iter().enumerate() {
            if identity(record, plan, catalogue) != wanted {
                continue;
            }
            for (key, &rank) in &record.place.ran {
                if !target.keys.contains(key) {
                    let names_target = target.identity.is_in(key, None);
                    best = best.max(Some((names_target, Ran { rank, session })));
                }
            }
        }
        best.map(|(_, ran)| ran.session)
    }

    /// What entering the plan's step does, as the ledger decides it.
    pub(crate) fn admit(&self, plan: &Plan, catalogue: &Catalogue) -> Admission {
        let active = self.active();
        let mut ledger = Ledger::default();
        for (index, record) in self.records.iter().enumerate() {
            // Profiles are compared only for a step that asks for one.
            let profile = if plan.demand.profile.is_some() {
                identity(record, plan, catalogue)
            } else {
                None
            };
            let mut candidate = Candidate::new(profile);
            candidate.is_active = active == Some(index);
            candidate.is_original = self.original == Some(index);
            // No step takes over a helper, which may have an agent of its own running.
            candidate.is_finished =
                record.state == SessionState::Finished || record.place.is_helper;
            candidate.is_passthrough = record.is_passthrough;
            ledger.sessions.push(candidate);
        }
        if let Some(active) = active {
            let place = &self.records[active].place;
            let stay = &mut ledger.stay;
            stay.step = (place.step.as_ref() == Some(&plan.key)).then_some(plan.index);
            stay.via = place.via;
            stay.has_switched = place.has_switched;
            stay.completes = place.completes;
        }
        if let Some(target) = &plan.target {
            let exact = self.last_ran(&target.keys[target.index]).map(|ran| ran.session);
            let session = exact.or_else(|| self.ran_before_an_edit(target, plan, catalogue));
            if let Some(session) = session {
                ledger.last_ran.insert(target.index, session);
            }
        }
        ledger.admit(plan.index, &plan.step, plan.demand.clone().map(Identity), plan.via)
    }

    /// The rank that the admitted session gets for the plan's step, if a later step can target it. Of the sessions that
    /// have run a step, the one with the highest rank ran it last.
    pub(crate) fn new_rank(&self, plan: &Plan, admission: &Admission) -> Option<u64> {
        if !plan.step.is_pinned() || !admission.stay.via.may_switch() {
            return None;
        }
        match self.last_ran(&plan.key) {
            Some(last) if last.session == admission.session => None,
            Some(last) => Some(last.rank.saturating_add(1)),
            None => Some(1),
        }
    }
}

/// Notes in a session's place that the task has entered the plan's step. `rank` is from [`Sessions::new_rank`].
pub(crate) fn note_admission(
    plan: &Plan,
    admission: &Admission,
    rank: Option<u64>,
    place: &mut StepPlace,
) {
    let stay = admission.stay;
    let is_repeated = matches!(admission.route, Route::Keep(_))
        && place.step.as_ref() == Some(&plan.key)
        && place.via == stay.via;
    if !is_repeated {
        place.stage = Stage::Arrived;
        place.has_prompted = false;
    }
    plan.name_step(place);
    place.via = stay.via;
    place.has_switched = stay.has_switched;
    place.completes = stay.completes;
    if let Some(rank) = rank {
        place.ran.insert(plan.key.clone(), rank);
    }
}

/// The profile that launched a session, or `None` if no step can pin it, as when a person chose only an agent.
fn identity(record: &SessionRecord, plan: &Plan, catalogue: &Catalogue) -> Option<Identity> {
    let mut profile = record.profile();
    profile.family = profile.family.map(|name| catalogue.family_id(&name).to_owned());
    let is_only_an_agent =
        profile.id.is_none() && profile.mode.is_none() && profile.values.is_empty();
    if record.place.is_picked {
        None
    } else if is_only_an_agent && record.place.profile_model.is_none() {
        // Version 0.1 stored no profile, so the start step's is assumed.
        let is_possible =
            |assumed: &AgentProfile| assumed.family.is_none() || assumed.family == profile.family;
        plan.assumed.clone().filter(is_possible).map(Identity)
    } else {
        Some(Identity(profile))
    }
}
