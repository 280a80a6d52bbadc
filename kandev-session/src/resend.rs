//! Sends settings a second time: after the agent has died, or because a policy insists. Only the engine does that.

use kandev_acp_model::Configuration;
use kandev_rules::Step;

use crate::draft::Draft;
use crate::progress::Note;
use crate::report::Report;
use crate::request::Request;
use crate::{Agent, Cause, Effect};

impl<'a> Draft<'a> {
    /// Remembers the rule that an entry has just tried or passed over, if it `is_enforced` or the agent has died during it. It
    /// forgets any earlier step's.
    pub fn note_rule(&mut self, step: &'a Step, tried: &Report<'_>, is_enforced: bool) {
        let has_died = tried.has_lost_agent();
        let operation =
            (has_died || is_enforced).then(|| self.select(step, &mut self.report(None))).flatten();
        let rule = operation.and_then(|operation| serde_json::to_string(&operation.values()).ok());
        if rule != self.record.progress.rule {
            self.patch.note(Note::Rule(rule.as_deref().unwrap_or_default()));
        }
        self.note_deaths(u64::from(has_died));
    }

    fn note_deaths(&mut self, deaths: u64) {
        if std::mem::replace(&mut self.record.progress.rule_deaths, deaths) != deaths {
            self.patch.note(Note::RuleDeaths(deaths));
        }
    }

    /// For an agent that has just been started: gives it the rule that its predecessor died of, but only once.
    pub async fn finish_rule(
        &mut self,
        agent: &impl Agent,
        step: Option<&'a Step>,
    ) -> Option<Report<'a>> {
        let name = self.record.progress.step_name.clone().unwrap_or_default();
        let report = match self.record.progress.rule_deaths {
            0 => return None,
            1 => self.send_again(agent, step).await.because(Cause::RuleRepeated(name)),
            _ => self.report(step).because(Cause::RuleLost(name)),
        };
        self.note_deaths(if report.has_lost_agent() { 2 } else { 0 });
        Some(report)
    }

    /// Applies the noted rule again; without one, sends the stored settings.
    pub async fn send_again(&mut self, agent: &impl Agent, step: Option<&'a Step>) -> Report<'a> {
        let values = self
            .record
            .progress
            .rule
            .as_deref()
            .and_then(|json| serde_json::from_str::<Option<Configuration>>(json).ok());
        let request = values.as_ref().and_then(|values| {
            values
                .as_ref()
                .map(Request::Set)
                .or_else(|| self.record.snapshot().map(Request::Restore))
        });
        let Some(request) = request else { return self.send_stored(agent, step).await };
        let mut report = self.report(step);
        let patch = self.exchange(self.open(agent).await, request, &mut report).await;
        self.record.follow(&patch);
        self.patch.append(patch);
        report
    }

    /// Sends the stored settings over the first ones.
    pub async fn send_stored(&self, agent: &impl Agent, step: Option<&'a Step>) -> Report<'a> {
        let (mut values, stored) = (self.intended(agent), self.record.layers().replay());
        values.overlay(&stored);
        values.model = values.model.or_else(|| self.record.first_model().map(str::to_owned));
        let mut report = self.send_unstored(agent, &values, step).await;
        report.keep_news(&stored);
        report
    }

    /// Sends values as a `set` would, and stores none of them.
    pub async fn send_unstored(
        &self,
        agent: &impl Agent,
        values: &Configuration,
        step: Option<&'a Step>,
    ) -> Report<'a> {
        let mut report = self.report(step).with_effect(Effect::Set);
        self.exchange(self.open(agent).await, Request::Set(values), &mut report).await;
        report
    }
}
