//! Every operation on a session, between one read and one write.

mod defaults;
mod drift;
mod enforce;
mod mode;
mod refused;
mod rule;
mod send;
mod start;
mod turn;

pub(crate) use enforce::held;
use kandev_acp_model::{Capabilities, Catalogue};
use kandev_rules::Step;

use crate::notes::{self, StoredNotes};
use crate::report::Report;
use crate::standing::Standing;
use crate::{
    Cancellation, Event, EventCause, Hosting, OptionList, Outcome, Patch, SessionRecord, StepPlace,
    StoreError, Warning, WarningCause, find_original, sanitize,
};

/// What is the same for every operation on a task.
#[derive(Debug, Clone, Copy)]
pub struct DraftScope<'a> {
    /// What agent names stand for.
    pub catalogue: &'a Catalogue,
    /// The task.
    pub task_id: &'a str,
    /// Once this is raised, no more calls are made to the agent.
    pub cancellation: Option<&'a Cancellation>,
    /// Whether the store keeps a history.
    pub has_history: bool,
    /// Whether the runtime sets the permission mode. Otherwise that is the host's, and a change of it is no drift.
    pub sets_modes: bool,
}

/// A session that has been read, with what its operations have left to write.
///
/// A [`Session`](crate::Session) reads, runs one operation of a draft, and writes. The `Engine` runs all that an entry
/// needs on one draft, and so reads and writes once.
#[derive(Debug)]
pub struct Draft<'a> {
    scope: DraftScope<'a>,
    /// The session, with every change so far.
    record: SessionRecord,
    stored_notes: StoredNotes,
    /// Every change so far, but for the notes.
    patch: Patch,
    /// The agent's list when an operation last looked or made a call.
    list: OptionList,
    /// What was known of the last process, from the start of a new one until that is initialized.
    last_process: Option<Box<Standing>>,
}

impl<'a> Draft<'a> {
    /// The session `session_id` among all of a task's.
    pub fn of(
        scope: DraftScope<'a>,
        mut sessions: Vec<SessionRecord>,
        session_id: &str,
    ) -> Result<Self, StoreError> {
        let index = sessions.iter().position(|session| session.id == session_id);
        let index = index.ok_or_else(|| StoreError::UnknownSession(session_id.to_owned()))?;
        let original = find_original(&sessions).session();
        let is_original = original.map(|original| original.id == session_id);
        let family = |session: &SessionRecord| {
            session.agent_name().map(|name| scope.catalogue.family_id(name).to_owned())
        };
        let model_of_original = match original {
            Some(original)
                if original.id != session_id && family(original) == family(&sessions[index]) =>
            {
                original.first_model().map(str::to_owned)
            }
            _ => None,
        };
        let mut record = sessions.swap_remove(index);
        record.is_original = is_original;
        record.model_of_original = model_of_original;
        Ok(Self::resume(scope, record))
    }

    /// Goes on from the [record](Self::into_record) of an earlier draft, as when the store can't be read.
    pub fn resume(scope: DraftScope<'a>, record: SessionRecord) -> Self {
        let stored_notes = StoredNotes::of(&record);
        Self {
            scope,
            record,
            stored_notes,
            patch: Patch::new(),
            list: Ok(None),
            last_process: None,
        }
    }

    /// Takes what is known of the agent's process from an earlier draft's record. Several backends may serve one
    /// session, each with its own process, and the store has only what the last of them wrote.
    pub fn recall(&mut self, earlier: &SessionRecord) {
        if self.record.standing != earlier.standing {
            self.record.standing.clone_from(&earlier.standing);
        }
    }

    /// The session, with every change so far.
    pub fn record(&self) -> &SessionRecord {
        &self.record
    }

    /// The session with every change, once no more is done with the draft.
    pub fn into_record(self) -> SessionRecord {
        self.record
    }

    /// The session's place in its workflow, to change.
    pub fn place_mut(&mut self) -> &mut StepPlace {
        &mut self.record.place
    }

    /// The notes on the session's process, to change.
    pub fn hosting_mut(&mut self) -> &mut Hosting {
        &mut self.record.hosting
    }

    /// The id of the session's agent family.
    pub fn family(&self) -> Option<&str> {
        self.record.agent_name().map(|name| self.scope.catalogue.family_id(name))
    }

    /// Whether this is the task's original session, which rules configure.
    pub fn is_original(&self) -> bool {
        self.record.is_original == Some(true)
    }

    /// The agent's list when an operation last looked or made a call.
    pub fn list(&self) -> Option<&Capabilities> {
        self.list.as_ref().ok()?.as_ref()
    }

    /// Adds an event, if there is a history.
    pub fn log(&mut self, event: impl FnOnce() -> Event) {
        if self.scope.has_history {
            self.patch.record(event());
        }
    }

    /// The outcome of an operation on this session that tried nothing, for this reason.
    pub fn skipped(&self, step: Option<&Step>, cause: WarningCause) -> Outcome {
        self.report(step).because(cause).finish()
    }

    /// All that has changed since the draft was made, or since this was last called. The caller saves it.
    pub fn take_patch(&mut self) -> Patch {
        let mut patch = std::mem::take(&mut self.patch);
        notes::write(&self.record, &mut self.stored_notes, &mut patch);
        patch
    }

    /// The warning for a patch that could not be saved, after the agent has taken the outcome's values.
    pub fn not_saved(
        &self,
        patch: &Patch,
        error: &StoreError,
        step: Option<&Step>,
    ) -> Option<Warning> {
        let detail = sanitize(&error.to_string());
        let cause = if patch.changes_metadata() {
            WarningCause::NotStored(detail)
        } else {
            WarningCause::HistoryNotStored(detail)
        };
        self.skipped(step, cause).warning
    }

    /// An empty report about this session.
    fn report<'s>(&self, step: Option<&'s Step>) -> Report<'s>
    where
        'a: 's,
    {
        let mut report = Report::new(self.scope.task_id, &self.record.id, step);
        report.family = self.family().map(str::to_owned);
        report
    }

    /// The name of the step that was given, or else of the one that the session is placed in.
    fn step_name(&self, step: Option<&Step>) -> String {
        step.map(Step::name)
            .or(self.record.place.step_name.as_deref())
            .unwrap_or_default()
            .to_owned()
    }

    /// Adds a report to the history, if it has anything to tell.
    fn log_news(&mut self, report: &Report<'_>, cause: EventCause) {
        if self.scope.has_history && (report.has_trouble() || !report.fields.is_empty()) {
            let mut event = report.event(cause);
            event.step = event.step.or_else(|| self.record.place.step_name.clone());
            self.patch.record(event);
        }
    }

    /// Adds changes to the patch that is still to be written, and to the record.
    fn store(&mut self, patch: Patch) {
        self.record.follow(&patch);
        self.patch.append(patch);
    }
}
