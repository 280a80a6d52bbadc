//! The operations that a host calls.

use kandev_acp_model::{Catalogue, Layers};
use kandev_rules::{Operation, Selection, Settings, Step};

use crate::exchange::Exchange;
use crate::request::{Request, clear_overrides};
use crate::warning::Report;
use crate::{
    Agent, Cancellation, Cause, Effect, FieldOutcome, Outcome, Patch, Reason, SessionRecord,
    Status, Store, StoreError, find_original, sanitize,
};

/// Which start of a session's agent process this is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Start {
    /// The session's very first.
    First,
    /// A resume, or the new conversation after a context reset.
    Resume,
}

/// One session of a task. It holds no state, so make one wherever it is needed.
///
/// The host runs one operation at a time for each session. Operations don't fail: trouble with the
/// agent or the store is part of the [`Outcome`]. Repeating one is harmless, so after a crash the
/// host enters the step again.
#[derive(Debug)]
pub struct Session<'a, S> {
    store: &'a S,
    catalogue: &'a Catalogue,
    task_id: &'a str,
    session_id: &'a str,
    cancellation: Option<&'a Cancellation>,
}

/// A session's stored row, and whether it is the task's original, if that can be known.
struct Loaded {
    record: SessionRecord,
    is_original: Option<bool>,
}

impl<'a, S: Store> Session<'a, S> {
    /// The session `session_id` of the task `task_id`.
    pub fn new(
        store: &'a S,
        catalogue: &'a Catalogue,
        task_id: &'a str,
        session_id: &'a str,
    ) -> Self {
        Self { store, catalogue, task_id, session_id, cancellation: None }
    }

    /// This session with operations that make no more agent calls once `cancellation` is raised.
    #[must_use]
    pub fn with_cancellation(self, cancellation: &'a Cancellation) -> Self {
        Self { cancellation: Some(cancellation), ..self }
    }

    /// Prepares a new agent process. Call it after applying the profile and before any prompt.
    ///
    /// On the original session's first start, this captures the snapshot. For any session, it then
    /// replays the stored settings; what the agent refuses is no longer stored. `current_step` is only
    /// named in the warning: its rule is applied by [`Self::enter_step`] or [`Self::record_step`].
    pub async fn initialize(
        &self,
        agent: &impl Agent,
        start: Start,
        current_step: Option<&Step>,
    ) -> Outcome {
        let mut report = self.report(current_step);
        let Some(Loaded { record, is_original }) = self.load(&mut report).await else {
            return report.finish(Effect::Skipped);
        };
        if record.is_passthrough {
            return report.finish(Effect::Replayed);
        }
        let exchange = Exchange::open(agent, self.cancellation).await;
        if start == Start::First
            && is_original == Some(true)
            && record.snapshot().is_none()
            && let Err(detail) = self.capture(&exchange).await
        {
            report.causes.push(Cause::SnapshotNotStored(detail));
        }
        self.apply(exchange, Request::Replay, record.layers(), report).await
    }

    /// Applies a step's rule to the running agent. Call it after any context reset, and before the
    /// step's prompt.
    pub async fn enter_step(&self, agent: &impl Agent, step: &Step) -> Outcome {
        let mut report = self.report(Some(step));
        let (record, operation) = match self.select(step, &mut report).await {
            Ok(selected) => selected,
            Err(effect) => return report.finish(effect),
        };
        let Some(request) = request(operation, &record) else {
            return report.skip(Cause::NoSnapshot);
        };
        let exchange = Exchange::open(agent, self.cancellation).await;
        self.apply(exchange, request, record.layers(), report).await
    }

    /// Stores a step's rule while the agent isn't running, for [`Self::initialize`] to apply at
    /// `next_start`.
    pub async fn record_step(&self, step: &Step, next_start: Start) -> Outcome {
        let mut report = self.report(Some(step));
        let (record, operation) = match self.select(step, &mut report).await {
            Ok(selected) => selected,
            Err(effect) => return report.finish(effect),
        };
        match request(operation, &record) {
            Some(request) => self.record(request, record.layers(), report).await,
            None if next_start == Start::First => {
                let cause = self
                    .write(&clear_overrides(record.layers()))
                    .await
                    .err()
                    .map(Cause::NotRecorded);
                report.causes.extend(cause);
                report.finish(Effect::Restored)
            }
            None => report.skip(Cause::NoSnapshot),
        }
    }

    /// Applies what a person chose in the chat selector, as a `set` would be. Any session may.
    pub async fn choose(&self, agent: &impl Agent, choice: &Settings) -> Outcome {
        let mut report = self.report(None);
        let Some(record) = self.load_configurable(&mut report).await else {
            return report.finish(Effect::Skipped);
        };
        let exchange = Exchange::open(agent, self.cancellation).await;
        self.apply(exchange, Request::Set(choice.values()), record.layers(), report).await
    }

    /// Stores what a person chose while the agent isn't running.
    pub async fn record_choice(&self, choice: &Settings) -> Outcome {
        let mut report = self.report(None);
        let Some(record) = self.load_configurable(&mut report).await else {
            return report.finish(Effect::Skipped);
        };
        self.record(Request::Set(choice.values()), record.layers(), report).await
    }

    fn report<'r>(&'r self, step: Option<&'r Step>) -> Report<'r> {
        Report::new(self.task_id, self.session_id, step)
    }

    async fn load(&self, report: &mut Report<'_>) -> Option<Loaded> {
        let loaded = self.store.sessions(self.task_id).await.and_then(|sessions| {
            let is_original =
                find_original(&sessions).session().map(|original| original.id == self.session_id);
            let record = sessions.into_iter().find(|session| session.id == self.session_id);
            let record =
                record.ok_or_else(|| StoreError::UnknownSession(self.session_id.to_owned()))?;
            Ok(Loaded { record, is_original })
        });
        match &loaded {
            Ok(Loaded { record, .. }) => {
                let family = record.agent_name().map(|name| self.catalogue.family_id(name));
                report.family = family.map(str::to_owned);
            }
            Err(error) => report.causes.push(Cause::StoreUnreadable(sanitize(&error.to_string()))),
        }
        loaded.ok()
    }

    async fn load_configurable(&self, report: &mut Report<'_>) -> Option<SessionRecord> {
        let record = self.load(report).await?.record;
        report.causes.extend(record.is_passthrough.then_some(Cause::Passthrough));
        (!record.is_passthrough).then_some(record)
    }

    /// The `set` or restore that applies to this session; otherwise how the entry ends.
    async fn select<'s>(
        &self,
        step: &'s Step,
        report: &mut Report<'_>,
    ) -> Result<(SessionRecord, &'s Operation), Effect> {
        let Some(rules) = step.rules() else {
            report.causes.extend(step.has_invalid_rules().then_some(Cause::InvalidRules));
            return Err(if step.has_invalid_rules() { Effect::Skipped } else { Effect::NoRule });
        };
        let Loaded { record, is_original } = self.load(report).await.ok_or(Effect::Skipped)?;
        let cause = match (is_original, record.agent_name()) {
            (None, _) => Cause::NoOriginal,
            (Some(false), _) => Cause::NotOriginal,
            (Some(true), None) => Cause::NoFamily,
            (Some(true), Some(name)) => match rules.select(self.catalogue, name) {
                Selection::Rule(rule) if *rule.operation() == Operation::Keep => {
                    return Err(Effect::Kept);
                }
                Selection::Rule(_) if record.is_passthrough => Cause::Passthrough,
                Selection::Rule(rule) => return Ok((record, rule.operation())),
                Selection::Ambiguous(name) => Cause::AmbiguousName(name),
                Selection::Conflict(count) => Cause::ConflictingRules(count),
                Selection::NoRule => return Err(Effect::NoRule),
            },
        };
        report.causes.push(cause);
        Err(Effect::Skipped)
    }

    async fn capture(&self, exchange: &Exchange<'_, impl Agent>) -> Result<(), String> {
        if exchange.opening_failure().is_some() {
            return Err("the agent's settings could not be read".to_owned());
        }
        // An agent without options has nothing to restore, and most tasks never try.
        let Some(snapshot) =
            exchange.before().map(|list| list.current()).filter(|values| !values.is_empty())
        else {
            return Ok(());
        };
        let written = self.store.write_snapshot(self.session_id, &snapshot).await;
        written.map(drop).map_err(|error| sanitize(&error.to_string()))
    }

    async fn apply(
        &self,
        mut exchange: Exchange<'_, impl Agent>,
        request: Request<'_>,
        layers: &Layers,
        mut report: Report<'_>,
    ) -> Outcome {
        let target = request.target(layers, exchange.before());
        exchange.send(&target).await;
        if request.keeps_unnamed_fields() {
            exchange.set_back(&target).await;
        }
        report.fields = exchange.finish();
        report.fields.retain(|field| request.reports(field, layers));
        let patch = request.patch(&report.fields, layers, exchange.before());
        report.causes.extend(self.write(&patch).await.err().map(Cause::NotStored));
        report.finish(request.effect())
    }

    async fn record(
        &self,
        request: Request<'_>,
        layers: &Layers,
        mut report: Report<'_>,
    ) -> Outcome {
        for (field, value) in request.target(layers, None).fields() {
            let status = if field.is_reserved() {
                Status::Failed(Reason::Reserved)
            } else {
                Status::Recorded
            };
            report.fields.push(FieldOutcome {
                field,
                requested: Some(value.to_owned()),
                in_effect: None,
                status,
            });
        }
        report.fields.retain(|field| request.reports(field, layers));
        if let Err(detail) = self.write(&request.patch(&report.fields, layers, None)).await {
            report.fields.clear();
            return report.skip(Cause::NotRecorded(detail));
        }
        report.finish(request.effect())
    }

    async fn write(&self, patch: &Patch) -> Result<(), String> {
        if patch.is_empty() {
            return Ok(());
        }
        self.store.patch(self.session_id, patch).await.map_err(|error| sanitize(&error.to_string()))
    }
}

/// `None` for a restore without a snapshot.
fn request<'a>(operation: &'a Operation, record: &'a SessionRecord) -> Option<Request<'a>> {
    operation.values().map(Request::Set).or_else(|| record.snapshot().map(Request::Restore))
}
