//! The kinds of finding that Kandev's import would accept.

use std::str::FromStr;

use kandev_acp_model::Quoted;
use kandev_pathflow::EdgePolicy;
use kandev_rules::{Code, Severity, nearest};
use serde::{Deserialize, Deserializer};

/// A kind of finding that [`Checker::allowing`](crate::Checker::allowing) can silence. It is parsed
/// from its code. Kandev's errors can't be silenced, even those that share a code with a warning.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lint {
    pub(crate) code: &'static str,
    pub(crate) severity: Severity,
}

/// Declares each check's constant, default severity, code, meaning and fix. The last two describe the code in SARIF.
macro_rules! lints {
    ($($name:ident = $severity:ident $code:literal: $meaning:literal, $fix:literal;)*) => {
        $(pub(crate) const $name: Lint = Lint { code: $code, severity: Severity::$severity };)*

        impl Lint {
            /// Every kind, those that reading a document can warn of included.
            pub const ALL: &[Self] = &[
                $($name,)*
                warning(Code::RulesWithTarget), warning(Code::DuplicatePosition), warning(Code::ExtraDocument),
                warning(Code::MissingValue), warning(Code::UnknownTarget), warning(Code::VersionRule), warning(Code::WrongType),
            ];

            pub(crate) fn describe(code: &str) -> Option<(&'static str, &'static str)> {
                match code {
                    $($code => Some(($meaning, $fix)),)*
                    _ => None,
                }
            }
        }
    };
}

lints! {
    CARRY_FORWARD = Warning "carry-forward": "A step may run with settings that an earlier rule changed.", "Give it a full `set`, or `keep` to accept the values; `kandev-workflow fix` adds a rule.";
    CARRY_ON_BOARD = Note "carry-on-board": "A step may run with an earlier rule's settings when tasks are moved on by hand.", "Give it a full `set`, or `keep` to accept the values.";
    CARRY_ON_DRAG = Note "carry-on-drag": "A step may run with an earlier rule's settings when a card is dragged there.", "Give it a full `set`; `kandev-workflow fix` adds a rule.";
    SKIPPED_AT_CREATION = Warning "skipped-at-creation": "Kandev applies no rule or mode in the step that a task is created in.", "Put those settings in the workflow's default profile, with `kandev-workflow set --default`.";
    RESTORE_MISSES = Warning "restore-misses": "On Kandev, a restore returns to a model that was set before the agent first started.", "Use a `set` in its place; `kandev-workflow fix` writes it where the model is known.";
    RESTORE_IF_UNPROMPTED = Note "restore-if-unprompted": "A restore misses on Kandev for a task that is not started as it is created.", "Use a `set` in place of the restore.";
    STALE_OPTION = Warning "stale-option": "On Kandev, a context reset stops the task if its model lacks a stored option value.", "Name that option in the rule that changes the model; `kandev-workflow fix` does.";
    LATER_VERSION = Note "later-version": "The released Kandev imports only versions 1 and 2.", "Use a later Kandev, or export the workflow as version 2.";
    WEAK_ORIGINAL = Warning "weak-original": "A step passes only as it runs on the task's first model, which is none of the required ones.", "Start tasks on a required model, or list that one too.";
    UNCHECKED_REQUIREMENT = Error "unchecked-requirement": "A requirement can't be checked: it names files and this document has no path, or the workflow is too large.", "Give the document a path, as with `--stdin-name`; or split the workflow.";
    TOO_MANY_PATHS = Note "too-many-paths": "The workflow is too large to check whether its rules run.", "Split it.";
    PARTIAL_CARRY = Note "partial-carry": "A `set` leaves other fields as an earlier step set them.", "Name those fields too.";
    UNKNOWN_AGENT = Warning "unknown-agent": "No known agent has this name.", "Correct it, or list a custom agent under the policy's `families`.";
    FAMILY_CONFLICT = Warning "family-conflict": "Two rules name one agent family, or a name could mean several.", "Merge the rules, or use the family's id.";
    UNKNOWN_KEY = Warning "unknown-key": "Kandev ignores this key, trigger or action, which is misplaced or close to a known name. Other unknown names are left alone, as they may be newer.", "Correct or move it.";
    RESERVED_OPTION = Warning "reserved-option": "A rule names a permission or the model among its options, where it is never sent. With capabilities, each option of category `mode` or `permissions` counts.", "Use a `set_session_mode` action, or the rule's own `model`.";
    UNKNOWN_MODEL = Warning "unknown-model": "The agent doesn't offer this model.", "Use one that is on offer, or probe the agent again.";
    UNKNOWN_OPTION = Warning "unknown-option": "The agent doesn't offer this option.", "Use one that is on offer, or probe the agent again.";
    UNKNOWN_VALUE = Warning "unknown-value": "The agent doesn't offer this value.", "Use one that is on offer, or probe the agent again.";
    UNUSABLE_PROFILE = Warning "unusable-profile": "A step or a workflow names a profile that is deleted or disabled.", "Choose another profile, or enable that one.";
    UNGUARDED_PROFILE = Note "unguarded-profile": "A profile can run a required step, and lacks the guard.", "Paste the line that `kandev-workflow init URL` prints into its Command prefix.";
    RULE_AFTER_PROFILE_SWITCH = Warning "rule-after-profile-switch": "A task may have left its original session, the only one that rules configure.", "Replace the pin before it with a `set`, or pin this step too.";
    PIN_OVERRIDDEN = Warning "pin-overridden": "A pinned step runs on another model, which an earlier rule set in the session of that profile.", "Turn the pin into a `set`, with `kandev-workflow set --unpin`.";
    RULE_SKIPPED = Warning "rule-skipped": "A move enters this step without applying its rules. Kandev skips them after `on_turn_start`, and after every event trigger but `on_children_completed`.", "Remove the move, or put it under `on_turn_complete`.";
    RULE_NEVER_RUNS = Warning "rule-never-runs": "No task can get this rule: tasks start on another agent or on a terminal, or the rule names `Dynamic`.", "Write it for the agent that starts the task, or remove it.";
    TARGET_FINISHED = Warning "target-finished": "The session that this step targets is always finished by then.", "Give the step that leaves it the end policy `park`.";
    EXPORT_TOO_LARGE = Warning "export-too-large": "The export is over Kandev's 1 MiB.", "Split it.";
    SPLIT_CONVERSATION = Note "split-conversation": "Pins of one agent split a conversation that rules would keep whole. Only workflows of up to 16 steps, in documents of up to 100 steps, are checked for this.", "Run `kandev-workflow migrate`.";
    REPEATED_STEP_NAME = Note "repeated-step-name": "Two steps share a name, so Kandev's Git sync skips the workflow.", "Rename one.";
    UNMET_REQUIREMENT = Error "unmet-requirement": "On some path, a step doesn't run with what the policy requires.", "Give the workflow a default profile that meets the policy, and each step that prompts a full `set`.";
    UNUSED_REQUIREMENT = Error "unused-requirement": "A requirement of the policy matches no step.", "Correct its names, or remove it.";
    UNUSED_ALLOW = Warning "unused-allow": "An allowance silences nothing.", "Correct it, or remove it.";
    UNCHECKED_MODEL = Note "unchecked-model": "The capabilities list no models for this agent, so its models are not checked.", "Correct the capabilities, or probe the agent again.";
}

const fn warning(code: Code) -> Lint {
    Lint { code: code.as_str(), severity: Severity::Warning }
}

/// Findings about faults of the released Kandev, which `host = "engine"` turns off.
pub(crate) const KANDEV_ONLY: [Lint; 4] =
    [SKIPPED_AT_CREATION, RESTORE_MISSES, RESTORE_IF_UNPROMPTED, STALE_OPTION];

/// Findings that say how a step comes by settings which may break a requirement.
pub(crate) const SYMPTOMS: [Lint; 7] = [
    PIN_OVERRIDDEN,
    CARRY_FORWARD,
    CARRY_ON_BOARD,
    CARRY_ON_DRAG,
    SKIPPED_AT_CREATION,
    RESTORE_MISSES,
    RESTORE_IF_UNPROMPTED,
];

impl Lint {
    /// The finding for settings that carry forward over these edges, and over no fewer.
    pub(crate) fn of_carry(edges: EdgePolicy) -> Self {
        match edges {
            EdgePolicy::Configured => CARRY_FORWARD,
            EdgePolicy::Board => CARRY_ON_BOARD,
            _ => CARRY_ON_DRAG,
        }
    }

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

#[cfg(feature = "schemars")]
impl schemars::JsonSchema for Lint {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "LintCode".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let codes = Vec::from_iter(Self::ALL.iter().map(|lint| lint.code));
        schemars::json_schema!({"type": "string", "enum": codes})
    }
}
