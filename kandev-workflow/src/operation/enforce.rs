//! Lets no prompt out that would break a requirement with `enforce`.

use kandev_acp_model::{Configuration, Field, Quoted};
use kandev_lint::{Requirements, Shortfall};
use kandev_rules::Step;
use kandev_session::internal::Report;
use kandev_session::{Cause, EventCause, Reason, Warning};

use super::{Current, Operation, has_taken_model};
use crate::Held;

#[derive(Default)]
pub(super) struct Verdict {
    /// Of all that was tried.
    pub(super) warning: Option<Warning>,
    pub(super) held: Option<Held>,
    /// Whether settings had to be sent, and now pass.
    pub(super) is_corrected: bool,
}

impl Verdict {
    fn add(&mut self, warning: Option<Warning>) {
        self.warning = Warning::join(self.warning.take().into_iter().chain(warning));
    }
}

impl<'a> Operation<'a> {
    /// `None` if nothing is enforced in this step.
    pub(super) fn enforced(&self, workflow: &str, step: &str) -> Option<Requirements> {
        Some(self.task.engine.enforcer.as_ref()?.requirements(Some(workflow), step).enforced())
            .filter(|own| !own.is_empty())
    }

    fn shortfalls(
        &self,
        current: &Current<'a>,
        requirements: &Requirements,
        is_whole: bool,
    ) -> Vec<Shortfall> {
        let mut observed =
            self.slot.live.as_ref().map(|live| live.confirmed(is_whole)).unwrap_or_default();
        let own_first = || {
            current
                .draft
                .record
                .first_model()
                .filter(|_| current.is_original == Some(true))
                .map(str::to_owned)
        };
        if is_whole {
            (observed.family, observed.original_model) = (
                current.draft.family().map(str::to_owned),
                own_first().or_else(|| current.original_model.clone()),
            );
        }
        requirements.shortfalls(&observed, &self.engine.catalogue)
    }

    fn passes(&self, current: &Current<'a>, requirements: &Requirements) -> bool {
        // Most requirements ask only for a model, which is far cheaper to compare than everything.
        [false, true]
            .into_iter()
            .any(|is_whole| self.shortfalls(current, requirements, is_whole).is_empty())
    }

    /// Makes no call if the agent's settings pass. Otherwise it sends the rule once more, then each fallback, and then gives up.
    pub(super) async fn enforce(
        &mut self,
        current: &mut Current<'a>,
        requirements: &Requirements,
        step: Option<&'a Step>,
    ) -> Verdict {
        if self.passes(current, requirements) {
            return Verdict::default();
        }
        Box::pin(async {
            let (mut verdict, had) =
                (Verdict::default(), listed(&self.shortfalls(current, requirements, true)));
            let repeats_at_start = current.draft.record.progress.rule_deaths > 0;
            if self.revive(current, step, &mut verdict).await
                && !repeats_at_start
                && !self.passes(current, requirements)
                && let Some(live) = &mut self.slot.live
            {
                let report = current.draft.send_again(&live.agent, step).await;
                live.doubts.fallback.take_if(|_| has_taken_model(&report));
                self.note_try(current, report, &mut verdict).await;
            }
            if self.passes(current, requirements) {
                verdict.is_corrected = true;
                self.tell(current, Cause::Corrected(had), EventCause::Enforce, step, &mut verdict)
                    .await;
            } else if !self
                .fall_back(
                    current,
                    requirements,
                    &[],
                    format!("the agent had {had}"),
                    step,
                    &mut verdict,
                )
                .await
            {
                let none = if requirements.fallbacks().is_empty() {
                    ""
                } else {
                    ", and no fallback would do"
                };
                self.hold_unmet(current, requirements, none, step, &mut verdict).await;
            }
            verdict
        })
        .await
    }

    /// A last look before a prompt, since the agent may have changed during a write. It mends nothing.
    pub(super) async fn confirm(
        &mut self,
        current: &mut Current<'a>,
        requirements: &Requirements,
    ) -> Verdict {
        self.notice_drift(None, None).await;
        let mut verdict = Verdict { warning: self.with_drift(None), ..Verdict::default() };
        if !self.passes(current, requirements) {
            Box::pin(self.hold_unmet(current, requirements, "", None, &mut verdict)).await;
        }
        verdict
    }

    async fn hold_unmet(
        &mut self,
        current: &mut Current<'a>,
        requirements: &Requirements,
        ending: &str,
        step: Option<&'a Step>,
        verdict: &mut Verdict,
    ) {
        let shortfalls = self.shortfalls(current, requirements, true);
        let name = Quoted(current.draft.record.progress.step_name.as_deref().unwrap_or_default());
        let why = format!("{name} would run with {}{ending}", listed(&shortfalls));
        self.hold(current, why, shortfalls, step, verdict).await;
    }

    pub(super) async fn hold(
        &mut self,
        current: &mut Current<'a>,
        why: String,
        shortfalls: Vec<Shortfall>,
        step: Option<&'a Step>,
        verdict: &mut Verdict,
    ) {
        let tries =
            verdict.warning.as_ref().map(|warning| format!(" {warning}")).unwrap_or_default();
        verdict.held =
            Some(Held { message: format!("the prompt is held: {why}.{tries}"), shortfalls });
        self.tell(current, Cause::Held(why), EventCause::Held, step, verdict).await;
    }

    /// Tries each fallback that the agent offers and that has not `failed`, until one passes. None is stored.
    pub(super) async fn fall_back(
        &mut self,
        current: &mut Current<'a>,
        requirements: &Requirements,
        failed: &[String],
        why: String,
        step: Option<&'a Step>,
        verdict: &mut Verdict,
    ) -> bool {
        for model in requirements
            .fallbacks()
            .into_iter()
            .filter(|model| !failed.iter().any(|own| own == model))
        {
            let is_up = self.revive(current, step, verdict).await;
            let Some(live) = self.slot.live.as_mut().filter(|_| is_up) else { break };
            if live
                .seen
                .as_ref()
                .is_some_and(|list| list.model().is_some() && list.rules_out(&Field::Model, model))
            {
                continue;
            }
            let cause = Cause::FellBack { model: model.to_owned(), why: why.clone() };
            let report = current
                .draft
                .send_unstored(&live.agent, &Configuration::new().with_model(model), step)
                .await;
            let may_be_on_it = report
                .fields()
                .first()
                .is_some_and(|own| own.status.reason().is_none_or(Reason::leaves_value_unknown));
            live.doubts.fallback =
                may_be_on_it.then(|| cause.clone()).or(live.doubts.fallback.take());
            self.note_try(current, report, verdict).await;
            if self.passes(current, requirements)
                && self.slot.live.as_ref().is_some_and(|live| live.model() == Some(model))
            {
                verdict.is_corrected = true;
                self.tell(current, cause, EventCause::Enforce, step, verdict).await;
                return true;
            }
        }
        false
    }

    /// A fallback is for one step. The next one gets the stored settings back.
    pub(super) async fn leave_fallback(
        &mut self,
        current: &mut Current<'a>,
        step: &'a Step,
    ) -> Option<Warning> {
        let report = current.draft.send_stored(&self.slot.live.as_ref()?.agent, Some(step)).await;
        self.hear(&report).await;
        current.draft.log(|| report.event(EventCause::Replay));
        report.finish().warning
    }

    /// Starts the agent again if it has died. Gives whether one runs.
    async fn revive(
        &mut self,
        current: &mut Current<'a>,
        step: Option<&'a Step>,
        verdict: &mut Verdict,
    ) -> bool {
        if current.draft.record.is_passthrough {
            return false;
        }
        let mut report = current.draft.report(step);
        match self.ensure_agent(current, false, step).await {
            Ok(started) => verdict.add(started.and_then(|started| started.outcome.warning)),
            Err(error) => report.causes.push(Cause::TurnFailed(error.to_string())),
        }
        self.save(&mut current.draft, &mut report).await;
        verdict.add(report.finish().warning);
        self.slot.live.as_ref().is_some_and(|live| live.is_alive())
    }

    async fn note_try(
        &mut self,
        current: &mut Current<'a>,
        mut report: Report<'a>,
        verdict: &mut Verdict,
    ) {
        self.hear(&report).await;
        self.keep_mode(current, &mut report).await;
        self.note(current, report, EventCause::Enforce, verdict).await;
    }

    async fn tell(
        &mut self,
        current: &mut Current<'a>,
        cause: Cause,
        kind: EventCause,
        step: Option<&'a Step>,
        verdict: &mut Verdict,
    ) {
        self.note(current, current.draft.report(step).because(cause), kind, verdict).await;
    }

    async fn note(
        &mut self,
        current: &mut Current<'a>,
        mut report: Report<'a>,
        kind: EventCause,
        verdict: &mut Verdict,
    ) {
        let mut event = report.event(kind);
        event.step.clone_from(&current.draft.record.progress.step_name);
        current.draft.log(|| event);
        self.save(&mut current.draft, &mut report).await;
        verdict.add(report.finish().warning);
    }
}

fn listed(shortfalls: &[Shortfall]) -> String {
    Vec::from_iter(shortfalls.iter().map(Shortfall::to_string)).join("; and ")
}
