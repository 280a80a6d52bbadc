//! Lets an operation outlive a caller that stops waiting for it.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures::future::BoxFuture;

/// A future that runs on the caller's task, at no extra cost. If it is dropped midway, it goes on in the background,
/// so that what the agent has applied is still stored.
pub(crate) struct Shielded<T: Send + 'static> {
    work: Option<BoxFuture<'static, T>>,
    has_begun: bool,
}

pub(crate) fn shield<T: Send>(work: impl Future<Output = T> + Send + 'static) -> Shielded<T> {
    Shielded { work: Some(Box::pin(work)), has_begun: false }
}

impl<T: Send> Future for Shielded<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        // The work is taken out while it is polled, so that it is never resumed after it has ended or panicked.
        let Some(mut work) = self.work.take() else { return Poll::Pending };
        let result = work.as_mut().poll(context);
        if result.is_pending() {
            self.work = Some(work);
            self.has_begun = true;
        }
        result
    }
}

impl<T: Send> Drop for Shielded<T> {
    fn drop(&mut self) {
        if let Some(work) = self.work.take()
            && self.has_begun
        {
            in_background(work);
        }
    }
}

/// Runs on the current Tokio runtime, or else on a thread.
pub(crate) fn in_background<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        runtime.spawn(work);
    } else if let Err(error) =
        std::thread::Builder::new().spawn(|| futures_lite::future::block_on(work))
    {
        tracing::error!(%error, "an operation could not go on in the background");
    }
}
