//! Which profile a spawned session gets.

use serde::{Deserialize, Serialize};

/// The profile ids that compete, strongest first. Empty means none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Candidates {
    /// The profile that the target task's step pins.
    pub step: String,
    /// The default of that step's workflow. A task without a step has none.
    pub workflow_default: String,
    /// The tool's `agent_profile_id` argument.
    pub requested: String,
    /// The calling session's profile, if the target is that session's own task.
    pub caller: String,
    /// The profile of the target task's primary session.
    pub primary: String,
}

/// Which of the [`Candidates`] won.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProfileSource {
    /// The step's pinned profile.
    Step,
    /// The workflow's default.
    WorkflowDefault,
    /// The profile that the caller asked for.
    Requested,
    /// The calling session's.
    Caller,
    /// The primary session's.
    Primary,
}

/// The profile to launch with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LaunchProfile {
    /// The profile's id, never empty.
    pub id: String,
    /// Where it comes from.
    pub source: ProfileSource,
    /// Whether the workflow changed the choice, so that the new session's metadata gets
    /// `"created_by": "workflow_switch"`.
    pub is_workflow_switch: bool,
}

/// The first candidate that isn't empty. There is no task or workspace default.
pub fn launch_profile(candidates: &Candidates) -> Option<LaunchProfile> {
    let is_given = |(_, id): &(ProfileSource, &String)| !id.is_empty();
    let of_workflow = [
        (ProfileSource::Step, &candidates.step),
        (ProfileSource::WorkflowDefault, &candidates.workflow_default),
    ];
    let others = [
        (ProfileSource::Requested, &candidates.requested),
        (ProfileSource::Caller, &candidates.caller),
        (ProfileSource::Primary, &candidates.primary),
    ];
    let without_workflow = others.into_iter().find(is_given);
    let (source, id) = of_workflow.into_iter().find(is_given).or(without_workflow)?;
    let is_workflow_switch = without_workflow.is_none_or(|(_, otherwise)| otherwise != id);
    Some(LaunchProfile { id: id.clone(), source, is_workflow_switch })
}
