//! What the host knows beside the workflow.

use std::collections::{BTreeMap, btree_set};
use std::sync::Arc;

use kandev_acp_model::{Capabilities, Catalogue, Configuration, Field, Probe, ProbeStatus};
use kandev_lint::{Checker, Policy};
use kandev_rules::Descriptor;
use serde::Deserialize;

use crate::draft::Draft;

/// A configured agent profile.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ProfileChoice {
    /// The id that a stored step pins.
    pub id: String,
    /// The name that people see.
    pub name: String,
    /// The profile's agent, by any name that the catalogue resolves.
    pub agent_name: String,
    /// The profile's model, for an export's descriptor.
    #[serde(default)]
    pub model: Option<String>,
    /// The profile's permission mode, for an export's descriptor.
    #[serde(default)]
    pub mode: Option<String>,
    /// The profile's options, for an export's descriptor.
    #[serde(default)]
    pub config_options: Option<BTreeMap<String, String>>,
}

impl ProfileChoice {
    /// A profile with no model, mode or options of its own.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        agent_name: impl Into<String>,
    ) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            agent_name: agent_name.into(),
            model: None,
            mode: None,
            config_options: None,
        }
    }
}

/// What one family's agent offers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Offer {
    /// The agent's models, and the options of its default model.
    pub probe: Probe,
    /// The options of other models, by model id.
    pub by_model: BTreeMap<String, Probe>,
}

/// Everything but the workflow. The default has the built-in catalogue, and no profiles.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Context {
    /// The host's agents.
    pub catalogue: Catalogue,
    /// The configured profiles. Only their families can be chosen for a rule.
    pub profiles: Vec<ProfileChoice>,
    /// By family id.
    pub offers: BTreeMap<String, Offer>,
    /// Whether every edit is refused, as for a synced workflow.
    pub is_read_only: bool,
    /// The team's policy, and the document's path from its folder.
    pub policy: Option<(Arc<Policy>, String)>,
    /// Whether the profiles' ids are made up, so that only an export, which names none, can pin them.
    pub has_stand_in_profiles: bool,
    /// Whether the offers are only examples, against which no saved value is held.
    pub has_example_offers: bool,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            catalogue: Catalogue::builtin().clone(),
            profiles: Vec::new(),
            offers: BTreeMap::new(),
            is_read_only: false,
            policy: None,
            has_stand_in_profiles: false,
            has_example_offers: false,
        }
    }
}

/// What is known of the options of one model.
pub(crate) enum Options<'a> {
    Known(&'a Capabilities),
    /// The host has not looked the options up yet.
    Pending,
    Failed(String),
}

/// Why a probe gave no list; `None` if it succeeded.
fn failure(probe: &Probe) -> Option<String> {
    let cause = match probe.status {
        ProbeStatus::Ok => return None,
        ProbeStatus::Probing => "The agent's models are still loading.",
        ProbeStatus::AuthRequired => "The agent needs a login.",
        ProbeStatus::NotInstalled => "The agent is not installed.",
        ProbeStatus::NotConfigured => "The agent is not set up.",
        _ => "The agent could not be asked for its models.",
    };
    Some(probe.error.clone().unwrap_or_else(|| cause.to_owned()))
}

impl Context {
    /// The ids of the profiles' families, in the order first seen.
    pub(crate) fn families(&self) -> Vec<&str> {
        let mut families = Vec::new();
        for profile in &self.profiles {
            let id = self.catalogue.family_id(&profile.agent_name);
            if !families.contains(&id) {
                families.push(id);
            }
        }
        families
    }

    /// The set-up behind every answer. Findings are also held to the offers.
    pub fn checker(&self) -> Checker<'_> {
        let mut checker = Checker::new(&self.catalogue);
        if !self.has_stand_in_profiles {
            for profile in &self.profiles {
                checker = checker.with_profile(&profile.id, self.descriptor(profile, Some(3)));
            }
        }
        match &self.policy {
            Some((policy, file)) => checker.with_policy(Arc::clone(policy), file),
            None => checker,
        }
    }

    /// Whether a name stands for no agent that anybody knows, as a misspelt one does.
    pub(crate) fn is_unknown_family(&self, family: &str) -> bool {
        self.catalogue.families().iter().all(|known| known.id != family)
            && !self.offers.contains_key(family)
            && !self.families().contains(&family)
    }

    /// The models that a step has named before. They stay on offer if the lists are only examples, which lack them.
    pub(crate) fn earlier_models<'a>(
        &self,
        draft: Option<&'a Draft>,
        family: &'a str,
    ) -> impl Iterator<Item = &'a str> {
        let remembered = match draft {
            Some(draft) if self.has_example_offers => draft.models.iter(),
            _ => btree_set::Iter::default(),
        };
        remembered
            .filter(move |(model_family, _)| model_family == family)
            .map(|(_, model)| model.as_str())
    }

    /// Whether the look-up of this model's options failed, although the family's models are known.
    pub(crate) fn has_failed(&self, family: &str, model: &str) -> bool {
        self.offered(family).is_ok()
            && matches!(self.options(family, Some(model)), Options::Failed(_))
    }

    /// A family's display name, or else its id.
    pub(crate) fn label<'a>(&'a self, family: &'a str) -> &'a str {
        let known = self
            .catalogue
            .families()
            .iter()
            .find(|known| known.id == family && !known.display_name.is_empty());
        known.map_or(family, |known| &known.display_name)
    }

    /// A family's models and default options, or why there are none to choose from.
    pub(crate) fn offered(&self, family: &str) -> Result<&Capabilities, String> {
        let probe = &self.offers.get(family).ok_or("No models are known for this agent.")?.probe;
        match failure(probe) {
            Some(error) => Err(error),
            None => Ok(&probe.capabilities),
        }
    }

    /// The options of a family's model, or of its default model if none is named.
    pub(crate) fn options(&self, family: &str, model: Option<&str>) -> Options<'_> {
        let default_list = match self.offered(family) {
            Ok(list) => list,
            Err(error) => return Options::Failed(error),
        };
        let (Some(offer), Some(model)) = (self.offers.get(family), model) else {
            return Options::Known(default_list);
        };
        if let Some(look_up) = offer.by_model.get(model) {
            return match failure(look_up) {
                Some(error) => Options::Failed(error),
                None => Options::Known(&look_up.capabilities),
            };
        }
        if let Some(model_list) = default_list.under(model) {
            return Options::Known(model_list);
        }
        let is_other_model = default_list
            .model()
            .is_some_and(|models| models.current_value != model && models.offers(model));
        if is_other_model && offer.probe.options_depend_on_model {
            Options::Pending
        } else {
            Options::Known(default_list)
        }
    }

    /// Whether each model has a list of options to itself, so that an option missing from that list is really gone.
    pub(crate) fn has_options_by_model(&self, family: &str) -> bool {
        if self.has_example_offers {
            return false;
        }
        let Some(offer) = self.offers.get(family) else { return false };
        let models = offer.probe.capabilities.model();
        offer.probe.options_depend_on_model
            || !offer.by_model.is_empty()
            || models
                .is_some_and(|models| models.choices.iter().any(|model| model.options.is_some()))
    }

    /// What a new `set` starts with: the agent's current model, else its first; else its first option.
    pub(crate) fn first_values(&self, family: &str) -> Result<Configuration, String> {
        let list = self.offered(family)?;
        let options = list.other_options().map(|option| Field::option(&option.id));
        for field in [Field::Model].into_iter().chain(options) {
            let Some(option) = list.get(&field) else { continue };
            if list.is_reserved(&field) {
                continue;
            }
            let current = option.choices.iter().find(|choice| choice.value == option.current_value);
            let mut current_first = current.into_iter().chain(option.choices.iter());
            if let Some(choice) = current_first.find(|choice| !choice.value.trim().is_empty()) {
                return Ok(Configuration::from_iter([(field, &choice.value)]));
            }
        }
        Err("This agent offers nothing to set.".to_owned())
    }

    /// How an export of this version names a profile. Below version 3 that leaves out its options, so two profiles
    /// that differ only in those look alike, and the editor shows the first.
    pub(crate) fn descriptor(&self, profile: &ProfileChoice, version: Option<i64>) -> Descriptor {
        let mut descriptor =
            Descriptor::new(self.label(self.catalogue.family_id(&profile.agent_name)));
        descriptor.model = profile.model.clone().unwrap_or_default();
        descriptor.mode = profile.mode.clone().unwrap_or_default();
        descriptor.config_options =
            (version >= Some(3)).then(|| profile.config_options.clone().unwrap_or_default());
        descriptor
    }
}
