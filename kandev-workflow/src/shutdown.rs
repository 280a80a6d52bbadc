//! Stops all of an engine's agents, or all of one task's.

use std::sync::atomic::Ordering;

use futures::future::join_all;
use kandev_session::Occasion;

use crate::operation::Operation;
use crate::shield::shield;
use crate::slots::Owner;
use crate::{Engine, Error, Task};

/// What becomes of a turn that is under way when its agent is to stop.
#[derive(Debug, Clone, Copy)]
pub(crate) enum RunningTurn {
    /// Wait for the turn to end.
    Drain,
    /// Cancel the turn, with the reason that the history gets.
    Cancel(Occasion),
}

impl Engine {
    /// [`Self::try_shut_down`], which only logs what could not be stored.
    pub async fn shut_down(&self) {
        let _ = self.try_shut_down().await;
    }

    /// Waits for the operations and turns under way, abandoned ones too, and stops every agent. Call it before the process
    /// ends, so that agents can save their conversations. The history marks each turn that it waited for as
    /// [drained](Occasion::Drained).
    ///
    /// From then on, this engine and its clones answer new and queued work with [`Error::ShutDown`].
    /// It fails with each task that still has a write to make. Call it again to try those once more.
    pub async fn try_shut_down(&self) -> Result<(), Vec<(String, Error)>> {
        self.close(RunningTurn::Drain).await
    }

    /// As [`Self::try_shut_down`], but it cancels the turns under way, and the history
    /// [says so](Occasion::CancelledByShutdown). It also ends a shutdown that is still waiting.
    pub async fn try_shut_down_now(&self) -> Result<(), Vec<(String, Error)>> {
        self.close(RunningTurn::Cancel(Occasion::CancelledByShutdown)).await
    }

    async fn close(&self, turns: RunningTurn) -> Result<(), Vec<(String, Error)>> {
        // An operation has its slot before it looks at this flag. So it either sees the flag, or is in the list.
        self.shared.is_shut_down.store(true, Ordering::SeqCst);
        let failures = self.stop_all(self.shared.slots.owners(), turns).await;
        if failures.is_empty() { Ok(()) } else { Err(failures) }
    }

    /// Stops these owners' agents side by side, and gives each failure with its task's id.
    pub(crate) async fn stop_all(
        &self,
        owners: Vec<Owner>,
        turns: RunningTurn,
    ) -> Vec<(String, Error)> {
        let stop = |owner: Owner| {
            let task = Task::new(self.clone(), owner);
            shield(async move {
                let error = Operation::stop(&task, turns).await.err()?;
                tracing::error!("{error}");
                Some((task.id().to_owned(), error))
            })
        };
        join_all(owners.into_iter().map(stop)).await.into_iter().flatten().collect()
    }
}
