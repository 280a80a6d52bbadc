//! Enters a step, in Kandev's order.

use kandev_acp_model::{Field, SelectOption};
use kandev_rules::{Admission, Route};
use kandev_session::internal::Report;
use kandev_session::{Cause, EventCause, Patch, Start, Warning, sanitize};

use super::enforce::Verdict;
use super::start::Started;
use super::{Current, Operation, joined};
use crate::plan::Plan;
use crate::sessions::Sessions;
use crate::{Arrival, Entry, Error};

/// A task that is in its step's session.
struct Arrived<'a> {
    current: Current<'a>,
    admission: Admission,
    started: Option<Started>,
}

impl<'a> Operation<'a> {
    pub(crate) async fn enter(mut self, plan: &'a Plan) -> Result<Entry, Error> {
        let mut arrived = loop {
            let sessions = match self.load().await {
                Ok(sessions) => sessions,
                Err(error) => return Box::pin(self.enter_unread(plan, error)).await,
            };
            self.notice_drift(Some(&sessions), Some(&plan.step)).await;
            if let Some(arrived) = self.arrive(sessions, plan).await? {
                break arrived;
            }
        };
        let (draft, step) = (&mut arrived.current.draft, &plan.step);
        let runs_on_enter = arrived.admission.stay.via.runs_on_enter();
        let mut report = match &self.slot.live {
            _ if !runs_on_enter => draft.skip_step(step),
            Some(live) => draft.enter_step(&live.agent, step).await,
            None => draft.record_step(step, Start::Resume),
        };
        let requirements = self.enforced(&plan.workflow, step.name());
        draft.note_rule(step, &report, requirements.is_some());
        self.hear(&report).await;
        let mut warning = None;
        if let Some(live) = &mut self.slot.live {
            live.doubts.served = None;
            if live.doubts.fallback.take().is_some() {
                // The rule's values count as stored by now.
                let draft = &mut arrived.current.draft;
                draft.record.follow(&draft.patch);
                warning = Box::pin(self.leave_fallback(&mut arrived.current, step)).await;
            }
        }
        match step.session_mode().filter(|_| runs_on_enter) {
            Some(mode) => {
                Box::pin(self.enter_mode(&mut arrived.current, step, mode, &mut report)).await
            }
            None => self.mend_mode(&mut arrived.current, &mut report).await,
        }
        self.save(&mut arrived.current.draft, &mut report).await;
        let mut verdict = match requirements.filter(|_| arrived.admission.starts_prompt) {
            Some(requirements) => {
                self.enforce(&mut arrived.current, &requirements, Some(step)).await
            }
            None => Verdict::default(),
        };
        verdict.warning = Warning::join(warning.into_iter().chain(verdict.warning));
        Ok(self.conclude(arrived, report, verdict))
    }

    /// The switch, the context reset and the initialization. `None` if the task has moved meanwhile.
    async fn arrive(
        &mut self,
        sessions: Sessions,
        plan: &'a Plan,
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
        let mut place = Patch::new();
        sessions.place(plan, &admission, &mut place);
        let mut current = self.take(sessions, admission.session);
        let started = if current.draft.record.is_passthrough {
            self.stop_agent().await;
            None
        } else {
            self.ensure_agent(&mut current, admission.resets_context, Some(&plan.step)).await?
        };
        current.draft.patch.append(place);
        Ok(Some(Arrived { current, admission, started }))
    }

    /// Where the running agent can serve the step, a store that is down doesn't hold back its prompt.
    async fn enter_unread(mut self, plan: &'a Plan, error: Error) -> Result<Entry, Error> {
        let Some(mut current) = self.remembered() else { return Err(error) };
        let mut record = current.draft.record.clone();
        record.progress.step = None;
        let admission = Sessions::new(vec![record]).admit(plan, &self.engine.catalogue);
        let is_plain = plan.demand.target.is_none()
            && !plan.step.is_pinned()
            && !plan.step.resets_context()
            && plan.step.session_mode().is_none();
        let (Error::Store(cause), Route::Keep(_), true) = (&error, admission.route, is_plain)
        else {
            return Err(error);
        };
        let report = current
            .draft
            .report(Some(&plan.step))
            .because(Cause::StoreUnreadable(sanitize(&cause.to_string())));
        current.draft.log(|| report.event(EventCause::Rule));
        plan.place_blindly(&mut current.draft.patch);
        current.draft.note_rule(
            &plan.step,
            &report,
            self.enforced(&plan.workflow, plan.step.name()).is_some(),
        );
        self.save_later(&mut current.draft);
        self.notice_drift(None, Some(&plan.step)).await;
        Ok(self.conclude(Arrived { current, admission, started: None }, report, Verdict::default()))
    }

    fn conclude(&mut self, arrived: Arrived<'a>, report: Report<'a>, verdict: Verdict) -> Entry {
        let Arrived { current, admission, started } = arrived;
        let arrival = match admission.route {
            Route::Keep(_) => Arrival::Kept,
            Route::Reuse(_) => Arrival::Reused,
            Route::Create | Route::CreateLike(_) => Arrival::Created,
        };
        let (list, mode) = match &self.slot.live {
            Some(live) => (live.seen.clone(), live.mode.clone()),
            None => (None, None),
        };
        let (is_context_fresh, initialization) =
            started.map_or((false, None), |own| (own.is_fresh, Some(own.outcome)));
        let mut outcome = report.finish();
        outcome.warning =
            self.with_drift(Warning::join(outcome.warning.into_iter().chain(verdict.warning)));
        let is_stale = |option: &&SelectOption| {
            let field = Field::option(&option.id);
            !option.is_permission()
                && current.draft.record.layers().overrides.get(&field).is_none()
                && outcome.fields.iter().all(|own| own.field != field)
        };
        let outdated = list.iter().filter(|list| list.is_outdated());
        let stale = outdated
            .flat_map(|list| list.other_options())
            .filter(is_stale)
            .map(|own| own.id.clone())
            .collect();
        let entry = Entry {
            session: current.number,
            is_original: current.is_original == Some(true),
            arrival,
            is_context_fresh,
            should_prompt: admission.starts_prompt,
            warning: joined(
                initialization.iter().chain([&outcome]).map(|outcome| &outcome.warning),
            ),
            is_corrected: verdict.is_corrected,
            held: verdict.held,
            initialization,
            outcome,
            family: current.draft.family().map(str::to_owned),
            mode,
            list,
            stale,
        };
        tracing::info!(session = entry.session, ?arrival, effect = ?entry.outcome.effect, runs_with = %entry.runs_with(), "entered");
        self.remember(current);
        entry
    }
}
