//! The workflow documents that a path stands for, each with its checker.

use std::path::Path;

use kandev_lint::Checker;
use kandev_rules::Document;

use crate::error::Error;
use crate::input::{self, Origin};
use crate::policies::Policies;

pub struct Source {
    /// For messages.
    pub name: String,
    /// Its path from the folder that was searched; empty for a file that was named.
    pub place: String,
    pub bytes: Vec<u8>,
    pub checker: Checker<'static>,
}

/// A file, or the workflow files under a folder.
pub fn read(path: &Path, policies: &mut Policies) -> Result<Vec<Source>, Error> {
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
