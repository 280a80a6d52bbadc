//! Passes the agent's output on. A turn can have a hundred thousand updates, so it is searched, and not parsed.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, TryLockError};

use memchr::memmem::Finder;
use memchr::{memchr, memrchr};
use serde_json::Value;

use super::Calls;
use crate::acp::repair;
use crate::lock;

const CHUNK_BYTES: usize = 256 << 10;
/// A longer line is passed on as it comes, unread. No option list is near that long.
const MOST_LINE_BYTES: usize = 4 << 20;

/// The client's input. Whoever holds its lock is in the middle of a line.
pub(super) struct ToClient {
    output: Mutex<Box<dyn Write + Send>>,
}

impl ToClient {
    pub(super) fn new(output: impl Write + Send + 'static) -> Self {
        Self { output: Mutex::new(Box::new(output)) }
    }

    pub(super) fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let mut output = lock(&self.output);
        output.write_all(bytes)?;
        output.flush()
    }

    pub(super) fn send(&self, message: &Value) {
        // A client that has gone needs no message.
        let _ = self.write(format!("{message}\n").as_bytes());
    }

    pub(super) fn is_busy(&self) -> bool {
        matches!(self.output.try_lock(), Err(TryLockError::WouldBlock))
    }
}

/// Copies bytes as they come. `io::copy` would splice, and a splice that waits on a socket locks the pipe against its reader.
pub(super) fn copy(
    mut input: impl Read,
    mut write: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK_BYTES];
    while let count @ 1.. = read(&mut input, &mut buffer)? {
        write(&buffer[..count])?;
    }
    Ok(())
}

/// Copies whole lines until the agent's output ends, but for the replies to our own calls.
pub(super) fn pass_on(
    mut agent: impl Read,
    client: &ToClient,
    calls: &Arc<Calls>,
) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK_BYTES];
    let mut filled = 0;
    // The first two find changes of settings. The last finds replies, which matter only while a call is pending.
    let finders = ["config_option_update", "current_mode_update", "\"id\""].map(Finder::new);
    loop {
        if filled == MOST_LINE_BYTES {
            filled = finish_line(&mut agent, &mut buffer, client)?;
        } else {
            if filled == buffer.len() {
                buffer.resize(2 * filled, 0);
            }
            let count = read(&mut agent, &mut buffer[filled..])?;
            if count == 0 {
                return client.write(&buffer[..filled]);
            }
            filled += count;
        }
        let Some(last_end) = memrchr(b'\n', &buffer[..filled]) else { continue };
        let lines = &buffer[..=last_end];
        let finders = if calls.expects_any() { &finders[..] } else { &finders[..2] };
        pass_lines(lines, finders, client, calls)?;
        buffer.copy_within(last_end + 1..filled, 0);
        filled -= last_end + 1;
    }
}

/// Writes whole lines to the client. `calls` first hears each line that a finder matches, and may keep it back.
fn pass_lines(
    lines: &[u8],
    finders: &[Finder<'_>],
    client: &ToClient,
    calls: &Arc<Calls>,
) -> io::Result<()> {
    let mut unwritten_from = 0;
    for line in lines_with(lines, finders) {
        let message =
            repair::message(&lines[line.clone()]).and_then(|text| serde_json::from_str(&text).ok());
        // What we say after a reply must not overtake what the agent said before it.
        client.write(&lines[unwritten_from..line.start])?;
        let is_for_client = match message {
            Some(message) => calls.hear(message),
            None => true,
        };
        unwritten_from = if is_for_client { line.start } else { line.end };
    }
    client.write(&lines[unwritten_from..])
}

/// Reads once, but tries again if a signal interrupts.
fn read(agent: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match agent.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Passes on a line whose start fills the buffer. Gives how many bytes after its end are then in the buffer.
fn finish_line(agent: &mut impl Read, buffer: &mut [u8], client: &ToClient) -> io::Result<usize> {
    let mut output = lock(&client.output);
    let mut filled = buffer.len();
    while filled > 0 {
        let end = memchr(b'\n', &buffer[..filled]).map(|end| end + 1);
        output.write_all(&buffer[..end.unwrap_or(filled)])?;
        output.flush()?;
        if let Some(end) = end {
            buffer.copy_within(end..filled, 0);
            return Ok(filled - end);
        }
        filled = read(agent, buffer)?;
    }
    Ok(0)
}

/// The lines that hold any of the finders' texts, in order.
fn lines_with(lines: &[u8], finders: &[Finder<'_>]) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for finder in finders {
        let mut from = 0;
        while let Some(offset) = finder.find(&lines[from..]) {
            let hit = from + offset;
            let start = memrchr(b'\n', &lines[..hit]).map_or(0, |newline| newline + 1);
            let end = memchr(b'\n', &lines[hit..]).map_or(lines.len(), |newline| hit + newline + 1);
            found.push(start..end);
            from = end;
        }
    }
    found.sort_by_key(|line| line.start);
    found.dedup();
    found
}
