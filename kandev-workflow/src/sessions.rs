//! A task's stored sessions, as routing sees them.

use kandev_acp_model::Catalogue;
use kandev_rules::{Candidate, Route, Via};
use kandev_session::internal::Note;
use kandev_session::{AgentProfile, Patch, SessionRecord, SessionState, find_original};

use crate::plan::Plan;
use crate::{Error, Task};

pub(crate) struct Sessions {
    /// Oldest first.
    records: Vec<SessionRecord>,
    original: Option<usize>,
}

/// Compares as profiles do.
struct Identity(AgentProfile);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.is_same(&other.0)
    }
}

impl Sessions {
    pub(crate) async fn load(task: &Task) -> Result<Self, Error> {
        task.engine.0.store.load(&task.id).await.map(Self::new).map_err(Error::Store)
    }

    pub(crate) fn new(mut records: Vec<SessionRecord>) -> Self {
        records.sort_by(|a, b| (a.started_at, &a.id).cmp(&(b.started_at, &b.id)));
        let original = find_original(&records).session();
        let original =
            original.and_then(|original| records.iter().position(|own| own.id == original.id));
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

    /// `None` if the task has no identifiable original.
    pub(crate) fn is_original(&self, session: usize) -> Option<bool> {
        self.original
            .map(|original| original == session)
            .or(self.records.is_empty().then_some(true))
    }

    /// The key of the step that the task is in.
    pub(crate) fn step(&self) -> Option<&String> {
        self.records[self.active()?].progress.step.as_ref()
    }

    /// How much of this very entry is done already, if the task is in the step.
    pub(crate) fn done(&self, plan: &Plan) -> Option<Via> {
        let progress = &self.records[self.active()?].progress;
        (progress.step.as_ref() == Some(&plan.key)).then_some(progress.via)
    }

    /// The session in which the step with this key last ran, and its rank.
    fn last_ran(&self, key: &str) -> Option<(u64, usize)> {
        let ranks = self.records.iter().enumerate();
        ranks.filter_map(|(index, record)| Some((*record.progress.ran.get(key)?, index))).max()
    }

    pub(crate) fn route(&self, plan: &Plan, catalogue: &Catalogue) -> Route {
        let active = self.active();
        let mut demand = plan.demand.clone().map(Identity);
        if self.done(plan).is_some_and(Via::may_switch) {
            demand = demand.again();
        }
        let target = plan.target_key.as_ref().and_then(|key| self.last_ran(key));
        let candidate = |(index, record): (usize, &SessionRecord)| {
            let profile = demand.profile.as_ref().and_then(|_| identity(record, plan, catalogue));
            let mut candidate = Candidate::new(profile);
            candidate.is_active = active == Some(index);
            candidate.is_original = self.original == Some(index);
            candidate.is_finished = record.state == SessionState::Finished;
            candidate.is_target = target.is_some_and(|(_, session)| session == index);
            candidate
        };
        let candidates: Vec<_> = self.records.iter().enumerate().map(candidate).collect();
        match (demand.route(plan.via, &candidates), active) {
            (_, Some(active)) if self.records[active].is_passthrough => Route::Keep(active),
            (route, _) => route,
        }
    }

    /// Notes that the task is in the plan's step and in this session, which may be a new one.
    pub(crate) fn place(&self, plan: &Plan, via: Via, session: usize, patch: &mut Patch) {
        let old = self.records.get(session).map(|record| &record.progress);
        let is_kept = self.active() == Some(session);
        let done = self.done(plan).filter(|_| is_kept);
        let has_switched = !is_kept && !self.records.is_empty()
            || done.is_some() && old.is_some_and(|old| old.has_switched);
        let completes = plan.step.completes_session();
        // Only what differs is written, which for most entries is the step alone.
        if old.is_none_or(|old| old.step.as_ref() != Some(&plan.key)) {
            plan.note_step(patch);
        }
        let changes = [
            (old.is_none_or(|old| old.via != via), Note::Via(via)),
            (
                old.is_some_and(|old| old.has_switched) != has_switched,
                Note::HasSwitched(has_switched),
            ),
            (old.is_some_and(|old| old.completes) != completes, Note::Completes(completes)),
        ];
        changes.into_iter().filter(|(differs, _)| *differs).for_each(|(_, note)| patch.note(note));
        if plan.demand.profile.is_some() && via.may_switch() {
            match self.last_ran(&plan.key) {
                Some((_, last)) if last == session => {}
                last => patch
                    .note(Note::Ran(&plan.key, last.map_or(1, |(rank, _)| rank.saturating_add(1)))),
            }
        }
    }
}

fn identity(record: &SessionRecord, plan: &Plan, catalogue: &Catalogue) -> Option<Identity> {
    let mut profile = record.profile();
    profile.family = profile.family.map(|name| catalogue.family_id(&name).to_owned());
    let is_only_an_agent =
        profile.id.is_none() && profile.mode.is_none() && profile.values.is_empty();
    if record.progress.is_picked {
        None
    } else if is_only_an_agent && record.progress.profile_model.is_none() {
        let is_possible =
            |assumed: &AgentProfile| assumed.family.is_none() || assumed.family == profile.family;
        plan.assumed.clone().filter(is_possible).map(Identity)
    } else {
        Some(Identity(profile))
    }
}
