//! The one decision before a prompt: send it, wait, send settings first, or hold it. It calls nothing and stores nothing.

use kandev_acp_model::{Catalogue, Configuration, Quoted};
use serde::{Deserialize, Serialize};

use crate::{Gate, Observed, Shortfall};

/// Settings that may bring a session within the policy, in the order in which they are tried.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Remedy {
    /// The step's rule, once more.
    Rule,
    /// What the profile, the rules and people have asked for, which the agent has strayed from.
    Stored,
    /// The profile's own settings, in a step without a rule.
    Profile,
    /// A `fallback` model of the policy.
    Fallback(String),
}

/// What has been tried for one prompt. It is stored, so that asking again never sends a remedy twice.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tries {
    /// The step's name.
    pub(crate) step: String,
    /// How the agent failed the policy at first.
    pub(crate) had: String,
    pub(crate) remedies: Vec<Remedy>,
    /// Whether a remedy has sent a value that a lagging list has yet to show. The host will get an event for that.
    pub(crate) has_raised_events: bool,
    /// Whether the tries have ended in a hold.
    pub(crate) is_exhausted: bool,
}

/// The settings behind each [`Remedy`] that a session has.
pub(crate) struct Sources {
    /// `None` if the step has no rule that changes this session.
    pub(crate) rule: Option<Configuration>,
    pub(crate) stored: Configuration,
    pub(crate) profile: Configuration,
}

/// All that the decision goes by.
pub(crate) struct Situation<'a> {
    pub(crate) gate: &'a dyn Gate,
    pub(crate) catalogue: &'a Catalogue,
    /// What the agent has taken, and a list shows.
    pub(crate) confirmed: Observed,
    /// What the agent has taken, if no list shows some of it.
    pub(crate) acknowledged: Option<Observed>,
    /// The model that has answered for the selected one. Both must pass.
    pub(crate) served_by: Option<&'a str>,
    /// Whether the host's list may still catch up with what the agent has acknowledged.
    pub(crate) may_catch_up: bool,
    pub(crate) tried: &'a [Remedy],
    /// The models that this prompt has failed on.
    pub(crate) failed_on: &'a [String],
}

pub(crate) enum Decision {
    /// The prompt may go out. It breaks these requirements, which only warn.
    Pass(Vec<Shortfall>),
    /// What the agent has acknowledged would pass, and no call can help the list to show it.
    Wait(Vec<Shortfall>),
    /// The settings fail these requirements, and this remedy is the next to send.
    Try(Remedy, Vec<Shortfall>),
    /// The settings fail these requirements, and no remedy is left.
    Hold(Vec<Shortfall>),
}

/// The requirements that some settings break.
struct Shortfalls {
    /// The shortfalls that hold a prompt.
    failures: Vec<Shortfall>,
    /// The shortfalls that only warn.
    warnings: Vec<Shortfall>,
}

impl Situation<'_> {
    /// `sources` is called only for settings that fail. It gives `None` where nothing can be sent.
    pub(crate) fn decide(&self, sources: impl FnOnce() -> Option<Sources>) -> Decision {
        let Shortfalls { mut failures, mut warnings } = self.shortfalls(&self.confirmed);
        if let Some(acknowledged) = &self.acknowledged {
            let if_taken = self.shortfalls(acknowledged);
            warnings = if_taken.warnings;
            if self.gate.takes_acknowledgements() || !if_taken.failures.is_empty() {
                failures = if_taken.failures;
            } else if self.may_catch_up && !failures.is_empty() {
                return Decision::Wait(failures);
            }
        }
        if failures.is_empty() {
            return Decision::Pass(warnings);
        }
        let remedies =
            sources().map(|sources| self.remedies(&sources, &failures)).unwrap_or_default();
        match remedies.into_iter().find(|remedy| !self.tried.contains(remedy)) {
            Some(remedy) => Decision::Try(remedy, failures),
            None => Decision::Hold(failures),
        }
    }

    fn shortfalls(&self, observed: &Observed) -> Shortfalls {
        let mut shortfalls = self.gate.shortfalls(observed, self.catalogue);
        let model = observed.runs_with.model.as_deref();
        if let Some(served_by) = self.served_by
            && model == self.selected_model()
        {
            let mut as_served = observed.clone();
            as_served.runs_with.model = Some(served_by.to_owned());
            for shortfall in self.gate.shortfalls(&as_served, self.catalogue) {
                if !shortfalls.contains(&shortfall) {
                    shortfalls.push(shortfall);
                }
            }
        }
        if !self.failed_on.is_empty()
            && !model.is_some_and(|model| self.fallbacks().contains(&model))
        {
            let failed =
                Vec::from_iter(self.failed_on.iter().map(|model| Quoted(model).to_string()));
            shortfalls.push(Shortfall {
                what: "model".to_owned(),
                value: observed.runs_with.model.clone(),
                wanted: format!(
                    "another fallback after a turn that has failed on {}",
                    failed.join(" and ")
                ),
                is_certain: model.is_some(),
                is_enforced: true,
            });
        }
        let (failures, warnings) =
            shortfalls.into_iter().partition(|shortfall| shortfall.is_enforced);
        Shortfalls { failures, warnings }
    }

    fn selected_model(&self) -> Option<&str> {
        self.acknowledged.as_ref().unwrap_or(&self.confirmed).runs_with.model.as_deref()
    }

    /// The policy's fallbacks that this prompt hasn't failed on.
    fn fallbacks(&self) -> Vec<&str> {
        let mut fallbacks = self.gate.fallbacks();
        fallbacks.retain(|model| !self.failed_on.iter().any(|failed| failed == model));
        fallbacks
    }

    /// The remedies that could mend these failures, in the order to try them.
    fn remedies(&self, sources: &Sources, failures: &[Shortfall]) -> Vec<Remedy> {
        // No setting changes the agent, and the permission mode is never sent to meet a policy.
        if failures.iter().any(|failure| failure.what == "agent") {
            return Vec::new();
        }
        let mut remedies = Vec::new();
        if self.failed_on.is_empty() {
            if sources.rule.is_some() {
                remedies.push(Remedy::Rule);
            }
            // If the rule names a model, sending the rule again shows whether the agent takes it. The stored
            // settings would add nothing.
            let rule_names_model = sources.rule.as_ref().is_some_and(|rule| rule.model.is_some());
            let has_wrong_model =
                failures.iter().any(|failure| failure.what == "model" && failure.value.is_some());
            if !(rule_names_model && has_wrong_model) && self.may_pass_with(&sources.stored) {
                remedies.push(Remedy::Stored);
            }
            if sources.rule.is_none()
                && sources.profile.model.is_some()
                && self.may_pass_with(&sources.profile)
            {
                remedies.push(Remedy::Profile);
            }
        }
        if failures.iter().any(|failure| failure.what != "mode") {
            remedies.extend(
                self.fallbacks().into_iter().map(|model| Remedy::Fallback(model.to_owned())),
            );
        }
        remedies
    }

    /// False if these values are sure to fail too.
    fn may_pass_with(&self, values: &Configuration) -> bool {
        let mut observed = self.acknowledged.as_ref().unwrap_or(&self.confirmed).clone();
        observed.runs_with.model = values.model.clone().or(observed.runs_with.model);
        observed.runs_with.config_options.extend(values.config_options.clone());
        let failures = self.shortfalls(&observed).failures;
        !values.is_empty()
            && failures.iter().all(|failure| failure.value.is_none() && failure.what != "mode")
    }
}
