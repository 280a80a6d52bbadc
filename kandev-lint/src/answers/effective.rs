//! What a session really has: what its profile and its rules name, and for the rest what its agent starts with.

use std::collections::BTreeSet;

use kandev_acp_model::{Capabilities, Configuration, Field, Quoted, SelectOption};
use kandev_pathflow::Setup;
use kandev_rules::{Descriptor, Profile};

use crate::{Checker, StoredProfile};

/// The options that a rule can set under a model; `None` if the list doesn't show them.
fn options_under<'l>(list: &'l Capabilities, model: Option<&str>) -> Option<Vec<&'l SelectOption>> {
    let under_model = model.and_then(|model| list.under(model)).unwrap_or(list);
    if under_model.is_partial() {
        return None;
    }
    Some(under_model.other_options().filter(|option| !option.is_permission()).collect())
}

/// The options that a change between these models may reset: those that are not the same under every one of them.
pub(crate) fn options_that_vary(list: &Capabilities, models: &BTreeSet<String>) -> Vec<Field> {
    let lists = Vec::from_iter(models.iter().filter_map(|model| options_under(list, Some(model))));
    let mut varying = Vec::new();
    for option in lists.iter().flatten() {
        if !lists.iter().all(|options| options.contains(option)) {
            varying.push(Field::option(&option.id));
        }
    }
    varying
}

/// A session's settings, with its agent's defaults filled in. What is absent is unknown, or is an option that the model
/// doesn't have.
#[derive(Debug, Clone)]
pub(crate) struct Effective<'a> {
    family: Option<&'a str>,
    pub(crate) values: Configuration,
    pub(crate) mode: Option<String>,
    /// Whether `values` has each of the model's options.
    pub(crate) is_complete: bool,
    profile_id: Option<&'a str>,
    stored: Option<&'a StoredProfile>,
}

impl<'a> Effective<'a> {
    pub(crate) fn of_setup(checker: &'a Checker<'_>, setup: Setup<'a>) -> Self {
        let mut values = Configuration::new();
        values.model = setup.model.map(str::to_owned);
        values.config_options.clone_from(setup.config_options);
        Self::new(checker, setup.family, values, setup.mode, setup.profile_id)
    }

    pub(crate) fn of_profile(
        checker: &'a Checker<'_>,
        profile: &'a Profile,
        settings: &'a Descriptor,
    ) -> Self {
        let family = checker.catalogue.family_id(&settings.agent_name);
        let mode = settings.mode.trim();
        let mode = if mode.is_empty() { None } else { Some(mode) };
        let id = match profile {
            Profile::Id(id) => Some(id.as_str()),
            Profile::Descriptor(_) => None,
        };
        Self::new(checker, Some(family), settings.values(), mode, id)
    }

    fn new(
        checker: &'a Checker<'_>,
        family: Option<&'a str>,
        mut values: Configuration,
        mode: Option<&str>,
        profile_id: Option<&'a str>,
    ) -> Self {
        let mut mode = mode.map(str::to_owned);
        let mut is_complete = false;
        if let Some(list) = family.and_then(|family| checker.capabilities(family)) {
            values.model = values.model.or(list.value(&Field::Model).map(str::to_owned));
            if let Some(options) = options_under(list, values.model.as_deref()) {
                let named = std::mem::take(&mut values.config_options);
                for option in options {
                    let value = named.get(&option.id).unwrap_or(&option.current_value);
                    if !value.is_empty() {
                        values.config_options.insert(option.id.clone(), value.clone());
                    }
                }
                is_complete = true;
            }
            let modes = list.options().iter().find(|option| option.is_mode());
            mode = mode.or(modes.map(|modes| modes.current_value.clone()));
        }
        let stored = profile_id.and_then(|id| checker.all_profiles.as_ref()?.get(id));
        Self { family, values, mode, is_complete, profile_id, stored }
    }

    /// The first way in which these settings differ from `old`, such as "on `luna` in place of `sol`".
    /// The mode doesn't count.
    pub(crate) fn difference_from(&self, old: &Self) -> Option<String> {
        let shown = |value: Option<&str>, unknown: &str| {
            value.map_or(unknown.to_owned(), |value| Quoted(value).to_string())
        };
        // Which profile has launched the session matters only where its settings are unknown.
        let is_other_unknown_profile = old.family.is_none() && self.profile_id != old.profile_id;
        if self.family != old.family || is_other_unknown_profile {
            let new = shown(self.family.or(self.profile_id), "a person's pick");
            let old = shown(old.family.or(old.profile_id), "a person's pick");
            return Some(format!("on {new} in place of {old}"));
        }
        for (field, _) in old.values.fields().chain(self.values.fields()) {
            if self.values.get(&field) != old.values.get(&field) {
                let new = shown(self.values.get(&field), "the agent's own");
                let old = shown(old.values.get(&field), "the agent's own");
                return Some(match field {
                    Field::Model => format!("on {new} in place of {old}"),
                    Field::Option(id) => format!("with {} at {new} in place of {old}", Quoted(&id)),
                });
            }
        }
        let keys = self.stored?.keys_unlike(old.stored?);
        keys.first().map(|key| format!("with another {}", Quoted(key)))
    }
}
