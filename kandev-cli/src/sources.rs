//! The workflow documents that a path stands for, each with its checker.

use std::path::Path;

use kandev_lint::Checker;
use kandev_live::{Board, Kandev};
use kandev_rules::Document;

use crate::error::Error;
use crate::input::{self, Origin};
use crate::live::{self, Address};
use crate::policies::Policies;

pub struct Source {
    /// For messages.
    pub name: String,
    /// Its path from the folder that was searched, or its workspace; empty for a file that was named.
    pub place: String,
    pub bytes: Vec<u8>,
    pub checker: Checker<'static>,
}

/// A file, the workflow files under a folder, or a Kandev's boards.
pub fn read(path: &Path, policies: &mut Policies) -> Result<Vec<Source>, Error> {
    read_as(path, policies, |_, board| Some(board.text()))
}

/// The same, with each board of a Kandev as `text` gives it, or left out.
pub fn read_as(
    path: &Path,
    policies: &mut Policies,
    text: impl Fn(&Kandev, &Board) -> Option<String>,
) -> Result<Vec<Source>, Error> {
    if let Some(address) = Address::of(path) {
        let (base, (_, kandev)) = (policies.checker(live::policy_path())?, address.read()?);
        let source = |board: &Board| {
            let (name, place) =
                (format!("{} / {}", board.workspace, board.name), board.workspace.clone());
            Some(Source {
                name,
                place,
                bytes: text(&kandev, board)?.into_bytes(),
                checker: kandev.checker(&base, board),
            })
        };
        return Ok(kandev.boards.iter().filter_map(source).collect());
    }
    let mut sources = Vec::new();
    for found in input::files(&[path.to_owned()]) {
        let (file, origin) = found?;
        let input = input::read(&file)?;
        if origin == Origin::Named || Document::read_bytes(&input.bytes).is_workflow() {
            let place = input::with_slashes(file.strip_prefix(path).unwrap_or(&file));
            sources.push(Source {
                name: input.name,
                place,
                bytes: input.bytes,
                checker: policies.checker(&file)?,
            });
        }
    }
    Ok(sources)
}
