//! Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_lite::FutureExt;
use kandev_session::Cancellation;

use crate::error::{Error, Exit};

/// How long an interrupted operation gets to hear the agent's answer and store it.
const GRACE: Duration = Duration::from_secs(1);

pub fn runtime() -> Result<tokio::runtime::Runtime, Error> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::Runtime)
}

/// Runs a command that waits for agents or databases. Ctrl-C cancels it, then drops it with its agent.
pub fn run(command: impl AsyncFnOnce(&Cancellation) -> Result<Exit, Error>) -> Result<Exit, Error> {
    let runtime = runtime()?;
    let cancellation = Cancellation::new();
    let interrupted = async {
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending::<()>().await;
        }
        cancellation.cancel();
        tokio::time::sleep(GRACE).await;
        Ok(Exit::Interrupted)
    };
    let exit = runtime.block_on(interrupted.or(command(&cancellation)));
    if cancellation.is_cancelled() { Ok(Exit::Interrupted) } else { exit }
}

/// From its beginning to the end of the process, Ctrl-C, a request to terminate and a closed terminal are only noted.
pub struct Deferred(Arc<AtomicBool>);

impl Deferred {
    pub fn begin() -> Result<Self, Error> {
        let flag = Arc::default();
        for &signal in signal_hook::consts::TERM_SIGNALS {
            signal_hook::flag::register(signal, Arc::clone(&flag)).map_err(Error::Signal)?;
        }
        #[cfg(unix)]
        signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::clone(&flag))
            .map_err(Error::Signal)?;
        Ok(Self(flag))
    }

    pub fn has_signal(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
