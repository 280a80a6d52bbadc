//! Ends a child process, and all that it has started, when we end.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

/// A shell that leads the child's process group, and kills the group when its input ends.
///
/// Only we hold that pipe, so it closes whenever we end, even by `SIGKILL`. A group also takes along what
/// a wrapper such as `npx` has started.
#[derive(Debug)]
pub(super) struct Watchdog(std::process::Child);

impl Watchdog {
    /// Starts the shell, and makes `command` join its process group.
    pub(super) fn guard(command: &mut Command) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh")
            .args([
                "-c",
                "trap '' HUP INT QUIT TERM USR1 USR2 TSTP TTIN TTOU; exec >&-; read -r line; kill -s KILL 0",
            ])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(|error| {
                io::Error::new(error.kind(), format!("/bin/sh, which guards it: {error}"))
            })?;
        // The shell closes its output once it ignores signals. Until then, a signal for the child would end it too.
        if let Some(mut output) = shell.stdout.take() {
            io::copy(&mut output, &mut io::sink())?;
        }
        command.process_group(shell.id().cast_signed());
        Ok(Self(shell))
    }

    /// The id of the process group.
    pub(super) fn group(&self) -> i32 {
        self.0.id().cast_signed()
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // Waiting closes the shell's input first.
        let _ = self.0.wait();
    }
}
