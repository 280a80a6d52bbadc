//! Enters a step, in Kandev's order.

use kandev_lint::Requirements;
use kandev_rules::{Admission, Route};
use kandev_session::{Event, EventCause, Outcome, Retry, Stage, WarningCause, sanitize};

use super::start::Started;
use super::{Current, Operation, joined, traced};
use crate::plan::Plan;
use crate::sessions::{Sessions, note_admission};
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
        let requirements = self.task.engine.requirements(&plan.workflow, plan.step.name())?;
        let mut arrived = loop {
            let sessions = match self.load().await {
                Ok(sessions) => sessions,
                Err(error) => {
                    return Box::pin(self.enter_without_store(plan, requirements, error)).await;
                }
            };
            if let Some(arrived) = self.arrive(sessions, plan).await? {
                break arrived;
            }
        };
        let draft = &mut arrived.current.draft;
        let step = &plan.step;
        let via = arrived.admission.stay.via;
        let keeps_choice = draft.record().place.stage == Stage::Chosen;
        let mut outcome = if keeps_choice {
            draft.stay_in_step(&self.agent(), step).await
        } else {
            draft.place_mut().stage = Stage::Entered;
            draft.enter_step(&self.agent(), step, via).await
        };
        self.note_lost_agent(&outcome);
        let is_cancelled = self.task.is_cancelled();
        if is_cancelled && !keeps_choice && via.runs_on_enter() {
            // The task is in the step now. Its next operation starts another agent, which gets what is stored.
            let _ = draft.defer_entry(step);
            if let Some(live) = &mut self.slot.live {
                live.is_gone = true;
            }
        }
        if requirements.is_some() {
            draft.remember_rule(step);
        }
        outcome.warn_last(self.save(draft, Some(step)).await);
        if is_cancelled {
            let entry = self.conclude(arrived, outcome);
            self.warn_later(entry.warning);
            return Err(Error::Cancelled);
        }
        if let Some(requirements) = requirements
            && arrived.wants_prompt()
        {
            let verdict =
                Box::pin(self.enforce_entry(&mut arrived.current, plan, &requirements)).await;
            outcome.warn_last(verdict.warning);
            outcome.held = verdict.held;
        }
        Ok(self.conclude(arrived, outcome))
    }

    /// Tries to meet the step's requirements before its prompt. The outcome says whether the prompt is held.
    async fn enforce_entry(
        &mut self,
        current: &mut Current<'a>,
        plan: &Plan,
        requirements: &Requirements,
    ) -> Outcome {
        let step = Some(&plan.step);
        let retry = Retry::default();
        let mend_warning = self.mend(current, step, requirements, &retry).await;
        let mut verdict = self.judge(current, step, requirements, &retry, mend_warning).await;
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
            let Some((current, started)) = switched else { return Ok(None) };
            return Ok(Some(Arrived { current, admission, started: Some(started) }));
        }
        let rank = sessions.new_rank(plan, &admission);
        let mut current = self.begin_on(sessions.into_records(), admission.session)?;
        let started =
            self.ensure_agent(&mut current, admission.resets_context, Some(&plan.step)).await?;
        note_admission(plan, &admission, rank, current.draft.place_mut());
        Ok(Some(Arrived { current, admission, started }))
    }

    /// Enters a step although the store can't be read, so that the step's prompt can still go out. This works only if the
    /// running agent can serve the step as it is; otherwise the result is `error`.
    async fn enter_without_store(
        mut self,
        plan: &Plan,
        requirements: Option<Requirements>,
        error: Error,
    ) -> Result<Entry, Error> {
        let Some(mut current) = self.remembered_alive() else { return Err(error) };
        let draft = &mut current.draft;
        let step = &plan.step;
        let mut record = draft.record().clone();
        record.place.step = None;
        let admission = Sessions::new(vec![record]).admit(plan, &self.engine.catalogue);
        let is_plain = plan.demand.target.is_none()
            && !step.is_pinned()
            && !step.resets_context()
            && step.session_mode().is_none();
        if !is_plain || !matches!(admission.route, Route::Keep(_)) {
            return Err(error);
        }
        let Error::Store(cause) = &error else { return Err(error) };
        let mut outcome =
            draft.skipped(Some(step), WarningCause::StoreUnreadable(sanitize(&cause.to_string())));
        let mut event = Event::new(EventCause::Rule, Some(step.name()));
        event.warning = outcome.warning.as_ref().map(ToString::to_string);
        draft.log(|| event);
        note_admission(plan, &admission, None, draft.place_mut());
        draft.remember_rule(step);
        outcome.warn_first(draft.notice_drift(&self.agent(), Some(step)).await);
        if let Some(requirements) = requirements
            && admission.starts_prompt
        {
            let verdict = self.enforce_entry(&mut current, plan, &requirements).await;
            outcome.warn_last(verdict.warning);
            outcome.held = verdict.held;
        }
        self.save_later(&mut current.draft);
        Ok(self.conclude(Arrived { current, admission, started: None }, outcome))
    }

    /// Builds the entry for the caller, and remembers the session for the next operation.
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
        outcome.warning = joined([self.take_pending_warning(), outcome.warning]);
        let start_warning = initialization.as_ref().and_then(|outcome| outcome.warning.clone());
        let known = if self.slot.live.is_some() { draft.record().last_known() } else { None };
        let entry = Entry {
            session: number,
            is_original: draft.is_original(),
            arrival,
            is_context_fresh,
            should_prompt,
            has_prompted: draft.record().place.has_prompted,
            warning: traced(joined([start_warning, outcome.warning.clone()])),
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
