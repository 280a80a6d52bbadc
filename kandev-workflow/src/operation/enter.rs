//! Enters a step, in Kandev's order.

use kandev_lint::Requirements;
use kandev_rules::{Admission, Route};
use kandev_session::{Event, EventCause, Outcome, Retry, Stage, WarningCause, sanitize};

use super::start::Started;
use super::{Current, Operation, joined, traced};
use crate::plan::Plan;
use crate::sessions::{Sessions, place};
use crate::{Arrival, Entry, Error};

/// A task that is in its step's session.
struct Arrived<'a> {
    current: Current<'a>,
    admission: Admission,
    started: Option<Box<Started>>,
}

impl Arrived<'_> {
    fn wants_prompt(&self) -> bool {
        self.admission.starts_prompt && !self.current.draft.record().place.has_prompted
    }
}

impl<'a> Operation<'a> {
    pub(crate) async fn enter(mut self, plan: &Plan) -> Result<Entry, Error> {
        self.ensure_wanted()?;
        let gate = self.task.engine.gate(&plan.workflow, plan.step.name())?;
        let mut arrived = loop {
            let sessions = match self.load().await {
                Ok(sessions) => sessions,
                Err(error) => return Box::pin(self.enter_unread(plan, gate, error)).await,
            };
            if let Some(arrived) = self.arrive(sessions, plan).await? {
                break arrived;
            }
        };
        let (draft, step) = (&mut arrived.current.draft, &plan.step);
        let via = arrived.admission.stay.via;
        let keeps_choice = draft.record().place.stage == Stage::Chosen;
        let mut outcome = if keeps_choice {
            draft.stay_in_step(&self.agent(), step).await
        } else {
            draft.place_mut().stage = Stage::Entered;
            draft.enter_step(&self.agent(), step, via).await
        };
        self.hear(&outcome);
        let is_cut_short = self.task.is_cancelled();
        if is_cut_short && !keeps_choice && via.runs_on_enter() {
            // The task is in the step now. Its next operation starts another agent, which gets what is stored.
            let _ = draft.defer_entry(step);
            self.slot.live.iter_mut().for_each(|live| live.is_gone = true);
        }
        if gate.is_some() {
            draft.remember_rule(step);
        }
        outcome.warn_last(self.save(draft, Some(step)).await);
        if is_cut_short {
            let untold = self.conclude(arrived, outcome).warning;
            self.tell_later(untold);
            return Err(Error::Cancelled);
        }
        if let Some(gate) = gate.filter(|_| arrived.wants_prompt()) {
            let verdict = Box::pin(self.enforce_entry(&mut arrived.current, plan, &gate)).await;
            outcome.warn_last(verdict.warning);
            outcome.held = verdict.held;
        }
        Ok(self.conclude(arrived, outcome))
    }

    async fn enforce_entry(
        &mut self,
        current: &mut Current<'a>,
        plan: &Plan,
        gate: &Requirements,
    ) -> Outcome {
        let (step, retry) = (Some(&plan.step), Retry::default());
        let tried = self.mend(current, step, gate, &retry).await;
        let mut verdict = self.judge(current, step, gate, &retry, tried).await;
        verdict.warn_last(self.save(&mut current.draft, step).await);
        verdict
    }

    /// The switch, the context reset and the initialization. `None` if the task has moved meanwhile.
    async fn arrive(
        &mut self,
        sessions: Sessions,
        plan: &Plan,
    ) -> Result<Option<Arrived<'a>>, Error> {
        let admission = sessions.admit(plan, &self.engine.catalogue);
        if !matches!(admission.route, Route::Keep(_)) {
            let switched = Box::pin(self.switch(&sessions, &admission, plan)).await?;
            return Ok(switched.map(|(current, started)| Arrived {
                current,
                admission,
                started: Some(started),
            }));
        }
        let rank = sessions.new_rank(plan, &admission);
        let mut current = self.take(sessions.into_records(), admission.session)?;
        let started =
            self.ensure_agent(&mut current, admission.resets_context, Some(&plan.step)).await?;
        place(plan, &admission, rank, current.draft.place_mut());
        Ok(Some(Arrived { current, admission, started }))
    }

    /// Where the running agent can serve the step, a store that is down doesn't hold back its prompt.
    async fn enter_unread(
        mut self,
        plan: &Plan,
        gate: Option<Requirements>,
        error: Error,
    ) -> Result<Entry, Error> {
        let Some(mut current) = self.remembered_alive() else { return Err(error) };
        let (draft, step) = (&mut current.draft, &plan.step);
        let mut record = draft.record().clone();
        record.place.step = None;
        let admission = Sessions::new(vec![record]).admit(plan, &self.engine.catalogue);
        let is_plain = plan.demand.target.is_none()
            && !step.is_pinned()
            && !step.resets_context()
            && step.session_mode().is_none();
        let (Error::Store(cause), Route::Keep(_), true) = (&error, admission.route, is_plain)
        else {
            return Err(error);
        };
        let mut outcome =
            draft.skipped(Some(step), WarningCause::StoreUnreadable(sanitize(&cause.to_string())));
        let mut event = Event::new(EventCause::Rule, Some(step.name()));
        event.warning = outcome.warning.as_ref().map(ToString::to_string);
        draft.log(|| event);
        place(plan, &admission, None, draft.place_mut());
        draft.remember_rule(step);
        outcome.warn_first(draft.notice_drift(&self.agent(), Some(step)).await);
        if let Some(gate) = gate.filter(|_| admission.starts_prompt) {
            let verdict = self.enforce_entry(&mut current, plan, &gate).await;
            outcome.warn_last(verdict.warning);
            outcome.held = verdict.held;
        }
        self.save_later(&mut current.draft);
        Ok(self.conclude(Arrived { current, admission, started: None }, outcome))
    }

    fn conclude(&mut self, arrived: Arrived<'a>, mut outcome: Outcome) -> Entry {
        let should_prompt = arrived.wants_prompt() && outcome.held.is_none();
        let Arrived { current: Current { draft, number }, admission, started } = arrived;
        let arrival = match admission.route {
            Route::Keep(_) => Arrival::Kept,
            Route::Reuse(_) => Arrival::Reused,
            Route::Create | Route::CreateLike(_) => Arrival::Created,
        };
        let is_context_fresh = started.as_ref().is_some_and(|started| started.is_fresh);
        let initialization = started.map(|started| started.outcome);
        outcome.warning = joined([self.take_untold(), outcome.warning]);
        let at_start = initialization.as_ref().and_then(|outcome| outcome.warning.clone());
        let known = draft.record().last_known().filter(|_| self.slot.live.is_some());
        let entry = Entry {
            session: number,
            is_original: draft.is_original(),
            arrival,
            is_context_fresh,
            should_prompt,
            has_prompted: draft.record().place.has_prompted,
            warning: traced(joined([at_start, outcome.warning.clone()])),
            held: outcome.held.clone(),
            initialization,
            outcome,
            family: draft.family().map(str::to_owned),
            mode: draft.named_mode().map(str::to_owned),
            known: known.cloned().unwrap_or_default(),
            list: draft.list().cloned(),
        };
        tracing::info!(session = entry.session, ?arrival, effect = ?entry.outcome.effect, runs_with = %entry.runs_with(), "entered");
        self.remember(draft.into_record());
        entry
    }
}
