//! Starts a helper: a session beside the task's own, with its own agent and its own lock.

use kandev_session::{
    AgentProfile, Event, EventCause, FieldChange, NewRow, Occasion, Retry, SessionRecord,
    StepPlace, TaskStore, Warning,
};

use super::prompt::requirements_of;
use super::{Current, Operation, joined, traced};
use crate::{Error, RunsWith, Task, entry};

impl<'a> Operation<'a> {
    /// Starts a helper and stores its session. The agent is started first, so that a failure stores nothing.
    /// If the policy would hold the helper's prompts, its agent is stopped again at once.
    pub(crate) async fn spawn(
        mut self,
        session_id: &str,
        profile: AgentProfile,
        is_workflow_switch: bool,
    ) -> Result<(RunsWith, Option<Warning>), Error> {
        self.ensure_wanted()?;
        let sessions = self.load().await?;
        let active =
            sessions.active_record().ok_or_else(|| Error::NoSession(self.task.id().to_owned()))?;
        let task_place = &active.place;
        let requirements = requirements_of(self.task, task_place)?.unwrap_or_default();
        let row = NewRow::helper(&profile, is_workflow_switch);
        let mut current = self.begin_on_new(sessions.records(), session_id, &row, profile)?;
        follow(task_place, current.draft.place_mut());

        // A helper enters no step of its own, so it has no rule to apply and no context to reset.
        let (step, running_agent, resets_context) = (None, None, false);
        let opened = self.open(&mut current.draft, running_agent, resets_context, step).await?;
        if let Err(error) = self.engine.store.add_helper(self.task.id(), session_id, &row).await {
            opened.agent.process.stop().await;
            return Err(Error::Store(error));
        }
        let mut event = Event::new(EventCause::Switch, task_place.step_name.as_deref());
        event.occasion = Some(Occasion::Spawned);
        event.changes.extend(FieldChange::between("agent", None, current.draft.family()));
        current.draft.log(|| event);
        let started = self.adopt(&mut current, opened, step).await;

        let retry = Retry::default();
        let mend_warning = self.mend(&mut current, step, &requirements, &retry).await;
        let verdict = self.judge(&mut current, step, &requirements, &retry, mend_warning).await;
        let not_saved = self.save(&mut current.draft, None).await;
        if let Some(held) = verdict.held {
            self.stop_agent().await;
            return Err(Error::Held(Box::new(held)));
        }
        let runs_with = entry::runs_with(&current.draft);
        self.remember(current.draft.into_record());
        Ok((runs_with, traced(joined([started.outcome.warning, verdict.warning, not_saved]))))
    }

    /// A helper reads its task's step from the store. So this waits for an entry that is under way, and makes any write that
    /// the task still owes.
    pub(super) async fn await_step_of_task(helper: &Task) -> Result<(), Error> {
        if helper.owner.helper.is_none() {
            return Ok(());
        }
        let task = helper.engine.task(helper.id());
        Box::pin(async { Operation::begin(&task).await.write_unsaved().await })
            .await
            .map_err(Error::Store)
    }

    /// Begins work on a stored helper. `active` is the index of the task's own session.
    pub(super) fn take_helper(
        &self,
        sessions: Vec<SessionRecord>,
        active: usize,
        session_id: &str,
    ) -> Result<Current<'a>, Error> {
        let is_this_helper =
            |record: &SessionRecord| record.id == session_id && record.place.is_helper;
        let index = sessions.iter().position(is_this_helper);
        let index = index.ok_or_else(|| Error::UnknownHelper(session_id.to_owned()))?;
        let task_place = sessions[active].place.clone();
        let mut current = self.begin_on(sessions, index)?;
        follow(&task_place, current.draft.place_mut());
        Ok(current)
    }
}

/// A helper works in its task's present step. That step's requirements hold for it, and its turns are booked there.
fn follow(task: &StepPlace, helper: &mut StepPlace) {
    helper.step_name.clone_from(&task.step_name);
    helper.workflow.clone_from(&task.workflow);
}
