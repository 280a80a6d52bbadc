//! `kandev-workflow lsp`.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use kandev_lint::Usage;
use kandev_lsp::{ServeError, Server, Setting, serve};

use crate::args::Checks;
use crate::error::{Error, Exit};
use crate::input;
use crate::policies::{Policies, Stamp, stamp};

/// What the workflows beside one use of their policy. Searching for them at each key would be slow.
struct Others {
    revision: u64,
    read: Vec<(PathBuf, Stamp)>,
    usage: Option<Usage>,
}

impl Others {
    fn of(file: &Path, policies: &Policies, revision: u64) -> Self {
        let (own, mut usage) = (input::placed(file), Usage::default());
        let read = policies
            .find(file)
            .and_then(|policy| policies.complete(&policy, &mut usage, |other| other == own));
        let usage = read.is_some().then_some(usage);
        let read = read.into_iter().flatten().map(|path| (path.clone(), stamp(&path))).collect();
        Self { revision, read, usage }
    }

    fn is_current(&self, revision: u64) -> bool {
        self.revision == revision && self.read.iter().all(|(path, then)| stamp(path) == *then)
    }
}

pub fn execute(checks: &Checks) -> Result<Exit, Error> {
    let (mut policies, hasher) = (Policies::new(checks), RandomState::new());
    let mut beside = HashMap::<PathBuf, Others>::new();
    let server = Server::new(move |path| {
        let (path, mut setting) = (path.unwrap_or(Path::new("-")), Setting::default());
        match policies.of(path).map(|loaded| (loaded.checker(path), loaded.revision)) {
            Ok((checker, revision)) => {
                let known = beside.remove(path).filter(|others| others.is_current(revision));
                let others = known.unwrap_or_else(|| Others::of(path, &policies, revision));
                (setting.checker, setting.usage) = (checker, others.usage.clone());
                setting.revision = hasher.hash_one((revision, &others.usage));
                beside.insert(path.to_owned(), others);
            }
            Err(error) => {
                let trouble = format!("this file is checked without its policy: {error}");
                (setting.revision, setting.trouble) = (hasher.hash_one(&trouble), Some(trouble));
            }
        }
        setting
    });
    match serve(server) {
        Err(ServeError::Abrupt) => Ok(Exit::Findings),
        ended => Ok(ended.map(|()| Exit::Success)?),
    }
}
