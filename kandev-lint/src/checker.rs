//! The set-up that findings, answers and edits all come from.

use std::collections::BTreeMap;
use std::sync::Arc;

use kandev_acp_model::{Capabilities, Catalogue, Field, Resolution};
use kandev_pathflow::{Assumptions, Host, KnownProfile, Moves};
use kandev_rules::{Descriptor, Profile, Severity};

use crate::lint::{
    KANDEV_ONLY, RESTORE_IF_UNPROMPTED, STALE_OPTION, UNCHECKED_MODEL, UNCHECKED_REQUIREMENT,
    UNGUARDED_PROFILE, UNKNOWN_AGENT, UNKNOWN_MODEL, UNKNOWN_OPTION, UNKNOWN_VALUE,
};
use crate::{Lint, Policy, ProfileState, StoredProfile, UnplacedFile};

/// All that is known beside a document: the catalogue, stored profiles, capabilities, the policy, the host
/// and the moves. It checks, explains and edits documents.
///
/// The default knows Kandev's built-in agents, and not what they offer.
#[derive(Debug, Clone)]
pub struct Checker<'a> {
    pub(crate) catalogue: &'a Catalogue,
    /// By family id.
    pub(crate) offered: BTreeMap<String, Capabilities>,
    allowed: Vec<Lint>,
    pub(crate) policy: Arc<Policy>,
    /// The document's path, for the policy's `files`.
    pub(crate) file: String,
    pub(crate) assumptions: Assumptions,
    /// By id, if the caller has listed all of a Kandev's profiles. Any other id is then a deleted one.
    pub(crate) all_profiles: Option<Arc<BTreeMap<String, StoredProfile>>>,
    /// What the caller has chosen, whatever the policy says.
    host: Option<Host>,
    moves: Option<Moves>,
}

impl Default for Checker<'_> {
    fn default() -> Self {
        Self::new(Catalogue::builtin())
    }
}

impl<'a> Checker<'a> {
    /// A checker that resolves agent names through the host's catalogue.
    pub fn new(catalogue: &'a Catalogue) -> Self {
        Self {
            catalogue,
            offered: BTreeMap::new(),
            allowed: Vec::new(),
            policy: Arc::default(),
            file: String::new(),
            assumptions: Assumptions::default(),
            all_profiles: None,
            host: None,
            moves: None,
        }
        .settled()
    }

    /// This checker, also holding one family's rules and profiles to what its agent offers.
    #[must_use]
    pub fn with_capabilities(mut self, agent_name: &str, capabilities: Capabilities) -> Self {
        self.offered.insert(self.catalogue.family_id(agent_name).to_owned(), capabilities);
        self.settled()
    }

    /// This checker, knowing what a profile id of stored steps stands for.
    #[must_use]
    pub fn with_profile(mut self, id: impl Into<String>, profile: Descriptor) -> Self {
        self.assumptions.profiles.insert(id.into(), profile.into());
        self
    }

    /// This checker, knowing every profile of a Kandev by id. A step that names another, or one that is not
    /// enabled, gets a warning.
    #[must_use]
    pub fn with_all_profiles(mut self, profiles: &BTreeMap<String, StoredProfile>) -> Self {
        for (id, profile) in profiles {
            self.assumptions.profile_names.insert(id.clone(), profile.name.clone());
            // What Kandev runs in place of a deleted profile is unknown.
            if profile.state != ProfileState::Deleted {
                let mut known = KnownProfile::from(profile.settings.clone());
                known.is_terminal = profile.is_terminal;
                known.fallback_model =
                    profile.fallback_model.clone().filter(|model| !model.trim().is_empty());
                self.assumptions.profiles.insert(id.clone(), known);
            }
        }
        Self { all_profiles: Some(Arc::new(profiles.clone())), ..self }.settled()
    }

    /// This checker for another document under the same policy, named as in [`Self::with_policy`].
    #[must_use]
    #[doc(hidden)]
    pub fn for_file(self, file: &str) -> Self {
        Self { file: file.trim_start_matches("./").to_owned(), ..self }
    }

    /// This checker under a team's policy, for the document at `file`: a path with slashes, relative to
    /// the policy's folder. It is empty for a document that has no name.
    #[must_use]
    pub fn with_policy(self, policy: impl Into<Arc<Policy>>, file: &str) -> Self {
        Self { policy: policy.into(), ..self }.for_file(file).settled()
    }

    /// [`Policy::check_file`] for its document, unless `unchecked-requirement` is turned off. [`Self::check`] reports a
    /// failure as that finding. Call this before relying on any other answer, which would leave those requirements out.
    pub fn check_file(&self) -> Result<(), UnplacedFile> {
        match self.severity(UNCHECKED_REQUIREMENT) {
            Some(_) => self.policy.check_file(&self.file),
            None => Ok(()),
        }
    }

    /// This checker for one host or both, whatever its policy says.
    #[must_use]
    pub fn with_host(self, host: Host) -> Self {
        Self { host: Some(host), ..self }.settled()
    }

    /// This checker for these moves, whatever its policy says.
    #[must_use]
    pub fn with_moves(self, moves: Moves) -> Self {
        Self { moves: Some(moves), ..self }.settled()
    }

    /// This checker for the tasks that a person starts with this agent, or with `None` with any.
    #[must_use]
    pub fn with_family(mut self, agent_name: Option<&str>) -> Self {
        self.assumptions.family = agent_name.map(|name| self.catalogue.family_id(name).to_owned());
        self
    }

    /// Brings its assumptions up to date: from the policy, where the caller hasn't chosen, and from the agents' lists.
    fn settled(mut self) -> Self {
        let custom_agents =
            || self.policy.families.iter().chain(self.offered.keys()).cloned().collect();
        self.assumptions.custom_agents = self.severity(UNKNOWN_AGENT).map(|_| custom_agents());
        for profile in self.assumptions.profiles.values_mut() {
            let list = self.offered.get(self.catalogue.family_id(&profile.settings.agent_name));
            if list
                .and_then(|list| list.get(&Field::Model))
                .is_some_and(|models| models.offers(profile.settings.model.trim()))
            {
                profile.fallback_model = None;
            }
        }
        self.assumptions.agents.clone_from(&self.policy.agents);
        self.assumptions.host = self.host.unwrap_or(self.policy.host);
        self.assumptions.moves = self.moves.unwrap_or(self.policy.moves);
        self
    }

    /// The catalogue that it resolves names through.
    #[doc(hidden)]
    pub fn catalogue(&self) -> &'a Catalogue {
        self.catalogue
    }

    /// What it takes as given: the profiles, agents, host and moves.
    #[doc(hidden)]
    pub fn assumptions(&self) -> &Assumptions {
        &self.assumptions
    }

    /// What it knows a family's agent to offer.
    #[doc(hidden)]
    pub fn capabilities(&self, agent_name: &str) -> Option<&Capabilities> {
        self.offered.get(self.catalogue.family_id(agent_name))
    }

    /// The families outside the catalogue that its policy or capabilities name.
    #[doc(hidden)]
    pub fn custom_families(&self) -> impl Iterator<Item = &str> {
        let names = self.policy.families.iter().chain(self.offered.keys()).map(String::as_str);
        names.filter(|name| matches!(self.catalogue.resolve(name), Resolution::Unknown(_)))
    }

    /// This checker, silent about one kind of warning or note, whatever its policy says.
    #[must_use]
    pub fn allowing(mut self, lint: Lint) -> Self {
        self.allowed.push(lint);
        self.settled()
    }

    /// `None` for a kind that is never reported.
    pub(crate) fn severity(&self, lint: Lint) -> Option<Severity> {
        let is_moot = self.assumptions.host == Host::Engine && KANDEV_ONLY.contains(&lint);
        if is_moot || self.allowed.contains(&lint) { None } else { self.policy.severity(lint) }
    }

    /// Whether this run can report this kind at all. If it can't, an allowance of the kind is not called unused.
    pub(crate) fn may_report(&self, lint: Lint) -> bool {
        let needs_capabilities =
            [UNKNOWN_MODEL, UNKNOWN_OPTION, UNKNOWN_VALUE, UNCHECKED_MODEL, STALE_OPTION]
                .contains(&lint);
        self.severity(lint).is_some()
            && !(needs_capabilities && self.offered.is_empty())
            && (lint != UNGUARDED_PROFILE || self.all_profiles.is_some())
            && (lint != RESTORE_IF_UNPROMPTED || self.assumptions.moves == Moves::Any)
    }

    /// `None` for a stored profile that it doesn't know.
    pub(crate) fn settings_of<'p>(&'p self, profile: &'p Profile) -> Option<&'p Descriptor> {
        match profile {
            Profile::Descriptor(settings) => Some(settings),
            Profile::Id(id) => self.assumptions.profiles.get(id).map(|known| &known.settings),
        }
    }

    /// A profile as its Kandev has it, if that is known.
    pub(crate) fn stored(&self, profile: &Profile) -> Option<&StoredProfile> {
        let Profile::Id(id) = profile else { return None };
        self.all_profiles.as_ref()?.get(id)
    }

    /// A profile counts as enabled unless all are known.
    pub(crate) fn state_of(&self, profile: &Profile) -> ProfileState {
        match (profile, &self.all_profiles) {
            (Profile::Id(id), Some(profiles)) => {
                profiles.get(id).map_or(ProfileState::Deleted, |stored| stored.state)
            }
            _ => ProfileState::Enabled,
        }
    }

    /// Whether an import drops a profile with this agent name.
    pub(crate) fn import_drops(&self, name: &str) -> bool {
        self.assumptions.import_drops(self.catalogue, name)
    }

    /// Whether the author has declared this unknown agent name, so that it is no typo.
    pub(crate) fn is_custom(&self, family: &str) -> bool {
        self.assumptions
            .custom_agents
            .as_ref()
            .is_none_or(|agents| agents.iter().any(|agent| agent == family))
    }
}
