//! One operation on a task, under its lock: a read, the agent's calls, and a write.

mod book;
mod chat;
mod enforce;
mod enter;
mod mode;
mod prompt;
mod start;
mod switch;

use std::sync::Arc;

use kandev_acp_model::Field;
use kandev_rules::Step;
use kandev_session::internal::{Draft, Report, Scope};
use kandev_session::{AgentError, SessionRecord, StoreError, Warning};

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
    is_original: Option<bool>,
    /// For a policy: the model that the task started with, as it was stored before this operation.
    original_model: Option<String>,
}

impl<'a> Operation<'a> {
    pub(crate) async fn begin(task: &'a Task) -> Self {
        let engine = &*task.engine.shared;
        Self { task, engine, slot: engine.slots.lock(&task.id).await }
    }

    pub(crate) async fn stop(task: &'a Task) -> Result<(), Error> {
        let mut operation = Self::begin(task).await;
        let meter = operation.slot.live.as_ref().map(|live| Arc::clone(&live.meter));
        operation.stop_agent().await;
        // Stopping the agent ends its turn, which needs the task's lock to store its usage. So unlock, and then wait.
        drop(operation);
        if let Some(meter) = meter {
            drop(meter.lock().await);
        }
        Self::begin(task).await.save_again().await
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
        Current {
            draft: Draft::new(scope, record, is_original),
            number: index + 1,
            is_original,
            original_model: None,
        }
    }

    fn take(&self, sessions: Sessions, index: usize) -> Current<'a> {
        let (is_original, original_model) = (
            sessions.is_original(index),
            self.original_model(&sessions, &sessions.records()[index]),
        );
        Current {
            original_model,
            ..self.current(sessions.into_records().swap_remove(index), index, is_original)
        }
    }

    fn original_model(&self, sessions: &Sessions, record: &SessionRecord) -> Option<String> {
        self.task
            .engine
            .enforcer
            .as_ref()
            .and_then(|_| sessions.original_model(record.agent_name()))
    }

    /// The running agent's session as this engine last knew it.
    fn remembered(&self) -> Option<Current<'a>> {
        let live = self.slot.live.as_ref().filter(|live| live.is_alive())?;
        Some(self.current(live.record.clone(), live.number - 1, live.is_original))
    }

    fn remember(&mut self, current: Current<'_>) {
        self.slot
            .live
            .iter_mut()
            .zip([current.draft.record])
            .for_each(|(live, record)| live.record = record);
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

    /// Notes what the agent has just answered, and what it now has.
    async fn hear(&mut self, report: &Report<'_>) {
        if let Some(live) = &mut self.slot.live {
            live.is_gone |= report.has_lost_agent();
            live.doubts.hear(report);
            live.look().await;
        }
    }

    /// A write that fails is reported, and kept for the next operation.
    async fn save(&mut self, draft: &mut Draft<'_>, report: &mut Report<'_>) {
        self.save_booking(draft, report, None).await;
    }

    /// The same for a write that books the turn with this token.
    async fn save_booking(
        &mut self,
        draft: &mut Draft<'_>,
        report: &mut Report<'_>,
        turn: Option<u64>,
    ) {
        if draft.patch.is_empty() {
            return;
        }
        draft.record.follow(&draft.patch);
        let result = match self.write_unsaved().await {
            Ok(()) => self.engine.store.save(&draft.record.id, &draft.patch).await,
            failed => failed,
        };
        report.causes.extend(result.as_ref().err().map(|error| draft.unwritten(error, true)));
        let patch = std::mem::take(&mut draft.patch);
        self.slot.unsaved.extend(result.is_err().then(|| Unsaved {
            session_id: draft.record.id.clone(),
            patch,
            turn,
        }));
    }

    fn save_later(&mut self, draft: &mut Draft<'_>) {
        draft.record.follow(&draft.patch);
        self.slot.unsaved.push(Unsaved {
            session_id: draft.record.id.clone(),
            patch: std::mem::take(&mut draft.patch),
            turn: None,
        });
    }

    async fn save_again(&mut self) -> Result<(), Error> {
        self.write_unsaved().await.map_err(Error::Store)
    }

    async fn write_unsaved(&mut self) -> Result<(), StoreError> {
        while let Some(Unsaved { session_id, patch, turn }) = self.slot.unsaved.first() {
            let is_open = |own: &SessionRecord| {
                own.id == *session_id && Some(own.progress.open_turn) == *turn
            };
            if turn.is_none() || self.engine.store.load(&self.task.id).await?.iter().any(is_open) {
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

fn joined<'w>(warnings: impl IntoIterator<Item = &'w Option<Warning>>) -> Option<Warning> {
    Warning::join(warnings.into_iter().flatten().cloned())
        .inspect(|warning| tracing::warn!("{warning}"))
}

fn has_taken_model(report: &Report<'_>) -> bool {
    report.fields().iter().any(|own| own.field == Field::Model && own.status.reason().is_none())
}
