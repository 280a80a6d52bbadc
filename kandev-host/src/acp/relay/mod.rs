//! Stands between an ACP client and the agent that it meant to start, and can hold a prompt back.
//!
//! `from_client` and `from_agent` each pass one direction on, in a thread of their own. `calls` has what they share. The
//! [`Watcher`] runs in a third thread, so that no message waits for it but a prompt and those behind one.

mod calls;
mod from_agent;
mod from_client;
mod watcher;

use std::io::{self, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

pub(super) use calls::Calls;
pub use watcher::{ClientSetting, Opening, Verdict, Watcher};

use self::from_agent::ToClient;
#[cfg(unix)]
use super::watchdog::Watchdog;

/// How long the agent's output may stay open after its end. Something that it has started may have left its process group.
const LAST_OUTPUT: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(20);

/// An agent process whose messages are passed on byte for byte and in order. Its standard error is ours.
///
/// On Unix, the agent and all that it starts end when we do, even if we are killed.
#[derive(Debug)]
pub struct Relay {
    agent: Child,
    #[cfg(unix)]
    watchdog: Watchdog,
}

impl Relay {
    /// Starts the agent.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        #[cfg(unix)]
        let watchdog = Watchdog::guard(&mut command)?;
        let agent = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::inherit())
            .spawn()?;
        Ok(Self {
            agent,
            #[cfg(unix)]
            watchdog,
        })
    }

    /// A function that sends the signal with a given number to the agent, and to all that it has started.
    #[cfg(unix)]
    pub fn signaller(&self) -> impl Fn(i32) + Send + use<> {
        use rustix::process::{Pid, Signal, kill_process_group};

        let group = Pid::from_raw(self.watchdog.group());
        move |number| {
            if let Some(group) = group
                && let Some(signal) = Signal::from_named_raw(number)
            {
                // Sending fails only once the whole group has ended.
                let _ = kill_process_group(group, signal);
            }
        }
    }

    /// Passes messages on until the agent ends, and gives its exit status. Without a watcher, nothing is even read.
    pub fn run(
        mut self,
        from_client: impl Read + Send + 'static,
        to_client: impl Write + Send + 'static,
        watcher: Option<Box<dyn Watcher>>,
    ) -> io::Result<ExitStatus> {
        let mut to_agent = self.agent.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let from_agent = self.agent.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let to_client = Arc::new(ToClient::new(to_client));
        let mut calls = None;
        if let Some(watcher) = watcher {
            let (jobs, due_jobs) = mpsc::channel();
            let shared = Arc::new(Calls::new(to_agent, jobs));
            thread::Builder::new().spawn(move || watcher::serve(watcher, &due_jobs))?;
            from_client::start(from_client, Arc::clone(&shared), Arc::clone(&to_client))?;
            calls = Some(shared);
        } else {
            thread::Builder::new()
                .spawn(move || from_agent::copy(from_client, |bytes| to_agent.write_all(bytes)))?;
        }

        // Nothing is sent on this channel. The thread drops its sender once all output has been passed on.
        let (output_running, output_ended) = mpsc::channel::<()>();
        let output = Arc::clone(&to_client);
        thread::Builder::new().spawn(move || {
            // If the client has gone, the agent learns that from its own pipe.
            if let Some(calls) = calls {
                let _ = from_agent::pass_on(from_agent, &output, &calls);
                calls.abandon();
            } else {
                let _ = from_agent::copy(from_agent, |bytes| output.write(bytes));
            }
            drop(output_running);
        })?;

        let status = self.agent.wait();
        drop(self);
        wait_for_last_output(&output_ended, &to_client);
        status
    }
}

/// Waits at most [`LAST_OUTPUT`]. A slow client gets all of the output, so the time that it takes doesn't count.
fn wait_for_last_output(output_ended: &mpsc::Receiver<()>, to_client: &ToClient) {
    let mut waited = Duration::ZERO;
    while waited < LAST_OUTPUT
        && output_ended.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout)
    {
        if !to_client.is_busy() {
            waited += TICK;
        }
    }
}
