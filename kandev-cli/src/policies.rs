//! Finds the `kandev-workflow.toml` that a file is under, and makes the file's checker.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use kandev_acp_model::Capabilities;
use kandev_lint::{Checker, Finding, Policy, PolicyUsage};
use kandev_rules::Document;

use crate::args::Checks;
use crate::error::Error;
use crate::input;
use crate::live::{self, Address};

pub const FILE_NAME: &str = "kandev-workflow.toml";

/// A policy in a home folder would otherwise make each check a long search.
pub const MOST_SEARCHED: usize = 50_000;

type Offered = BTreeMap<String, Capabilities>;

/// A file's time and length, if it exists.
pub type Stamp = Option<(SystemTime, u64)>;

pub fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

impl Checks {
    /// The file that a path stands for; none for standard input without a name.
    fn named<'a>(&'a self, path: &'a Path) -> Option<&'a Path> {
        if input::is_nameless(path) { self.stdin_name.as_deref() } else { Some(path) }
    }

    /// The path of the policy that a file is under. Standard input counts as in the current folder.
    fn policy_of(&self, file: &Path) -> Option<PathBuf> {
        match &self.config {
            Some(named) => Some(input::placed(named)),
            None if self.no_config => None,
            None => input::aliases(self.named(file).unwrap_or(Path::new("-")))
                .iter()
                .flat_map(|alias| alias.ancestors().skip(1))
                .map(|folder| folder.join(FILE_NAME))
                .find(|policy| policy.is_file()),
        }
    }
}

/// Reads a policy alone, without the capabilities that it names.
pub fn read_file(path: &Path) -> Result<Policy, Error> {
    input::text(path)?
        .parse()
        .map_err(|cause| Error::Policy { file: path.display().to_string(), cause })
}

/// Refuses a document that the checker's requirements with `files` would pass over. `name` is for the message.
pub fn ensure_placed(checker: &Checker<'_>, name: &str) -> Result<(), Error> {
    checker.check_file().map_err(|cause| Error::Unplaced { name: name.to_owned(), cause })
}

/// A policy, read together with the flags and its capabilities files.
pub struct Loaded {
    checks: Checks,
    path: Option<PathBuf>,
    /// For messages.
    pub name: PathBuf,
    pub text: String,
    policy: Arc<Policy>,
    /// With the flags, and without the policy.
    checker: Checker<'static>,
    /// Each file that it was made of.
    sources: Vec<(PathBuf, Stamp)>,
    pub usage: PolicyUsage,
    #[cfg_attr(
        not(feature = "lsp"),
        expect(dead_code, reason = "only the language server reloads")
    )]
    pub revision: u64,
}

impl Loaded {
    pub fn folder(&self) -> Option<&Path> {
        self.path.as_deref()?.parent()
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn has_requirements(&self) -> bool {
        self.policy.has_requirements()
    }

    pub fn checker(&self, file: &Path) -> Checker<'static> {
        let (policy, name) = self.policy_for(file);
        self.checker.clone().with_policy(policy, &name)
    }

    /// The policy, and the name by which it knows a file.
    pub fn policy_for(&self, file: &Path) -> (Arc<Policy>, String) {
        (Arc::clone(&self.policy), self.name_of(file).unwrap_or_default())
    }

    /// A file's path from the policy's folder. Where links give it several, it is the one that the policy can use,
    /// and that most requirements name.
    fn name_of(&self, file: &Path) -> Option<String> {
        let (file, folder) = (self.checks.named(file)?, self.folder()?);
        if input::is_nameless(file) {
            return None;
        }
        let relative = |alias: PathBuf| {
            input::with_slashes(&pathdiff::diff_paths(&alias, folder).unwrap_or(alias))
        };
        input::aliases(file).into_iter().map(relative).min_by_key(|name| {
            let is_refused = self.policy.check_file(name).is_err();
            (is_refused, Reverse(self.policy.count_requirements_naming(name)))
        })
    }

    /// Whether this file is the policy, or one of the capabilities files that go with it.
    fn is_made_of(&self, file: &Path) -> bool {
        let is_file =
            |(source, _): &(PathBuf, Stamp)| same_file::is_same_file(source, file).unwrap_or(false);
        self.sources.iter().any(is_file)
    }
}

/// The policies that a command has come across. Each is read once, and again when one of its files has changed.
pub struct Policies {
    checks: Checks,
    /// By absolute path; `None` is no policy.
    loaded: BTreeMap<Option<PathBuf>, Loaded>,
    piped: BTreeMap<PathBuf, Offered>,
    loads: u64,
}

impl Policies {
    pub fn new(checks: &Checks) -> Self {
        Self { checks: checks.clone(), loaded: BTreeMap::new(), piped: BTreeMap::new(), loads: 0 }
    }

    /// No file has a policy.
    pub fn none() -> Self {
        Self::new(&Checks { no_config: true, ..Checks::default() })
    }

    /// As [`Self::new`], but what the flags name must be readable now, whatever files follow.
    pub fn checked(checks: &Checks) -> Result<Self, Error> {
        let mut policies = Self::new(checks);
        policies.load(checks.config.as_deref().map(input::placed))?;
        Ok(policies)
    }

    /// The path of the policy that a file is under.
    pub fn find(&self, file: &Path) -> Option<PathBuf> {
        self.checks.policy_of(file)
    }

    /// The policy that a file is under. It is read again if it has changed.
    pub fn of(&mut self, file: &Path) -> Result<&mut Loaded, Error> {
        self.load(self.find(file))
    }

    /// The policy of a Kandev's boards: the current folder's or, for the local Kandev, else the one in its home.
    pub fn of_kandev(&mut self, address: &Address<'_>) -> Result<&mut Loaded, Error> {
        let mut policy = self.find(live::policy_path());
        if policy.is_none() && address.is_local() && !self.checks.no_config {
            policy = live::home().map(|home| home.join(FILE_NAME)).filter(|path| path.is_file());
        }
        self.load(policy)
    }

    /// The checker for a Kandev's boards, under their policy.
    pub fn kandev_checker(&mut self, address: &Address<'_>) -> Result<Checker<'static>, Error> {
        Ok(self.of_kandev(address)?.checker(live::policy_path()))
    }

    /// A file's checker, under its policy.
    pub fn checker(&mut self, file: &Path) -> Result<Checker<'static>, Error> {
        Ok(self.of(file)?.checker(file))
    }

    /// The folders of the policies that are this file, or that name it for their capabilities.
    pub fn folders_under(&mut self, file: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut policies = vec![self.find(file)];
        // Such a file may also lie beside its policy's folder.
        let lists_options =
            |offered: Offered| offered.values().any(|list| !list.options().is_empty());
        if file.is_file() && input::capabilities(file).is_ok_and(lists_options) {
            let found = input::walk(Path::new(".")).take(MOST_SEARCHED).flatten();
            policies.extend(
                found.filter(|path| path.ends_with(FILE_NAME)).map(|path| self.find(&path)),
            );
        }
        let mut folders = Vec::new();
        for policy in BTreeSet::from_iter(policies) {
            let loaded = self.load(policy)?;
            if loaded.is_made_of(file) {
                let folder = loaded.folder().map(input::shortened).unwrap_or_default();
                folders.push(if folder.as_os_str().is_empty() { ".".into() } else { folder });
            }
        }
        Ok(folders)
    }

    pub fn all(&self) -> impl Iterator<Item = (&Path, &Loaded)> {
        self.loaded.iter().filter_map(|(path, loaded)| Some((path.as_deref()?, loaded)))
    }

    /// The findings about a policy's entries that no workflow under it uses. `is_known` tells the files that are checked already.
    pub fn unused(&self, policy: &Path, is_known: impl Fn(&Path) -> bool) -> Vec<Finding> {
        let Some(loaded) = self.loaded.get(&Some(policy.to_owned())) else { return Vec::new() };
        let mut usage = loaded.usage.clone();
        let is_searched = self.complete(policy, &mut usage, is_known);
        if is_searched { loaded.checker(policy).check_policy(&usage) } else { Vec::new() }
    }

    /// Adds to `usage` what the other workflows under a policy use of it, until nothing is left unused.
    /// False if there are too many files to search.
    pub fn complete(
        &self,
        policy: &Path,
        usage: &mut PolicyUsage,
        is_known: impl Fn(&Path) -> bool,
    ) -> bool {
        let Some(loaded) = self.loaded.get(&Some(policy.to_owned())) else { return false };
        let checker = loaded.checker(policy);
        let mut is_done = checker.check_policy(usage).is_empty();
        let mut files = loaded.folder().into_iter().flat_map(input::walk).flatten().enumerate();
        while !is_done && let Some((count, other)) = files.next() {
            if count == MOST_SEARCHED {
                return false;
            }
            if input::may_be_workflow(&other)
                && !is_known(&other)
                && self.find(&other).as_deref() == Some(policy)
                && let Ok(input) = input::read(&other)
                && let reading = Document::read_bytes(&input.bytes)
                && reading.is_workflow()
            {
                loaded.checker(&other).check_noting(&reading, usage);
                is_done = checker.check_policy(usage).is_empty();
            }
        }
        true
    }

    fn load(&mut self, path: Option<PathBuf>) -> Result<&mut Loaded, Error> {
        let is_current =
            |loaded: &Loaded| loaded.sources.iter().all(|(path, then)| stamp(path) == *then);
        let loaded = match self.loaded.remove(&path).filter(is_current) {
            Some(loaded) => loaded,
            None => self.read(path.as_deref())?,
        };
        Ok(self.loaded.entry(path).or_insert(loaded))
    }

    /// A pipe can be read only once, however many policies need it.
    fn capabilities(
        &mut self,
        file: &Path,
        sources: &mut Vec<(PathBuf, Stamp)>,
    ) -> Result<Offered, Error> {
        if file.is_file() {
            sources.push((file.to_owned(), stamp(file)));
            return input::capabilities(file);
        }
        let offered = self.piped.remove(file).map_or_else(|| input::capabilities(file), Ok)?;
        Ok(self.piped.entry(file.to_owned()).or_insert(offered).clone())
    }

    fn read(&mut self, path: Option<&Path>) -> Result<Loaded, Error> {
        let mut sources = Vec::new();
        let mut name = PathBuf::new();
        let mut text = String::new();
        if let Some(path) = path {
            if path.is_file() {
                sources.push((path.to_owned(), stamp(path)));
            }
            name = input::shortened(path);
            text = input::text(&name)?;
        }
        let unreadable = |cause| Error::Policy { file: name.display().to_string(), cause };
        let policy: Policy = text.parse().map_err(unreadable)?;
        let policy_files =
            policy.capability_files().iter().map(|file| name.with_file_name("").join(file));
        let Checks { allow, host, moves, .. } = &self.checks;
        let mut checker = Checker::default();
        for &lint in allow {
            checker = checker.allowing(lint);
        }
        if let Some(host) = *host {
            checker = checker.with_host(host.into());
        }
        if let Some(moves) = *moves {
            checker = checker.with_moves(moves.into());
        }
        // The capabilities files that the flags name come last, and so win.
        for file in policy_files.chain(self.checks.capabilities.clone()) {
            for (family, list) in self.capabilities(&file, &mut sources)? {
                checker = checker.with_capabilities(&family, list);
            }
        }
        self.loads += 1;
        Ok(Loaded {
            checks: self.checks.clone(),
            path: path.map(Path::to_owned),
            name,
            text,
            policy: Arc::new(policy),
            checker,
            sources,
            usage: PolicyUsage::default(),
            revision: self.loads,
        })
    }
}
