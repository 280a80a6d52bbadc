//! Lists of patterns for names, and for files.

use kandev_acp_model::Quoted;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::finding::listed;

/// Why a requirement's `files` can't be matched with a document's name. [`Policy::check_file`](crate::Policy::check_file) gives it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum UnplacedFile {
    /// The name is empty, or `-`.
    #[error("a requirement of the policy has `files`, but the workflow has no file name")]
    Unnamed,
    /// The name is an absolute path, or a URL.
    #[error(
        "a requirement of the policy has `files`, but the workflow's name is absolute, and not a path from the policy's folder"
    )]
    Absolute,
    /// This name leaves the policy's folder.
    #[error("a requirement of the policy has `files`, but {} is outside the policy's folder", Quoted(.0))]
    Outside(String),
}

/// A list of one or more patterns. For names only `*` and `?` are special, since ids hold slashes and brackets.
#[derive(Debug, Clone, PartialEq, Deserialize)]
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

#[cfg(feature = "schemars")]
impl schemars::JsonSchema for Globs {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Globs".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "array", "items": {"type": "string"}, "minItems": 1})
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
        let file = &parts(file).join("/");
        let verdict = |(pattern, _): &(String, _)| match pattern.strip_prefix('!') {
            Some(pattern) => names_file(pattern, file).then_some(false),
            None => names_file(pattern, file).then_some(true),
        };
        self.0.iter().rev().find_map(verdict).unwrap_or(false)
    }

    /// Fails if these patterns can't tell whether they are for the file.
    pub(super) fn check_file(&self, file: &str) -> Result<(), UnplacedFile> {
        if is_absolute(file) {
            return Err(UnplacedFile::Absolute);
        }
        if matches!(parts(file.trim())[..], [] | ["-"]) {
            return Err(UnplacedFile::Unnamed);
        }
        let levels = levels_up(file);
        if levels > 0 && !self.patterns().any(|pattern| levels_up(pattern) == levels) {
            return Err(UnplacedFile::Outside(file.to_owned()));
        }
        Ok(())
    }
}

/// On any system: `/a`, `\\host\a`, `C:\a` and `file:///a` all are.
fn is_absolute(file: &str) -> bool {
    let has_drive = matches!(file.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic());
    file.starts_with(['/', '\\']) || has_drive || file.contains(":/")
}

/// The names in a path with either kind of slash. `.` is left out, and `..` stays only at the start.
fn parts(path: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            name => parts.push(name),
        }
    }
    parts
}

/// How far above the policy's folder a path begins.
fn levels_up(path: &str) -> usize {
    parts(path).into_iter().take_while(|part| *part == "..").count()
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
