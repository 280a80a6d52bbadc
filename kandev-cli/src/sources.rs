//! The workflow documents that a path stands for, each with its checker.

use std::path::Path;

use kandev_lint::Checker;
use kandev_live::{Kandev, StoredBoard};
use kandev_rules::Document;

use crate::error::Error;
use crate::input::{self, Origin};
use crate::live::Address;
use crate::policies::Policies;

pub struct Source {
    /// For messages.
    pub name: String,
    /// The source's path from the folder that was searched, or its workspace; empty for a file that was named.
    pub place: String,
    pub bytes: Vec<u8>,
    pub checker: Checker<'static>,
}

/// A file, the workflow files under a folder, or a Kandev's workspaces.
pub fn read(path: &Path, policies: &mut Policies) -> Result<Vec<Source>, Error> {
    if let Some(address) = Address::of(path) {
        let base = policies.kandev_checker(&address)?;
        return Ok(of_workspaces(&address.read()?.1, &base));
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

/// What to call a path in a message. A Kandev's address may hold a password.
pub fn name(path: &Path) -> String {
    match Address::of(path) {
        Some(_) => "that Kandev".to_owned(),
        None => path.display().to_string(),
    }
}

/// Makes one document for each workspace, since cards come from any of its boards. A board with errors is a document of
/// its own, so that the others can still be shown.
pub fn of_workspaces(kandev: &Kandev, base: &Checker<'static>) -> Vec<Source> {
    let mut sources = of_kandev(kandev, base, |board| (!board.is_valid()).then(|| board.text()));
    for mut workspace in kandev.workspaces() {
        workspace.boards.retain(|board| board.is_valid());
        let Some(first) = workspace.boards.first() else { continue };
        let mut checker = kandev.checker(base, first);
        // The policy's `files` can be matched only if one file holds all the boards.
        if workspace.boards.iter().any(|board| board.synced_from() != first.synced_from()) {
            checker = checker.for_file("");
        }
        sources.push(Source {
            name: workspace.name.to_owned(),
            place: workspace.name.to_owned(),
            bytes: workspace.text().into_bytes(),
            checker,
        });
    }
    sources
}

/// Each board as `text` gives it, or left out.
pub fn of_kandev(
    kandev: &Kandev,
    base: &Checker<'static>,
    text: impl Fn(&StoredBoard) -> Option<String>,
) -> Vec<Source> {
    let source = |board: &StoredBoard| {
        let (name, place) =
            (format!("{} / {}", board.workspace, board.name), board.workspace.clone());
        Some(Source {
            name,
            place,
            bytes: text(board)?.into_bytes(),
            checker: kandev.checker(base, board),
        })
    };
    kandev.boards.iter().filter_map(source).collect()
}
