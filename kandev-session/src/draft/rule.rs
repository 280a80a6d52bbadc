//! A step's rule, and a person's choice.

use std::borrow::Cow;

use kandev_acp_model::Configuration;
use kandev_rules::{Operation, Selection, Settings, Step, Via};

use super::Draft;
use crate::notes::NotedRule;
use crate::report::Report;
use crate::request::Request;
use crate::{
    Agent, Effect, EventCause, FieldOutcome, Outcome, Patch, Reason, Start, Status, Warning,
    WarningCause, storage,
};

impl Draft<'_> {
    /// As [`Session::enter_step`](crate::Session::enter_step). An arrival that doesn't run `on_enter` only warns of the rule.
    pub async fn enter_step(&mut self, agent: &impl Agent, step: &Step, via: Via) -> Outcome {
        let earlier = self.catch_up(agent, Some(step)).await;
        (self.record.standing.served, self.record.standing.tries) = (None, None);
        (self.record.pending.rule, self.record.pending.rule_deaths) = (NotedRule::None, 0);
        let mut report = self.report(Some(step));
        match self.select(step, &mut report) {
            Some(_) if !via.runs_on_enter() => report.causes.push(WarningCause::RuleSkipped),
            Some(operation) => self.apply(agent, operation.values(), &mut report).await,
            None => {}
        }
        if report.effect != Effect::NoRule {
            self.log(|| report.event(EventCause::Rule));
        }
        if report.has_lost_agent() {
            self.remember_rule(step);
            self.record.pending.rule_deaths = 1;
        }
        let after_fallback = match self.record.standing.fallback {
            Some(_) => Box::pin(self.leave_fallback(agent, Some(step))).await,
            None => None,
        };
        match step.session_mode().filter(|_| via.runs_on_enter()) {
            Some(mode) => Box::pin(self.enter_mode(agent, step, mode, &mut report)).await,
            None => self.mend_mode(agent, &mut report).await,
        }
        let mut outcome = report.finish();
        outcome.warn_first(earlier);
        outcome.warn_last(after_fallback);
        outcome
    }

    /// Stores a step's rule and mode for the agent's next start, after an entry that was cut short.
    pub fn defer_entry(&mut self, step: &Step) -> Outcome {
        if let Some(mode) = step.session_mode().filter(|_| !self.record.is_passthrough) {
            let mut patch = Patch::new();
            patch.set_mode(mode);
            self.store(patch);
        }
        self.record_step(step, Start::Resume)
    }

    /// Enters the session's present step again without its rule, so that a person's choice stands.
    pub async fn stay_in_step(&mut self, agent: &impl Agent, step: &Step) -> Outcome {
        let mut outcome = self.report(Some(step)).with_effect(Effect::Kept).finish();
        outcome.warn_first(self.catch_up(agent, Some(step)).await);
        outcome
    }

    /// Notes a step's rule until the next entry, so that [`Self::mend`] can send it again without being given the step.
    pub fn remember_rule(&mut self, step: &Step) {
        self.record.pending.rule = self.rule_of(step);
    }

    /// As [`Session::record_step`](crate::Session::record_step).
    pub(crate) fn record_step(&mut self, step: &Step, next_start: Start) -> Outcome {
        (self.record.standing.served, self.record.standing.tries) = (None, None);
        (self.record.pending.rule, self.record.pending.rule_deaths) = (NotedRule::None, 0);
        let mut report = self.report(Some(step));
        if let Some(operation) = self.select(step, &mut report) {
            match (operation.values(), self.first_values()) {
                (Some(values), _) => self.defer(Request::Set(values), &mut report),
                (None, Some(first)) => self.defer(Request::Restore(&first), &mut report),
                (None, None) if next_start == Start::First => {
                    self.store(storage::clear_overrides(self.record.layers()));
                    self.record.pending.recorded = Configuration::new();
                    report.effect = Effect::Restored;
                }
                (None, None) => report.causes.push(WarningCause::NoSnapshot),
            }
        }
        if report.effect != Effect::NoRule {
            self.log(|| report.event(EventCause::Rule));
        }
        report.finish()
    }

    /// As [`Session::choose`](crate::Session::choose).
    pub async fn choose(&mut self, agent: &impl Agent, choice: &Settings) -> Outcome {
        if self.record.is_passthrough {
            return self.record_choice(choice);
        }
        let earlier = self.catch_up(agent, None).await;
        let (values, mut report) = (self.chosen(choice), self.report(None));
        self.apply(agent, Some(&values), &mut report).await;
        self.log(|| report.event(EventCause::Choice));
        self.record.standing.tries = None;
        if report.has_taken_model() {
            (self.record.standing.fallback, self.record.standing.served) = (None, None);
        }
        self.mend_mode(agent, &mut report).await;
        let mut outcome = report.finish();
        outcome.warn_first(earlier);
        outcome
    }

    /// As [`Session::record_choice`](crate::Session::record_choice).
    pub(crate) fn record_choice(&mut self, choice: &Settings) -> Outcome {
        let mut report = self.report(None);
        if self.record.is_passthrough {
            report.causes.push(WarningCause::Passthrough);
        } else {
            self.defer(Request::Set(&self.chosen(choice)), &mut report);
        }
        self.log(|| report.event(EventCause::Choice));
        report.finish()
    }

    /// Kandev's chat selector sends the model as one of the options.
    fn chosen<'c>(&self, choice: &'c Settings) -> Cow<'c, Configuration> {
        let model_id =
            self.list().and_then(|list| list.model()).map_or("model", |option| &option.id);
        let mut values = Cow::Borrowed(choice.values());
        for id in ["model", model_id] {
            if values.model.is_none() && values.config_options.contains_key(id) {
                values.to_mut().model = values.to_mut().config_options.remove(id);
            }
        }
        values
    }

    /// How an entry or a choice begins: it warns of drift, and sends what was recorded without the agent.
    async fn catch_up(&mut self, agent: &impl Agent, step: Option<&Step>) -> Option<Warning> {
        let drift = self.notice_drift(agent, step).await;
        if self.record.pending.recorded.is_empty() {
            return drift;
        }
        Warning::join(drift.into_iter().chain(Box::pin(self.send_recorded(agent, step)).await))
    }

    /// Sends what was recorded for a next start, to an agent that has turned out to be running still.
    pub(super) async fn send_recorded(
        &mut self,
        agent: &impl Agent,
        step: Option<&Step>,
    ) -> Option<Warning> {
        let recorded = std::mem::take(&mut self.record.pending.recorded);
        if recorded.is_empty() {
            return None;
        }
        let mut report = self.report(step);
        self.apply(agent, Some(&recorded), &mut report).await;
        self.log_news(&report, EventCause::Replay);
        report.finish().warning
    }

    /// Gives a new process the rule that the last one died of, but only once.
    pub(super) async fn finish_rule(
        &mut self,
        agent: &impl Agent,
        step: Option<&Step>,
    ) -> Option<Warning> {
        let mut report = self.report(step);
        let name = self.record.place.step_name.clone().unwrap_or_else(|| self.step_name(step));
        match self.record.pending.rule_deaths {
            0 => return None,
            1 => {
                self.apply_noted(agent, &self.record.pending.rule.clone(), &mut report).await;
                report.causes.push(WarningCause::RuleRepeated(name));
            }
            _ => report.causes.push(WarningCause::RuleLost(name)),
        }
        self.record.pending.rule_deaths = if report.has_lost_agent() { 2 } else { 0 };
        self.log_news(&report, EventCause::Replay);
        report.finish().warning
    }

    pub(super) fn rule_of(&self, step: &Step) -> NotedRule {
        match self.select(step, &mut self.report(None)).map(Operation::values) {
            Some(Some(values)) => NotedRule::Set(values.clone()),
            Some(None) => NotedRule::Restore,
            None => NotedRule::None,
        }
    }

    pub(super) async fn apply_noted(
        &mut self,
        agent: &impl Agent,
        rule: &NotedRule,
        report: &mut Report<'_>,
    ) {
        match rule {
            NotedRule::Set(values) => self.apply(agent, Some(values), report).await,
            NotedRule::Restore => self.apply(agent, None, report).await,
            NotedRule::None => {}
        }
    }

    /// Sets these values, or with `None` restores the first ones, and stores what the agent takes.
    async fn apply(
        &mut self,
        agent: &impl Agent,
        values: Option<&Configuration>,
        report: &mut Report<'_>,
    ) {
        let first = if values.is_none() { self.first_values() } else { None };
        let Some(request) = values.map(Request::Set).or(first.as_ref().map(Request::Restore))
        else {
            return report.causes.push(WarningCause::NoSnapshot);
        };
        let patch = self.send(agent, request, report).await;
        self.store(patch);
        self.note_refusals(&report.fields);
    }

    /// Stores a request's values without the agent.
    fn defer(&mut self, request: Request<'_>, report: &mut Report<'_>) {
        let stored = self.record.layers().replay();
        for (field, value) in request.target(|_| None).fields() {
            let status = if field.is_reserved() {
                Status::Failed(Reason::Reserved)
            } else {
                Status::Recorded
            };
            let outcome = FieldOutcome {
                requested: Some(value.to_owned()),
                previous: stored.get(&field).map(str::to_owned),
                in_effect: None,
                offered: Vec::new(),
                field,
                status,
            };
            if outcome.status == Status::Recorded {
                self.record.pending.recorded.set(outcome.field.clone(), value);
            }
            if request.reports(&outcome, self.record.layers()) {
                report.fields.push(outcome);
            }
        }
        report.effect = request.effect();
        self.store(storage::patch(request, &report.fields, &self.record, None));
        self.note_refusals(&report.fields);
    }

    /// The `set` or restore that applies to this session; otherwise the report says why none does.
    fn select<'s>(&self, step: &'s Step, report: &mut Report<'_>) -> Option<&'s Operation> {
        let cause = match (step.rules(), self.record.is_original, self.record.agent_name()) {
            (None, ..) if step.has_invalid_rules() => WarningCause::InvalidRules,
            (None, ..) => {
                report.effect = Effect::NoRule;
                return None;
            }
            (_, None, _) => WarningCause::NoOriginal,
            (_, Some(false), _) => WarningCause::NotOriginal,
            (_, Some(true), None) => WarningCause::NoFamily,
            (Some(rules), Some(true), Some(name)) => match rules.select(self.scope.catalogue, name)
            {
                Selection::Rule(rule) if *rule.operation() == Operation::Keep => {
                    report.effect = Effect::Kept;
                    return None;
                }
                Selection::NoRule => {
                    report.effect = Effect::NoRule;
                    return None;
                }
                Selection::Rule(_) if self.record.is_passthrough => WarningCause::Passthrough,
                Selection::Rule(rule) => return Some(rule.operation()),
                Selection::Ambiguous(name) => WarningCause::AmbiguousName(name),
                Selection::Conflict(count) => WarningCause::ConflictingRules(count),
            },
        };
        report.causes.push(cause);
        None
    }
}
