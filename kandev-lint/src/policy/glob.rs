//! Lists of patterns for names, and for files.

use serde::Deserialize;
use wildmatch::WildMatch;

use crate::finding::listed;

/// One pattern or more. For names only `*` and `?` are special, since ids hold slashes and brackets.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct Globs(Vec<(String, WildMatch)>);

impl TryFrom<Vec<String>> for Globs {
    type Error = &'static str;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        if patterns.is_empty() {
            return Err("the list is empty, so nothing would match; fill it, or remove it");
        }
        let compiled = |pattern: String| {
            let matcher = WildMatch::new(&pattern);
            (pattern, matcher)
        };
        Ok(Self(patterns.into_iter().map(compiled).collect()))
    }
}

impl Globs {
    pub(crate) fn patterns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(pattern, _)| pattern.as_str())
    }

    /// The indices of the patterns that match a name.
    pub(crate) fn matching(&self, name: &str) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(move |&index| self.0[index].1.matches(name))
    }

    /// Such as "`opus*` or `sol`".
    pub(crate) fn either(&self) -> String {
        listed(self.patterns()).replace("`, `", "` or `")
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.matching(name).next().is_some()
    }

    /// As in Git, the last pattern that names the file decides, and `!` leaves it out.
    pub(super) fn has_file(&self, file: &str) -> bool {
        let verdict = |(pattern, _): &(String, _)| match pattern.strip_prefix('!') {
            Some(pattern) => names_file(pattern, file).then_some(false),
            None => names_file(pattern, file).then_some(true),
        };
        self.0.iter().rev().find_map(verdict).unwrap_or(false)
    }
}

/// A pattern without a slash names a file or folder at any depth, and a folder all below it.
fn names_file(pattern: &str, file: &str) -> bool {
    let pattern = pattern.trim_end_matches('/');
    let anchored = pattern.trim_start_matches("./").trim_start_matches('/');
    let depth = if pattern.contains('/') { "" } else { "**/" };
    // The matcher would read a leading `!` as negation, so both sides get the same prefix.
    let matches = |below| {
        fast_glob::glob_match(format!("top/{depth}{anchored}{below}"), format!("top/{file}"))
    };
    anchored == "." || ["", "/**"].into_iter().any(matches)
}
