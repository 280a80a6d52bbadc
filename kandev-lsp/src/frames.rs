//! Reads the LSP client's messages. `lsp_server`'s reader gives up at the first message that isn't valid Unicode, and any
//! open YAML can hold such text.

use std::io::{self, BufRead, ErrorKind, Read};

use kandev_acp_model::without_lone_surrogates;
use lsp_server::Message;

/// The next message's bytes; `None` at the end of the input.
pub(crate) fn next(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut length = None;
    for line in input.by_ref().lines() {
        let line = line?;
        match line.split_once(':') {
            Some((name, value)) if name.eq_ignore_ascii_case("Content-Length") => {
                length = value.trim().parse().ok()
            }
            Some(_) => {}
            // A line without a colon, which is normally empty, ends the headers.
            None => {
                let length = length.ok_or_else(|| {
                    io::Error::new(ErrorKind::InvalidData, "a message has no Content-Length")
                })?;
                let mut bytes = Vec::new();
                input.take(length).read_to_end(&mut bytes)?;
                return Ok(Some(bytes));
            }
        }
    }
    Ok(None)
}

/// Parses a message; `None` if the bytes are no LSP message.
///
/// Invalid text becomes U+FFFD. A lone surrogate and U+FFFD are each one UTF-16 unit, so no column shifts.
pub(crate) fn message(bytes: &[u8]) -> Option<Message> {
    serde_json::from_str(&without_lone_surrogates(&String::from_utf8_lossy(bytes))).ok()
}
