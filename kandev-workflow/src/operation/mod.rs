//! One operation on a task, under its lock: a read, the agent's calls, and a write.

mod chat;
mod enter;
mod prompt;
mod start;
mod switch;

use std::sync::Arc;

use kandev_rules::Step;
use kandev_session::internal::{Draft, Report, Scope};
use kandev_session::{AgentError, Reason, SessionRecord, StoreError, Warning};

use crate::engine::Shared;
use crate::sessions::Sessions;
use crate::slots::Held;
use crate::{Error, Task};

pub(crate) struct Operation<'a> {
    task: &'a Task,
    engine: &'a Shared,
    slot: Held<'a>,
}

/// The session that an operation works on.
struct Current<'a> {
    draft: Draft<'a>,
    /// From 1, as sessions are created.
    number: usize,
    is_original: Option<bool>,
}

impl<'a> Operation<'a> {
    pub(crate) async fn begin(task: &'a Task) -> Self {
        let engine = &*task.engine.0;
        Self { task, engine, slot: engine.slots.lock(&task.id).await }
    }

    pub(crate) async fn stop(mut self) {
        if let Err(error) = self.save_again().await {
            tracing::error!("{error}");
        }
        let meter = self.slot.live.as_ref().map(|live| Arc::clone(&live.meter));
        self.stop_agent().await;
        // Stopping the agent ends its turn, which needs the task's lock to store its usage. So unlock, and then wait.
        drop(self);
        if let Some(meter) = meter {
            drop(meter.lock().await);
        }
    }

    async fn stop_agent(&mut self) {
        if let Some(live) = self.slot.live.take() {
            live.agent.0.stop().await;
            tracing::debug!(session = live.number, "stopped the agent");
        }
    }

    async fn load(&mut self) -> Result<Sessions, Error> {
        self.save_again().await?;
        Sessions::load(self.task).await
    }

    fn current(
        &self,
        record: SessionRecord,
        index: usize,
        is_original: Option<bool>,
    ) -> Current<'a> {
        let scope = Scope {
            catalogue: &self.engine.catalogue,
            task_id: &self.task.id,
            cancellation: self.task.cancellation.as_ref(),
            keeps_history: self.engine.keeps_history,
        };
        Current { draft: Draft::new(scope, record, is_original), number: index + 1, is_original }
    }

    fn take(&self, sessions: Sessions, index: usize) -> Current<'a> {
        let is_original = sessions.is_original(index);
        self.current(sessions.into_records().swap_remove(index), index, is_original)
    }

    /// Notes what the agent has changed by itself since the last operation, before this one can replace
    /// the agent. `sessions` are the stored ones, if they could be read.
    async fn notice_drift(&mut self, sessions: Option<&Sessions>, step: Option<&'a Step>) {
        let Some(live) = &mut self.slot.live else { return };
        let Some([seen, now]) = live.news().await else { return };
        let stored =
            sessions.iter().flat_map(|own| own.records()).find(|own| own.id == live.record.id);
        let (record, number, is_original) =
            (stored.unwrap_or(&live.record).clone(), live.number, live.is_original);
        let mut draft = self.current(record, number - 1, is_original).draft;
        let mut report = draft.drift(&seen, &now, step);
        Box::pin(self.save(&mut draft, &mut report)).await;
        let earlier = self.slot.drift.take().map(|warning| *warning);
        self.slot.drift =
            Warning::join(earlier.into_iter().chain(report.finish().warning)).map(Box::new);
    }

    /// Joins a warning to any drift that the host has not been told of yet.
    fn with_drift(&mut self, warning: Option<Warning>) -> Option<Warning> {
        Warning::join(self.slot.drift.take().map(|drift| *drift).into_iter().chain(warning))
    }

    /// A write that fails is reported, and kept for the next operation.
    async fn save(&mut self, draft: &mut Draft<'_>, report: &mut Report<'_>) {
        let is_gone = |reason: &Reason| matches!(reason, Reason::Disconnected(_));
        if let Some(live) = &mut self.slot.live {
            live.is_gone |=
                report.fields().iter().any(|own| own.status.reason().is_some_and(is_gone));
        }
        if draft.patch.is_empty() {
            return;
        }
        if let Err(error) = self.engine.store.save(&draft.record.id, &draft.patch).await {
            report.causes.push(draft.unwritten(&error, true));
            self.save_later(draft);
        }
    }

    fn save_later(&mut self, draft: &mut Draft<'_>) {
        let unsaved = self
            .slot
            .unsaved
            .get_or_insert_with(|| Box::new((draft.record.id.clone(), Default::default())));
        unsaved.1.append(std::mem::take(&mut draft.patch));
    }

    async fn save_again(&mut self) -> Result<(), Error> {
        if let Some((session_id, patch)) = self.slot.unsaved.as_deref() {
            match self.engine.store.save(session_id, patch).await {
                Ok(()) | Err(StoreError::UnknownSession(_)) => self.slot.unsaved = None,
                Err(error) => return Err(Error::Store(error)),
            }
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

fn joined<'w>(warnings: impl IntoIterator<Item = &'w Option<Warning>>) -> Option<Warning> {
    Warning::join(warnings.into_iter().flatten().cloned())
        .inspect(|warning| tracing::warn!("{warning}"))
}
