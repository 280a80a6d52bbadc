//! Ending an operation early without losing what it has done.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use event_listener::Event;

/// Stops an operation's wait for the agent, and its remaining calls. Clones share one flag.
///
/// Dropping an operation's future would lose what the agent has already applied; cancelling lets
/// the operation store it and return.
#[derive(Debug, Clone, Default)]
pub struct Cancellation(Arc<Flag>);

#[derive(Debug, Default)]
struct Flag {
    is_raised: AtomicBool,
    /// Wakes the operations that wait in [`Cancellation::race`].
    raised: Event,
}

impl Cancellation {
    /// A flag that isn't raised.
    pub fn new() -> Self {
        Self::default()
    }

    /// Raises the flag, for good.
    pub fn cancel(&self) {
        self.0.is_raised.store(true, Ordering::SeqCst);
        self.0.raised.notify(usize::MAX);
    }

    /// Whether the flag is raised.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_raised.load(Ordering::SeqCst)
    }

    /// The result of `work`, unless the flag is raised while it is still waiting.
    #[doc(hidden)]
    pub async fn race<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let raised = async {
            let listener = self.0.raised.listen();
            if !self.is_cancelled() {
                listener.await;
            }
            None
        };
        futures_lite::future::or(async { Some(work.await) }, raised).await
    }
}
