//! A task's stored sessions, and their translation to and from a [`Ledger`].

use kandev_acp_model::Catalogue;
use kandev_rules::{Admission, Candidate, Ledger, Route};
use kandev_session::{
    AgentProfile, SessionRecord, SessionState, Stage, StepPlace, TaskStore, find_original,
};

use crate::plan::{Plan, Target};
use crate::{Error, Task};

pub(crate) struct Sessions {
    /// Oldest first.
    records: Vec<SessionRecord>,
    original: Option<usize>,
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
        task.engine.shared.store.load(task.id()).await.map(Self::new).map_err(Error::Store)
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

    /// `None` for a task without sessions.
    pub(crate) fn active(&self) -> Option<usize> {
        let primary = self.records.iter().rposition(|record| record.is_primary);
        primary.or(self.original).or((!self.records.is_empty()).then_some(0))
    }

    /// When the step with this key last ran, as a count that grows with each entry, and the index of its session.
    fn last_ran(&self, key: &str) -> Option<(u64, usize)> {
        let ranks = self.records.iter().enumerate();
        ranks.filter_map(|(index, record)| Some((*record.place.ran.get(key)?, index))).max()
    }

    /// The session of a target that has been renamed or moved since it ran, or whose workflow has been renamed. That is one with
    /// the target's profile, in which a step ran that no longer has its key: at best one with the target's name.
    fn ran_before_an_edit(
        &self,
        target: &Target,
        plan: &Plan,
        catalogue: &Catalogue,
    ) -> Option<usize> {
        let wanted = plan.demand.profile.clone().map(Identity);
        let alike = self
            .records
            .iter()
            .enumerate()
            .filter(|(_, record)| identity(record, plan, catalogue) == wanted);
        let entries = alike.flat_map(|(index, record)| {
            record.place.ran.iter().map(move |(key, rank)| (key, *rank, index))
        });
        let edited = entries.filter(|(key, ..)| !target.keys.contains(key));
        edited
            .max_by_key(|(key, rank, index)| (target.identity.is_in(key, None), *rank, *index))
            .map(|(.., index)| index)
    }

    /// What entering the plan's step does, as the ledger decides it.
    pub(crate) fn admit(&self, plan: &Plan, catalogue: &Catalogue) -> Admission {
        let (active, mut ledger) = (self.active(), Ledger::default());
        for (index, record) in self.records.iter().enumerate() {
            let is_compared = plan.demand.profile.is_some();
            let mut candidate =
                Candidate::new(is_compared.then(|| identity(record, plan, catalogue)).flatten());
            candidate.is_active = active == Some(index);
            candidate.is_original = self.original == Some(index);
            // No step takes over a helper, which may have an agent of its own running.
            candidate.is_finished =
                record.state == SessionState::Finished || record.place.is_helper;
            candidate.is_passthrough = record.is_passthrough;
            ledger.sessions.push(candidate);
        }
        if let Some(place) = active.map(|active| &self.records[active].place) {
            let stay = &mut ledger.stay;
            stay.step = (place.step.as_ref() == Some(&plan.key)).then_some(plan.index);
            (stay.via, stay.has_switched, stay.completes) =
                (place.via, place.has_switched, place.completes);
        }
        if let Some(target) = &plan.target {
            let exact = self.last_ran(&target.keys[target.index]).map(|(_, session)| session);
            let session = exact.or_else(|| self.ran_before_an_edit(target, plan, catalogue));
            ledger.last_ran.extend(session.map(|session| (target.index, session)));
        }
        ledger.admit(plan.index, &plan.step, plan.demand.clone().map(Identity), plan.via)
    }

    /// The rank that the admitted session gets for the plan's step, if a later step can target it.
    pub(crate) fn new_rank(&self, plan: &Plan, admission: &Admission) -> Option<u64> {
        if !plan.step.is_pinned() || !admission.stay.via.may_switch() {
            return None;
        }
        match self.last_ran(&plan.key) {
            Some((_, last)) if last == admission.session => None,
            Some((rank, _)) => Some(rank.saturating_add(1)),
            None => Some(1),
        }
    }
}

/// Notes an admission in the place of its session.
pub(crate) fn place(plan: &Plan, admission: &Admission, rank: Option<u64>, place: &mut StepPlace) {
    let stay = admission.stay;
    let is_repeated = matches!(admission.route, Route::Keep(_))
        && place.step.as_ref() == Some(&plan.key)
        && place.via == stay.via;
    if !is_repeated {
        (place.stage, place.has_prompted) = (Stage::Arrived, false);
    }
    plan.name_step(place);
    (place.via, place.has_switched, place.completes) =
        (stay.via, stay.has_switched, stay.completes);
    place.ran.extend(rank.map(|rank| (plan.key.clone(), rank)));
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
        let is_possible =
            |assumed: &AgentProfile| assumed.family.is_none() || assumed.family == profile.family;
        plan.assumed.clone().filter(is_possible).map(Identity)
    } else {
        Some(Identity(profile))
    }
}
