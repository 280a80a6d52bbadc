//! What a step may run with, in words. The methods leave users' text as it is.

use kandev_acp_model::{Catalogue, Printable, Resolution};
use kandev_pathflow::{Basis, RunCause, Seen};

use crate::{MayRunWith, StepOverview};

impl MayRunWith {
    /// Whether this run stands for whichever agent a person picks, unchanged.
    pub(super) fn is_any(&self) -> bool {
        self.runs_with.family.is_none() && self.profile_id.is_none()
    }

    /// Whether the agent runs just as a person picked it, with nothing changed.
    pub(crate) fn is_as_picked(&self) -> bool {
        self.is_picked && self.runs_with.model.is_none() && self.runs_with.config_options.is_empty()
    }

    pub(super) fn agent(&self, catalogue: &Catalogue) -> String {
        if let Some(id) = &self.runs_with.family {
            return match catalogue.resolve(id) {
                Resolution::Known(family) if !family.display_name.is_empty() => {
                    family.display_name.clone()
                }
                _ => id.clone(),
            };
        }
        match &self.profile_id {
            Some(id) => format!("profile {}", self.profile_name.as_ref().unwrap_or(id)),
            None => "as picked".to_owned(),
        }
    }

    /// Such as "Codex (Strong)".
    pub(super) fn agent_and_profile(&self, catalogue: &Catalogue) -> String {
        let agent = self.agent(catalogue);
        match &self.profile_name {
            Some(name) if self.runs_with.family.is_some() => format!("{agent} ({name})"),
            _ => agent,
        }
    }

    pub(super) fn options(&self) -> impl Iterator<Item = String> {
        self.runs_with.config_options.iter().map(|(id, value)| format!("{id}={value}"))
    }

    /// The mode, with an address cut down to its fragment. Copilot's modes are addresses that differ only there.
    pub(super) fn short_mode(&self) -> Option<String> {
        let mode = self.runs_with.mode.as_deref()?;
        match mode.rfind('#') {
            Some(fragment) if mode.contains("://") => Some(format!("…{}", &mode[fragment..])),
            _ => Some(mode.to_owned()),
        }
    }

    /// Such as "Codex luna, effort=max, mode plan", with at most this many options.
    pub(super) fn summary(&self, catalogue: &Catalogue, most_options: usize) -> String {
        self.after_agent(self.agent(catalogue), most_options)
    }

    /// The same with the profile's name.
    pub(super) fn summary_with_profile(
        &self,
        catalogue: &Catalogue,
        most_options: usize,
    ) -> String {
        self.after_agent(self.agent_and_profile(catalogue), most_options)
    }

    fn after_agent(&self, agent: String, most_options: usize) -> String {
        let mut parts = vec![match &self.runs_with.model {
            Some(model) => format!("{agent} {model}"),
            None => agent,
        }];
        parts.extend(self.options().take(most_options));
        if let Some(mode) = self.short_mode() {
            parts.push(format!("mode {mode}"));
        }
        parts.join(", ")
    }

    /// Equal for runs on one model: the family and the model, or the family and the profile where the model is unknown.
    pub(super) fn model_key(&self) -> [Option<&str>; 3] {
        match &self.runs_with.model {
            Some(model) => [self.runs_with.family.as_deref(), Some(model), None],
            None => [self.runs_with.family.as_deref(), None, self.profile_id.as_deref()],
        }
    }

    /// Such as "Codex luna", or only "luna".
    pub(super) fn model_words(&self, catalogue: &Catalogue, omits_agent: bool) -> String {
        match &self.runs_with.model {
            Some(model) if omits_agent => model.clone(),
            Some(model) => format!("{} {model}", self.agent(catalogue)),
            None if self.is_picked && self.runs_with.family.is_some() => {
                format!("{} as picked", self.agent(catalogue))
            }
            None => self.agent_and_profile(catalogue),
        }
    }

    /// The run's commonest cause in a few words, such as "dragged from Build".
    pub(super) fn cause_words(&self, step: &str) -> String {
        let source = self
            .source
            .as_deref()
            .filter(|&source| source != step || self.source_workflow.is_some());
        let from = source.or(self.comes_from.as_deref());
        match (self.cause, from) {
            _ if self.basis == Basis::Fallback => "the policy's fallback".to_owned(),
            _ if self.is_only_on_engine => "not on Kandev".to_owned(),
            (RunCause::FallbackModel, _) => "the profile's fallback".to_owned(),
            (RunCause::OtherWorkflow, _) => format!(
                "sent from {}",
                self.source_workflow.as_deref().unwrap_or("another workflow")
            ),
            (RunCause::OtherProfile, _) => "came with another profile".to_owned(),
            (RunCause::CreatedByAgent, _) => "created by an agent".to_owned(),
            (RunCause::PickedProfile, _) if self.is_terminal => "terminal picked".to_owned(),
            (RunCause::PickedProfile, _) => "pinned profile picked".to_owned(),
            _ if self.comes_from.is_none() => "created here".to_owned(),
            (RunCause::CreatedElsewhere, _) => {
                format!("created in {}", self.begins_in.as_deref().unwrap_or_default())
            }
            (RunCause::NotStarted | RunCause::Unprompted, _) => "not started at once".to_owned(),
            (RunCause::NoSession, _) => "created without a session".to_owned(),
            (RunCause::Drag, Some(from)) => format!("dragged from {from}"),
            (_, from) => format!("moved from {}", from.unwrap_or_default()),
        }
    }

    /// What must be so for a task in this step to run with it, each as a phrase.
    pub(super) fn conditions(&self, step: &str) -> impl Iterator<Item = String> {
        let start = match self.first_session_in.as_deref() {
            Some(name) if name == step => Some("if first started here".to_owned()),
            Some(name) => Some(format!("if first started in {name}")),
            None => self.is_unprompted.then(|| "if not started at once".to_owned()),
        };
        let mut conditions = Vec::from_iter(start);
        if self.has_picked_pin {
            conditions.push("if a pinned profile was picked".to_owned());
        }
        let cause = match self.cause {
            RunCause::CreatedByAgent => Some("if an agent created the task"),
            RunCause::OtherProfile => Some("if the task came with another profile"),
            RunCause::OtherWorkflow => Some("if the card came from another workflow"),
            RunCause::FallbackModel => Some("if the profile's model isn't offered"),
            _ => None,
        };
        if let Some(cause) = cause {
            conditions.push(cause.to_owned());
        }
        if self.only_on.is_some() {
            conditions.push("only on Kandev".to_owned());
        }
        if self.is_only_on_engine {
            conditions.push("not on Kandev".to_owned());
        }
        conditions.into_iter()
    }

    /// Such as "rule of Plan, if created in Build".
    pub(super) fn decided_by(&self, step: &StepOverview<'_>) -> String {
        let of = |what: &str, source: &Option<String>| match source.as_deref() {
            Some(source) if source != step.step || self.source_workflow.is_some() => {
                format!("{what} of {source}")
            }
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
        if let Some(workflow) = &self.source_workflow {
            text += &format!(" in {workflow}");
        }
        if self.options_source.is_some()
            && (self.basis != Basis::Set || self.options_source != self.source)
        {
            text += &format!("; options by {}", of("rule", &self.options_source));
        }
        if self.skips_rule {
            text += ", as its rule is skipped";
        }
        match self.begins_in.as_deref() {
            Some(name) if name == step.step => text += ", if created here",
            Some(name) => text += &format!(", if created in {name}"),
            None => {}
        }
        text.extend(self.conditions(step.step).map(|condition| format!(", {condition}")));
        text
    }
}

impl StepOverview<'_> {
    /// What a task from *Start task* runs with as it goes from each step to the next: one run for each agent that a
    /// person may pick. There is none for a step that such a task passes over.
    pub fn usual(&self) -> impl Iterator<Item = &MayRunWith> {
        let is_usual = |run: &&MayRunWith| {
            run.cause == RunCause::StartTask
                && !run.is_only_on_engine
                && run.basis != Basis::Fallback
        };
        self.may_run_with.iter().filter(is_usual)
    }

    /// A run for each model other than the usual ones, with what leads to it, such as "dragged from Build".
    pub fn other_models(&self) -> Vec<(&MayRunWith, String)> {
        let mut known = Vec::from_iter(self.usual().map(MayRunWith::model_key));
        let mut others = Vec::new();
        for run in &self.may_run_with {
            if !known.contains(&run.model_key()) {
                known.push(run.model_key());
                others.push((run, run.cause_words(self.step)));
            }
        }
        others
    }

    /// The runs to show a reader. Where rules name some agents, the run that stands for all other agents is left out.
    #[doc(hidden)]
    pub fn worth_showing(&self) -> impl Iterator<Item = &MayRunWith> {
        let is_changed_pick = |run: &MayRunWith| run.is_picked && run.runs_with.family.is_some();
        let has_changed_pick = self.may_run_with.iter().any(is_changed_pick);
        self.may_run_with.iter().filter(move |run| !(has_changed_pick && run.is_any()))
    }
}

/// The runs of tasks that follow the board; for a step that those pass over, its commonest.
pub(super) fn ordinary(runs: &[MayRunWith]) -> Vec<MayRunWith> {
    let rarest =
        runs.first().map_or(RunCause::BoardMove, |first| first.cause.max(RunCause::BoardMove));
    let ordinary = || runs.iter().filter(|run| run.cause <= rarest && !run.is_only_on_engine);
    // An agent that only rarer tasks have changed needs no mention beside the others.
    let goes_without_saying = |run: &MayRunWith| {
        let mut same_agent =
            ordinary().filter(|other| other.runs_with.family == run.runs_with.family);
        !run.is_any()
            && same_agent.all(MayRunWith::is_as_picked)
            && ordinary().any(MayRunWith::is_any)
    };
    ordinary().filter(|run| !goes_without_saying(run)).cloned().collect()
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
    let part = |before: &str, when: Seen, after: &str| {
        let names = sees.iter().filter(|sight| sight.when == when);
        let names = some_of(names.map(|sight| Printable(sight.step).to_string()), most);
        (!names.is_empty()).then(|| format!("{before}{names}{after}"))
    };
    if sees.iter().all(|sight| sight.when == Seen::Never) {
        return Some("no earlier step".to_owned());
    }
    let parts = [
        part("", Seen::Always, ""),
        part("", Seen::IfEntered, " (unless skipped)"),
        part("on some ways ", Seen::Sometimes, ""),
        part("not ", Seen::Never, ""),
    ];
    Some(Vec::from_iter(parts.into_iter().flatten()).join("; "))
}
