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
use tokio::sync::{OwnedMutexGuard, watch};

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
    pub(crate) async fn prompt(task: &'a Task, text: &str) -> Result<Turn, Error> {
        let (mut retry, mut failure) = (Retry::default(), None::<Failure>);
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
                (Err(_), Some(Failure { why, mut turn, .. })) => {
                    turn.warning = joined([turn.warning, operation.take_untold()]);
                    return Err(Error::Prompt { why, turn });
                }
            };
            let (agent, place) = (prepared.agent.clone(), prepared.record.place.clone());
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
                operation.tell_later(booked.turn.warning);
                return Err(Error::Cancelled);
            }
            drop(operation);
            booked.turn.failed_before = failed_before;
            let Some(why) = booked.failure else { return Ok(booked.turn) };

            for model in [&booked.sent_to, &booked.turn.model].into_iter().flatten() {
                if !retry.failed_on.contains(model) {
                    retry.failed_on.push(model.clone());
                }
            }
            let turn = Box::new(booked.turn);
            let is_untried = |model: &&str| !retry.failed_on.iter().any(|failed| failed == model);
            let has_fallback_left =
                gate_of(task, &place)?.is_some_and(|gate| gate.fallbacks().iter().any(is_untried));
            if agent.process.has_worked() || booked.sent_to.is_none() || !has_fallback_left {
                return Err(Error::Prompt { why, turn });
            }
            failure = Some(Failure { step: place.step, why, turn });
        }
    }

    /// Locks the task once its agent has no turn under way. All that a prompt depends on is looked at only then.
    async fn queue(task: &'a Task) -> Result<(Self, Option<OwnedMutexGuard<()>>), Error> {
        let (mut waited, mut was_dismissed) = (None::<OwnedMutexGuard<()>>, false);
        loop {
            Self::store_tasks_step(task).await?;
            let operation = Self::begin(task).await;
            if was_dismissed {
                return operation.ensure_wanted().and(Err(Error::Cancelled));
            }
            let Some(live) = &operation.slot.live else { return Ok((operation, None)) };
            let (turns, is_dismissed) = (Arc::clone(&live.turns), Arc::clone(&live.is_dismissed));
            let waited_for_this =
                waited.take().filter(|turn| Arc::ptr_eq(OwnedMutexGuard::mutex(turn), &turns));
            if let Some(turn) = waited_for_this.or_else(|| Arc::clone(&turns).try_lock_owned().ok())
            {
                return Ok((operation, Some(turn)));
            }
            drop(operation);
            waited = Some(turns.lock_owned().await);
            was_dismissed = is_dismissed.load(Ordering::SeqCst);
        }
    }

    async fn prepare_prompt(
        &mut self,
        turn: Option<OwnedMutexGuard<()>>,
        retry: &Retry,
        failure: Option<&Failure>,
    ) -> Result<Prepared, Error> {
        self.ensure_wanted()?;
        // A helper follows its task from step to step, so only the task itself can have been moved by another backend.
        let entered = self
            .slot
            .live
            .as_ref()
            .filter(|_| self.task.engine.enforces() && self.task.owner.helper.is_none())
            .map(|live| live.record.place.clone());
        let (mut current, resumed) = self.resume_for_prompt().await?;
        let place = &current.draft.record().place;
        let gate = gate_of(self.task, place)?;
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
        // Even a step that requires nothing is told of drift, and leaves an earlier step's fallback.
        let gate = gate.unwrap_or_default();
        let tried = self.mend(&mut current, None, &gate, retry).await;

        // If the turn's end is never stored, the next start sees that from this token.
        let (token, before) = (new_token(), current.draft.record().hosting.clone());
        let hosting = current.draft.hosting_mut();
        hosting.is_unprompted = false;
        hosting.open_turn = if self.engine.has_history { token } else { 0 };
        let not_saved = self.save(&mut current.draft, None).await;
        // The verdict comes after the write, since the agent may change during one.
        let Outcome { warning: checked, held, .. } =
            self.judge(&mut current, None, &gate, retry, tried).await;
        let warning = joined([resumed, checked, not_saved]);
        let may_send = held.is_none() && !self.task.is_cancelled();
        let Some(live) = self.slot.live.as_ref().filter(|_| may_send) else {
            *current.draft.hosting_mut() = before;
            return Err(self.give_up(current, held, warning).await);
        };

        let (agent, turns) = (live.agent.clone(), Arc::clone(&live.turns));
        let turn = match turn.filter(|turn| Arc::ptr_eq(OwnedMutexGuard::mutex(turn), &turns)) {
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

    /// The error of a prompt that isn't sent. Its warning waits for the next call, as nothing else would tell of a restart or a drift.
    pub(super) async fn give_up(
        &mut self,
        mut current: Current<'a>,
        held: Option<Held>,
        warning: Option<Warning>,
    ) -> Error {
        let not_saved = self.save(&mut current.draft, None).await;
        self.remember(current.draft.into_record());
        self.tell_later(joined([warning, not_saved]));
        match held {
            _ if self.task.is_cancelled() => Error::Cancelled,
            Some(held) => Error::Held(Box::new(held)),
            None => Error::Passthrough(self.task.id().to_owned()),
        }
    }

    /// Where the agent runs, a store that is down doesn't hold back a prompt.
    async fn resume_for_prompt(&mut self) -> Result<(Current<'a>, Option<Warning>), Error> {
        match self.resume().await {
            // Only the store can tell a helper which step its task is in.
            Err(Error::Store(error)) if self.task.owner.helper.is_none() => {
                let cause = WarningCause::StoreUnreadable(sanitize(&error.to_string()));
                let current = self.remembered_alive().ok_or(Error::Store(error))?;
                let warning =
                    joined([self.take_untold(), current.draft.skipped(None, cause).warning]);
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
        } else if place.workflow.is_none() || place.step_name.is_none() {
            return Ok(Some("the task's step is not stored by name; enter it again".to_owned()));
        }
        let Some(left) = entered.filter(|entered| entered.step != place.step) else {
            return Ok(None);
        };
        let was_enforced =
            gate_of(self.task, left)?.is_some_and(|gate| !gate.enforced().is_empty());
        let name = Quoted(left.step_name.as_deref().unwrap_or_default());
        Ok(was_enforced.then(|| format!("another backend has moved the task out of {name}")))
    }
}

pub(super) fn gate_of(task: &Task, place: &StepPlace) -> Result<Option<Requirements>, Error> {
    match (&place.workflow, &place.step_name) {
        (Some(workflow), Some(step)) => task.engine.gate(workflow, step),
        _ => Ok(None),
    }
}
