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
        self.forget_last_entry();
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
        if via.runs_on_enter()
            && let Some(mode) = step.session_mode()
        {
            Box::pin(self.enter_mode(agent, step, mode, &mut report)).await;
        } else {
            self.mend_mode(agent, &mut report).await;
        }
        let mut outcome = report.finish();
        outcome.warn_first(earlier);
        outcome.warn_last(after_fallback);
        outcome
    }

    /// Clears the notes that were only about the step that the session was in before.
    fn forget_last_entry(&mut self) {
        self.record.standing.served = None;
        self.record.standing.tries = None;
        self.record.pending.rule = NotedRule::None;
        self.record.pending.rule_deaths = 0;
    }

    /// Stores a step's rule and mode for the agent's next start, after an entry that was cut short.
    pub fn defer_entry(&mut self, step: &Step) -> Outcome {
        if !self.record.is_passthrough
            && let Some(mode) = step.session_mode()
        {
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
        self.forget_last_entry();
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
        let values = self.chosen(choice);
        let mut report = self.report(None);
        self.apply(agent, Some(&values), &mut report).await;
        self.log(|| report.event(EventCause::Choice));
        self.record.standing.tries = None;
        if report.has_taken_model() {
            self.record.standing.fallback = None;
            self.record.standing.served = None;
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

    /// The values of a choice, with the model taken out of the options. Kandev's chat selector sends it as one of them.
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
        let sent = Box::pin(self.send_recorded(agent, step)).await;
        Warning::join([drift, sent].into_iter().flatten())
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

    /// If the agent died while it got a rule, sends the rule to the new process. After a second death the rule is given
    /// up, so that the task can go on.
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

    /// The step's rule for this session, in the form that the notes keep.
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
        let request = match (values, &first) {
            (Some(values), _) => Request::Set(values),
            (None, Some(first)) => Request::Restore(first),
            (None, None) => {
                report.causes.push(WarningCause::NoSnapshot);
                return;
            }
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
        let Some(rules) = step.rules() else {
            if step.has_invalid_rules() {
                report.causes.push(WarningCause::InvalidRules);
            } else {
                report.effect = Effect::NoRule;
            }
            return None;
        };
        let agent_name = match self.agent_to_configure() {
            Ok(name) => name,
            Err(cause) => {
                report.causes.push(cause);
                return None;
            }
        };
        match rules.select(self.scope.catalogue, agent_name) {
            Selection::Rule(rule) if *rule.operation() == Operation::Keep => {
                report.effect = Effect::Kept
            }
            Selection::Rule(_) if self.record.is_passthrough => {
                report.causes.push(WarningCause::Passthrough)
            }
            Selection::Rule(rule) => return Some(rule.operation()),
            Selection::NoRule => report.effect = Effect::NoRule,
            Selection::Ambiguous(name) => report.causes.push(WarningCause::AmbiguousName(name)),
            Selection::Conflict(count) => report.causes.push(WarningCause::ConflictingRules(count)),
        }
        None
    }

    /// The name of the session's agent, or why no rule applies to this session.
    fn agent_to_configure(&self) -> Result<&str, WarningCause> {
        match self.record.is_original {
            None => Err(WarningCause::NoOriginal),
            Some(false) => Err(WarningCause::NotOriginal),
            Some(true) => self.record.agent_name().ok_or(WarningCause::NoFamily),
        }
    }
}
