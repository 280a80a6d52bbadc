//! A child process that cannot outlive us.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use async_io::Timer;
use async_process::{ChildStdin, ChildStdout};
use futures_lite::FutureExt;

#[cfg(unix)]
use super::watchdog::Watchdog;
use crate::lock;

/// How much of the end of standard error is kept.
const LOG_BYTES: usize = 4096;

/// Killed when dropped; on Unix, with everything that it started.
#[derive(Debug)]
pub(super) struct Child {
    process: async_process::Child,
    log: Arc<Mutex<VecDeque<u8>>>,
    #[cfg(unix)]
    _watchdog: Watchdog,
}

impl Child {
    pub(super) fn spawn(mut command: Command) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        #[cfg(unix)]
        let _watchdog = Watchdog::guard(&mut command)?;
        let (mut errors, errors_writer) = io::pipe()?;
        let mut process = async_process::Command::from(command)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(errors_writer)
            .kill_on_drop(true)
            .spawn()?;
        let stdin = process.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let stdout = process.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let log = Arc::new(Mutex::new(VecDeque::new()));
        let tail = Arc::clone(&log);
        thread::Builder::new().name("acp-stderr".to_owned()).spawn(move || {
            let mut chunk = [0; LOG_BYTES];
            while let Ok(length @ 1..) = errors.read(&mut chunk) {
                let mut tail = lock(&tail);
                tail.extend(&chunk[..length]);
                let excess = tail.len().saturating_sub(LOG_BYTES);
                tail.drain(..excess);
            }
        })?;
        let child = Self {
            process,
            log,
            #[cfg(unix)]
            _watchdog,
        };
        Ok((child, stdin, stdout))
    }

    /// Completes soon after the process has ended, when its last output has had time to be read.
    pub(super) fn ended(&mut self) -> impl Future<Output = ()> + Send + use<> {
        let status = self.process.status();
        async {
            let _ = status.await;
            Timer::after(Duration::from_millis(500)).await;
        }
    }

    /// Waits for the process to end by itself, for at most this long.
    pub(super) fn wait(&mut self, most: Duration) -> impl Future<Output = ()> + Send + use<> {
        let status = self.process.status();
        async { drop(status.await) }.or(async move { _ = Timer::after(most).await })
    }

    pub(super) fn is_running(&mut self) -> bool {
        matches!(self.process.try_status(), Ok(None))
    }

    pub(super) fn kill(&mut self) {
        // Killing fails only for a process that has ended.
        let _ = self.process.kill();
    }

    pub(super) fn forget_log(&self) {
        lock(&self.log).clear();
    }

    /// The last lines that the process wrote to standard error.
    pub(super) fn last_words(&self) -> String {
        let log = String::from_utf8_lossy(lock(&self.log).make_contiguous()).into_owned();
        let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(3)..].join("\n")
    }
}
