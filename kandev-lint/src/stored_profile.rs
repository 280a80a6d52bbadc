//! A profile as a Kandev keeps it.

use std::collections::BTreeSet;

use kandev_rules::Descriptor;

/// Whether a session can be launched with a profile.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProfileState {
    /// A session can be launched with the profile.
    Enabled,
    /// A person has switched it off.
    Disabled,
    /// The profile is gone, though steps may still name it.
    Deleted,
}

/// A profile for [`Checker::with_all_profiles`](crate::Checker::with_all_profiles).
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredProfile {
    /// What people call it.
    pub name: String,
    /// The profile's agent, model, options and mode.
    pub settings: Descriptor,
    /// Whether it can be used.
    pub state: ProfileState,
    /// Whether it opens a terminal (`cli_passthrough`), to which no rule applies.
    pub is_terminal: bool,
    /// What it starts on if its agent doesn't offer its model.
    pub fallback_model: Option<String>,
    /// The words that Kandev puts before its agent's command.
    pub command_prefix: String,
    /// Whether its prefix runs the guard with a policy that is known to lack the requirements being checked. The
    /// profile then counts as unguarded.
    #[doc(hidden)]
    pub has_guard_with_other_policy: bool,
    /// The profile's other keys, which no rule can set, such as `auto_approve` and its environment. Each has a number
    /// that is equal where the values are, so that no value is kept. Empty if they are unknown.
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
            has_guard_with_other_policy: false,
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

    /// Whether `kandev-workflow guard` sees its prompts, and is not known to read another policy.
    #[doc(hidden)]
    pub fn is_guarded(&self) -> bool {
        self.guard_arguments().is_some() && !self.has_guard_with_other_policy
    }

    /// The words after `kandev-workflow guard` in its prefix, up to `--`. `None` if the guard doesn't see its prompts.
    #[doc(hidden)]
    pub fn guard_arguments(&self) -> Option<Vec<String>> {
        if self.is_terminal {
            return None;
        }
        let words = shlex::split(&self.command_prefix)?;
        let is_our_program = |path: &str| {
            let file_name = path.rsplit(['/', '\\']).next().unwrap_or(path);
            file_name.starts_with("kandev-workflow")
        };
        let start =
            words.windows(2).position(|pair| is_our_program(&pair[0]) && pair[1] == "guard")?;
        Some(words.into_iter().skip(start + 2).take_while(|word| word != "--").collect())
    }
}
