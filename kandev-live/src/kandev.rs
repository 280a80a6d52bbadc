//! All that was read from one Kandev.

use std::collections::{BTreeMap, BTreeSet};

use kandev_acp_model::{Capabilities, Catalogue, Quoted, Resolution};
use kandev_lint::{Checker, Finding, ProfileState, StoredProfile, Usage};
use kandev_rules::{Descriptor, Document};
use serde::Deserialize;
use serde_json::json;

use crate::Board;
use crate::board::{each_object, each_profile_owner};

/// The release that the analysis is tested against.
const KNOWN_VERSION: [u64; 3] = [0, 95, 1];

/// A Kandev's boards and profiles, as they were when they were read.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Kandev {
    /// Every workflow of every workspace.
    pub boards: Vec<Board>,
    /// By id.
    pub profiles: BTreeMap<String, StoredProfile>,
    /// What its agents offer, by family id. Only a server tells.
    pub capabilities: BTreeMap<String, Capabilities>,
    /// What could not be read or may be out of date, a line each. Show them.
    pub notes: Vec<String>,
}

impl Kandev {
    /// A checker for one board, which also knows this Kandev's profiles and agents.
    pub fn checker<'a>(&self, base: &Checker<'a>, board: &Board) -> Checker<'a> {
        let mut checker = base.clone().with_all_profiles(&self.profiles);
        for name in self.profiles.values().map(|profile| &profile.settings.agent_name) {
            // An empty list says only that this custom agent exists.
            if matches!(checker.catalogue().resolve(name), Resolution::Unknown(_))
                && checker.capabilities(name).is_none()
            {
                checker = checker.with_capabilities(name, Capabilities::default().partial());
            }
        }
        checker = self.capabilities.iter().fold(checker, |checker, (family, list)| {
            checker.with_capabilities(family, list.clone())
        });
        board.synced_from().into_iter().fold(checker, Checker::for_file)
    }

    /// One board's findings. They have no lines, so the first note of each names its workspace, workflow and step.
    pub fn check(&self, base: &Checker<'_>, board: &Board, usage: &mut Usage) -> Vec<Finding> {
        let mut findings = self.checker(base, board).check_noting(&board.read(), usage);
        for finding in &mut findings {
            let step = finding
                .step
                .as_ref()
                .map(|name| format!(", step {}", Quoted(name)))
                .unwrap_or_default();
            finding.notes.insert(
                0,
                format!(
                    "in workspace {}, workflow {}{step}",
                    Quoted(&board.workspace),
                    Quoted(&board.name)
                ),
            );
        }
        findings
    }

    /// A board's text with each profile described in place of its id, to compare it with a file.
    pub fn described(&self, board: &Board) -> String {
        let mut value = board.to_value();
        each_profile_owner(&mut value, &mut |owner, id| {
            let Some(profile) =
                self.profiles.get(&id).filter(|own| own.state != ProfileState::Deleted)
            else {
                return;
            };
            (owner["agent_profile"], owner["agent_profile_id"]) =
                (json!(profile.settings), json!(""));
        });
        value.to_string()
    }

    /// A file's text with each profile as this Kandev has it, to compare it with a board. Versions 1 and 2 don't show a
    /// profile's options. Of several that fit, one that is in use is taken.
    pub fn completed(&self, document: &Document) -> String {
        let enabled = self.profiles.values().filter(|own| own.state == ProfileState::Enabled);
        let (profiles, mut value) =
            (Vec::from_iter(self.profiles_in_use().chain(enabled)), json!(document));
        each_object(&mut value, &mut |owner| {
            let Ok(mut wanted) = Descriptor::deserialize(&owner["agent_profile"]) else { return };
            wanted.agent_name = Catalogue::builtin().family_id(&wanted.agent_name).to_owned();
            if let Some(profile) = profiles.iter().find(|own| wanted.matches(&own.settings)) {
                owner["agent_profile"] = json!(profile.settings);
            }
        });
        value.to_string()
    }

    /// The profiles that its boards name.
    pub fn profiles_in_use(&self) -> impl Iterator<Item = &StoredProfile> {
        let ids = BTreeSet::from_iter(self.boards.iter().flat_map(Board::profile_ids));
        ids.into_iter()
            .filter_map(|id| self.profiles.get(&id))
            .filter(|own| own.state != ProfileState::Deleted)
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
