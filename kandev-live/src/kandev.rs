//! All that was read from one Kandev.

use std::collections::{BTreeMap, BTreeSet};

use kandev_acp_model::{Capabilities, Catalogue, Quoted, Resolution};
use kandev_lint::{Checker, Finding, PolicyUsage, ProfileState, StoredProfile};
use kandev_rules::{Descriptor, Document, Path};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::StoredBoard;
use crate::board::{each_object, each_profile_owner};

/// The release that the analysis is tested against.
const KNOWN_VERSION: [u64; 3] = [0, 95, 1];

/// A Kandev's boards and profiles, as they were when they were read.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Kandev {
    /// Every workflow of every workspace.
    pub boards: Vec<StoredBoard>,
    /// By id.
    pub profiles: BTreeMap<String, StoredProfile>,
    /// What its agents offer, by family id. Only a server tells.
    pub capabilities: BTreeMap<String, Capabilities>,
    /// What could not be read or may be out of date, a line each. Show them.
    pub notes: Vec<String>,
}

impl Kandev {
    /// A checker for one board, which also knows this Kandev's profiles and agents.
    pub fn checker<'a>(&self, base: &Checker<'a>, board: &StoredBoard) -> Checker<'a> {
        let mut checker = base.clone().with_all_profiles(&self.profiles);
        for name in self.profiles.values().map(|profile| &profile.settings.agent_name) {
            // An empty list says only that this custom agent exists.
            if matches!(checker.catalogue().resolve(name), Resolution::Unknown(_))
                && checker.capabilities(name).is_none()
            {
                checker = checker.with_capabilities(name, Capabilities::default().partial());
            }
        }
        for (family, list) in &self.capabilities {
            checker = checker.with_capabilities(family, list.clone());
        }
        board.with_its_file(checker)
    }

    /// Every board with its findings, for cards that come from any board of its workspace. Findings have no lines, so the
    /// first note of each names its workspace, workflow and step.
    pub fn check(
        &self,
        base: &Checker<'_>,
        usage: &mut PolicyUsage,
    ) -> Vec<(&StoredBoard, Vec<Finding>)> {
        let mut checked = Vec::new();
        for workspace in self.workspaces() {
            let reading = workspace.read();
            let has_one_file =
                workspace.boards.windows(2).all(|two| two[0].synced_from() == two[1].synced_from());
            // The policy knows a board by the file that it is synced from, so each such file has a check of its own.
            let mut by_file = BTreeMap::new();
            for (index, &board) in workspace.boards.iter().enumerate() {
                let checker = self.checker(base, board);
                if !has_one_file {
                    // An entry with `files` must not count as used by another file's board.
                    checker.check_noting(&board.read(), usage);
                }
                let findings = by_file.entry(board.synced_from()).or_insert_with(|| {
                    if has_one_file {
                        checker.check_noting(&reading, usage)
                    } else {
                        checker.check(&reading)
                    }
                });
                checked.push((board, findings_of(board, index, findings)));
            }
        }
        checked
    }

    /// A board's text with each profile described in place of its id, to compare it with a file.
    #[doc(hidden)]
    pub fn described(&self, board: &StoredBoard) -> String {
        let mut value = board.to_value();
        each_profile_owner(&mut value, &mut |owner, id| {
            let Some(profile) =
                self.profiles.get(&id).filter(|profile| profile.state != ProfileState::Deleted)
            else {
                return;
            };
            (owner["agent_profile"], owner["agent_profile_id"]) =
                (as_exported(&profile.settings), json!(""));
        });
        value.to_string()
    }

    /// A file's text with each profile as this Kandev has it, to compare it with a board. Versions 1 and 2 don't show a
    /// profile's options. Of several that fit, one that is in use is taken.
    #[doc(hidden)]
    pub fn completed(&self, document: &Document) -> String {
        let enabled =
            self.profiles.values().filter(|profile| profile.state == ProfileState::Enabled);
        let (profiles, mut value) =
            (Vec::from_iter(self.profiles_in_use().chain(enabled)), json!(document));
        each_object(&mut value, &mut |owner| {
            let Ok(mut wanted) = Descriptor::deserialize(&owner["agent_profile"]) else { return };
            wanted.agent_name = Catalogue::builtin().family_id(&wanted.agent_name).to_owned();
            if let Some(profile) =
                profiles.iter().find(|candidate| wanted.matches(&candidate.settings))
            {
                owner["agent_profile"] = as_exported(&profile.settings);
            }
        });
        value.to_string()
    }

    /// The profiles that its boards name.
    pub(crate) fn profiles_in_use(&self) -> impl Iterator<Item = &StoredProfile> {
        let ids = BTreeSet::from_iter(self.boards.iter().flat_map(StoredBoard::profile_ids));
        ids.into_iter()
            .filter_map(|id| self.profiles.get(&id))
            .filter(|profile| profile.state != ProfileState::Deleted)
    }

    #[cfg_attr(
        not(any(feature = "server", feature = "database")),
        expect(dead_code, reason = "nothing reads a Kandev")
    )]
    pub(crate) fn note_version(&mut self, version: &str) {
        let numbers = version
            .trim_start_matches('v')
            .split(['.', '-', '+'])
            .map_while(|part| part.parse().ok());
        if Vec::<u64>::from_iter(numbers.take(3))[..] > KNOWN_VERSION[..] {
            let known = KNOWN_VERSION.map(|number| number.to_string()).join(".");
            self.notes.push(format!(
                "this Kandev is {}, newer than the {known} that these answers are tested against",
                Quoted(version)
            ));
        }
    }
}

/// A profile with its agent's display name, since an import drops one that is named otherwise.
fn as_exported(settings: &Descriptor) -> Value {
    let mut exported = json!(settings);
    if let Resolution::Known(family) = Catalogue::builtin().resolve(&settings.agent_name)
        && !family.display_name.is_empty()
    {
        exported["agent_name"] = json!(family.display_name);
    }
    exported
}

/// The findings of a workspace that are about its board with this index, or about all its boards.
fn findings_of(board: &StoredBoard, index: usize, findings: &[Finding]) -> Vec<Finding> {
    let workflows = Path::default().key("workflows");
    let board_path = workflows.clone().index(index);
    let mut of_board = Vec::new();
    for finding in findings {
        let path = match finding.path.within(&board_path) {
            Some(path) => path,
            None if finding.path.starts_with(&workflows) => continue,
            None => finding.path.clone(),
        };
        let mut place =
            format!("in workspace {}, workflow {}", Quoted(&board.workspace), Quoted(&board.name));
        if let Some(step) = &finding.step {
            place += &format!(", step {}", Quoted(step));
        }
        let mut finding = finding.clone();
        finding.path = path;
        finding.notes.insert(0, place);
        of_board.push(finding);
    }
    of_board
}
