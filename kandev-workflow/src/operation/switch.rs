//! Moves a task to another session.

use kandev_rules::{Admission, Route};
use kandev_session::{
    AgentProfile, Event, EventCause, FieldChange, NewRow, Occasion, SessionRecord, SessionState,
    Start, Switch, TaskStore,
};

use super::start::Started;
use super::{Current, Operation};
use crate::Error;
use crate::plan::Plan;
use crate::sessions::{Sessions, note_admission};

impl<'a> Operation<'a> {
    /// Makes the session that the step was admitted to the task's active one.
    ///
    /// The new agent is started first, so that a failure leaves the task where it was. The result is `None` if another
    /// process on the same store has moved the task meanwhile.
    pub(super) async fn switch(
        &mut self,
        sessions: &Sessions,
        admission: &Admission,
        plan: &Plan,
    ) -> Result<Option<(Current<'a>, Box<Started>)>, Error> {
        let step = Some(&plan.step);
        let previous = sessions.active_record();
        self.notice_last_drift(step).await;
        let (mut current, mut switch) = self.destination(sessions, admission.route, plan)?;
        let draft = &mut current.draft;
        let running_agent = None;
        let opened =
            match (self.open(draft, running_agent, admission.resets_context, step).await, previous)
            {
                (Ok(opened), _) => opened,
                (Err(error), Some(previous)) => {
                    return Err(self
                        .log_failure(&previous.id, EventCause::Switch, step, error)
                        .await);
                }
                (Err(error), None) => return Err(error),
            };

        note_admission(plan, admission, sessions.new_rank(plan, admission), draft.place_mut());
        // Store a new conversation's id now, except on a session's first start. There the id is stored later, with the
        // snapshot, so that after a crash between the two the next start is a first one again.
        if opened.is_fresh && opened.start != Start::First {
            draft.note_empty_conversation(opened.agent.process.conversation());
        }
        if let Some(previous) = previous {
            let event = switch_event(previous, draft.record(), switch.new_row.is_some(), plan);
            draft.log(|| event);
        }
        switch.patch = draft.take_patch();
        switch.finished = admission.finishes.map(|index| sessions.records()[index].id.clone());
        let result = self.engine.store.switch(&switch).await;
        if !matches!(result, Ok(true)) {
            opened.agent.process.stop().await;
            return match result {
                Ok(_) => Ok(None),
                Err(error) => Err(Error::Store(error)),
            };
        }
        tracing::info!(
            session = current.number,
            is_new = switch.new_row.is_some(),
            "switched session"
        );
        self.stop_agent().await;
        let started = self.adopt(&mut current, opened, step).await;
        Ok(Some((current, started)))
    }

    /// The session that the route leads to, and the switch that will make it the active one.
    fn destination(
        &self,
        sessions: &Sessions,
        route: Route,
        plan: &Plan,
    ) -> Result<(Current<'a>, Switch), Error> {
        let records = sessions.records();
        let (profile, is_picked) = match route {
            Route::Keep(index) | Route::Reuse(index) => {
                let switch = Switch::to(self.task.id(), &records[index].id, records);
                return Ok((self.begin_on(records.to_vec(), index)?, switch));
            }
            Route::CreateLike(index) => (records[index].profile(), records[index].place.is_picked),
            Route::Create => self.new_profile(plan, records.is_empty())?,
        };
        let id = uuid::Uuid::new_v4().to_string();
        let row = NewRow::for_step(&profile, records);
        let mut current = self.begin_on_new(records, &id, &row, profile)?;
        current.draft.place_mut().is_picked = is_picked;
        Ok((current, Switch::to(self.task.id(), &id, records).creating(row)))
    }

    /// Begins work on a session that isn't stored yet.
    pub(super) fn begin_on_new(
        &self,
        records: &[SessionRecord],
        id: &str,
        row: &NewRow,
        profile: AgentProfile,
    ) -> Result<Current<'a>, Error> {
        let mut record =
            SessionRecord::new(id, &row.metadata, &row.profile_snapshot).map_err(Error::Store)?;
        record.state = SessionState::Created;
        let mut current = self.begin_on([records, &[record]].concat(), records.len())?;
        current.draft.place_mut().profile_model = Some(profile.values.model.unwrap_or_default());
        current.draft.hosting_mut().is_unprompted = true;
        Ok(current)
    }

    /// A new session's profile, and whether a person chose an agent but no profile. A person's choice counts only for a task's
    /// first session.
    fn new_profile(&self, plan: &Plan, is_first: bool) -> Result<(AgentProfile, bool), Error> {
        let chosen = if is_first { self.task.chosen.as_deref() } else { None };
        match (plan.demand.profile.clone(), chosen) {
            // If the host doesn't describe this profile id, the person's choice still tells its agent.
            (Some(mut profile), _) => {
                if profile.family.is_none()
                    && let Some(chosen) = chosen
                {
                    profile.family.clone_from(&chosen.profile.family);
                }
                Ok((profile, false))
            }
            (None, Some(chosen)) => Ok((chosen.profile.clone(), chosen.is_picked)),
            (None, None) => Err(Error::NoAgent(plan.step.name().to_owned())),
        }
    }
}

/// The history's entry for a switch from one session to another.
fn switch_event(
    previous: &SessionRecord,
    entered: &SessionRecord,
    is_new: bool,
    plan: &Plan,
) -> Event {
    let model = |record: &SessionRecord| {
        let stored = record.layers().replay().model;
        stored
            .or_else(|| record.snapshot()?.model.clone())
            .or_else(|| record.profile().values.model)
    };
    let mut event = Event::new(EventCause::Switch, Some(plan.step.name()));
    event.occasion = Some(if is_new { Occasion::Created } else { Occasion::Reused });
    event.changes.extend(FieldChange::between(
        "agent",
        previous.agent_name(),
        entered.agent_name(),
    ));
    event.changes.extend(FieldChange::between(
        "model",
        model(previous).as_deref(),
        model(entered).as_deref(),
    ));
    event
}
