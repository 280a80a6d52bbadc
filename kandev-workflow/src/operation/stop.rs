//! Ends a turn, and stops an agent.

use std::sync::atomic::Ordering;

use super::{Operation, traced};
use crate::shutdown::RunningTurn;
use crate::{Error, Task};

impl<'a> Operation<'a> {
    pub(crate) async fn stop(task: &'a Task, turns: RunningTurn) -> Result<(), Error> {
        let mut operation = Self::begin(task).await;
        if let Some(live) = &operation.slot.live {
            live.is_dismissed.store(true, Ordering::SeqCst);
        }
        // A new prompt may begin its turn as soon as one has ended.
        while operation.slot.turn.is_some() {
            operation.end_turn(turns).await;
            operation = Self::begin(task).await;
        }
        operation.stop_agent().await;
        operation.write_unsaved().await.map_err(Error::Store)?;
        // There may be no later call to return it.
        traced(operation.take_pending_warning());
        Ok(())
    }

    /// Waits until the turn that is under way is booked. Gives whether there was one.
    pub(crate) async fn end_turn(mut self, turns: RunningTurn) -> bool {
        // The turn of an operation that has panicked is never booked.
        self.slot.turn.take_if(|turn| turn.cancel.is_closed());
        let Some(cancel) = self.slot.turn.as_ref().map(|turn| turn.cancel.clone()) else {
            return false;
        };
        if let RunningTurn::Cancel(occasion) = turns {
            cancel.send_replace(Some(occasion));
        }
        // Booking the turn takes the lock.
        drop(self);
        cancel.closed().await;
        true
    }

    pub(super) async fn stop_agent(&mut self) {
        if let Some(live) = self.slot.live.take() {
            live.agent.process.stop().await;
            tracing::debug!(session = live.number, "stopped the agent");
        }
    }
}
