//! The documents that the editor has open.

use std::path::PathBuf;

use gen_lsp_types::{TextDocumentContentChangeEvent as Change, Uri};
use kandev_lint::Checker;
use kandev_rules::{Document, Reading, Workflow, limits};
use percent_encoding::percent_decode_str;

use crate::text::Text;

/// Longer text is cut off. This is far enough past a document's limit that edits back below the limit still apply.
const MOST_BYTES: usize = 64 * limits::DOCUMENT_BYTES;

/// The server's copy of an open document, which may be any YAML or JSON.
pub(crate) struct OpenDocument {
    pub(crate) path: Option<PathBuf>,
    pub(crate) text: String,
    pub(crate) version: i32,
    /// Whether the text was a workflow when it could last be parsed.
    pub(crate) is_workflow: bool,
    /// Whether the published diagnostics are out of date.
    pub(crate) needs_check: bool,
    /// The [`FileSetup::revision`](crate::FileSetup::revision) of the last check.
    pub(crate) setup_revision: u64,
}

impl OpenDocument {
    pub(crate) fn new(uri: &Uri, version: i32, mut text: String) -> Self {
        cut_to_limit(&mut text);
        Self {
            path: file_path(uri.as_ref()),
            text,
            version,
            is_workflow: false,
            needs_check: true,
            setup_revision: 0,
        }
    }

    pub(crate) fn apply(&mut self, change: Change) {
        match change {
            Change::TextDocumentContentChangeWholeDocument(change) => self.text = change.text,
            Change::TextDocumentContentChangePartial(change) => {
                let old = Text::new(&self.text);
                // A range that runs backwards counts as empty.
                let start = old.offset(change.range.start.min(change.range.end));
                let end = old.offset(change.range.end);
                self.text.replace_range(start..end, &change.text);
            }
        }
        cut_to_limit(&mut self.text);
    }

    /// `None` for other YAML. A workflow stays one while a half-typed edit breaks its syntax.
    pub(crate) fn read_workflow(&self) -> Option<Reading<'_>> {
        let reading = Document::read(&self.text);
        let is_half_typed = reading.document().is_none() && !self.text.trim().is_empty();
        let is_workflow = reading.is_workflow() || (self.is_workflow && is_half_typed);
        is_workflow.then_some(reading)
    }
}

/// An open workflow file, read for one request.
pub(crate) struct OpenWorkflow<'a> {
    pub(crate) uri: &'a Uri,
    pub(crate) version: i32,
    pub(crate) checker: Checker<'static>,
    pub(crate) reading: Reading<'a>,
    pub(crate) text: Text<'a>,
}

impl OpenWorkflow<'_> {
    /// Empty while the text can't be parsed.
    pub(crate) fn workflows(&self) -> &[Workflow] {
        self.reading.document().map_or(&[], Document::workflows)
    }
}

fn cut_to_limit(text: &mut String) {
    text.truncate(text.floor_char_boundary(MOST_BYTES));
}

/// The path of a `file:` URI. A strict parser would refuse the raw spaces and brackets that some editors send.
fn file_path(uri: &str) -> Option<PathBuf> {
    let mut encoded = uri.strip_prefix("file:")?;
    if let Some(host_and_path) = encoded.strip_prefix("//") {
        encoded = host_and_path.trim_start_matches("localhost");
    }
    let path = percent_decode_str(encoded).decode_utf8().ok()?;
    if cfg!(windows) {
        // A drive letter follows the slash, as in `/C:/boards`.
        return Some(path.strip_prefix('/').unwrap_or(&path).into());
    }
    Some(path.into_owned().into())
}
