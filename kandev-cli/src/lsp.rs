//! `kandev-workflow lsp`.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kandev_lint::PolicyUsage;
use kandev_lsp::{FileSetup, LanguageServer, ServeError, serve};

use crate::args::Checks;
use crate::error::{Error, Exit};
use crate::input;
use crate::policies::{MOST_SEARCHED, Policies, Stamp, stamp};

/// The files are looked at again after this long, or, in a large folder, after so many times as long as it takes.
const REST: Duration = Duration::from_millis(300);
const RESTS_FOR_ONE_LOOK: u32 = 20;

/// What the other workflows under a file's policy use of that policy. It is kept, since searching for them at each
/// keystroke would be slow.
struct Others {
    /// The policy's revision that this was worked out for.
    revision: u64,
    /// `None` if there is no policy, or there were too many files to search.
    usage: Option<PolicyUsage>,
    /// The policy's folder, unless no file there can matter.
    folder: Option<PathBuf>,
    /// Each other file there that is a workflow or may become one.
    files: Vec<(PathBuf, Stamp)>,
    looks_again_at: Instant,
}

impl Others {
    fn of(file: &Path, policies: &Policies, revision: u64, has_entries: bool) -> Self {
        let mut others = Self {
            revision,
            usage: None,
            folder: None,
            files: Vec::new(),
            looks_again_at: Instant::now(),
        };
        let Some(policy) = policies.find(file) else { return others };
        if has_entries {
            others.folder = policy.parent().map(Path::to_owned);
        }
        others.files = others.look_at_files(file);
        let this_file = input::placed(file);
        let mut usage = PolicyUsage::default();
        if policies.complete(&policy, &mut usage, |other| other == this_file) {
            others.usage = Some(usage);
        }
        others
    }

    fn has_changed(&mut self, file: &Path) -> bool {
        Instant::now() >= self.looks_again_at && self.look_at_files(file) != self.files
    }

    fn look_at_files(&mut self, file: &Path) -> Vec<(PathBuf, Stamp)> {
        let Some(folder) = &self.folder else { return Vec::new() };
        let start = Instant::now();
        let this_file = input::placed(file);
        let mut files = Vec::new();
        for path in input::walk(folder).flatten().take(MOST_SEARCHED) {
            if input::may_be_workflow(&path) && path != this_file {
                let stamp = stamp(&path);
                files.push((path, stamp));
            }
        }
        self.looks_again_at = Instant::now() + REST.max(start.elapsed() * RESTS_FOR_ONE_LOOK);
        files
    }
}

pub fn execute(checks: &Checks) -> Result<Exit, Error> {
    let mut policies = Policies::new(checks);
    let hasher = RandomState::new();
    let mut others_by_file = HashMap::<PathBuf, Others>::new();
    let server = LanguageServer::new(move |path| {
        let path = path.unwrap_or(Path::new("-"));
        let mut setup = FileSetup::default();
        let loaded = match policies.of(path) {
            Ok(loaded) => loaded,
            Err(error) => {
                let trouble = format!("this file is checked without its policy: {error}");
                setup.revision = hasher.hash_one(&trouble);
                setup.trouble = Some(trouble);
                return setup;
            }
        };
        let revision = loaded.revision;
        setup.checker = loaded.checker(path);
        let is_current = match others_by_file.get_mut(path) {
            Some(others) => others.revision == revision && !others.has_changed(path),
            None => false,
        };
        if !is_current {
            let has_entries = !setup.checker.check_policy(&PolicyUsage::default()).is_empty();
            others_by_file
                .insert(path.to_owned(), Others::of(path, &policies, revision, has_entries));
        }
        setup.usage = others_by_file.get(path).and_then(|others| others.usage.clone());
        setup.revision = hasher.hash_one((revision, &setup.usage));
        setup
    });
    match serve(server) {
        Err(ServeError::Abrupt) => Ok(Exit::Findings),
        ended => Ok(ended.map(|()| Exit::Success)?),
    }
}
