//! Findings and boards, for people and for programs.

mod changes;
mod ci;
mod codes;
mod effects;
mod mermaid;
mod migrations;
mod sarif;
mod table;
mod text;
mod text_table;
mod words;

use serde::Serialize;

pub use changes::{changes, changes_as_markdown};
pub use ci::github;
pub use migrations::migrations;
pub use sarif::Sarif;
pub use table::table;
pub use text::{Style, text};

// For the other crates of this workspace, and not part of the API.
#[doc(hidden)]
pub use {
    changes::markdown,
    effects::effects,
    mermaid::colour,
    text::by_cause,
    text_table::TextTable,
    words::{has_seen, runs_with},
};

use crate::Finding;

/// A finding with the name of its file, as it stands in `check --format json`.
#[derive(Debug, Clone, Copy, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[doc(hidden)]
pub struct InFile<'a> {
    file: &'a str,
    #[serde(flatten)]
    finding: &'a Finding,
}

/// A finding with the name of its file, ready to serialize.
#[doc(hidden)]
pub fn in_file<'a>(finding: &'a Finding, file: &'a str) -> InFile<'a> {
    InFile { file, finding }
}
