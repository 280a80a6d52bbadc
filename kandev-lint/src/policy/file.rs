//! Reads `kandev-workflow.toml`.

use std::str::FromStr;

use kandev_acp_model::Printable;
use kandev_rules::{Location, nearest};
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

use super::Policy;
use super::usage::EntryLocations;

/// Why a text is no [`Policy`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {}, column {}: {message}", location.line, location.column)]
#[non_exhaustive]
pub struct PolicyError {
    /// Where the mistake is.
    pub location: Location,
    /// What it is, and for a misspelling what was meant.
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entries {
    allow: Vec<Spanned<IgnoredAny>>,
    require: Vec<Spanned<IgnoredAny>>,
}

impl FromStr for Policy {
    type Err = PolicyError;

    fn from_str(text: &str) -> Result<Self, PolicyError> {
        let located = |error: toml::de::Error| PolicyError {
            location: Location::of(text, error.span().unwrap_or_default()),
            message: Printable(&with_suggestion(error.message())).to_string(),
        };
        let policy: Self = toml::from_str(text).map_err(located)?;
        let Entries { allow, require } = toml::from_str(text).map_err(located)?;
        let locate = |entry: Spanned<IgnoredAny>| Location::of(text, entry.span());
        let locations = EntryLocations {
            allowances: allow.into_iter().map(locate).collect(),
            requirements: require.into_iter().map(locate).collect(),
        };
        Ok(Self { locations, ..policy })
    }
}

/// Serde names the unknown word and then the known ones, each in backticks.
fn with_suggestion(message: &str) -> String {
    let mut words = message.split('`').skip(1).step_by(2);
    let typed = match words.next() {
        Some(typed) if message.starts_with("unknown ") => typed,
        _ => return message.to_owned(),
    };
    let what = if message.starts_with("unknown field") {
        "key"
    } else if message.contains("`warning`") {
        "severity"
    } else {
        "value"
    };
    match nearest(typed, words.clone())
        .or_else(|| words.clone().find(|known| known.starts_with(typed)))
    {
        Some(meant) => format!("there is no {what} `{typed}`; did you mean `{meant}`?"),
        None => format!(
            "there is no {what} `{typed}`; the choices are {}",
            Vec::from_iter(words).join(", ")
        ),
    }
}
