//! A turn, which holds the task's lock only before and after.

use std::pin::pin;
use std::sync::Arc;

use futures_lite::future::poll_once;
use kandev_acp_model::{Capabilities, Quoted};
use kandev_session::internal::{Meter, Note};
use kandev_session::{AgentError, Cause, SessionRecord, Warning, sanitize};
use tokio::sync::OwnedMutexGuard;

use super::enforce::Verdict;
use super::{Current, Operation, cancellable, joined};
use crate::erased::Running;
use crate::live_agent::new_token;
use crate::{Error, Held, Task, Turn};

/// What a turn needs while other operations go on.
pub(super) struct Prepared<'a> {
    pub(super) current: Current<'a>,
    pub(super) agent: Running,
    /// The agent's list as the turn begins.
    pub(super) list: Option<Capabilities>,
    pub(super) meter: OwnedMutexGuard<Meter>,
    pub(super) token: u64,
    pub(super) warning: Option<Warning>,
}

/// A turn that has failed before any output, and may be sent again on a fallback.
struct Failure {
    /// The key of its step.
    step: Option<String>,
    /// Each model that it has failed on.
    models: Vec<String>,
    why: String,
    turn: Box<Turn>,
}

impl<'a> Operation<'a> {
    pub(crate) async fn prompt(task: &'a Task, text: &str) -> Result<Turn, Error> {
        let mut failure = None::<Failure>;
        loop {
            let (mut operation, meter) = Self::queue(task).await;
            let prepared = operation.prepare_prompt(meter, failure.as_mut()).await;
            let (mut prepared, mut models) = match (prepared, failure) {
                (Ok(Some(prepared)), earlier) => {
                    (prepared, earlier.map(|own| own.models).unwrap_or_default())
                }
                (_, Some(Failure { why, turn, .. })) => return Err(Error::Prompt { why, turn }),
                (unsent, None) => return Err(unsent.err().unwrap_or(Error::Cancelled)),
            };
            let agent = prepared.agent.clone();
            let mut call = pin!(cancellable(task, agent.0.prompt(text)));
            // The prompt goes out before the lock is free, so that no entry can come between the check and it.
            let early = poll_once(&mut call).await;
            drop(operation);
            let reply = match early {
                Some(reply) => reply,
                None => call.await,
            };
            let (turn, why) = Self::begin(task).await.book(&mut prepared, &reply).await;
            match why {
                None => return Ok(turn),
                Some(_) if reply == Err(AgentError::Cancelled) => return Err(Error::Cancelled),
                Some(why) if agent.0.has_worked() || task.engine.enforcer.is_none() => {
                    return Err(Error::Prompt { why, turn: Box::new(turn) });
                }
                Some(why) => {
                    models.extend(turn.model.clone());
                    failure = Some(Failure {
                        step: prepared.current.draft.record.progress.step.clone(),
                        models,
                        why,
                        turn: Box::new(turn),
                    });
                }
            }
        }
    }

    /// Locks the task once its agent has no turn under way. All that a prompt depends on is looked at only then.
    async fn queue(task: &'a Task) -> (Self, Option<OwnedMutexGuard<Meter>>) {
        let mut waited = None::<OwnedMutexGuard<Meter>>;
        loop {
            let operation = Self::begin(task).await;
            let Some(meter) = operation.slot.live.as_ref().map(|live| Arc::clone(&live.meter))
            else {
                return (operation, None);
            };
            let waited_for_this =
                waited.take().filter(|own| Arc::ptr_eq(OwnedMutexGuard::mutex(own), &meter));
            if let Some(guard) =
                waited_for_this.or_else(|| Arc::clone(&meter).try_lock_owned().ok())
            {
                return (operation, Some(guard));
            }
            drop(operation);
            waited = Some(meter.lock_owned().await);
        }
    }

    /// `None` if a turn that has failed is not to be sent again.
    async fn prepare_prompt(
        &mut self,
        meter: Option<OwnedMutexGuard<Meter>>,
        mut failure: Option<&mut Failure>,
    ) -> Result<Option<Prepared<'a>>, Error> {
        let entered = self
            .slot
            .live
            .as_ref()
            .filter(|_| self.task.engine.enforcer.is_some())
            .map(|live| live.record.clone());
        if let Some((failure, record)) = failure.as_deref().zip(entered.as_ref())
            && !self.has_fallback_left(record, failure)
        {
            return Ok(None);
        }
        let (mut current, warning) = self.resume_for_prompt().await?;
        let verdict = match &mut failure {
            None => self.judge(&mut current, entered).await,
            Some(failure) => match self.judge_again(&mut current, failure).await {
                Some(verdict) => verdict,
                None => return Ok(None),
            },
        };
        if let Some(held) = verdict.held {
            return Err(self.give_up(current, held, warning));
        }

        let live =
            self.slot.live.as_ref().ok_or_else(|| Error::Passthrough(self.task.id.to_string()))?;
        let (agent, mut report) = (live.agent.clone(), current.draft.report(None));
        report.causes.extend(live.doubts.fallback.clone().filter(|_| !verdict.is_corrected));
        let mut meter =
            match meter.filter(|own| Arc::ptr_eq(OwnedMutexGuard::mutex(own), &live.meter)) {
                Some(meter) => meter,
                // This operation has started the agent, so nobody else has its meter.
                None => Arc::clone(&live.meter).lock_owned().await,
            };
        agent
            .0
            .take_usage()
            .and_then(|usage| usage.cost)
            .into_iter()
            .for_each(|total| meter.calibrate(total));
        let was_unprompted = current.draft.record.progress.is_unprompted;
        if was_unprompted {
            current.draft.patch.note(Note::IsUnprompted(false));
        }
        // If the turn's end is never stored, the next start sees that from this.
        self.slot.turn = new_token();
        if self.engine.keeps_history {
            current.draft.patch.note(Note::OpenTurn(self.slot.turn));
        }
        self.save(&mut current.draft, &mut report).await;
        self.slot.live.iter_mut().for_each(|live| live.record.clone_from(&current.draft.record));
        let last = match self.enforced_in(&current.draft.record) {
            Some(requirements) => self.confirm(&mut current, &requirements).await,
            None => Verdict::default(),
        };
        if let Some(held) = last.held {
            self.slot.turn = 0;
            current.draft.patch.note(Note::OpenTurn(0));
            current.draft.patch.note(Note::IsUnprompted(was_unprompted));
            self.save(&mut current.draft, &mut report).await;
            return Err(self.give_up(current, held, joined([&warning, &report.finish().warning])));
        }
        let earlier = failure.and_then(|failure| failure.turn.warning.clone());
        let warning =
            joined([&earlier, &warning, &verdict.warning, &last.warning, &report.finish().warning]);
        let list = self.slot.live.as_ref().and_then(|live| live.seen.clone());
        Ok(Some(Prepared { current, agent, list, meter, token: self.slot.turn, warning }))
    }

    /// The warning waits for the next operation, as nothing else would tell of a restart or a drift.
    fn give_up(&mut self, current: Current<'a>, held: Held, warning: Option<Warning>) -> Error {
        self.remember(current);
        self.slot.drift = warning.map(Box::new);
        Error::Held(Box::new(held))
    }

    /// Where the agent runs, a store that is down doesn't hold back a prompt.
    async fn resume_for_prompt(&mut self) -> Result<(Current<'a>, Option<Warning>), Error> {
        let (mut current, warning) = match (self.resume().await, self.remembered()) {
            (Err(Error::Store(error)), Some(current)) => {
                let warning = current
                    .draft
                    .report(None)
                    .because(Cause::StoreUnreadable(sanitize(&error.to_string())))
                    .finish()
                    .warning;
                self.notice_drift(None, None).await;
                (current, self.with_drift(warning))
            }
            (resumed, _) => resumed?,
        };
        let mut report = current.draft.report(None);
        self.save(&mut current.draft, &mut report).await;
        Ok((current, Warning::join(warning.into_iter().chain(report.finish().warning))))
    }

    fn enforced_in(&self, record: &SessionRecord) -> Option<kandev_lint::Requirements> {
        self.enforced(record.progress.workflow.as_deref()?, record.progress.step_name.as_deref()?)
    }

    /// `entered` is the session as this engine last left it.
    async fn judge(
        &mut self,
        current: &mut Current<'a>,
        entered: Option<SessionRecord>,
    ) -> Verdict {
        let (progress, mut verdict) = (&current.draft.record.progress, Verdict::default());
        let left = entered
            .filter(|own| own.progress.step != progress.step && self.enforced_in(own).is_some());
        let why = match (left, self.enforced_in(&current.draft.record)) {
            _ if self.task.engine.enforcer.is_none() => return verdict,
            _ if progress.workflow.is_none() || progress.step_name.is_none() => {
                "the task's step is not stored by name; enter it again".to_owned()
            }
            (Some(left), _) => format!(
                "another backend has moved the task out of {}",
                Quoted(&left.progress.step_name.unwrap_or_default())
            ),
            (None, Some(requirements)) => return self.enforce(current, &requirements, None).await,
            (None, None) => return verdict,
        };
        self.hold(current, why, Vec::new(), None, &mut verdict).await;
        verdict
    }

    fn has_fallback_left(&self, record: &SessionRecord, failure: &Failure) -> bool {
        self.enforced_in(record).is_some_and(|own| {
            own.fallbacks().iter().any(|model| !failure.models.iter().any(|own| own == model))
        })
    }

    /// Moves to the next fallback after a failed turn. `None` if there is none, or the task has left the step.
    async fn judge_again(
        &mut self,
        current: &mut Current<'a>,
        failure: &mut Failure,
    ) -> Option<Verdict> {
        let requirements = self
            .enforced_in(&current.draft.record)
            .filter(|_| current.draft.record.progress.step == failure.step)?;
        let (mut verdict, model) = (Verdict::default(), Quoted(failure.turn.model.as_deref()?));
        let why = format!("the turn failed on {model} ({})", failure.why);
        if self.fall_back(current, &requirements, &failure.models, why, None, &mut verdict).await {
            return Some(verdict);
        }
        // The tries may have left the agent on other settings.
        let mut report = current.draft.report(None);
        report.causes.extend(self.slot.live.as_ref().and_then(|live| live.doubts.fallback.clone()));
        failure.turn.warning =
            joined([&failure.turn.warning, &verdict.warning, &report.finish().warning]);
        None
    }
}
