//! Carries out the [decision](crate::decision) before a prompt.

use kandev_acp_model::{Configuration, Quoted, RunsWith};
use kandev_rules::Step;

use super::Draft;
use crate::decision::{Decision, Remedy, Situation, Sources, Tries};
use crate::gate::listed;
use crate::notes::NotedRule;
use crate::report::Report;
use crate::standing::{Freshness, Substitution};
use crate::{
    Agent, Effect, Event, EventCause, Gate, Held, Observed, Outcome, Retry, Shortfall, Status,
    Warning, WarningCause,
};

impl Draft<'_> {
    /// As [`Session::enforce_again`](crate::Session::enforce_again): [`Self::mend`], and then the verdict.
    pub(crate) async fn enforce(
        &mut self,
        agent: &impl Agent,
        step: Option<&Step>,
        gate: &impl Gate,
        retry: &Retry,
    ) -> Outcome {
        let mended = self.mend(agent, step, gate, retry).await;
        let may_catch_up = !retry.has_waited || mended.effect == Effect::Set;
        let decision = self.decide(agent, step, gate, retry, may_catch_up);
        let mut outcome = Outcome {
            effect: mended.effect,
            fields: mended.fields,
            ..self.conclude(decision, step)
        };
        outcome.warn_first(mended.warning);
        outcome
    }

    /// Sends remedies until the settings pass, none is left, or the agent is gone. Settings that pass cost no call.
    ///
    /// After [losing the agent](Outcome::has_lost_agent), start another and call this again: no remedy is sent twice.
    /// Without a `step`, it goes by the session's place and the [remembered rule](Self::remember_rule).
    pub async fn mend(
        &mut self,
        agent: &impl Agent,
        step: Option<&Step>,
        gate: &impl Gate,
        retry: &Retry,
    ) -> Outcome {
        let freshness = if retry.has_waited { Freshness::Settled } else { Freshness::Present };
        self.look(agent, freshness, step).await;
        let mut outcome = self.report(step).with_effect(Effect::Kept).finish();
        outcome.warn_last(self.tell_drift(step));
        if !self.record.pending.recorded.is_empty() {
            outcome.effect = Effect::Set;
            outcome.warn_last(Box::pin(self.send_recorded(agent, step)).await);
        }
        let step_name = self.step_name(step);
        self.record.standing.tries.take_if(|tries| tries.step != step_name);
        if self.record.standing.fallback.as_ref().is_some_and(|fallback| fallback.step != step_name)
        {
            outcome.effect = Effect::Set;
            outcome.warn_last(Box::pin(self.leave_fallback(agent, step)).await);
        }

        while !outcome.has_lost_agent() {
            let may_catch_up = !retry.has_waited || outcome.effect == Effect::Set;
            let Decision::Try(remedy, failures) =
                self.decide(agent, step, gate, retry, may_catch_up)
            else {
                break;
            };
            let tried = Box::pin(self.try_remedy(agent, step, remedy, &failures, retry)).await;
            outcome.effect = Effect::Set;
            outcome
                .fields
                .retain(|earlier| tried.fields.iter().all(|later| later.field != earlier.field));
            outcome.fields.extend(tried.fields);
            outcome.warn_last(tried.warning);
        }
        outcome
    }

    /// Looks at the agent once more, and says whether the prompt may go out. It sends nothing.
    pub async fn judge(
        &mut self,
        agent: &impl Agent,
        step: Option<&Step>,
        gate: &impl Gate,
        retry: &Retry,
    ) -> Outcome {
        let drift = self.notice_drift(agent, step).await;
        let decision = self.decide(agent, step, gate, retry, true);
        let mut outcome = self.conclude(decision, step);
        outcome.warn_first(drift);
        outcome
    }

    /// Holds a prompt for a reason of the host's own, in words that can follow "since".
    pub fn hold(&mut self, step: Option<&Step>, why: String) -> Outcome {
        let report = self.report(step).with_effect(Effect::Kept);
        self.log_hold(report, why, Vec::new())
    }

    /// Gives the agent its stored settings back, since a fallback is for one step only.
    pub(super) async fn leave_fallback(
        &mut self,
        agent: &impl Agent,
        step: Option<&Step>,
    ) -> Option<Warning> {
        let fallback = self.record.standing.fallback.take()?;
        let mut values = self.intended(agent);
        values.model = values.model.or(fallback.of.clone());
        let mut report = self.send_unstored(agent, &values, step).await;
        if values.model.is_none() {
            report.causes.push(WarningCause::OriginalModelUnknown(fallback.by));
        } else if self.record.standing.model() != values.model.as_deref() {
            let why = Some("the stored model could not be set back".to_owned());
            self.record.standing.fallback =
                Some(Substitution { step: self.step_name(step), why, ..fallback });
        }
        self.log_news(&report, EventCause::Replay);
        report.finish().warning
    }

    fn decide(
        &self,
        agent: &impl Agent,
        step: Option<&Step>,
        gate: &impl Gate,
        retry: &Retry,
        may_catch_up: bool,
    ) -> Decision {
        let standing = &self.record.standing;
        let is_reachable = self.list.is_ok() && !self.record.is_passthrough;
        let known = if is_reachable { standing.known.as_ref() } else { None };
        let confirmed = match self.list() {
            Some(list) if known.is_some() => standing.confirmed(list),
            _ => Configuration::new(),
        };
        let mode = self.present_mode(agent);
        let mode = if is_reachable { mode } else { None };
        let acknowledged = known.filter(|known| **known != confirmed);
        let situation = Situation {
            gate,
            catalogue: self.scope.catalogue,
            acknowledged: acknowledged.map(|values| self.observed(values.clone(), mode.clone())),
            confirmed: self.observed(confirmed, mode),
            served_by: self.served_by(step),
            may_catch_up: may_catch_up
                && agent.applied_profile().is_some()
                && !standing.doubts_model,
            tried: standing.tries.as_ref().map_or(&[], |tries| &tries.remedies),
            failed_on: &retry.failed_on,
        };
        situation.decide(|| is_reachable.then(|| self.sources(agent, step)))
    }

    /// The model that has answered in this step for the one that is still selected.
    fn served_by(&self, step: Option<&Step>) -> Option<&str> {
        let standing = &self.record.standing;
        let served = standing.served.as_ref()?;
        let is_current =
            served.of.as_deref() == standing.model() && served.step == self.step_name(step);
        is_current.then_some(&served.by)
    }

    fn observed(&self, values: Configuration, mode: Option<String>) -> Observed {
        let record = &self.record;
        let original_model = if self.is_original() {
            record.first_model()
        } else {
            record.model_of_original.as_deref()
        };
        Observed {
            runs_with: RunsWith::new(self.family(), values, mode.as_deref()),
            original_model: original_model.map(str::to_owned),
        }
    }

    fn sources(&self, agent: &impl Agent, step: Option<&Step>) -> Sources {
        let rule = match self.rule_to_repeat(step) {
            NotedRule::Set(values) => Some(values),
            NotedRule::Restore => self.first_values(),
            NotedRule::None => None,
        };
        Sources { rule, stored: self.intended(agent), profile: self.profile_values(agent) }
    }

    fn rule_to_repeat(&self, step: Option<&Step>) -> NotedRule {
        match step {
            Some(step) => self.rule_of(step),
            None => self.record.pending.rule.clone(),
        }
    }

    /// Sends one remedy, and notes it among the tries for this prompt.
    async fn try_remedy(
        &mut self,
        agent: &impl Agent,
        step: Option<&Step>,
        remedy: Remedy,
        failures: &[Shortfall],
        retry: &Retry,
    ) -> Outcome {
        let mut tries = self.record.standing.tries.take().unwrap_or_else(|| Tries {
            step: self.step_name(step),
            had: listed(failures),
            remedies: Vec::new(),
            has_raised_events: false,
            is_exhausted: false,
        });
        let displaced = match &self.record.standing.fallback {
            Some(fallback) => fallback.of.clone(),
            None => self.record.standing.model().map(str::to_owned),
        };
        let mut report = self.report(step);
        // A model that is for this step only. A fallback of the policy comes with the reason why it was needed.
        let mut substitute = None;
        match &remedy {
            Remedy::Rule => self.apply_noted(agent, &self.rule_to_repeat(step), &mut report).await,
            Remedy::Stored => report = self.send_unstored(agent, &self.intended(agent), step).await,
            Remedy::Profile => {
                let profile = self.profile_values(agent);
                report = self.send_unstored(agent, &profile, step).await;
                substitute = profile.model.map(|model| (model, None));
            }
            Remedy::Fallback(model) => {
                report =
                    self.send_unstored(agent, &Configuration::new().with_model(model), step).await;
                let why = match retry.failed_on.last() {
                    Some(failed) => format!("the turn failed on {}", Quoted(failed)),
                    None => format!("the agent had {}", tries.had),
                };
                substitute = Some((model.clone(), Some(why)));
            }
        }
        let standing = &mut self.record.standing;
        match substitute {
            Some((by, why)) if standing.model().is_none_or(|now| now == by) => {
                standing.fallback =
                    Some(Substitution { step: tries.step.clone(), of: displaced, by, why });
            }
            None if report.has_taken_model() => standing.fallback = None,
            _ => {}
        }
        tries.has_raised_events |= agent.applied_profile().is_some()
            && report.fields.iter().any(|outcome| outcome.status == Status::Unconfirmed);
        tries.remedies.push(remedy);
        standing.tries = Some(tries);
        self.keep_mode(agent, &mut report).await;
        self.log_news(&report, EventCause::Enforce);
        report.finish()
    }

    /// Turns the last decision into the outcome. A remedy that is still untried holds the prompt too.
    fn conclude(&mut self, decision: Decision, step: Option<&Step>) -> Outcome {
        let mut report = self.report(step).with_effect(Effect::Kept);
        let would_run = |failures: &[Shortfall]| {
            format!("{} would run with {}", Quoted(&self.step_name(step)), listed(failures))
        };
        match decision {
            Decision::Pass(warnings) => {
                let tries = self.record.standing.tries.take();
                let has_tried = tries.is_some();
                if let Some(cause) = self.why_it_passes(tries) {
                    report.causes.push(cause);
                }
                if has_tried {
                    self.log_news(&report, EventCause::Enforce);
                }
                if !warnings.is_empty() {
                    report.causes.push(WarningCause::Unmet(listed(&warnings)));
                }
                report.finish()
            }
            Decision::Wait(failures) => {
                let why = format!("{}; the agent's list has yet to catch up", would_run(&failures));
                held(report, why, failures, true)
            }
            Decision::Try(_, failures) | Decision::Hold(failures) => {
                let mut why = would_run(&failures);
                if let Some(model) = self.served_by(step) {
                    why += &format!(", and {} answered the last turn", Quoted(model));
                }
                if let Some(mut tries) = self.record.standing.tries.take() {
                    if tries.remedies.iter().any(|remedy| matches!(remedy, Remedy::Fallback(_))) {
                        why += ", and no fallback would do";
                    }
                    // Usually the tries are forgotten, and the next prompt starts over. They are kept if they have raised
                    // events: a host that asks again at each event would otherwise send the remedies without end.
                    if tries.has_raised_events {
                        tries.is_exhausted = true;
                        self.record.standing.tries = Some(tries);
                    }
                }
                if self.served_by(step).is_some() || self.record.standing.tries.is_some() {
                    why += "; enter the step again, or choose a model, to try anew";
                }
                self.log_hold(report, why, failures)
            }
        }
    }

    /// The warning for a prompt that passes thanks to a remedy. A fallback warns at each prompt, any other remedy once.
    fn why_it_passes(&self, tries: Option<Tries>) -> Option<WarningCause> {
        let standing = &self.record.standing;
        match standing.fallback.as_ref().filter(|fallback| standing.model() == Some(&fallback.by)) {
            Some(Substitution { by, why: Some(why), .. }) => {
                Some(WarningCause::FellBack { model: by.clone(), why: why.clone() })
            }
            Some(_) => Some(WarningCause::PutOnProfile(tries?.had)),
            None => Some(WarningCause::Corrected(tries?.had)),
        }
    }

    fn log_hold(&mut self, report: Report<'_>, why: String, failures: Vec<Shortfall>) -> Outcome {
        let outcome = held(report, why, failures, false);
        let step = outcome.step.clone().or_else(|| self.record.place.step_name.clone());
        let warning = outcome.warning.as_ref().map(|warning| warning.message.clone());
        self.log(|| Event { warning, ..Event::new(EventCause::Held, step.as_deref()) });
        outcome
    }
}

/// The outcome that holds a prompt. `why` can follow "since".
pub(crate) fn held(
    report: Report<'_>,
    why: String,
    shortfalls: Vec<Shortfall>,
    can_wait: bool,
) -> Outcome {
    let held = Held { message: format!("the prompt is held: {why}."), shortfalls, can_wait };
    Outcome { held: Some(held), ..report.because(WarningCause::Held(why)).finish() }
}
