//! A person's choice, between entries.

use kandev_rules::Settings;
use kandev_session::{Outcome, SessionRecord, Stage, Warning, WarningCause};

use super::{Current, Operation, joined, traced};
use crate::Error;

impl<'a> Operation<'a> {
    pub(crate) async fn choose(mut self, choice: &Settings) -> Result<Outcome, Error> {
        self.ensure_wanted()?;
        let (Current { mut draft, .. }, resumed) = self.resume().await?;
        let mut outcome = draft.choose(&self.agent(), choice).await;
        self.note_lost_agent(&outcome);
        let is_any_accepted = outcome.fields.iter().any(|field| field.status.reason().is_none());
        if is_any_accepted && draft.record().place.stage == Stage::Entered {
            draft.place_mut().stage = Stage::Chosen;
        }
        let not_saved = self.save(&mut draft, None).await;
        self.remember(draft.into_record());
        outcome.warning = traced(joined([resumed, outcome.warning, not_saved]));
        Ok(outcome)
    }

    /// The task's active session or the helper's, with its agent running unless that is in a terminal.
    pub(super) async fn resume(&mut self) -> Result<(Current<'a>, Option<Warning>), Error> {
        let sessions = self.load().await?;
        let active =
            sessions.active().ok_or_else(|| Error::NoSession(self.task.id().to_owned()))?;
        let mut current = match &self.task.owner.helper {
            Some(session_id) => self.take_helper(sessions.into_records(), active, session_id)?,
            None => self.begin_on(sessions.into_records(), active)?,
        };
        // Another backend may have taken the session over, or moved the task. The caller is warned if the model differs.
        let displaced = self.slot.live.as_ref().filter(|live| !live.is_of(current.draft.record()));
        let model_before = displaced.and_then(|live| model_of(&live.record));
        let started = self.ensure_agent(&mut current, false, None).await?;
        let mut warning = joined([
            self.take_pending_warning(),
            started.and_then(|started| started.outcome.warning),
        ]);
        if let (Some(from), Some(to)) = (model_before, model_of(current.draft.record()))
            && from != to
        {
            let displaced = current.draft.skipped(None, WarningCause::Displaced { from, to });
            warning = joined([warning, displaced.warning]);
        }
        Ok((current, warning))
    }
}

pub(super) fn model_of(record: &SessionRecord) -> Option<String> {
    record.last_known()?.model.clone()
}
