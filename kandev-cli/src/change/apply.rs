//! Runs an edit on whatever the command line names.

use std::path::PathBuf;

use super::edit::{Edit, Outcome};
use super::files;
use crate::args::Editing;
use crate::error::Error;
use crate::live::Address;
use crate::output::Output;
use crate::policies::Policies;

/// `paths` are files and folders, or else one server's address. A database is never written.
pub fn apply(
    edit: &dyn Edit,
    paths: &[PathBuf],
    editing: &Editing,
    output: &mut Output,
) -> Result<Outcome, Error> {
    let policies = &mut Policies::checked(&editing.checks)?;
    match paths.iter().find_map(|path| Address::of(path)) {
        None => files::apply(edit, paths, editing, policies, output),
        #[cfg(feature = "server")]
        Some(Address::Server(address)) if paths.len() == 1 => {
            super::server::apply(edit, address, editing, policies, output)
        }
        #[cfg(not(feature = "server"))]
        Some(Address::Server(_)) if paths.len() == 1 => Err(Error::NotBuiltIn("server")),
        Some(_) => Err(Error::NeedsServer),
    }
}
