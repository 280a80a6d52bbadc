//! What a session is launched with.

use kandev_acp_model::{Catalogue, Configuration};
use kandev_rules::Descriptor;
use serde_json::{Value, json};

/// An agent profile, as far as it is known.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AgentProfile {
    /// The workspace's id for it.
    pub id: Option<String>,
    /// The agent family's id; `None` for a profile id that the host doesn't describe.
    pub family: Option<String>,
    /// The permission mode.
    pub mode: Option<String>,
    /// The model and options.
    pub values: Configuration,
}

impl AgentProfile {
    /// The profile that an export describes.
    #[doc(hidden)]
    pub fn described(descriptor: &Descriptor, catalogue: &Catalogue) -> Self {
        let text = |text: &str| {
            let text = text.trim();
            if text.is_empty() { None } else { Some(text.to_owned()) }
        };
        Self {
            id: None,
            family: text(catalogue.family_id(&descriptor.agent_name)),
            mode: text(&descriptor.mode),
            values: descriptor.values(),
        }
    }

    /// Whether both stand for one profile: by their ids if both have one, else by what they say.
    #[doc(hidden)]
    pub fn is_same(&self, other: &Self) -> bool {
        match (&self.id, &other.id) {
            (Some(id), Some(other_id)) => id == other_id,
            _ => {
                self.family == other.family
                    && self.mode == other.mode
                    && self.values == other.values
            }
        }
    }

    /// The JSON of Kandev's `agent_profile_snapshot`.
    pub(crate) fn to_snapshot(&self) -> Value {
        let mut snapshot = json!(self.values);
        for (key, text) in [("id", &self.id), ("agent_name", &self.family), ("mode", &self.mode)] {
            if let Some(text) = text {
                snapshot[key] = json!(text);
            }
        }
        snapshot
    }
}
