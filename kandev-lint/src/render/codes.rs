//! What each code means, for readers who see no manual.

use crate::Lint;

/// The meaning, and the fix. `lint.rs` has those of the checks; these are a document's problems.
#[rustfmt::skip]
pub(super) fn describe(code: &str) -> (&'static str, &'static str) {
    match code {
        "rules-with-target" => ("A step has both rules and a `session_target`.", "Remove one, or move the rules to the next step."),
        "encoding" => ("The file is not text.", "Save it as UTF-8."),
        "syntax" => ("The file is neither YAML nor JSON.", "Correct the marked place, or a line just above it."),
        "limit-exceeded" => ("The document passes a limit on its size.", "Split it."),
        "unknown-shape" => ("The document is not a Kandev workflow.", "Begin it with `version`, `type: kandev_workflow` and `workflows`."),
        "extra-document" => ("Nobody reads what follows the first YAML document.", "Move it to a file of its own."),
        "duplicate-key" => ("A map has a key twice.", "Remove one."),
        "wrong-type" => ("A value is of the wrong kind.", "Write the kind that the message names; quotes make a number text."),
        "missing-value" => ("A required value is absent.", "Add it."),
        "invalid-value" => ("A value is not allowed.", "Use one that the message names."),
        "unsupported-version" => ("The export's version is not 1, 2 or 3.", "Export it in one of those."),
        "version-rule" => ("A rule that versions 2 and 3 add is broken.", "Change the step as the message says."),
        "duplicate-position" => ("Two steps have one position.", "Give each its own."),
        "unknown-target" => ("A move or feeder names no step.", "Name a step that exists."),
        "feeder-cycle" => ("A step pulls from itself, directly or through others.", "Remove one of the feeders."),
        "empty-rules" => ("A `configure_session` action has no rules.", "Add a rule, or remove the action."),
        "invalid-operation" => ("A rule's operation is unknown.", "Use `set`, `keep` or `restore_original`."),
        "empty-set" => ("A `set` has neither a model nor an option.", "Name one, or use `keep`."),
        "unexpected-settings" => ("A `keep` or `restore_original` has a model or options.", "Remove them, or use `set`."),
        "duplicate-agent" => ("Two rules of a step have one agent name.", "Merge them."),
        "duplicate-action" => ("A step has two `configure_session` actions.", "Merge them."),
        "rules-with-profile" => ("A step has rules and pins a profile.", "Remove one of them."),
        "ambiguous-profile" => ("Several profiles match, and the first was pinned.", "Check that it is the one meant."),
        "unmapped-profile" => ("A profile has no match, and was left out.", "Create the profile, or pin another."),
        _ => Lint::describe(code).unwrap_or(("There are more findings than are listed.", "Resolve those that are, and check again.")),
    }
}
