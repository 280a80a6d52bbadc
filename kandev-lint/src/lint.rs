//! The kinds of finding that Kandev's import would accept.

use std::str::FromStr;

use kandev_acp_model::Quoted;
use kandev_rules::{Code, Severity, nearest};
use serde::{Deserialize, Deserializer};

/// A kind of finding that [`Checker::allowing`](crate::Checker::allowing) can silence. It is parsed
/// from its code. Kandev's errors can't be silenced, even those that share a code with a warning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lint {
    pub(crate) code: &'static str,
    pub(crate) severity: Severity,
}

const fn warning(code: &'static str) -> Lint {
    Lint { code, severity: Severity::Warning }
}

const fn note(code: &'static str) -> Lint {
    Lint { code, severity: Severity::Note }
}

pub(crate) const CARRY_FORWARD: Lint = warning("carry-forward");
pub(crate) const CARRY_ON_BOARD: Lint = note("carry-on-board");
pub(crate) const CARRY_ON_DRAG: Lint = note("carry-on-drag");
pub(crate) const SKIPPED_AT_CREATION: Lint = warning("skipped-at-creation");
pub(crate) const RESTORE_MISSES: Lint = warning("restore-misses");
pub(crate) const RESTORE_IF_UNPROMPTED: Lint = note("restore-if-unprompted");
pub(crate) const STALE_OPTION: Lint = warning("stale-option");
pub(crate) const LATER_VERSION: Lint = note("later-version");
pub(crate) const PARTIAL_CARRY: Lint = note("partial-carry");
pub(crate) const UNKNOWN_AGENT: Lint = warning("unknown-agent");
pub(crate) const FAMILY_CONFLICT: Lint = warning("family-conflict");
pub(crate) const UNKNOWN_KEY: Lint = warning("unknown-key");
pub(crate) const RESERVED_OPTION: Lint = warning("reserved-option");
pub(crate) const UNKNOWN_MODEL: Lint = warning("unknown-model");
pub(crate) const UNKNOWN_OPTION: Lint = warning("unknown-option");
pub(crate) const UNKNOWN_VALUE: Lint = warning("unknown-value");
pub(crate) const RULE_AFTER_PROFILE_SWITCH: Lint = warning("rule-after-profile-switch");
pub(crate) const RULE_SKIPPED: Lint = warning("rule-skipped");
pub(crate) const RULE_NEVER_RUNS: Lint = warning("rule-never-runs");
pub(crate) const TARGET_FINISHED: Lint = warning("target-finished");
pub(crate) const EXPORT_TOO_LARGE: Lint = warning("export-too-large");
pub(crate) const SPLIT_CONVERSATION: Lint = note("split-conversation");
pub(crate) const REPEATED_STEP_NAME: Lint = note("repeated-step-name");
pub(crate) const UNMET_REQUIREMENT: Lint =
    Lint { code: "unmet-requirement", severity: Severity::Error };
pub(crate) const WEAK_ORIGINAL: Lint = warning("weak-original");
pub(crate) const UNCHECKED_REQUIREMENT: Lint = warning("unchecked-requirement");
pub(crate) const UNUSED_REQUIREMENT: Lint = warning("unused-requirement");
pub(crate) const UNUSED_ALLOW: Lint = warning("unused-allow");

/// The kinds that only the released Kandev gives cause for.
pub(crate) const KANDEV_ONLY: [Lint; 4] =
    [SKIPPED_AT_CREATION, RESTORE_MISSES, RESTORE_IF_UNPROMPTED, STALE_OPTION];

impl Lint {
    /// Every kind, those that reading a document can warn of included.
    pub const ALL: &[Self] = &[
        CARRY_FORWARD,
        CARRY_ON_BOARD,
        PARTIAL_CARRY,
        UNKNOWN_AGENT,
        FAMILY_CONFLICT,
        UNKNOWN_KEY,
        RESERVED_OPTION,
        UNKNOWN_MODEL,
        UNKNOWN_OPTION,
        UNKNOWN_VALUE,
        RULE_AFTER_PROFILE_SWITCH,
        RULE_SKIPPED,
        RULE_NEVER_RUNS,
        warning(Code::RulesWithTarget.as_str()),
        TARGET_FINISHED,
        EXPORT_TOO_LARGE,
        SPLIT_CONVERSATION,
        REPEATED_STEP_NAME,
        UNMET_REQUIREMENT,
        UNUSED_REQUIREMENT,
        UNUSED_ALLOW,
        warning(Code::DuplicatePosition.as_str()),
        warning(Code::ExtraDocument.as_str()),
        warning(Code::MissingValue.as_str()),
        warning(Code::UnknownTarget.as_str()),
        warning(Code::VersionRule.as_str()),
        warning(Code::WrongType.as_str()),
        CARRY_ON_DRAG,
        SKIPPED_AT_CREATION,
        RESTORE_MISSES,
        RESTORE_IF_UNPROMPTED,
        STALE_OPTION,
        LATER_VERSION,
        WEAK_ORIGINAL,
        UNCHECKED_REQUIREMENT,
    ];

    /// The stable code, such as `carry-forward`.
    pub fn code(self) -> &'static str {
        self.code
    }
}

/// A code that no warning or note has.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{} is not the code of a warning or note; {}", Quoted(.0), advice(.0))]
pub struct UnknownLint(String);

impl UnknownLint {
    pub(crate) fn advice(&self) -> String {
        advice(&self.0)
    }
}

fn advice(typed: &str) -> String {
    let codes = || Lint::ALL.iter().map(|lint| lint.code);
    match nearest(typed, codes()) {
        _ if Code::ALL.iter().any(|code| code.as_str() == typed) => {
            "Kandev rejects such a file, so it stays an error".to_owned()
        }
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("the choices are {}", Vec::from_iter(codes()).join(", ")),
    }
}

impl FromStr for Lint {
    type Err = UnknownLint;

    fn from_str(code: &str) -> Result<Self, UnknownLint> {
        Self::ALL
            .iter()
            .copied()
            .find(|lint| lint.code == code)
            .ok_or_else(|| UnknownLint(code.to_owned()))
    }
}

impl<'de> Deserialize<'de> for Lint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
