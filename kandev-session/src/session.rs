//! The operations that a host calls.

use kandev_acp_model::{Catalogue, Configuration};
use kandev_rules::{Settings, Step};

use crate::draft::{Draft, Scope};
use crate::report::Report;
use crate::{
    Agent, Booking, Cancellation, Cause, Effect, Event, EventCause, Gate, Occasion, Outcome,
    Standing, Store, StoreError, TurnEnd, find_original, gate, sanitize,
};

/// Which start of a session's agent process this is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Start {
    /// The session's very first. A start that failed before its conversation opened doesn't count.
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
    /// replays the stored settings; only what the agent no longer lists is dropped. `current_step` is
    /// only named in the warning: its rule is applied by [`Self::enter_step`] or [`Self::record_step`].
    pub async fn initialize(
        &self,
        agent: &impl Agent,
        start: Start,
        current_step: Option<&Step>,
    ) -> Outcome {
        let mut draft = match self.load(current_step).await {
            Ok(draft) => draft,
            Err(report) => return report.finish(),
        };
        let mut event = Event::new(EventCause::Start, current_step.map(Step::name));
        event.occasion =
            Some(if start == Start::First { Occasion::First } else { Occasion::Resume });
        let save = |snapshot: Configuration| async move {
            self.store.write_snapshot(self.session_id, &snapshot).await
        };
        draft.learn_defaults(agent).await;
        let report = draft.initialize(agent, event, current_step, save).await;
        self.write(draft, report, true).await
    }

    /// Applies a step's rule to the running agent. Call it after any context reset, and before the
    /// step's prompt.
    pub async fn enter_step(&self, agent: &impl Agent, step: &Step) -> Outcome {
        let mut draft = match self.load_for_rules(step).await {
            Ok(draft) => draft,
            Err(report) => return report.finish(),
        };
        draft.learn_defaults(agent).await;
        let report = draft.enter_step(agent, step).await;
        self.write(draft, report, true).await
    }

    /// Stores a step's rule while the agent isn't running, for [`Self::initialize`] to apply at
    /// `next_start`.
    pub async fn record_step(&self, step: &Step, next_start: Start) -> Outcome {
        let mut draft = match self.load_for_rules(step).await {
            Ok(draft) => draft,
            Err(report) => return report.finish(),
        };
        let report = draft.record_step(step, next_start);
        self.write(draft, report, false).await
    }

    /// Applies what a person chose in the chat selector, as a `set` would be. Any session may.
    pub async fn choose(&self, agent: &impl Agent, choice: &Settings) -> Outcome {
        let mut draft = match self.load(None).await {
            Ok(draft) => draft,
            Err(report) => return report.finish(),
        };
        draft.learn_defaults(agent).await;
        let report = draft.choose(agent, choice.values()).await;
        self.write(draft, report, true).await
    }

    /// Stores what a person chose while the agent isn't running.
    pub async fn record_choice(&self, choice: &Settings) -> Outcome {
        let mut draft = match self.load(None).await {
            Ok(draft) => draft,
            Err(report) => return report.finish(),
        };
        let report = draft.record_choice(choice.values());
        self.write(draft, report, false).await
    }

    /// Call it before each prompt, in every step, and send none if the outcome [is held](Outcome::is_held).
    ///
    /// Settings that pass cost no call. Otherwise it sends the step's rule again, the stored settings, and each fallback. A fallback is not
    /// stored: the next call in another step takes it back.
    pub async fn enforce(&self, agent: &impl Agent, step: &Step, gate: &impl Gate) -> Outcome {
        let mut draft = match self.load(Some(step)).await {
            Ok(draft) => draft,
            Err(mut report) => {
                report.causes.extend(
                    gate::listed(gate, &Standing::default()).map(|own| gate::held(step, &own)),
                );
                return report.finish();
            }
        };
        draft.learn_defaults(agent).await;
        let report = draft.enforce(agent, step, gate).await;
        self.write(draft, report, true).await
    }

    /// Books a turn, and warns of what the agent has changed by itself. Call it once the agent's events up to the turn's
    /// end are handled: here even a list that lags counts as up to date.
    pub async fn end_turn(
        &self,
        agent: &impl Agent,
        turn: &TurnEnd,
        step: Option<&Step>,
    ) -> (Outcome, Booking) {
        let mut draft = match self.load(step).await {
            Ok(draft) => draft,
            Err(report) => return (report.finish(), Booking::default()),
        };
        draft.learn_defaults(agent).await;
        let (report, booking) = draft.end_turn(agent, turn, step).await;
        (self.write(draft, report, true).await, booking)
    }

    /// A step without rules costs no read.
    async fn load_for_rules<'s>(&'s self, step: &'s Step) -> Result<Draft<'s>, Report<'s>> {
        if step.rules().is_none() && !step.has_invalid_rules() {
            return Err(
                Report::new(self.task_id, self.session_id, Some(step)).with_effect(Effect::NoRule)
            );
        }
        self.load(Some(step)).await
    }

    async fn load<'s>(&'s self, step: Option<&'s Step>) -> Result<Draft<'s>, Report<'s>> {
        let Self { catalogue, task_id, session_id, cancellation, .. } = *self;
        let scope =
            Scope { catalogue, task_id, cancellation, keeps_history: self.store.keeps_history() };
        let loaded = self.store.sessions(task_id).await.and_then(|sessions| {
            let is_original =
                find_original(&sessions).session().map(|original| original.id == session_id);
            let record = sessions.into_iter().find(|session| session.id == session_id);
            let record = record.ok_or_else(|| StoreError::UnknownSession(session_id.to_owned()))?;
            Ok(Draft::new(scope, record, is_original))
        });
        loaded.map_err(|error| {
            Report::new(task_id, session_id, step)
                .because(Cause::StoreUnreadable(sanitize(&error.to_string())))
        })
    }

    async fn write(&self, mut draft: Draft<'_>, mut report: Report<'_>, is_live: bool) -> Outcome {
        draft.remember(&mut report);
        if !draft.patch.is_empty()
            && let Err(error) = self.store.patch(self.session_id, &draft.patch).await
        {
            let cause = draft.unwritten(&error, is_live);
            if matches!(cause, Cause::NotRecorded(_)) {
                report.fields.clear();
                report.effect = Effect::Skipped;
            }
            report.causes.push(cause);
        }
        report.finish()
    }
}
