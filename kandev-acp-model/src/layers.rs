//! How a session's stored configurations merge.

use crate::{Configuration, Field};

/// A session's stored configurations, lowest first.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layers {
    /// The profile that the session was launched with (`agent_profile_snapshot`).
    pub profile: Configuration,
    /// What the provider last reported (`runtime_config`).
    pub runtime: Configuration,
    /// What rules and people chose (`runtime_config_overrides`).
    pub overrides: Configuration,
}

impl Layers {
    /// What to send to a new agent process once the host has applied the profile: the provider's
    /// report under the overrides, without blank values and reserved options.
    pub fn replay(&self) -> Configuration {
        let stored = self.runtime.fields().chain(self.overrides.fields());
        stored.filter(|(field, value)| !field.is_reserved() && !value.trim().is_empty()).collect()
    }

    /// The configuration that the stored layers describe. Unlike overrides, which merge by field,
    /// the provider's options replace the profile's entirely.
    pub fn effective(&self) -> Configuration {
        let mut merged = self.profile.clone();
        if !self.runtime.config_options.is_empty() {
            merged.config_options.clear();
        }
        merged.overlay(&self.runtime);
        merged.overlay(&self.overrides);
        merged.config_options.retain(|id, _| !Field::option(id).is_reserved());
        merged
    }
}
