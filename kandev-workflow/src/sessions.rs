//! A task's stored sessions, and their translation to and from a [`Ledger`].

use kandev_acp_model::Catalogue;
use kandev_rules::{Admission, Candidate, Ledger};
use kandev_session::internal::Note;
use kandev_session::{AgentProfile, Patch, SessionRecord, SessionState, find_original};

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
        task.engine.shared.store.load(&task.id).await.map(Self::new).map_err(Error::Store)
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

    /// When the step with this key last ran, as a count that grows with each entry, and the index of its session.
    fn last_ran(&self, key: &str) -> Option<(u64, usize)> {
        let ranks = self.records.iter().enumerate();
        ranks.filter_map(|(index, record)| Some((*record.progress.ran.get(key)?, index))).max()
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
            record.progress.ran.iter().map(move |(key, rank)| (key, *rank, index))
        });
        let edited = entries.filter(|(key, ..)| !target.keys.contains(key));
        edited
            .max_by_key(|(key, rank, index)| (key.ends_with(&target.ending), *rank, *index))
            .map(|(.., index)| index)
    }

    /// The model that the task started with, if this session is of the same agent.
    pub(crate) fn original_model(&self, agent_name: Option<&str>) -> Option<String> {
        let original =
            Some(&self.records[self.original?]).filter(|own| own.agent_name() == agent_name)?;
        original.first_model().map(str::to_owned)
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
            candidate.is_finished = record.state == SessionState::Finished;
            candidate.is_passthrough = record.is_passthrough;
            ledger.sessions.push(candidate);
        }
        if let Some(progress) = active.map(|active| &self.records[active].progress) {
            let stay = &mut ledger.stay;
            stay.step = (progress.step.as_ref() == Some(&plan.key)).then_some(plan.index);
            (stay.via, stay.has_switched, stay.completes) =
                (progress.via, progress.has_switched, progress.completes);
        }
        if let Some(target) = &plan.target {
            let exact = self.last_ran(&target.keys[target.index]).map(|(_, session)| session);
            let session = exact.or_else(|| self.ran_before_an_edit(target, plan, catalogue));
            ledger.last_ran.extend(session.map(|session| (target.index, session)));
        }
        ledger.admit(plan.index, &plan.step, plan.demand.clone().map(Identity), plan.via)
    }

    /// Stores an admission in the row of its session, which may be a new one.
    pub(crate) fn place(&self, plan: &Plan, admission: &Admission, patch: &mut Patch) {
        let (stay, session) = (admission.stay, admission.session);
        let old = self.records.get(session).map(|record| &record.progress);
        // Only what differs is written, which for most entries is the step alone.
        if old.is_none_or(|old| {
            old.step.as_ref() != Some(&plan.key)
                || old.step_name.as_deref() != Some(plan.step.name())
        }) {
            plan.note_step(patch);
        }
        let changes = [
            (
                old.is_none_or(|old| old.workflow.as_ref() != Some(&plan.workflow)),
                Note::Workflow(&plan.workflow),
            ),
            (old.is_none_or(|old| old.via != stay.via), Note::Via(stay.via)),
            (
                old.is_some_and(|old| old.has_switched) != stay.has_switched,
                Note::HasSwitched(stay.has_switched),
            ),
            (
                old.is_some_and(|old| old.completes) != stay.completes,
                Note::Completes(stay.completes),
            ),
        ];
        changes.into_iter().filter(|(differs, _)| *differs).for_each(|(_, note)| patch.note(note));
        if plan.demand.profile.is_some() && stay.via.may_switch() {
            match self.last_ran(&plan.key) {
                Some((_, last)) if last == session => {}
                last => patch
                    .note(Note::Ran(&plan.key, last.map_or(1, |(rank, _)| rank.saturating_add(1)))),
            }
        }
    }
}

/// The profile that launched a session, or `None` if no step can pin it, as when a person chose only an agent.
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
