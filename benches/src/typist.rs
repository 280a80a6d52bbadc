//! A language server with one open workflow, and somebody who types in it.

use std::error::Error;
use std::io;

use kandev_lsp::lsp_server::{Message, Notification};
use kandev_lsp::{FileSetup, LanguageServer};
use kandev_rules::Document;
use serde_json::json;

/// Adds a space to the first line, and takes it away again.
#[derive(Debug)]
pub struct Typist {
    server: LanguageServer,
    text: String,
    /// The two edits, as they come over the wire.
    edits: [Vec<u8>; 2],
}

impl Typist {
    /// Opens the workload of this many steps, as YAML.
    pub fn new(steps: usize) -> Result<Self, Box<dyn Error>> {
        let text = crate::workflow(steps, 0).to_string().parse::<Document>()?.to_yaml()?;
        let (mut server, uri) =
            (LanguageServer::new(|_| FileSetup::default()), "file:///boards/board.yml");
        let opened =
            json!({"textDocument": {"uri": uri, "languageId": "yaml", "version": 1, "text": text}});
        server.handle(Notification::new("textDocument/didOpen".to_owned(), opened).into());
        let (mut edits, end) = ([Vec::new(), Vec::new()], text.find('\n').unwrap_or(0));
        for (bytes, (removed, typed)) in edits.iter_mut().zip([(0, " "), (1, "")]) {
            let range = json!({"start": {"line": 0, "character": end}, "end": {"line": 0, "character": end + removed}});
            let change = json!({"textDocument": {"uri": uri, "version": 2}, "contentChanges": [{"range": range, "text": typed}]});
            Message::from(Notification::new("textDocument/didChange".to_owned(), change))
                .write(bytes)?;
        }
        Ok(Self { server, text, edits })
    }

    /// The text that was opened.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Makes one edit, and gives the length of what the server writes.
    pub fn edit(&mut self) -> io::Result<usize> {
        let mut written = Vec::new();
        Message::read(&mut &self.edits[0][..])?.and_then(|message| self.server.handle(message));
        self.edits.swap(0, 1);
        self.server.diagnose().iter().try_for_each(|message| message.write(&mut written))?;
        Ok(written.len())
    }
}
