//! A profile as a Kandev keeps it.

use std::collections::BTreeSet;

use kandev_rules::Descriptor;

/// Whether a session can be launched with a profile.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProfileState {
    /// It can.
    Enabled,
    /// A person has switched it off.
    Disabled,
    /// It is gone, though steps may still name it.
    Deleted,
}

/// One of the profiles for [`Checker::with_all_profiles`](crate::Checker::with_all_profiles).
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredProfile {
    /// What people call it.
    pub name: String,
    /// Its agent, model, options and mode.
    pub settings: Descriptor,
    /// Whether it can be used.
    pub state: ProfileState,
    /// Whether it opens a terminal (`cli_passthrough`), to which no rule applies.
    pub is_terminal: bool,
    /// What it starts on if its agent doesn't offer its model.
    pub fallback_model: Option<String>,
    /// The words that Kandev puts before its agent's command.
    pub command_prefix: String,
    /// Its other keys, which no rule can set, such as `auto_approve` and its environment. Each has a number that is equal
    /// where the values are, so that no value is kept. Empty if they are unknown.
    pub other_keys: Vec<(String, u64)>,
}

impl StoredProfile {
    /// A profile in this state.
    pub fn new(name: impl Into<String>, settings: Descriptor, state: ProfileState) -> Self {
        Self {
            name: name.into(),
            settings,
            state,
            is_terminal: false,
            fallback_model: None,
            command_prefix: String::new(),
            other_keys: Vec::new(),
        }
    }

    /// The keys that no rule can set, and in which another profile differs from it.
    #[doc(hidden)]
    pub fn keys_unlike<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let mut keys = BTreeSet::new();
        for key in self.other_keys.iter().chain(&other.other_keys) {
            if !self.other_keys.contains(key) || !other.other_keys.contains(key) {
                keys.insert(key.0.as_str());
            }
        }
        let known = [
            ("cli_passthrough", self.is_terminal == other.is_terminal),
            ("command_prefix", self.command_prefix.trim() == other.command_prefix.trim()),
            ("fallback_model", self.fallback_model == other.fallback_model),
        ];
        keys.extend(known.into_iter().filter(|(_, is_equal)| !is_equal).map(|(key, _)| key));
        keys
    }

    /// Whether `kandev-workflow guard` sees its prompts.
    #[doc(hidden)]
    pub fn is_guarded(&self) -> bool {
        let words = Vec::from_iter(
            self.command_prefix.split_whitespace().map(|word| word.trim_matches(['\'', '"'])),
        );
        let is_guard = |pair: &[&str]| {
            pair[0]
                .rsplit(['/', '\\'])
                .next()
                .is_some_and(|name| name.starts_with("kandev-workflow"))
                && pair[1] == "guard"
        };
        !self.is_terminal && words.windows(2).any(is_guard)
    }
}
