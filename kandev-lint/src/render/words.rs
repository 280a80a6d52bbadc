//! What a step may run with, in words. The methods leave users' text as it is.

use kandev_acp_model::{Catalogue, Printable, Resolution};
use kandev_pathflow::{Basis, Seen};

use crate::{MayRunWith, StepOverview};

impl MayRunWith {
    /// Whether it is the agent that a person picks, as it is.
    pub(super) fn is_any(&self) -> bool {
        self.family.is_none() && self.profile_id.is_none()
    }

    pub(super) fn agent(&self, catalogue: &Catalogue) -> String {
        match (self.family.as_deref().map(|id| (id, catalogue.resolve(id))), &self.profile_id) {
            (Some((_, Resolution::Known(family))), _) if !family.display_name.is_empty() => {
                family.display_name.clone()
            }
            (Some((id, _)), _) => id.to_owned(),
            (None, Some(id)) => format!("profile {}", self.profile_name.as_ref().unwrap_or(id)),
            (None, None) => "as picked".to_owned(),
        }
    }

    /// Such as "Codex (Strong)".
    pub(super) fn agent_and_profile(&self, catalogue: &Catalogue) -> String {
        let profile = self.profile_name.as_ref().filter(|_| self.family.is_some());
        self.agent(catalogue) + &profile.map(|name| format!(" ({name})")).unwrap_or_default()
    }

    pub(super) fn options(&self) -> impl Iterator<Item = String> {
        let unknown = self.config_options.is_none().then(|| "unknown options".to_owned());
        self.config_options
            .iter()
            .flatten()
            .map(|(id, value)| format!("{id}={value}"))
            .chain(unknown)
    }

    /// Copilot's modes are addresses that differ only in their fragment.
    pub(super) fn short_mode(&self) -> Option<String> {
        let mode = self.mode.as_deref()?;
        Some(
            mode.rfind('#')
                .filter(|_| mode.contains("://"))
                .map_or(mode.to_owned(), |at| format!("…{}", &mode[at..])),
        )
    }

    /// Such as "Codex luna, effort=max, mode plan", with at most this many options.
    pub(super) fn summary(&self, catalogue: &Catalogue, most_options: usize) -> String {
        let agent = self.agent(catalogue);
        let agent = self.model.as_ref().map_or(agent.clone(), |model| format!("{agent} {model}"));
        let mode = self.short_mode().map(|mode| format!("mode {mode}"));
        Vec::from_iter([agent].into_iter().chain(self.options().take(most_options)).chain(mode))
            .join(", ")
    }

    /// What must be so for a task in this step to run with it, each as a phrase.
    pub(super) fn conditions(&self, step: &str) -> impl Iterator<Item = String> {
        let start = match self.first_session_in.as_deref() {
            Some(name) if name == step => Some("if first started here".to_owned()),
            Some(name) => Some(format!("if first started in {name}")),
            None => self.is_unprompted.then(|| "if not started at once".to_owned()),
        };
        let others = [
            self.has_picked_pin.then_some("if a pinned profile was picked"),
            self.only_on.map(|_| "only on Kandev"),
        ];
        start.into_iter().chain(others.into_iter().flatten().map(str::to_owned))
    }

    pub(super) fn decided_by(&self, step: &StepOverview<'_>) -> String {
        let of = |what: &str, source: &Option<String>| match source.as_deref() {
            Some(source) if source != step.step => format!("{what} of {source}"),
            _ => format!("its {what}"),
        };
        let mut text = match self.basis {
            Basis::Picked => "the person".to_owned(),
            Basis::Default => "the default".to_owned(),
            Basis::Pin => of("pin", &self.source),
            Basis::Target => of("target", &self.source),
            Basis::Restore => of("restore", &self.source),
            Basis::Fallback => "the policy's fallback".to_owned(),
            _ => of("rule", &self.source),
        };
        if self.options_source.is_some()
            && (self.basis != Basis::Set || self.options_source != self.source)
        {
            text += &format!("; options by {}", of("rule", &self.options_source));
        }
        let has_usual_way = step.may_run_with.iter().any(|own| own.begins_in.is_none());
        match self.begins_in.as_deref().filter(|_| has_usual_way || self.is_picked) {
            Some(name) if name == step.step => text += ", if created here",
            Some(name) => text += &format!(", if created in {name}"),
            None => {}
        }
        text.extend(self.conditions(step.step).map(|condition| format!(", {condition}")));
        text
    }
}

impl StepOverview<'_> {
    /// Its runs for a reader: where rules name some agents, that the others are as picked goes without saying.
    pub fn worth_showing(&self) -> impl Iterator<Item = &MayRunWith> {
        let is_changed_pick = |own: &MayRunWith| own.is_picked && own.family.is_some();
        let has_changed_pick = self.may_run_with.iter().any(is_changed_pick);
        self.may_run_with.iter().filter(move |own| !(has_changed_pick && own.is_any()))
    }
}

pub(super) fn conversations(count: usize) -> String {
    format!("{count} conversation{}", if count == 1 { "" } else { "s" })
}

/// Each thing that a step may run with, and what decided that: `("Codex luna", "rule of Plan")`. It has
/// no control characters.
pub fn runs_with(step: &StepOverview<'_>, catalogue: &Catalogue) -> Vec<(String, String)> {
    let printable = |text: String| Printable(&text).to_string();
    step.worth_showing()
        .map(|run| (printable(run.summary(catalogue, 8)), printable(run.decided_by(step))))
        .collect()
}

/// Such as "Plan, Build and 3 more".
pub(super) fn some_of(names: impl Iterator<Item = String>, most: usize) -> String {
    let names = Vec::from_iter(names);
    let shown = names[..names.len().min(most)].join(", ");
    if names.len() > most { format!("{shown} and {} more", names.len() - most) } else { shown }
}

/// What a step has seen of the steps that a task has been through, such as "Plan, Build; on some ways Test; not Review",
/// with at most so many names in each part. It has no control characters. `None` if that isn't known, or no step comes before.
pub fn has_seen(step: &StepOverview<'_>, most: usize) -> Option<String> {
    let sees = step.sees.as_ref().filter(|sees| !sees.is_empty())?;
    let part = |words: &str, kinds: &[Seen]| {
        let names = sees.iter().filter(|own| kinds.contains(&own.when));
        let names = some_of(names.map(|own| Printable(own.step).to_string()), most);
        (!names.is_empty()).then(|| format!("{words}{names}"))
    };
    if sees.iter().all(|own| own.when == Seen::Never) {
        return Some("no earlier step".to_owned());
    }
    let parts = [
        part("", &[Seen::Always]),
        part("if the task was there, ", &[Seen::IfEntered]),
        part("on some ways ", &[Seen::Sometimes]),
        part("not ", &[Seen::Never]),
    ];
    Some(Vec::from_iter(parts.into_iter().flatten()).join("; "))
}
