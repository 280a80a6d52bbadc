//! A turn, which holds the task's lock only before and after.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_lite::future::{or, poll_once};
use kandev_acp_model::Quoted;
use kandev_lint::Requirements;
use kandev_session::{
    AgentError, Gate, Held, Occasion, Outcome, Reply, Retry, SessionRecord, StepPlace, Warning,
    WarningCause, sanitize,
};
use tokio::sync::{Mutex, OwnedMutexGuard, watch};

use super::book::Booked;
use super::{Current, Operation, joined};
use crate::dyn_agents::Running;
use crate::live_agent::new_token;
use crate::slots::OpenTurn;
use crate::{Error, Task, Turn};

/// What a turn needs while other operations go on.
pub(super) struct Prepared {
    /// The session as the turn begins.
    pub(super) record: SessionRecord,
    pub(super) agent: Running,
    pub(super) token: u64,
    pub(super) warning: Option<Warning>,
    /// The other end of [`OpenTurn::cancel`].
    pub(super) cancelled_as: watch::Receiver<Option<Occasion>>,
    /// Keeps the conversation's next turn waiting.
    _turn: OwnedMutexGuard<()>,
}

impl Prepared {
    /// Sends the prompt at the first poll. A cancellation drops the agent's future, which ends its turn.
    async fn send(&self, task: &Task, text: &str) -> Result<Reply, AgentError> {
        let mut cancelled_as = self.cancelled_as.clone();
        let cancelled = async {
            // The channel also closes when a switch of session has put a later turn in the slot.
            if cancelled_as.wait_for(Option::is_some).await.is_err() {
                std::future::pending::<()>().await;
            }
            Err(AgentError::Cancelled)
        };
        let turn = or(self.agent.process.prompt(text), cancelled);
        match &task.cancellation {
            Some(flag) => flag.race(turn).await.unwrap_or(Err(AgentError::Cancelled)),
            None => turn.await,
        }
    }
}

/// A turn that has failed before any output, and may be sent again on a fallback.
struct Failure {
    /// The key of its step.
    step: Option<String>,
    why: String,
    turn: Box<Turn>,
}

impl<'a> Operation<'a> {
    /// Sends a prompt, and sends it again on each of the policy's fallbacks while it fails before any output.
    pub(crate) async fn prompt(task: &'a Task, text: &str) -> Result<Turn, Error> {
        let mut retry = Retry::default();
        let mut failure: Option<Failure> = None;
        loop {
            let (mut operation, turn) = Self::queue(task).await?;
            let prepared = operation.prepare_prompt(turn, &retry, failure.as_ref()).await;
            let mut failed_before = Vec::new();
            let prepared = match (prepared, failure) {
                (Ok(prepared), None) => prepared,
                (Err(error), None) => return Err(error),
                (Ok(mut prepared), Some(Failure { mut turn, .. })) => {
                    prepared.warning = joined([turn.warning.take(), prepared.warning]);
                    failed_before = std::mem::take(&mut turn.failed_before);
                    failed_before.push(*turn);
                    prepared
                }
                // The retry can't be sent, so the caller gets the failure of the earlier turn.
                (Err(_), Some(Failure { why, mut turn, .. })) => {
                    turn.warning = joined([turn.warning, operation.take_pending_warning()]);
                    return Err(Error::Prompt { why, turn });
                }
            };
            let agent = prepared.agent.clone();
            let place = prepared.record.place.clone();
            let reply = {
                let mut call = pin!(prepared.send(task, text));
                // The prompt goes out before the lock is free, so that no entry can come between the check and it.
                let early = poll_once(&mut call).await;
                drop(operation);
                match early {
                    Some(reply) => reply,
                    None => call.await,
                }
            };
            if reply == Err(AgentError::Cancelled) {
                agent.process.finish_cancelled_turn().await;
            }
            operation = Self::begin(task).await;
            let mut booked = operation.book(prepared, &reply).await;
            if reply == Err(AgentError::Cancelled) {
                operation.warn_later(booked.turn.warning);
                return Err(Error::Cancelled);
            }
            drop(operation);
            booked.turn.failed_before = failed_before;
            let Some(why) = booked.failure.take() else { return Ok(booked.turn) };

            note_failed_models(&mut retry, &booked);
            let turn = Box::new(booked.turn);
            let has_fallback_left = has_fallback_left(task, &place, &retry)?;
            if agent.process.has_worked() || booked.sent_to.is_none() || !has_fallback_left {
                return Err(Error::Prompt { why, turn });
            }
            failure = Some(Failure { step: place.step, why, turn });
        }
    }

    /// Locks the task once its agent has no turn under way. Also gives the agent's turn lock, if an agent is running.
    /// The caller must look at the session only after this, since it may change during the wait.
    async fn queue(task: &'a Task) -> Result<(Self, Option<OwnedMutexGuard<()>>), Error> {
        let mut waited: Option<OwnedMutexGuard<()>> = None;
        let mut was_dismissed = false;
        loop {
            Self::await_step_of_task(task).await?;
            let operation = Self::begin(task).await;
            if was_dismissed {
                operation.ensure_wanted()?;
                return Err(Error::Cancelled);
            }
            let Some(live) = &operation.slot.live else { return Ok((operation, None)) };
            let turns = Arc::clone(&live.turns);
            let is_dismissed = Arc::clone(&live.is_dismissed);
            // The agent may have been replaced during the wait, and a new agent has a new lock.
            if let Some(turn) = waited.take()
                && is_guard_of(&turn, &turns)
            {
                return Ok((operation, Some(turn)));
            }
            if let Ok(turn) = Arc::clone(&turns).try_lock_owned() {
                return Ok((operation, Some(turn)));
            }
            drop(operation);
            waited = Some(turns.lock_owned().await);
            was_dismissed = is_dismissed.load(Ordering::SeqCst);
        }
    }

    /// All that comes before a prompt: a running agent, the policy's check, and the record of the open turn.
    /// `failure` is the earlier turn, if this is a retry.
    async fn prepare_prompt(
        &mut self,
        turn: Option<OwnedMutexGuard<()>>,
        retry: &Retry,
        failure: Option<&Failure>,
    ) -> Result<Prepared, Error> {
        self.ensure_wanted()?;
        // A helper follows its task from step to step, so only the task itself can have been moved by another backend.
        let is_enforced_task = self.task.engine.enforces() && self.task.owner.helper.is_none();
        let entered = match &self.slot.live {
            Some(live) if is_enforced_task => Some(live.record.place.clone()),
            _ => None,
        };
        let (mut current, resumed) = self.resume_for_prompt().await?;
        let place = &current.draft.record().place;
        let requirements = requirements_of(self.task, place)?;
        let objection = match failure {
            Some(failure) if failure.step != place.step => {
                Some("the task has left the step since its turn failed".to_owned())
            }
            _ => self.objection(entered.as_ref(), place)?,
        };
        if let Some(why) = objection {
            let held = current.draft.hold(None, why).held;
            return Err(self.give_up(current, held, resumed).await);
        }
        // `mend` runs even if the step requires nothing: it also reports drift, and undoes an earlier step's fallback.
        let requirements = requirements.unwrap_or_default();
        let mend_warning = self.mend(&mut current, None, &requirements, retry).await;

        // If the turn's end is never stored, the next start sees that from this token.
        let token = new_token();
        let hosting_before = current.draft.record().hosting.clone();
        let hosting = current.draft.hosting_mut();
        hosting.is_unprompted = false;
        hosting.open_turn = if self.engine.has_history { token } else { 0 };
        let not_saved = self.save(&mut current.draft, None).await;
        // The verdict comes after the write, since the agent may change during one.
        let Outcome { warning: checked, held, .. } =
            self.judge(&mut current, None, &requirements, retry, mend_warning).await;
        let warning = joined([resumed, checked, not_saved]);
        let may_send = held.is_none() && !self.task.is_cancelled();
        let live = match &self.slot.live {
            Some(live) if may_send => live,
            _ => {
                *current.draft.hosting_mut() = hosting_before;
                return Err(self.give_up(current, held, warning).await);
            }
        };

        let agent = live.agent.clone();
        let turns = Arc::clone(&live.turns);
        let turn = match turn.filter(|turn| is_guard_of(turn, &turns)) {
            Some(turn) => turn,
            // This operation has started the agent, so no other turn is under way.
            None => turns.lock_owned().await,
        };
        if let Some(total) = agent.process.take_usage().and_then(|usage| usage.cost) {
            current.draft.hear_total(total);
        }
        self.save_later(&mut current.draft);
        let (cancel, cancelled_as) = watch::channel(None);
        self.slot.turn = Some(OpenTurn { token, cancel });
        let record = current.draft.into_record();
        self.remember(record.clone());
        Ok(Prepared { record, agent, token, warning, cancelled_as, _turn: turn })
    }

    /// The error for a prompt that isn't sent. An error carries no warning, so `warning` is kept for the next call.
    pub(super) async fn give_up(
        &mut self,
        mut current: Current<'a>,
        held: Option<Held>,
        warning: Option<Warning>,
    ) -> Error {
        let not_saved = self.save(&mut current.draft, None).await;
        self.remember(current.draft.into_record());
        self.warn_later(joined([warning, not_saved]));
        if self.task.is_cancelled() {
            return Error::Cancelled;
        }
        match held {
            Some(held) => Error::Held(Box::new(held)),
            None => Error::Passthrough(self.task.id().to_owned()),
        }
    }

    /// [`Self::resume`], which falls back on the remembered session if the store is down and the agent is still running.
    async fn resume_for_prompt(&mut self) -> Result<(Current<'a>, Option<Warning>), Error> {
        match self.resume().await {
            // Only the store can tell a helper which step its task is in.
            Err(Error::Store(error)) if self.task.owner.helper.is_none() => {
                let cause = WarningCause::StoreUnreadable(sanitize(&error.to_string()));
                let current = self.remembered_alive().ok_or(Error::Store(error))?;
                let warning = joined([
                    self.take_pending_warning(),
                    current.draft.skipped(None, cause).warning,
                ]);
                Ok((current, warning))
            }
            resumed => resumed,
        }
    }

    /// Why the policy can't be applied to this prompt. `entered` is where this engine last left the task.
    fn objection(
        &self,
        entered: Option<&StepPlace>,
        place: &StepPlace,
    ) -> Result<Option<String>, Error> {
        if !self.task.engine.enforces() {
            return Ok(None);
        }
        if place.workflow.is_none() || place.step_name.is_none() {
            return Ok(Some("the task's step is not stored by name; enter it again".to_owned()));
        }
        let Some(left) = entered.filter(|entered| entered.step != place.step) else {
            return Ok(None);
        };
        let was_enforced = requirements_of(self.task, left)?
            .is_some_and(|requirements| !requirements.enforced().is_empty());
        if !was_enforced {
            return Ok(None);
        }
        let name = Quoted(left.step_name.as_deref().unwrap_or_default());
        Ok(Some(format!("another backend has moved the task out of {name}")))
    }
}

fn is_guard_of(guard: &OwnedMutexGuard<()>, lock: &Arc<Mutex<()>>) -> bool {
    Arc::ptr_eq(OwnedMutexGuard::mutex(guard), lock)
}

/// Rules out both the model that a failed turn was sent to, and the model that answered it.
fn note_failed_models(retry: &mut Retry, failed: &Booked) {
    for model in [&failed.sent_to, &failed.turn.model].into_iter().flatten() {
        if !retry.failed_on.contains(model) {
            retry.failed_on.push(model.clone());
        }
    }
}

/// Whether the step has a fallback on which this prompt hasn't failed yet.
fn has_fallback_left(task: &Task, place: &StepPlace, retry: &Retry) -> Result<bool, Error> {
    let Some(requirements) = requirements_of(task, place)? else { return Ok(false) };
    let has_failed_on = |model: &str| retry.failed_on.iter().any(|failed| failed == model);
    Ok(requirements.fallbacks().iter().any(|model| !has_failed_on(model)))
}

/// What the policy requires of the step that a session is in; `None` if nothing, or if the step isn't stored by name.
pub(super) fn requirements_of(
    task: &Task,
    place: &StepPlace,
) -> Result<Option<Requirements>, Error> {
    match (&place.workflow, &place.step_name) {
        (Some(workflow), Some(step)) => task.engine.requirements(workflow, step),
        _ => Ok(None),
    }
}
