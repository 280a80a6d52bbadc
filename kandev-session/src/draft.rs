//! The operations, on a row that the caller has read and will write.

use kandev_acp_model::{Capabilities, Catalogue, Configuration};
use kandev_rules::{Operation, Selection, Step};

use crate::exchange::Exchange;
use crate::progress::{Defaults, Note};
use crate::report::Report;
use crate::request::Request;
use crate::{
    Agent, Cancellation, Cause, Change, Effect, Event, EventCause, FieldOutcome, Occasion, Patch,
    Reason, SessionRecord, Start, Status, StoreError, policy, sanitize,
};

/// What is the same for every operation on a task.
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "as in `Session`")]
pub struct Scope<'a> {
    pub catalogue: &'a Catalogue,
    pub task_id: &'a str,
    pub cancellation: Option<&'a Cancellation>,
    pub keeps_history: bool,
}

/// One session, and what operations on it have left to store. A [`Session`](crate::Session) runs one
/// between a read and a write, and the engine all that an entry needs.
#[derive(Debug)]
pub struct Draft<'a> {
    scope: Scope<'a>,
    /// The row, as it was read.
    pub record: SessionRecord,
    /// `None` if the task has no identifiable original.
    pub(crate) is_original: Option<bool>,
    /// What is to be written.
    pub patch: Patch,
}

impl<'a> Draft<'a> {
    /// Nothing to write yet.
    pub fn new(scope: Scope<'a>, record: SessionRecord, is_original: Option<bool>) -> Self {
        Self { scope, record, is_original, patch: Patch::new() }
    }

    /// The id of the session's agent family.
    pub fn family(&self) -> Option<&str> {
        self.record.agent_name().map(|name| self.scope.catalogue.family_id(name))
    }

    /// An empty report about this session.
    pub fn report(&self, step: Option<&'a Step>) -> Report<'a> {
        let mut report = Report::new(self.scope.task_id, &self.record.id, step);
        report.family = self.family().map(str::to_owned);
        report
    }

    /// Adds an event, if there is a history.
    pub fn log(&mut self, event: impl FnOnce() -> Event) {
        if self.scope.keeps_history {
            self.patch.record(event());
        }
    }

    /// Sends a profile's values to a new conversation. Nothing of that is stored.
    pub async fn apply_profile(
        &self,
        agent: &impl Agent,
        values: &Configuration,
        step: Option<&'a Step>,
    ) -> Report<'a> {
        let mut report = self.report(step).with_effect(Effect::Set);
        let mut exchange = self.open(agent).await;
        exchange.may_set_permissions = true;
        exchange.send(values).await;
        report.fields = exchange.finish();
        // Whatever else moves with the profile's model is part of the profile.
        report.fields.retain(|own| {
            own.requested.is_some() && own.status != Status::Failed(Reason::Reserved)
        });
        report
    }

    /// Captures the snapshot where that is due, and replays the stored settings. `start` is what
    /// the history says of the start so far.
    pub async fn initialize<F: Future<Output = Result<bool, StoreError>>>(
        &mut self,
        agent: &impl Agent,
        mut start: Event,
        step: Option<&'a Step>,
        save_snapshot: impl FnOnce(Configuration) -> F,
    ) -> Report<'a> {
        let mut report = self.report(step).with_effect(Effect::Replayed);
        if self.record.is_passthrough {
            return report;
        }
        let (mut exchange, is_first) =
            (self.open(agent).await, start.occasion == Some(Occasion::First));
        let (current, is_whole) = match agent.applied_profile() {
            Some(applied) => self.start_lagging(&mut exchange, applied, is_first),
            None => (exchange.before().map(Capabilities::current).unwrap_or_default(), true),
        };
        start.changes = Change::all(&Configuration::new(), &current);
        if is_first && self.is_original == Some(true) && self.record.snapshot().is_none() {
            let trouble = match exchange.opening_failure() {
                Some(_) => Some("the agent's settings could not be read".to_owned()),
                None if current.is_empty() => Some("the agent has listed no settings".to_owned()),
                None => match save_snapshot(current.clone()).await {
                    Ok(is_written) => {
                        self.record.snapshot = is_written.then_some(current);
                        if is_written && !is_whole {
                            self.note(Note::Defaults(&Defaults::Awaited));
                        }
                        None
                    }
                    Err(error) => Some(sanitize(&error.to_string())),
                },
            };
            report.causes.extend(trouble.map(Cause::SnapshotNotStored));
        }
        self.log(|| start);
        let patch = self.exchange(exchange, Request::Replay, &mut report).await;
        self.record.follow(&patch);
        self.patch.append(patch);
        if report.has_trouble() || !report.fields.is_empty() {
            self.log(|| report.event(EventCause::Replay));
        }
        report
    }

    /// Applies a step's rule to the running agent.
    pub async fn enter_step(&mut self, agent: &impl Agent, step: &'a Step) -> Report<'a> {
        let mut report = self.report(Some(step));
        if let Some(operation) = self.select(step, &mut report) {
            match request(operation, &self.record) {
                Some(request) => {
                    let exchange = self.open(agent).await;
                    let patch = self.exchange(exchange, request, &mut report).await;
                    self.patch.append(patch);
                }
                None => report.causes.push(Cause::NoSnapshot),
            }
        }
        self.logged(report, EventCause::Rule)
    }

    /// Notes a step's rule for the agent's next start.
    pub fn record_step(&mut self, step: &'a Step, next_start: Start) -> Report<'a> {
        let mut report = self.report(Some(step));
        if let Some(operation) = self.select(step, &mut report) {
            match request(operation, &self.record) {
                Some(request) => self.patch.append(self.defer(request, &mut report)),
                None if next_start == Start::First => {
                    self.patch.append(policy::clear_overrides(self.record.layers()));
                    report.effect = Effect::Restored;
                }
                None => report.causes.push(Cause::NoSnapshot),
            }
        }
        self.logged(report, EventCause::Rule)
    }

    /// Warns if a rule would have changed something, had the arrival run `on_enter`.
    pub fn skip_step(&mut self, step: &'a Step) -> Report<'a> {
        let mut report = self.report(Some(step));
        if self.select(step, &mut report).is_some() {
            report.causes.push(Cause::RuleSkipped);
        }
        self.logged(report, EventCause::Rule)
    }

    /// Applies a person's choice to the running agent.
    pub async fn choose(&mut self, agent: &impl Agent, values: &Configuration) -> Report<'a> {
        if self.record.is_passthrough {
            return self.record_choice(values);
        }
        let mut report = self.report(None);
        let exchange = self.open(agent).await;
        let patch = self.exchange(exchange, Request::Set(values), &mut report).await;
        self.patch.append(patch);
        self.logged(report, EventCause::Choice)
    }

    /// Notes a person's choice for the agent's next start.
    pub fn record_choice(&mut self, values: &Configuration) -> Report<'a> {
        let mut report = self.report(None);
        if self.record.is_passthrough {
            report.causes.push(Cause::Passthrough);
        } else {
            self.patch.append(self.defer(Request::Set(values), &mut report));
        }
        self.logged(report, EventCause::Choice)
    }

    /// What to say when the patch could not be written.
    pub fn unwritten(&self, error: &StoreError, is_live: bool) -> Cause {
        let detail = sanitize(&error.to_string());
        match (self.patch.changes_metadata(), is_live) {
            (false, _) => Cause::HistoryNotStored(detail),
            (true, true) => Cause::NotStored(detail),
            (true, false) => Cause::NotRecorded(detail),
        }
    }

    /// Warns of each value that the agent has changed by itself, unless to the stored one.
    pub fn drift(
        &mut self,
        seen: &Configuration,
        now: &Configuration,
        step: Option<&'a Step>,
    ) -> Report<'a> {
        let (mut report, stored) = (self.report(step), self.record.layers().replay());
        let mut changes = Vec::new();
        for (field, from) in seen.fields() {
            let Some(to) =
                now.get(&field).filter(|&to| to != from && stored.get(&field) != Some(to))
            else {
                continue;
            };
            changes.extend(Change::between(field.name(), Some(from), Some(to)));
            report.causes.push(Cause::Drifted { field, from: from.to_owned(), to: to.to_owned() });
        }
        if report.has_trouble() {
            self.log(|| Event { changes, ..report.event(EventCause::Drift) });
        }
        report
    }

    pub(crate) async fn open<'e, A: Agent>(&self, agent: &'e A) -> Exchange<'e, A>
    where
        'a: 'e,
    {
        let mut exchange = Exchange::open(agent, self.scope.cancellation).await;
        exchange.first_model = self.record.snapshot().and_then(|snapshot| snapshot.model.clone());
        if let Some(applied) = agent.applied_profile() {
            self.disregard_list(&mut exchange, applied);
        }
        exchange
    }

    fn logged(&mut self, report: Report<'a>, cause: EventCause) -> Report<'a> {
        if report.effect != Effect::NoRule {
            self.log(|| report.event(cause));
        }
        report
    }

    /// The `set` or restore that applies to this session; otherwise the report says why none does.
    pub(crate) fn select(&self, step: &'a Step, report: &mut Report<'_>) -> Option<&'a Operation> {
        let cause = match (step.rules(), self.is_original, self.record.agent_name()) {
            (None, ..) if step.has_invalid_rules() => Cause::InvalidRules,
            (None, ..) => {
                report.effect = Effect::NoRule;
                return None;
            }
            (_, None, _) => Cause::NoOriginal,
            (_, Some(false), _) => Cause::NotOriginal,
            (_, Some(true), None) => Cause::NoFamily,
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
                Selection::Rule(_) if self.record.is_passthrough => Cause::Passthrough,
                Selection::Rule(rule) => return Some(rule.operation()),
                Selection::Ambiguous(name) => Cause::AmbiguousName(name),
                Selection::Conflict(count) => Cause::ConflictingRules(count),
            },
        };
        report.causes.push(cause);
        None
    }

    pub(crate) async fn exchange(
        &self,
        mut exchange: Exchange<'_, impl Agent>,
        request: Request<'_>,
        report: &mut Report<'_>,
    ) -> Patch {
        let layers = self.record.layers();
        let mut target = request.target(layers, |field| exchange.previous(field));
        // Only a list shows which options are permissions, and the reply for a model may bring one.
        if matches!(request, Request::Replay)
            && exchange.before().is_none()
            && exchange.belief.is_none()
            && target.model.is_none()
            && !target.is_empty()
        {
            target.to_mut().model = self.record.first_model().map(str::to_owned);
        }
        exchange.send(&target).await;
        if request.keeps_unnamed_fields() {
            exchange.set_back(&layers.overrides).await;
        }
        report.fields = exchange.finish();
        report.known = self.known_after(&exchange, &report.fields);
        if let Request::Restore(snapshot) = request {
            let kept_model = layers.overrides.model.clone().filter(|_| snapshot.model.is_none());
            report.causes.extend(kept_model.map(Cause::OriginalModelUnknown));
            report.causes.extend(self.unrestorable(snapshot));
        }
        self.conclude(request, exchange.current_list(), report)
    }

    fn defer(&self, request: Request<'_>, report: &mut Report<'_>) -> Patch {
        let stored = self.record.layers().replay();
        for (field, value) in request.target(self.record.layers(), |_| None).fields() {
            let status = if field.is_reserved() {
                Status::Failed(Reason::Reserved)
            } else {
                Status::Recorded
            };
            let (requested, previous) =
                (Some(value.to_owned()), stored.get(&field).map(str::to_owned));
            report.fields.push(FieldOutcome {
                field,
                requested,
                previous,
                in_effect: None,
                offered: Vec::new(),
                status,
            });
        }
        self.conclude(request, None, report)
    }

    fn conclude(
        &self,
        request: Request<'_>,
        list: Option<&Capabilities>,
        report: &mut Report<'_>,
    ) -> Patch {
        let layers = self.record.layers();
        report.effect = request.effect();
        report.fields.retain(|field| request.reports(field, layers));
        policy::patch(request, &report.fields, &self.record, list)
    }
}

/// `None` for a restore without a snapshot.
pub(crate) fn request<'a>(
    operation: &'a Operation,
    record: &'a SessionRecord,
) -> Option<Request<'a>> {
    operation.values().map(Request::Set).or_else(|| record.snapshot().map(Request::Restore))
}
