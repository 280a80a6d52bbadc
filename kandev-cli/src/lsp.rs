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

/// What the workflows beside one use of their policy. Searching for them at each key would be slow.
struct Others {
    revision: u64,
    usage: Option<PolicyUsage>,
    /// The policy's folder, unless no file there can matter.
    folder: Option<PathBuf>,
    /// Each other file there that is a workflow or may become one.
    files: Vec<(PathBuf, Stamp)>,
    looks_again_at: Instant,
}

impl Others {
    fn of(file: &Path, policies: &Policies, revision: u64, has_entries: bool) -> Self {
        let (this_file, policy, mut usage) =
            (input::placed(file), policies.find(file), PolicyUsage::default());
        let folder =
            policy.as_deref().and_then(Path::parent).filter(|_| has_entries).map(Path::to_owned);
        let mut others = Self {
            revision,
            usage: None,
            folder,
            files: Vec::new(),
            looks_again_at: Instant::now(),
        };
        others.has_news(file);
        let is_searched = policy.is_some_and(|policy| {
            policies.complete(&policy, &mut usage, |other| other == this_file)
        });
        Self { usage: is_searched.then_some(usage), ..others }
    }

    fn has_news(&mut self, file: &Path) -> bool {
        let start = Instant::now();
        if start < self.looks_again_at {
            return false;
        }
        let (this_file, found) =
            (input::placed(file), self.folder.iter().flat_map(|folder| input::walk(folder)));
        let others = found
            .flatten()
            .take(MOST_SEARCHED)
            .filter(|path| input::may_be_workflow(path) && *path != this_file);
        let files = Vec::from_iter(others.map(|path| (path.clone(), stamp(&path))));
        self.looks_again_at = Instant::now() + REST.max(start.elapsed() * RESTS_FOR_ONE_LOOK);
        std::mem::replace(&mut self.files, files) != self.files
    }
}

pub fn execute(checks: &Checks) -> Result<Exit, Error> {
    let (mut policies, hasher) = (Policies::new(checks), RandomState::new());
    let mut beside = HashMap::<PathBuf, Others>::new();
    let server = LanguageServer::new(move |path| {
        let (path, mut setting) = (path.unwrap_or(Path::new("-")), FileSetup::default());
        match policies.of(path).map(|loaded| (loaded.checker(path), loaded.revision)) {
            Ok((checker, revision)) => {
                let known = beside.remove(path).and_then(|mut cached| {
                    (cached.revision == revision && !cached.has_news(path)).then_some(cached)
                });
                let has_entries = || !checker.check_policy(&PolicyUsage::default()).is_empty();
                let others =
                    known.unwrap_or_else(|| Others::of(path, &policies, revision, has_entries()));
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
