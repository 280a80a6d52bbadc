//! The one board that every advice leads to: a default profile that is strong enough, and a full `set` on each step that
//! prompts. It holds on Kandev whichever way a card comes.

use std::collections::BTreeSet;

use kandev_pathflow::{Analysis, Host};
use kandev_rules::Rule;

use crate::Checker;
use crate::finding::listed;

/// The `set` that gives a step what a restore is meant to: the settings of the workflow's default profile.
pub(crate) struct DefaultSet {
    pub(crate) rule: Rule,
    /// The options that other rules set and the profile doesn't show, as a list for a message.
    pub(crate) unknown_options: Option<String>,
}

impl Checker<'_> {
    /// The `set` that [`Self::fix`] writes in place of a family's restore. `None` if some of the default profile's values
    /// are unknown: a `set` that left an option as another step set it would lose what the restore gives back.
    #[doc(hidden)]
    pub fn advised_set(&self, analysis: &Analysis<'_>, family: &str) -> Option<Rule> {
        let set = default_set(self, analysis, family)?;
        set.unknown_options.is_none().then_some(set.rule)
    }
}

/// `None` if the default's model for this family isn't known, or if only the engine matters, whose restores never miss.
pub(crate) fn default_set(
    checker: &Checker<'_>,
    analysis: &Analysis<'_>,
    family: &str,
) -> Option<DefaultSet> {
    if checker.assumptions.host == Host::Engine {
        return None;
    }
    let default = analysis.workflow().default_profile()?;
    let settings = checker.settings_of(&default)?;
    let values = settings.values();
    if checker.catalogue.family_id(&settings.agent_name) != family || values.model.is_none() {
        return None;
    }
    let rules = || (0..analysis.board_order().len()).filter_map(|step| analysis.rule(step, family));
    // If the default has a later step's model and not the first step's, it is most likely the cheap model, and the author
    // is about to change it. Don't advise copying it then.
    let first_model = analysis
        .start_task_step()
        .and_then(|step| analysis.rule(step, family)?.operation().values()?.model.as_ref());
    let is_set_later =
        rules().any(|rule| rule.operation().values().is_some_and(|set| set.model == values.model));
    let starts_on_other_model = first_model.is_some() && first_model != values.model.as_ref();
    if starts_on_other_model && is_set_later {
        return None;
    }
    let set_options = rules()
        .filter_map(|rule| rule.operation().values())
        .flat_map(|set| set.config_options.keys());
    let unknown = BTreeSet::from_iter(
        set_options.map(String::as_str).filter(|&id| !values.config_options.contains_key(id)),
    );
    Some(DefaultSet {
        rule: Rule::set(rules().next()?.agent_name(), &values).ok()?,
        unknown_options: (!unknown.is_empty()).then(|| listed(unknown)),
    })
}

/// Whether the workflow has a default profile of this family, and each step that prompts a `set` for it.
pub(crate) fn is_recommended(checker: &Checker<'_>, analysis: &Analysis<'_>, family: &str) -> bool {
    let workflow = analysis.workflow();
    let default = workflow.default_profile();
    let agent = default
        .as_ref()
        .and_then(|profile| checker.settings_of(profile))
        .map(|settings| &settings.agent_name);
    let has_set = |step: usize| {
        analysis.rule(step, family).is_some_and(|rule| rule.operation().values().is_some())
    };
    let mut prompting = (0..workflow.steps().len())
        .filter(|&step| workflow.steps()[step].starts_prompt(true))
        .peekable();
    agent.is_some_and(|name| checker.catalogue.family_id(name) == family)
        && prompting.peek().is_some()
        && prompting.all(has_set)
}

/// The command that gives a workflow a default profile. A name that a shell would not take as one word is left to fill in.
pub(crate) fn default_command(family: Option<&str>, model: Option<&str>) -> String {
    let is_word = |name: &&str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
    };
    let family = family.filter(is_word).unwrap_or("NAME");
    let model = model.filter(is_word).unwrap_or("ID");
    format!("`kandev-workflow set FILE --default --family {family} --model {model}`")
}
