//! The typed fields of Kandev's formats. Validation, writing and the schemas all follow these tables.

use crate::Shape;

pub(crate) const EXPORT_TYPE: &str = "kandev_workflow";
pub(crate) const LATEST_VERSION: i64 = 3;
pub(crate) const CONFIGURE_SESSION: &str = "configure_session";
pub(crate) const OPERATIONS: [&str; 3] = ["set", "keep", "restore_original"];

pub(crate) const ACTION_TYPES: [&str; 13] = [
    CONFIGURE_SESSION,
    "auto_start_agent",
    "reset_agent_context",
    "enable_plan_mode",
    "disable_plan_mode",
    "set_session_mode",
    "run_code_review",
    "clear_decisions",
    "queue_run",
    "queue_run_for_each_participant",
    "move_to_next",
    "move_to_previous",
    "move_to_step",
];

/// What Kandev reads a field as.
#[derive(Clone, Copy)]
pub(crate) enum Type {
    Text,
    Integer,
    Flag,
    /// A map that Kandev keeps whole, whose scalars are never converted.
    FreeForm,
    /// A map with these typed fields.
    Record(Fields),
    /// A list of such maps.
    Records(Fields),
}

pub(crate) type Fields = &'static [(&'static str, Type)];

#[inline]
pub(crate) fn type_of(fields: Fields, key: &str) -> Option<Type> {
    fields.iter().find(|(name, _)| *name == key).map(|&(_, kind)| kind)
}

pub(crate) const ACTION: Fields = &[("type", Type::Text), ("config", Type::FreeForm)];
const ACTIONS: Type = Type::Records(ACTION);

pub(crate) const EVENTS: Fields = &[
    ("on_enter", ACTIONS),
    ("on_turn_start", ACTIONS),
    ("on_turn_complete", ACTIONS),
    ("on_exit", ACTIONS),
    ("on_comment", ACTIONS),
    ("on_blocker_resolved", ACTIONS),
    ("on_children_completed", ACTIONS),
    ("on_approval_resolved", ACTIONS),
    ("on_heartbeat", ACTIONS),
    ("on_budget_alert", ACTIONS),
    ("on_agent_error", ACTIONS),
];

const DESCRIPTOR: Type =
    Type::Record(&[("agent_name", Type::Text), ("model", Type::Text), ("mode", Type::Text)]);

macro_rules! step_fields {
    ($($extra:expr),*) => {
        &[
            ("name", Type::Text),
            ("position", Type::Integer),
            ("color", Type::Text),
            ("events", Type::Record(EVENTS)),
            ("is_start_step", Type::Flag),
            ("allow_manual_move", Type::Flag),
            ("prompt", Type::Text),
            ("show_in_command_panel", Type::Flag),
            ("auto_advance_requires_signal", Type::Flag),
            ("cancel_triggers_turn_complete", Type::Flag),
            ("auto_archive_after_hours", Type::Integer),
            ("wip_limit", Type::Integer),
            ("agent_profile", DESCRIPTOR),
            $($extra),*
        ]
    };
}

const PORTABLE_STEP: Fields = step_fields![("pull_from_step_position", Type::Integer)];

const STORED_STEP: Fields = step_fields![
    ("id", Type::Text),
    ("workflow_id", Type::Text),
    ("agent_profile_id", Type::Text),
    ("pull_from_step_id", Type::Text),
    ("stage_type", Type::Text)
];

const PORTABLE_WORKFLOW: Fields = &[
    ("name", Type::Text),
    ("description", Type::Text),
    ("prompt", Type::Text),
    ("agent_profile", DESCRIPTOR),
    ("steps", Type::Records(PORTABLE_STEP)),
];

const STORED_WORKFLOW: Fields = &[
    ("id", Type::Text),
    ("name", Type::Text),
    ("description", Type::Text),
    ("hidden", Type::Flag),
    ("agent_profile_id", Type::Text),
    ("steps", Type::Records(STORED_STEP)),
];

pub(crate) const EXPORT: Fields = &[
    ("version", Type::Integer),
    ("type", Type::Text),
    ("workflows", Type::Records(PORTABLE_WORKFLOW)),
];

impl Shape {
    pub(crate) fn workflow_fields(self) -> Fields {
        if self == Self::Export { PORTABLE_WORKFLOW } else { STORED_WORKFLOW }
    }

    pub(crate) fn step_fields(self) -> Fields {
        if self == Self::Export { PORTABLE_STEP } else { STORED_STEP }
    }
}

/// A static copy of a common key or value, which saves an allocation.
#[inline]
pub(crate) fn word(text: &str) -> Option<&'static str> {
    macro_rules! among {
        ($($word:literal)*) => {
            match text {
                $($word => Some($word),)*
                _ => None,
            }
        };
    }
    among!("type" "config" "rules" "agent_name" "operation" "model" "config_options" "set" "keep"
        "restore_original" "name" "position" "color" "events" "is_start_step" "allow_manual_move"
        "on_enter" "on_turn_start" "on_turn_complete" "configure_session" "auto_start_agent"
        "move_to_next" "move_to_step" "step_position" "step_id")
}

/// Whether this is the root of a document whose `workflows` hold stored steps.
pub(crate) fn is_workspace(root: &crate::syntax::Node) -> bool {
    root.text("type") == crate::Document::WORKSPACE_TYPE
}
