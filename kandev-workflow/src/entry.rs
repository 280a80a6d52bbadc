//! What the engine's calls give back.

use kandev_acp_model::{Capabilities, Configuration, Field, RunsWith};
use kandev_session::{Draft, Held, Outcome, Tokens, Usage, Warning};
use serde::Serialize;

/// How a step got its session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Arrival {
    /// The session is new.
    Created,
    /// The task was in the session already.
    Kept,
    /// The task has returned to an earlier session.
    Reused,
}

/// What entering a step did.
#[derive(Debug, Clone)]
#[must_use = "the host shows the entry's warning"]
#[non_exhaustive]
pub struct Entry {
    /// The session's number among its task's, from 1 as they were created.
    pub session: usize,
    /// Whether the session is the task's original, which rules configure.
    pub is_original: bool,
    /// Whether the session was created, kept or reused.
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
    /// The agent's last option list.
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
        let values = without_mode(self.known.clone(), self.list.as_ref());
        RunsWith::new(self.family.as_deref(), values, self.mode.as_deref())
    }
}

/// What a session runs with while its agent is running.
pub(crate) fn runs_with(draft: &Draft<'_>) -> RunsWith {
    let known = draft.record().last_known().cloned().unwrap_or_default();
    RunsWith::new(draft.family(), without_mode(known, draft.list()), draft.named_mode())
}

/// Some agents list their permission mode as an option. [`RunsWith`] has a field of its own for the mode.
fn without_mode(mut values: Configuration, list: Option<&Capabilities>) -> Configuration {
    for option in list.map(Capabilities::options).unwrap_or_default() {
        if option.is_mode() {
            values.remove(&Field::option(&option.id));
        }
    }
    values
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
