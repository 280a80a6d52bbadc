//! Holds a session to a policy before a prompt, for a host that sends the prompts itself.

use kandev_acp_model::{Capabilities, Configuration, Field, Quoted};
use kandev_rules::Step;

use crate::draft::{Draft, request};
use crate::progress::Note;
use crate::report::Report;
use crate::request::Request;
use crate::{Agent, Cause, Effect, EventCause, FieldOutcome, Reason};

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

impl<'a> Draft<'a> {
    /// What the profile, the rules and people have asked for.
    pub(crate) fn intended(&self, agent: &impl Agent) -> Configuration {
        let first = self.record.snapshot().cloned().or_else(|| agent.applied_profile());
        let mut values = first.unwrap_or_else(|| self.record.profile().values);
        values.overlay(&self.record.layers().overrides);
        values.fields().filter(|(field, value)| !field.is_reserved() && !value.is_empty()).collect()
    }

    async fn shortfalls(&self, agent: &impl Agent, gate: &impl Gate) -> Option<String> {
        let (record, mut standing) = (&self.record, Standing::default());
        standing.family = self.family().map(str::to_owned);
        standing.original_model =
            record.first_model().filter(|_| self.is_original == Some(true)).map(str::to_owned);
        if record.is_passthrough {
            return listed(gate, &standing);
        }
        let Ok(list) = agent.capabilities().await else { return listed(gate, &standing) };
        let (list, lags) =
            (list.filter(|list| !list.is_outdated()), agent.applied_profile().is_some());
        let shown = list.as_ref().map(Capabilities::current).unwrap_or_default();
        let shown_mode = list.iter().flat_map(Capabilities::options).find(|own| own.is_mode());
        let shown_mode = shown_mode.map(|own| own.current_value.as_str());
        // A list that differs from what the agent was last given may be older than that call.
        let agrees = |(field, value): &(Field, &str)| match &record.progress.known {
            Some(known) => known.get(field) == Some(value),
            None => !lags && record.layers().overrides.get(field).is_none_or(|own| own == *value),
        };
        let (values, mode) = if lags && gate.takes_acknowledgements() {
            (record.progress.known.clone().unwrap_or_default(), record.mode())
        } else {
            (
                shown.fields().filter(agrees).collect(),
                shown_mode.filter(|&own| !lags || Some(own) == record.mode()),
            )
        };
        listed(gate, &Standing { values, mode: mode.map(str::to_owned), ..standing })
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

    /// Sends values and stores none. A first value that this model has no place for is no news.
    async fn try_values(
        &mut self,
        agent: &impl Agent,
        values: &Configuration,
        report: &mut Report<'a>,
    ) {
        let mut tried = self.report(None);
        self.exchange(self.open(agent).await, Request::Set(values), &mut tried).await;
        tried.fields.retain(|own| match own.status.reason() {
            Some(Reason::Reserved) => false,
            Some(Reason::FieldNotOffered | Reason::ValueNotOffered) => {
                own.field == Field::Model
                    || self.record.layers().overrides.get(&own.field).is_some()
            }
            _ => true,
        });
        self.add_try(tried, report);
    }

    fn add_try(&mut self, mut tried: Report<'_>, report: &mut Report<'a>) {
        self.remember(&mut tried);
        let is_outdone = |old: &FieldOutcome| tried.fields.iter().any(|new| new.field == old.field);
        report.fields.retain(|old| !is_outdone(old));
        report.fields.extend(tried.fields);
        report.effect = Effect::Set;
    }

    /// Tries the rule, the stored settings and each fallback, until the settings pass.
    async fn mend(
        &mut self,
        agent: &impl Agent,
        step: &'a Step,
        gate: &impl Gate,
        had: String,
        report: &mut Report<'a>,
    ) -> Option<Cause> {
        // A list is held to what these tries show.
        self.record.progress.known.get_or_insert_default();
        self.repeat_rule(agent, step, report).await;
        if self.shortfalls(agent, gate).await.is_some() {
            self.try_values(agent, &self.intended(agent), report).await;
        }
        if self.shortfalls(agent, gate).await.is_none() {
            return Some(Cause::Corrected(had));
        }
        for model in gate.fallbacks() {
            self.note(Note::FallbackStep(Some(step.name())));
            self.try_values(agent, &Configuration::new().with_model(model), report).await;
            if self.shortfalls(agent, gate).await.is_none() {
                return Some(Cause::FellBack {
                    model: model.to_owned(),
                    why: format!("the agent had {had}"),
                });
            }
        }
        None
    }

    pub(crate) async fn enforce(
        &mut self,
        agent: &impl Agent,
        step: &'a Step,
        gate: &impl Gate,
    ) -> Report<'a> {
        let mut report = self.report(Some(step)).with_effect(Effect::Kept);
        if self.record.progress.fallback_step.as_ref().is_some_and(|name| name != step.name()) {
            self.try_values(agent, &self.intended(agent), &mut report).await;
            if !report.has_trouble() {
                self.note(Note::FallbackStep(None));
            }
        }
        let mut kind = EventCause::Enforce;
        if let Some(had) = self.shortfalls(agent, gate).await {
            let mended = match self.record.is_passthrough {
                true => None,
                false => self.mend(agent, step, gate, had.clone(), &mut report).await,
            };
            kind = if mended.is_some() { kind } else { EventCause::Held };
            report.causes.push(match mended {
                Some(cause) => cause,
                None => held(step, &self.shortfalls(agent, gate).await.unwrap_or(had)),
            });
        }
        if report.has_trouble() || !report.fields.is_empty() {
            self.log(|| report.event(kind));
        }
        report
    }
}
