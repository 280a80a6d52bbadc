//! Patterns for names, and for files.

use serde::Deserialize;
use wildmatch::WildMatch;

/// Only `*` and `?` are special, since ids hold slashes and brackets.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "String")]
pub(crate) struct Glob(String, WildMatch);

impl From<String> for Glob {
    fn from(pattern: String) -> Self {
        let matcher = WildMatch::new(&pattern);
        Self(pattern, matcher)
    }
}

impl Glob {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn any(globs: &[Self], name: &str) -> bool {
        globs.iter().any(|glob| glob.1.matches(name))
    }
}

/// As in Git, a pattern without a slash names a file or folder at any depth, and a folder all below it.
pub(super) fn names_file(pattern: &str, file: &str) -> bool {
    let pattern = pattern.trim_end_matches('/');
    let anchored = pattern.trim_start_matches("./").trim_start_matches('/');
    let depth = if pattern.contains('/') { "" } else { "**/" };
    ["", "/**"].iter().any(|below| fast_glob::glob_match(format!("{depth}{anchored}{below}"), file))
}
