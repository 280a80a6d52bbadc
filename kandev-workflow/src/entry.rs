//! What the engine's calls give back.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use kandev_acp_model::{Capabilities, Configuration, Field, Printable};
use kandev_session::{Draft, Held, Outcome, Tokens, Usage, Warning};
use serde::Serialize;

/// How a step came by its session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Arrival {
    /// The session is new.
    Created,
    /// The task was in it already.
    Kept,
    /// The task has returned to it.
    Reused,
}

/// What entering a step did.
#[derive(Debug, Clone)]
#[must_use = "the host shows the entry's warning"]
#[non_exhaustive]
pub struct Entry {
    /// The session's number among its task's, from 1 as they were created.
    pub session: usize,
    /// Whether that is the task's original, which rules configure.
    pub is_original: bool,
    /// How the step came by it.
    pub arrival: Arrival,
    /// Whether the entry opened an empty conversation.
    pub is_context_fresh: bool,
    /// Whether to send the step's prompt now: Kandev would, it has not been answered yet, and the policy doesn't hold it.
    pub should_prompt: bool,
    /// Whether a turn has ended in this step already, as one may have before a crash.
    pub has_prompted: bool,
    /// The profile and the stored settings, if a conversation was opened or reopened.
    pub initialization: Option<Outcome>,
    /// The step's rule and mode. It names the task, the session and the step.
    pub outcome: Outcome,
    /// All that went wrong, to show in the conversation.
    pub warning: Option<Warning>,
    /// Why the policy allows no prompt, if the step would start one. The warning says that too.
    pub held: Option<Held>,
    pub(crate) family: Option<String>,
    /// The mode, where a profile or a step names one.
    pub(crate) mode: Option<String>,
    /// The values that the agent has listed or acknowledged.
    pub(crate) known: Configuration,
    pub(crate) list: Option<Capabilities>,
}

impl Entry {
    /// The values that the agent reports, its own permission mode included. One that a call left
    /// unknown is absent.
    pub fn reported(&self) -> Configuration {
        let older_list = self.list.as_ref().filter(|list| list.is_outdated());
        let mut values = older_list.map(Capabilities::current).unwrap_or_default();
        values.overlay(&self.known);
        values
    }

    /// What the step's prompt runs with. After a switch of model that no list followed, only the options
    /// that were set since are known.
    pub fn runs_with(&self) -> RunsWith {
        RunsWith::new(
            self.family.clone(),
            self.mode.clone(),
            self.known.clone(),
            self.list.as_ref(),
        )
    }
}

/// An agent and its settings. It displays as `codex-acp: model=luna, effort=max, mode=plan`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RunsWith {
    /// The family's id, unless the session has a profile id that the host doesn't describe.
    pub family: Option<String>,
    /// The model, if the agent has told.
    pub model: Option<String>,
    /// The permission mode; `None` where neither a profile nor a step names one.
    pub mode: Option<String>,
    /// The other options.
    pub config_options: BTreeMap<String, String>,
}

impl RunsWith {
    fn new(
        family: Option<String>,
        mode: Option<String>,
        mut known: Configuration,
        list: Option<&Capabilities>,
    ) -> Self {
        for option in list.into_iter().flat_map(Capabilities::options) {
            if option.is_mode() {
                known.remove(&Field::option(&option.id));
            }
        }
        Self { family, mode, model: known.model, config_options: known.config_options }
    }

    /// That of a session whose agent is running.
    pub(crate) fn of_draft(draft: &Draft<'_>) -> Self {
        let (family, mode) = (draft.family(), draft.named_mode());
        let known = draft.record().last_known().cloned().unwrap_or_default();
        Self::new(family.map(str::to_owned), mode.map(str::to_owned), known, draft.list())
    }
}

impl Display for RunsWith {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let family = Printable(self.family.as_deref().unwrap_or("unknown"));
        write!(f, "{family}: model={}", Printable(self.model.as_deref().unwrap_or("unknown")))?;
        let options = self.config_options.iter().map(|(id, value)| (id.as_str(), value));
        let mut rest = options.chain(self.mode.iter().map(|mode| ("mode", mode)));
        rest.try_for_each(|(id, value)| write!(f, ", {}={}", Printable(id), Printable(value)))
    }
}

/// The end of one prompt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Turn {
    /// ACP's reason, such as `end_turn`.
    pub stop_reason: String,
    /// The text of the agent's answer.
    pub text: String,
    /// The model that answered: the one that the agent reported at the turn's end, unless it named another for this turn.
    pub model: Option<String>,
    /// The context at the turn's end, and what the turn added to the cost, if the agent told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// The turn's tokens, if the agent told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
    /// What went wrong around the turn, as when the agent had to be started again for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<Warning>,
    /// The turns that this prompt has failed in before, oldest first. Each was booked, and sent again on a fallback.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_before: Vec<Turn>,
}
