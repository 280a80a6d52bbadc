//! A requirement whose keys make sense together.

use std::ops::Deref;

use kandev_acp_model::Catalogue;
use serde::Deserialize;

use super::keys::RequirementKeys;
use super::{Facts, Reach};

/// Why the keys of a `[[require]]` entry make no sense together.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RequirementError {
    #[error(
        "a requirement needs a key that asks for something, such as `models`, `original` or `sees`"
    )]
    AsksNothing,
    #[error("`{0}` needs a key that asks for settings, such as `models` or `original`")]
    NeedsSettings(&'static str),
    #[error("`fallback` is never tried under `enforce = false`")]
    FallbackNeverTried,
}

/// A `[[require]]` entry: what steps must run with, on every path.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schemars", schemars(into = "RequirementKeys"))]
#[serde(try_from = "RequirementKeys")]
pub(crate) struct Requirement {
    keys: RequirementKeys,
    /// Whether a prompt that breaks it is held: it asks for settings, and doesn't say `enforce = false`.
    pub(super) is_enforced: bool,
}

impl TryFrom<RequirementKeys> for Requirement {
    type Error = RequirementError;

    fn try_from(keys: RequirementKeys) -> Result<Self, RequirementError> {
        let asks_for_settings = !keys.asks(&Facts::default(), Catalogue::builtin()).is_empty();
        let has_fallback = !keys.fallback.is_empty();
        if has_fallback && keys.enforce == Some(false) {
            return Err(RequirementError::FallbackNeverTried);
        }
        if keys.enforce == Some(true) && !asks_for_settings {
            return Err(RequirementError::NeedsSettings("enforce"));
        }
        if has_fallback && !asks_for_settings {
            return Err(RequirementError::NeedsSettings("fallback"));
        }
        // These keys say where and how a requirement applies. Every other key asks for something.
        let asking_keys = RequirementKeys {
            files: None,
            workflows: None,
            steps: None,
            enforce: None,
            ..keys.clone()
        };
        if asking_keys == RequirementKeys::default() {
            return Err(RequirementError::AsksNothing);
        }
        let is_enforced = asks_for_settings && keys.enforce.unwrap_or(true);
        Ok(Self { keys, is_enforced })
    }
}

impl Deref for Requirement {
    type Target = RequirementKeys;

    fn deref(&self) -> &RequirementKeys {
        &self.keys
    }
}

impl Requirement {
    pub(crate) fn reach(&self) -> Reach<'_> {
        Reach {
            files: self.files.as_ref(),
            workflows: self.workflows.as_ref(),
            steps: self.steps.as_ref(),
        }
    }

    /// The indices of its patterns for steps, or of those that match a name. No list counts as one `*`.
    pub(crate) fn step_patterns(&self, name: Option<&str>) -> Vec<usize> {
        match (&self.steps, name) {
            (None, _) => vec![0],
            (Some(steps), None) => (0..steps.patterns().count()).collect(),
            (Some(steps), Some(name)) => steps.matching(name).collect(),
        }
    }
}
