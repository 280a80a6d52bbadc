//! An operation on a task, under its lock: a read, the runtime's work on a draft, and a write.

mod book;
mod chat;
mod enforce;
mod enter;
mod prompt;
mod spawn;
mod start;
mod stop;
mod switch;

use std::sync::atomic::Ordering;

use kandev_rules::Step;
use kandev_session::{
    AgentError, Draft, DraftScope, Outcome, SessionRecord, StoreError, TaskStore, Warning,
};

use crate::dyn_agents::SessionAgent;
use crate::engine::Shared;
use crate::sessions::Sessions;
use crate::slots::{Locked, Unsaved};
use crate::{Error, Task};

pub(crate) struct Operation<'a> {
    task: &'a Task,
    engine: &'a Shared,
    slot: Locked<'a>,
}

/// The session that an operation works on.
struct Current<'a> {
    draft: Draft<'a>,
    /// From 1, as sessions are created.
    number: usize,
}

impl<'a> Operation<'a> {
    pub(crate) async fn begin(task: &'a Task) -> Self {
        let engine = &*task.engine.shared;
        Self { task, engine, slot: engine.slots.lock(&task.owner).await }
    }

    /// Fails after a shutdown or a cancellation. Work that may start an agent calls this first.
    fn ensure_wanted(&self) -> Result<(), Error> {
        if self.engine.is_shut_down.load(Ordering::SeqCst) {
            Err(Error::ShutDown)
        } else if self.task.is_cancelled() {
            Err(Error::Cancelled)
        } else {
            Ok(())
        }
    }

    fn agent(&self) -> SessionAgent<'_> {
        SessionAgent(self.slot.live.as_ref().map(|live| &live.agent))
    }

    fn scope(&self) -> DraftScope<'a> {
        DraftScope {
            catalogue: &self.engine.catalogue,
            task_id: self.task.id(),
            cancellation: self.task.cancellation.as_ref(),
            has_history: self.engine.has_history,
            sets_modes: true,
        }
    }

    /// Reads the task's sessions, after making the writes that earlier operations still owe.
    async fn load(&mut self) -> Result<Sessions, Error> {
        if !self.slot.unsaved.is_empty() {
            Box::pin(self.write_unsaved()).await.map_err(Error::Store)?;
        }
        Sessions::load(self.task).await
    }

    /// Begins work on the session with this index among a task's, oldest first.
    fn begin_on(&self, sessions: Vec<SessionRecord>, index: usize) -> Result<Current<'a>, Error> {
        let id = sessions[index].id.clone();
        let mut draft = Draft::of(self.scope(), sessions, &id).map_err(Error::Store)?;
        if let Some(live) = &self.slot.live
            && live.is_of(draft.record())
        {
            draft.recall(&live.record);
        }
        Ok(Current { draft, number: index + 1 })
    }

    /// The running agent's session as this engine last knew it.
    fn remembered(&self) -> Option<Current<'a>> {
        let live = self.slot.live.as_ref()?;
        Some(Current {
            draft: Draft::resume(self.scope(), live.record.clone()),
            number: live.number,
        })
    }

    /// [`Self::remembered`], where the agent can still take a prompt.
    fn remembered_alive(&self) -> Option<Current<'a>> {
        let live = self.slot.live.as_ref()?;
        if live.is_alive() { self.remembered() } else { None }
    }

    /// Keeps the session for [`Self::remembered`], if the running agent is that session's.
    fn remember(&mut self, record: SessionRecord) {
        if let Some(live) = &mut self.slot.live
            && live.is_of(&record)
        {
            live.record = record;
        }
    }

    /// Notes whether an operation's calls have found the agent gone.
    fn note_lost_agent(&mut self, outcome: &Outcome) {
        if let Some(live) = &mut self.slot.live {
            live.is_gone |= outcome.has_lost_agent();
        }
    }

    /// Checks whether the running agent has changed a setting by itself, before that agent is replaced. The warning goes
    /// into the next result.
    async fn notice_last_drift(&mut self, step: Option<&Step>) {
        let Some(Current { mut draft, .. }) = self.remembered() else { return };
        let Some(drift) = draft.notice_drift(&self.agent(), step).await else { return };
        let not_saved = self.save(&mut draft, step).await;
        self.remember(draft.into_record());
        self.warn_later(joined([Some(drift), not_saved]));
    }

    /// Keeps a warning until a later call can return it.
    fn warn_later(&mut self, warning: Option<Warning>) {
        self.slot.pending_warning = joined([self.take_pending_warning(), warning]).map(Box::new);
    }

    fn take_pending_warning(&mut self) -> Option<Warning> {
        self.slot.pending_warning.take().map(|warning| *warning)
    }

    /// Writes what the draft has changed. A write that fails gives a warning, and is kept for the next operation.
    async fn save(&mut self, draft: &mut Draft<'_>, step: Option<&Step>) -> Option<Warning> {
        self.save_booking(draft, step, None).await
    }

    /// The same for a write that books the turn with this token.
    async fn save_booking(
        &mut self,
        draft: &mut Draft<'_>,
        step: Option<&Step>,
        turn: Option<u64>,
    ) -> Option<Warning> {
        let patch = draft.take_patch();
        if patch.is_empty() {
            return None;
        }
        let mut result = Ok(());
        if !self.slot.unsaved.is_empty() {
            result = Box::pin(self.write_unsaved()).await;
        }
        if result.is_ok() {
            result = self.engine.store.save(&draft.record().id, &patch).await;
        }
        let Err(error) = result else { return None };
        let warning = draft.not_saved(&patch, &error, step);
        self.slot.unsaved.push(Unsaved { session_id: draft.record().id.clone(), patch, turn });
        warning
    }

    /// Leaves what the draft has changed for the next read or write.
    fn save_later(&mut self, draft: &mut Draft<'_>) {
        let patch = draft.take_patch();
        if !patch.is_empty() {
            self.slot.unsaved.push(Unsaved {
                session_id: draft.record().id.clone(),
                patch,
                turn: None,
            });
        }
    }

    /// Makes the writes that earlier operations still owe, in order. A write that fails stays, with all that follow it.
    pub(crate) async fn write_unsaved(&mut self) -> Result<(), StoreError> {
        while let Some(Unsaved { session_id, patch, turn }) = self.slot.unsaved.first() {
            let is_due = match *turn {
                None => true,
                // The failed write may have been made after all, and no turn may be booked twice.
                Some(token) => {
                    let records = self.engine.store.load(self.task.id()).await?;
                    records
                        .iter()
                        .any(|record| record.id == *session_id && record.hosting.open_turn == token)
                }
            };
            if is_due {
                match self.engine.store.save(session_id, patch).await {
                    Ok(()) | Err(StoreError::UnknownSession(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            self.slot.unsaved.remove(0);
        }
        Ok(())
    }
}

/// The result of a call to the agent, unless the task is cancelled first.
async fn cancellable<T>(
    task: &Task,
    call: impl Future<Output = Result<T, AgentError>>,
) -> Result<T, AgentError> {
    match &task.cancellation {
        Some(cancellation) if cancellation.is_cancelled() => Err(AgentError::Cancelled),
        Some(cancellation) => cancellation.race(call).await.unwrap_or(Err(AgentError::Cancelled)),
        None => call.await,
    }
}

pub(crate) fn joined<const COUNT: usize>(warnings: [Option<Warning>; COUNT]) -> Option<Warning> {
    Warning::join(warnings.into_iter().flatten())
}

/// Logs the warning, if there is one, and passes it on.
fn traced(warning: Option<Warning>) -> Option<Warning> {
    warning.inspect(|warning| tracing::warn!("{warning}"))
}
