//! Moves a task to another session.

use kandev_rules::{Admission, Route};
use kandev_session::internal::Note;
use kandev_session::{
    AgentProfile, Change, Event, EventCause, Occasion, Patch, SessionRecord, SessionState, Switch,
};

use super::start::{Started, note_conversation};
use super::{Current, Operation};
use crate::Error;
use crate::plan::Plan;
use crate::sessions::Sessions;

impl<'a> Operation<'a> {
    /// The agent is started first, so that a failure leaves the task where it was. `None` if another
    /// backend has moved the task meanwhile.
    pub(super) async fn switch(
        &mut self,
        sessions: &Sessions,
        admission: &Admission,
        plan: &'a Plan,
    ) -> Result<Option<(Current<'a>, Started)>, Error> {
        let (step, left) =
            (Some(&plan.step), sessions.active().map(|index| &sessions.records()[index]));
        let (record, mut switch) = self.destination(sessions, admission.route, plan)?;
        let (index, resets) = (admission.session, admission.resets_context);
        let original_model = self.original_model(sessions, &record);
        let mut current =
            Current { original_model, ..self.current(record, index, sessions.is_original(index)) };
        let opened = match (self.open(&current.draft, None, resets, step).await, left) {
            (Ok(opened), _) => opened,
            (Err(error), Some(left)) => {
                return Err(self.log_failure(&left.id, EventCause::Switch, step, error).await);
            }
            (Err(error), None) => return Err(error),
        };

        let mut place = Patch::new();
        sessions.place(plan, admission, &mut place);
        switch.patch.append(place.clone());
        // On a first start, the conversation's id is stored later, with the snapshot. After a crash between the two,
        // the next start is then a first one again.
        if opened.is_fresh && !opened.is_first_start() {
            note_conversation(&opened.agent, &mut switch.patch);
        }
        switch.finished = admission.finishes.map(|index| sessions.records()[index].id.clone());
        if let Some(left) = left.filter(|_| self.engine.keeps_history) {
            switch.patch.record(event(left, &current.draft.record, switch.new_row.is_some(), plan));
        }
        let result = self.engine.store.switch(&switch).await;
        if !matches!(result, Ok(true)) {
            opened.agent.0.stop().await;
            return result.map(|_| None).map_err(Error::Store);
        }
        tracing::info!(
            session = current.number,
            is_new = switch.new_row.is_some(),
            "switched session"
        );
        self.stop_agent().await;
        let started = self.adopt(&mut current, opened, step).await;
        current.draft.record.follow(&place);
        Ok(Some((current, started)))
    }

    fn destination(
        &self,
        sessions: &Sessions,
        route: Route,
        plan: &Plan,
    ) -> Result<(SessionRecord, Switch), Error> {
        let records = sessions.records();
        let (profile, is_picked) = match route {
            Route::Keep(index) | Route::Reuse(index) => {
                let record = records[index].clone();
                let switch = Switch::to(&self.task.id, &record.id, records);
                return Ok((record, switch));
            }
            Route::CreateLike(index) => {
                (records[index].profile(), records[index].progress.is_picked)
            }
            Route::Create => self.new_profile(plan, records.is_empty())?,
        };
        let id = uuid::Uuid::new_v4().to_string();
        let mut switch = Switch::to(&self.task.id, &id, records).creating(&profile);
        switch.patch.note(Note::ProfileModel(profile.values.model.as_deref().unwrap_or_default()));
        switch.patch.note(Note::IsUnprompted(true));
        if is_picked {
            switch.patch.note(Note::IsPicked(true));
        }
        let row = switch
            .new_row
            .clone()
            .map(|row| (row.metadata, row.profile_snapshot))
            .unwrap_or_default();
        let mut record = SessionRecord::new(&id, &row.0, &row.1).map_err(Error::Store)?;
        record.state = SessionState::Created;
        record.progress.is_picked = is_picked;
        Ok((record, switch))
    }

    fn new_profile(&self, plan: &Plan, is_first: bool) -> Result<(AgentProfile, bool), Error> {
        let chosen = self.task.chosen.as_deref().filter(|_| is_first);
        match (plan.demand.profile.clone(), chosen) {
            // If the host doesn't describe this profile id, the person's choice still tells its agent.
            (Some(mut profile), _) => {
                profile.family = profile.family.or_else(|| chosen?.profile.family.clone());
                Ok((profile, false))
            }
            (None, Some(chosen)) => Ok((chosen.profile.clone(), chosen.is_picked)),
            (None, None) => Err(Error::NoAgent(plan.step.name().to_owned())),
        }
    }
}

fn event(left: &SessionRecord, entered: &SessionRecord, is_new: bool, plan: &Plan) -> Event {
    let model = |record: &SessionRecord| {
        let stored = record.layers().replay().model;
        stored
            .or_else(|| record.snapshot()?.model.clone())
            .or_else(|| record.profile().values.model)
    };
    let mut event = Event::new(EventCause::Switch, Some(plan.step.name()));
    event.occasion = Some(if is_new { Occasion::Created } else { Occasion::Reused });
    event.changes.extend(Change::between("agent", left.agent_name(), entered.agent_name()));
    event.changes.extend(Change::between(
        "model",
        model(left).as_deref(),
        model(entered).as_deref(),
    ));
    event
}
