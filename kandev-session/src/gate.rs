//! What a policy and the runtime say to each other before a prompt.

use std::fmt::{self, Display, Formatter};

use kandev_acp_model::{Catalogue, Quoted, RunsWith};
use serde::{Deserialize, Serialize};

/// What one step requires, for [`Session::enforce`](crate::Session::enforce). `Policy::gate` gives one.
pub trait Gate: Send + Sync {
    /// Each way in which these settings fail.
    fn shortfalls(&self, observed: &Observed, catalogue: &Catalogue) -> Vec<Shortfall>;

    /// The models to try, in order, before a prompt is held.
    fn fallbacks(&self) -> Vec<&str>;

    /// Whether a value passes once it is acknowledged. Otherwise a list must show it too.
    fn takes_acknowledgements(&self) -> bool;
}

/// What an agent runs with, as far as it has told.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Observed {
    /// The agent, by any of its names, and its settings.
    #[serde(flatten)]
    pub runs_with: RunsWith,
    /// The model that the task started with, if that was of the same agent.
    pub original_model: Option<String>,
}

/// A way in which [`Observed`] settings fail a requirement. It displays as "model `luna`, but the policy requires
/// `opus*`".
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
pub struct Shortfall {
    /// `agent`, `model`, `mode`, or an option's id in backticks.
    pub what: String,
    /// The value that it has, if that is known.
    pub value: Option<String>,
    /// What would do, in words.
    pub wanted: String,
    /// False if it might pass with more known: the value, or the task's first model.
    pub is_certain: bool,
    /// False if the requirement has `enforce = false`, so that breaking it only warns.
    pub is_enforced: bool,
}

impl Display for Shortfall {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "{} {}", self.what, Quoted(value))?,
            None => write!(f, "an unconfirmed {}", self.what)?,
        }
        write!(f, ", but the policy requires {}", self.wanted)
    }
}

/// Words that can follow "would run with".
pub(crate) fn listed(shortfalls: &[Shortfall]) -> String {
    Vec::from_iter(shortfalls.iter().map(Shortfall::to_string)).join("; and ")
}

/// Why the policy allows no prompt.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[error("{message}")]
#[non_exhaustive]
pub struct Held {
    /// What the agent has, what is wanted, and what became of each try.
    pub message: String,
    /// How the agent's settings fail the requirements.
    pub shortfalls: Vec<Shortfall>,
    /// True if the agent has acknowledged settings that pass, and only the host's list has yet to show them. Ask again
    /// when the list has changed, which sends nothing; or with `has_waited`, if it doesn't change.
    pub can_wait: bool,
}

/// Why a host asks about one prompt again.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Retry {
    /// The last hold could be waited out, and the host has waited long enough. Its list now counts as up to date, so a
    /// value that the list doesn't show was ignored by the agent.
    pub has_waited: bool,
    /// The prompt has been sent to these models, and failed before any output or tool call. Only another fallback passes now.
    pub failed_on: Vec<String>,
}
