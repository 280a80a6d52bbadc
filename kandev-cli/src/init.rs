//! `kandev-workflow init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use kandev_lint::{Checker, StarterPolicy};
use kandev_rules::Document;

use crate::error::{Error, Exit, tell};
use crate::live::Address;
use crate::output::Output;
use crate::policies::{FILE_NAME, Policies};
use crate::{prefix, sources};

/// A Kandev's policy goes into the current folder. The guard's line is printed even if that has a policy already.
pub fn execute(path: &Path, output: &mut Output) -> Result<Exit, Error> {
    let address = Address::of(path);
    let folder = if address.is_some() { Path::new(".") } else { path };
    let policy_path = folder.join(FILE_NAME);
    let sources = match &address {
        Some(address) => {
            let (_, kandev) = address.read()?;
            prefix::print(&kandev, &policy_path, output)?;
            output.flush()?;
            sources::of_workspaces(&kandev, &Checker::default())
        }
        None => sources::read(path, &mut Policies::none())?,
    };
    let mut policy = StarterPolicy::default();
    let mut workflows = 0;
    for source in &sources {
        if let Some(document) = Document::read_bytes(&source.bytes).document() {
            policy.add(document, &source.checker);
            workflows += document.workflows().len();
        }
    }

    let file = policy_path.strip_prefix(".").unwrap_or(&policy_path).display().to_string();
    match File::create_new(&policy_path).and_then(|mut new| new.write_all(policy.text().as_bytes()))
    {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            return Err(Error::Declined { file, why: "it exists already".to_owned() });
        }
        Err(cause) => return Err(Error::Save { file, cause }),
        Ok(()) => {}
    }
    let (count, kind) = match address {
        Some(_) => (workflows, "stored workflow"),
        None => (sources.len(), "workflow file"),
    };
    let plural = if count == 1 { "" } else { "s" };
    tell(&format!("wrote {file} for {count} {kind}{plural}; say there what reviews must run on"));
    Ok(Exit::Success)
}
