//! The operations that a host calls.

use kandev_acp_model::{Catalogue, Quoted};
use kandev_rules::{Settings, Step, Via};

use crate::draft::{Draft, DraftScope, held};
use crate::gate::listed;
use crate::report::Report;
use crate::{
    Agent, Booking, Cancellation, Effect, Gate, Observed, Outcome, Retry, TaskStore, TurnEnd,
    WarningCause, sanitize,
};

/// Which start of a session's agent process this is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Start {
    /// The session's very first. A start that failed before its conversation opened doesn't count.
    First,
    /// Any later start.
    Resume,
    /// A later start with a new conversation, whose cost counts from zero.
    ContextReset,
}

/// A session of a task. A `Session` holds no state, so make one wherever it is needed.
///
/// The host runs one operation at a time for each session. Operations don't fail: trouble with the agent or the store
/// is part of the [`Outcome`]. Repeating an operation is harmless, so after a crash the host enters the step again.
///
/// Dropping an operation's future loses the record of what the agent has applied, so raise the operation's
/// [`Cancellation`] instead.
///
/// # How settings are applied
///
/// The agent's *list* is the models and options that it offers, with their current values. The *snapshot* is the
/// settings that the original session started with.
///
/// 1. On the original session's first start, the runtime captures the snapshot, after the profile is applied and before
///    any override. If the runtime gets no snapshot then, it warns, and never captures one later. On every start, the
///    runtime replays the stored settings.
/// 2. The runtime sends the model first, then the options in order of id, and checks each against the agent's latest
///    list. A value is sent even if the agent already has it. A field that the list lacks is checked again after the
///    others, since a provider option can change the models on offer.
/// 3. A value that the list still lacks is not sent, because agents match values loosely. The warning says what the
///    agent offers. Only the older call `session/set_model` is tried with an unlisted value, and only in two cases:
///    where the agent lists no models, and for the model that the session started on.
/// 4. If a model switch resets a field that the rule doesn't name, the runtime sets the field back. If the agent gives
///    no list after the switch, the runtime sends the chosen options again.
/// 5. No rule, choice, restore or replay sends a permission, which means the mode or an option of category `mode` or
///    `permissions`. A profile may send a permission. If the agent changes one, the runtime reports the change. Only a
///    list shows an option's category, so a replay that has no list sends the model first. If no reply brings a list
///    either, the options are sent unchecked.
/// 6. Entering a step reads the store once and writes it once. A switch and a snapshot each take a write.
///
/// | What became of a field | A rule or a choice stores | A replay stores |
/// |---|---|---|
/// | The last reply shows the value, or acknowledges it without a list | The new value | Nothing |
/// | The field failed, and the agent's list lacks the stored value | The removal of that value | The same |
/// | The field failed in any other way: an error, a timeout, no login, no list | Nothing | Nothing |
///
/// A list can cause a stored value's removal only while the agent is on every other stored value. So a failed call to
/// set a model never removes that model's options. If a new model refuses to keep an option, the option is sent to no
/// other model, and is removed once a list lacks it. A restore also removes the options that the snapshot lacks, once
/// the agent is back on the snapshot's model.
///
/// The runtime stops making calls when the agent is gone or unavailable, and after two timeouts in a row.
///
/// Before a provider's text goes into a warning, the runtime removes its JSON wrapping, secrets, paths and control
/// characters, and cuts it to 300 characters. The removal goes by patterns, so a short secret with no label can get
/// through.
///
/// # A list that lags
///
/// Return from `Agent::applied_profile` the values that you applied when the agent's process started. Your option list
/// may then lag behind the agent, as a cache that events fill does. The runtime trusts such a list only where it agrees
/// with what the agent has acknowledged. A list in a reply is always trusted, so return one if you can. Returning
/// `None` from `applied_profile` promises that your list never lags, as is true of `AcpSession`'s list.
///
/// With a list that may lag:
///
/// - The snapshot holds the profile's values. The agent's defaults fill in the rest if the list is already that of the
///   profile's model, or becomes so before anything else is sent. Otherwise a restore uses the defaults that the agent
///   listed under its first model, and warns that it did so.
/// - While there is no current list, values are sent unchecked. After a call that sets the model, each option that
///   should keep its value is then sent again.
/// - A restart replays only those values of the provider's stored report that agree with the acknowledged values.
/// - `end_turn` takes the list as up to date, unless `sent_to` says that an operation has run since the prompt. If you
///   don't call `end_turn`, a change that the agent made by itself is lost at a restart.
/// - `enforce` passes a value once it is both acknowledged and listed. Until then the prompt is held, the hold has
///   `can_wait`, and calling `enforce` again sends nothing. If you wait and the list doesn't change, call
///   `enforce_again` with `has_waited`. The runtime then concludes that the agent has ignored the call, and tries the
///   next remedy.
/// - A gate that is `taking_acknowledgements()` passes an acknowledged value at once, and so trusts the agent's word.
/// - The `Engine` has no clock and never calls `enforce_again`. So under the `Engine`, if the agent ignores a call, the
///   prompt is held and no fallback is tried.
/// - The permission mode comes from `Agent::mode`, never from a list that may lag.
/// - After a warning that the store could not be read or written, the runtime's notes on the session may be out of
///   date. Repeat the operation that warned before you call `enforce`.
///
/// The test kit's `Habit::ListLags` simulates a host whose list lags.
#[derive(Debug)]
pub struct Session<'a, S> {
    store: &'a S,
    catalogue: &'a Catalogue,
    task_id: &'a str,
    session_id: &'a str,
    cancellation: Option<&'a Cancellation>,
}

impl<'a, S: TaskStore> Session<'a, S> {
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
    ///
    /// Pass the record's `next_start()` as `start`, or [`Start::ContextReset`] after a context reset. Store the
    /// conversation's id afterwards.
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
        let outcome = draft.initialize(agent, self.store, start, current_step, None).await;
        self.save(draft, outcome, current_step).await
    }

    /// Applies a step's rule to the running agent, also during a turn. Call it after any context reset, and before the
    /// step's prompt.
    pub async fn enter_step(&self, agent: &impl Agent, step: &Step) -> Outcome {
        let mut draft = match self.load(Some(step)).await {
            Ok(draft) => draft,
            Err(report) => return unread_entry(report, step),
        };
        let outcome = draft.enter_step(agent, step, Via::Move).await;
        self.save(draft, outcome, Some(step)).await
    }

    /// Stores a step's rule while the agent isn't running, for [`Self::initialize`] to apply at `next_start`. If the agent
    /// is running after all, the next operation that is given it applies the rule.
    pub async fn record_step(&self, step: &Step, next_start: Start) -> Outcome {
        let mut draft = match self.load(Some(step)).await {
            Ok(draft) => draft,
            Err(report) => return unread_entry(report, step),
        };
        let outcome = draft.record_step(step, next_start);
        self.save_recorded(draft, outcome, Some(step)).await
    }

    /// Applies what a person chose in the chat selector, as a `set` would be. Any session may. The model may be
    /// given as an option.
    pub async fn choose(&self, agent: &impl Agent, choice: &Settings) -> Outcome {
        let mut draft = match self.load(None).await {
            Ok(draft) => draft,
            Err(report) => return report.finish(),
        };
        let outcome = draft.choose(agent, choice).await;
        self.save(draft, outcome, None).await
    }

    /// Stores what a person chose while the agent isn't running.
    pub async fn record_choice(&self, choice: &Settings) -> Outcome {
        let mut draft = match self.load(None).await {
            Ok(draft) => draft,
            Err(report) => return report.finish(),
        };
        let outcome = draft.record_choice(choice);
        self.save_recorded(draft, outcome, None).await
    }

    /// Call it before each prompt, in every step, and send none if the outcome [is held](Outcome::is_held).
    ///
    /// Settings that pass cost no call. Otherwise it sends the step's rule again, else the stored settings or the
    /// profile's, and then each fallback. Only the rule's values are stored: the next step gets the stored ones back.
    pub async fn enforce(&self, agent: &impl Agent, step: &Step, gate: &impl Gate) -> Outcome {
        self.enforce_again(agent, step, gate, &Retry::default()).await
    }

    /// [`Self::enforce`] after a wait in vain, or after a turn that has failed.
    ///
    /// After a turn that has failed before any output, name its model in `failed_on` to move on to the next fallback.
    pub async fn enforce_again(
        &self,
        agent: &impl Agent,
        step: &Step,
        gate: &impl Gate,
        retry: &Retry,
    ) -> Outcome {
        let mut draft = match self.load(Some(step)).await {
            Ok(draft) => draft,
            Err(report) => {
                let mut failures = gate.shortfalls(&Observed::default(), self.catalogue);
                failures.retain(|shortfall| shortfall.is_enforced);
                if failures.is_empty() && retry.failed_on.is_empty() {
                    return report.finish();
                }
                let why = format!(
                    "nothing shows what {} would run with: {}",
                    Quoted(step.name()),
                    listed(&failures)
                );
                return held(report, why, failures, false);
            }
        };
        let outcome = draft.enforce(agent, Some(step), gate, retry).await;
        let mut outcome = self.save(draft, outcome, Some(step)).await;
        // If the tries could not be stored, asking again would send the same remedies again. So the host must not wait.
        let mut causes = outcome.warning.iter().flat_map(|warning| &warning.causes);
        if let Some(held) = &mut outcome.held
            && causes.any(|cause| matches!(cause, WarningCause::NotStored(_)))
        {
            held.can_wait = false;
        }
        outcome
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
        let (outcome, booking) = draft.end_turn(agent, turn, step).await;
        (self.save(draft, outcome, step).await, booking)
    }

    async fn load<'s>(&'s self, step: Option<&'s Step>) -> Result<Draft<'s>, Report<'s>> {
        let Self { catalogue, task_id, session_id, cancellation, store } = *self;
        let scope = DraftScope {
            catalogue,
            task_id,
            cancellation,
            has_history: store.has_history(),
            sets_modes: false,
        };
        let loaded =
            store.load(task_id).await.and_then(|sessions| Draft::of(scope, sessions, session_id));
        loaded.map_err(|error| {
            Report::new(task_id, session_id, step)
                .because(WarningCause::StoreUnreadable(sanitize(&error.to_string())))
        })
    }

    async fn save(
        &self,
        mut draft: Draft<'_>,
        mut outcome: Outcome,
        step: Option<&Step>,
    ) -> Outcome {
        let patch = draft.take_patch();
        if !patch.is_empty()
            && let Err(error) = self.store.save(self.session_id, &patch).await
        {
            outcome.warn_last(draft.not_saved(&patch, &error, step));
        }
        outcome
    }

    /// As [`Self::save`], for values that the agent hasn't got. If the write fails they are lost, so the operation counts
    /// as skipped.
    async fn save_recorded(
        &self,
        mut draft: Draft<'_>,
        mut outcome: Outcome,
        step: Option<&Step>,
    ) -> Outcome {
        let patch = draft.take_patch();
        if !patch.is_empty()
            && let Err(error) = self.store.save(self.session_id, &patch).await
        {
            if patch.changes_metadata() {
                return draft
                    .skipped(step, WarningCause::NotRecorded(sanitize(&error.to_string())));
            }
            outcome.warn_last(draft.not_saved(&patch, &error, step));
        }
        outcome
    }
}

/// The outcome of an entry whose session could not be read. A step without rules has lost nothing, and gets no warning.
fn unread_entry(mut report: Report<'_>, step: &Step) -> Outcome {
    if step.rules().is_none() && !step.has_invalid_rules() {
        report.causes.clear();
        report.effect = Effect::NoRule;
    }
    report.finish()
}
