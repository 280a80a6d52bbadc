//! A new agent process: its profile, the snapshot, and the replay of what is stored.

use kandev_acp_model::{Capabilities, Configuration, Field};
use kandev_rules::Step;

use super::Draft;
use super::defaults::settings_in;
use crate::meter::Meter;
use crate::notes::Defaults;
use crate::report::Report;
use crate::request::Request;
use crate::standing::{Drift, Freshness, Standing};
use crate::{
    Agent, Effect, Event, EventCause, FieldChange, Occasion, Outcome, Patch, Reason, Start, Status,
    TaskStore, Warning, WarningCause, sanitize,
};

impl Draft<'_> {
    /// Gives a new conversation the session's profile: its model and options, then its mode. None of that is stored.
    pub async fn apply_profile(&mut self, agent: &impl Agent, step: Option<&Step>) -> Outcome {
        self.begin_process();
        self.hear_list(agent, Freshness::Settled).await;
        let profile = self.record.profile();
        let mut report = self.report(step).with_effect(Effect::Set);
        let mut exchange = self.open_exchange(agent);
        exchange.may_set_permissions = true;
        exchange.send(&profile.values).await;
        report.fields = exchange.finish();
        // Whatever else moves with the profile's model is part of the profile.
        report.fields.retain(|field| {
            field.requested.is_some() && field.status != Status::Failed(Reason::Reserved)
        });
        self.close_exchange(agent, &exchange, &report.fields).await;
        if let Some(mode) = profile.mode
            && !report.has_lost_agent()
        {
            self.set_mode(agent, &mode, &mut report).await;
        }
        report.finish()
    }

    /// As [`Session::initialize`](crate::Session::initialize). `earlier` is any warning about this start so far.
    pub async fn initialize(
        &mut self,
        agent: &impl Agent,
        store: &impl TaskStore,
        start: Start,
        step: Option<&Step>,
        earlier: Option<Warning>,
    ) -> Outcome {
        let mut report = self.report(step).with_effect(Effect::Replayed);
        if self.record.is_passthrough {
            return report.finish();
        }
        if self.last_process.is_none() {
            self.begin_process();
        }
        let last_process = self.last_process.take().unwrap_or_default();
        let replay = self.values_to_replay(agent, start, &last_process);
        self.record.pending.recorded = Configuration::new();
        if start != Start::Resume {
            self.record.standing.meter = Meter::Zero;
        }
        let (opening, is_whole) = self.opening_values(agent, start).await;
        self.log(|| Event {
            occasion: Some(match start {
                Start::First => Occasion::First,
                Start::Resume => Occasion::Resume,
                Start::ContextReset => Occasion::ContextReset,
            }),
            changes: FieldChange::all(&Configuration::new(), &opening),
            warning: earlier.as_ref().map(|warning| warning.message.clone()),
            ..Event::new(EventCause::Start, step.map(Step::name))
        });
        let needs_snapshot =
            start == Start::First && self.is_original() && self.record.snapshot().is_none();
        if needs_snapshot && let Err(why) = self.capture_snapshot(store, opening, is_whole).await {
            report.causes.push(WarningCause::SnapshotNotStored(why));
        }

        self.replay(agent, replay, &mut report).await;
        let repeated = self.finish_rule(agent, step).await;
        let has_sent_values = !report.fields.is_empty() || repeated.is_some();
        self.replay_mode(agent, has_sent_values, &mut report).await;
        self.log_news(&report, EventCause::Replay);
        if repeated.is_none() {
            self.notice_new_default(step, &mut report);
        }
        let mut outcome = report.finish();
        outcome.warn_first(earlier);
        outcome.warn_last(repeated);
        outcome
    }

    /// Notes that the session has a new, empty conversation, and the agent's id for it.
    pub fn note_empty_conversation(&mut self, id: Option<&str>) {
        self.record.hosting.is_unprompted = true;
        self.record.standing.meter = Meter::Zero;
        if let Some(id) = id
            && self.record.conversation() != Some(id)
        {
            self.note_conversation(id);
        }
    }

    /// Stores the agent's id for the session's conversation.
    pub fn note_conversation(&mut self, id: &str) {
        let mut patch = Patch::new();
        patch.set_conversation(id);
        self.store(patch);
    }

    /// Forgets all that was true only of the last process.
    fn begin_process(&mut self) {
        let last = std::mem::take(&mut self.record.standing);
        self.record.standing = Standing {
            known: Some(Configuration::new()),
            untold_drift: last.untold_drift.clone(),
            // If the agent died during a remedy, the new process gets the next remedy, and not the same again.
            tries: last.tries.clone().filter(|tries| !tries.is_exhausted),
            meter: last.meter.clone().reopened(),
            ..Standing::default()
        };
        self.last_process = Some(Box::new(last));
    }

    /// The stored settings to send to a new process. `last` is what was known of the process before it.
    ///
    /// Kandev also stores what the provider reports, in the runtime layer, and that can't always be trusted.
    fn values_to_replay(&self, agent: &impl Agent, start: Start, last: &Standing) -> Configuration {
        let mut layers = self.record.layers().clone();
        if layers.overrides.model != self.record.pending.refused.model {
            layers.overrides = self.overrides_in_force().into_owned();
        }
        if last.fallback.is_some() {
            // The provider has reported a model that was for one step only.
            layers.runtime = Configuration::new();
        }
        let Some(applied) = agent.applied_profile() else { return layers.replay() };

        // On this host the provider's report may lag, as the list may. So a reported value is replayed only if the
        // last process was known to have it.
        if start == Start::First || last.known.is_some() {
            let is_agreed = |(field, value): &(Field, &str)| {
                last.known.as_ref().is_some_and(|known| known.get(field) == Some(value))
            };
            layers.runtime = layers.runtime.fields().filter(is_agreed).collect();
        }
        // The profile's model may have failed this time.
        let first_model = self.record.snapshot().and_then(|snapshot| snapshot.model.clone());
        if layers.runtime.model.is_none() && applied.model != first_model {
            layers.runtime.model = first_model;
        }
        // An option that nobody named keeps its last value too, if the new process gets the same model.
        let model = layers.replay().model.or_else(|| applied.model.clone());
        if let Some(known) = &last.known
            && known.model == model
        {
            for (field, value) in known.fields() {
                if field != Field::Model && applied.get(&field).is_none() {
                    layers.runtime.set(field, value);
                }
            }
        }
        layers.replay()
    }

    /// The values that the new process is on, and whether those are all that it has.
    async fn opening_values(&mut self, agent: &impl Agent, start: Start) -> (Configuration, bool) {
        let Some(applied) = agent.applied_profile() else {
            self.hear_list(agent, Freshness::Present).await;
            return (self.list().map(Capabilities::current).unwrap_or_default(), true);
        };
        self.list = agent.capabilities().await;
        let listed = self.list().map(settings_in).unwrap_or_default();
        // After a restart the list may still be the last process's.
        let is_of_profile =
            start == Start::First && (applied.model.is_none() || listed.model == applied.model);
        let is_whole = is_of_profile && !listed.is_empty();
        let is_unlisted =
            |(field, value): &(Field, &str)| !is_whole || listed.get(field) != Some(value);
        self.record.standing.unconfirmed = applied.fields().filter(is_unlisted).collect();
        let mut values = if is_whole { listed } else { Configuration::new() };
        values.overlay(&applied);
        self.record.standing.known = Some(values.clone());
        (values, is_whole)
    }

    /// Stores the session's first values as its snapshot. `is_whole` is false if they may lack the options that the
    /// profile leaves to the agent. An error says why there is no snapshot.
    async fn capture_snapshot(
        &mut self,
        store: &impl TaskStore,
        values: Configuration,
        is_whole: bool,
    ) -> Result<(), String> {
        if self.list.is_err() {
            return Err("the agent's settings could not be read".to_owned());
        } else if values.is_empty() {
            return Err("the agent has listed no settings".to_owned());
        }
        let saved = store.save_snapshot(&self.record.id, &values).await;
        let is_written = saved.map_err(|error| sanitize(&error.to_string()))?;
        if is_written {
            self.record.snapshot = Some(values);
            if !is_whole {
                let mut agent_defaults = self.list().map(settings_in).unwrap_or_default();
                agent_defaults.model = None;
                self.record.pending.agent_defaults = agent_defaults;
                self.record.pending.defaults = Some(Defaults::Awaited);
            }
        }
        Ok(())
    }

    /// Sends stored values to a new process.
    async fn replay(
        &mut self,
        agent: &impl Agent,
        mut values: Configuration,
        report: &mut Report<'_>,
    ) {
        if values.is_empty() {
            return;
        }
        // Only a list shows which options are permissions, and the reply for a model may bring one.
        let has_list = self.list().is_some_and(|list| !list.options().is_empty());
        if !has_list && values.model.is_none() && agent.applied_profile().is_none() {
            values.model = self.record.first_model().map(str::to_owned);
        }
        let patch = self.send(agent, Request::Replay(&values), report).await;
        self.store(patch);
    }

    /// Where nothing has asked for a model, the agent's own default may have changed since the session began.
    fn notice_new_default(&mut self, step: Option<&Step>, report: &mut Report<'_>) {
        let was_asked = report.fields.iter().any(|outcome| outcome.field == Field::Model);
        if was_asked || self.record.profile().values.model.is_some() {
            return;
        }
        let first = self.record.snapshot().and_then(|snapshot| snapshot.model.as_deref());
        if let (Some(first), Some(now)) = (first, self.record.standing.model())
            && first != now
        {
            let drift = Drift { field: Field::Model, from: first.to_owned(), to: now.to_owned() };
            self.log_drift(std::slice::from_ref(&drift), step);
            report.causes.push(drift.into());
        }
    }
}
