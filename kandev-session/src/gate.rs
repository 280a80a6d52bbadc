//! Holds a session to a policy before a prompt, for a host that sends the prompts itself.

use kandev_acp_model::{Capabilities, Configuration, Field, Quoted};
use kandev_rules::Step;

use crate::draft::{Draft, request};
use crate::progress::{Note, Substitution};
use crate::report::Report;
use crate::{Agent, Cause, Effect, EventCause, FieldOutcome};

/// What a session is confirmed to run with. Whatever is absent is unknown.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standing {
    /// The agent's family.
    pub family: Option<String>,
    /// The model and options.
    pub values: Configuration,
    /// The permission mode.
    pub mode: Option<String>,
    /// The model that the task started with, if this is its original session.
    pub original_model: Option<String>,
}

/// What one step requires, for [`Session::enforce`](crate::Session::enforce). A policy's `Requirements` have the answers.
pub trait Gate {
    /// Each way in which these settings fail, in words that can follow "would run with".
    fn shortfalls(&self, standing: &Standing) -> Vec<String>;

    /// The models to try, in order, before a prompt is held.
    fn fallbacks(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Whether a value passes once it is acknowledged, where the list lags. Otherwise that list must show it too.
    fn takes_acknowledgements(&self) -> bool {
        false
    }
}

/// `None` if the settings pass.
pub(crate) fn listed(gate: &impl Gate, standing: &Standing) -> Option<String> {
    Some(gate.shortfalls(standing).join("; and ")).filter(|text| !text.is_empty())
}

pub(crate) fn held(step: &Step, shortfalls: &str) -> Cause {
    Cause::Held(format!("{} would run with {shortfalls}", Quoted(step.name())))
}

enum Verdict {
    Passes,
    /// What the agent has acknowledged would pass, and its list has yet to show it. No call can help.
    Behind(String),
    Fails(String),
}

impl<'a> Draft<'a> {
    /// What the profile, the rules and people have asked for.
    pub(crate) fn intended(&self, agent: &impl Agent) -> Configuration {
        let first = self.record.snapshot().cloned().or_else(|| agent.applied_profile());
        let mut values = first.unwrap_or_else(|| self.record.profile().values);
        values.overlay(&self.record.layers().overrides);
        values.fields().filter(|(field, value)| !field.is_reserved() && !value.is_empty()).collect()
    }

    async fn judge(&self, agent: &impl Agent, step: &Step, gate: &impl Gate) -> Verdict {
        let (record, known) = (&self.record, &self.record.progress.known);
        let shortfalls = |mut values: Configuration, mode: Option<&str>| {
            let served = record
                .progress
                .served
                .as_ref()
                .filter(|own| own.step == step.name() && own.of == values.model);
            values.model = served.map(|own| own.by.clone()).or(values.model);
            let original_model = record.first_model().filter(|_| self.is_original == Some(true));
            let [family, mode, original_model] =
                [self.family(), mode, original_model].map(|own| own.map(str::to_owned));
            listed(gate, &Standing { family, values, mode, original_model })
        };
        let (Ok(list), false) = (agent.capabilities().await, record.is_passthrough) else {
            return shortfalls(Configuration::new(), None).map_or(Verdict::Passes, Verdict::Fails);
        };
        let (list, lags) =
            (list.filter(|list| !list.is_outdated()), agent.applied_profile().is_some());
        let shown = list.as_ref().map(Capabilities::current).unwrap_or_default();
        let mode = list.iter().flat_map(Capabilities::options).find(|own| own.is_mode());
        let mode = mode
            .map(|own| own.current_value.as_str())
            .filter(|&own| !lags || Some(own) == record.mode());
        // A list that differs from what the agent was last given may be older than that call.
        let agrees = |(field, value): &(Field, &str)| match known {
            Some(known) => known.get(field) == Some(value),
            None => !lags && record.layers().overrides.get(field).is_none_or(|own| own == *value),
        };
        match shortfalls(shown.fields().filter(agrees).collect(), mode) {
            None => Verdict::Passes,
            Some(unlisted) if !lags => Verdict::Fails(unlisted),
            Some(unlisted) => match shortfalls(known.clone().unwrap_or_default(), record.mode()) {
                Some(acknowledged) => Verdict::Fails(acknowledged),
                None if gate.takes_acknowledgements() => Verdict::Passes,
                None => {
                    Verdict::Behind(format!("{unlisted}; the agent's list has yet to catch up"))
                }
            },
        }
    }

    async fn fails(&self, agent: &impl Agent, step: &Step, gate: &impl Gate) -> bool {
        matches!(self.judge(agent, step, gate).await, Verdict::Fails(_))
    }

    fn known_model(&self) -> Option<String> {
        self.record.progress.known.as_ref()?.model.clone()
    }

    /// Sends the step's rule again, and stores what the agent takes.
    async fn repeat_rule(&mut self, agent: &impl Agent, step: &'a Step, report: &mut Report<'a>) {
        let mut tried = self.report(Some(step));
        let Some(request) =
            self.select(step, &mut tried).and_then(|own| request(own, &self.record))
        else {
            return;
        };
        let patch = self.exchange(self.open(agent).await, request, &mut tried).await;
        self.record.follow(&patch);
        self.patch.append(patch);
        self.add_try(tried, report);
    }

    /// Sends values and stores none.
    async fn try_values(
        &mut self,
        agent: &impl Agent,
        values: &Configuration,
        report: &mut Report<'a>,
    ) {
        let mut tried = self.send_unstored(agent, values, None).await;
        tried.keep_news(&self.record.layers().overrides);
        self.add_try(tried, report);
    }

    fn add_try(&mut self, mut tried: Report<'_>, report: &mut Report<'a>) {
        self.remember(&mut tried);
        let is_outdone = |old: &FieldOutcome| tried.fields.iter().any(|new| new.field == old.field);
        report.fields.retain(|old| !is_outdone(old));
        report.fields.extend(tried.fields);
        report.effect = Effect::Set;
    }

    /// Tries the rule, the stored settings and each fallback, until the settings fail no more.
    async fn mend(
        &mut self,
        agent: &impl Agent,
        step: &'a Step,
        gate: &impl Gate,
        report: &mut Report<'a>,
    ) {
        // A list is held to what these tries show.
        self.record.progress.known.get_or_insert_default();
        self.repeat_rule(agent, step, report).await;
        if self.fails(agent, step, gate).await {
            self.try_values(agent, &self.intended(agent), report).await;
        }
        let of = self
            .record
            .progress
            .fallback
            .as_ref()
            .map_or_else(|| self.known_model(), |own| own.of.clone());
        for model in gate.fallbacks() {
            if !self.fails(agent, step, gate).await {
                break;
            }
            self.try_values(agent, &Configuration::new().with_model(model), report).await;
            if self.known_model().is_none_or(|now| now == model) {
                let fallback = Substitution {
                    step: step.name().to_owned(),
                    of: of.clone(),
                    by: model.to_owned(),
                };
                self.note(Note::Fallback(Some(&fallback)));
            }
        }
    }

    /// A fallback is for one step. The next one gets the stored settings back.
    async fn leave_fallback(
        &mut self,
        agent: &impl Agent,
        fallback: Substitution,
        report: &mut Report<'a>,
    ) {
        let mut values = self.intended(agent);
        values.model = values.model.or(fallback.of);
        self.try_values(agent, &values, report).await;
        if values.model.is_none() {
            report.causes.push(Cause::OriginalModelUnknown(fallback.by));
        } else if self.known_model() == values.model {
            self.note(Note::Fallback(None));
        }
    }

    pub(crate) async fn enforce(
        &mut self,
        agent: &impl Agent,
        step: &'a Step,
        gate: &impl Gate,
    ) -> Report<'a> {
        let mut report = self.report(Some(step)).with_effect(Effect::Kept);
        if let Some(fallback) =
            self.record.progress.fallback.clone().filter(|own| own.step != step.name())
        {
            self.leave_fallback(agent, fallback, &mut report).await;
        }
        let (mut verdict, mut had) = (self.judge(agent, step, gate).await, None);
        if let (Verdict::Fails(shortfalls), false) = (&verdict, self.record.is_passthrough) {
            had = Some(shortfalls.clone());
            self.mend(agent, step, gate, &mut report).await;
            verdict = self.judge(agent, step, gate).await;
        }
        let is_in_use = |own: &Substitution| {
            own.step == step.name() && self.known_model().as_ref() == Some(&own.by)
        };
        let (kind, cause) = match (verdict, self.record.progress.fallback.clone().filter(is_in_use))
        {
            (Verdict::Behind(shortfalls) | Verdict::Fails(shortfalls), _) => {
                (EventCause::Held, Some(held(step, &shortfalls)))
            }
            (Verdict::Passes, Some(fallback)) => {
                let why = format!(
                    "the agent had {}",
                    had.as_deref().unwrap_or("settings that failed the policy")
                );
                (EventCause::Enforce, Some(Cause::FellBack { model: fallback.by, why }))
            }
            (Verdict::Passes, None) => (EventCause::Enforce, had.map(Cause::Corrected)),
        };
        report.causes.extend(cause);
        if report.has_trouble() || !report.fields.is_empty() {
            self.log(|| report.event(kind));
        }
        report
    }
}
