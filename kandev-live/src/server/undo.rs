//! The change that puts back what another has replaced.

use std::collections::BTreeMap;

use kandev_lint::{ProfileState, StoredProfile};
use serde_json::Value;

use super::change::{Versions, Write, place, written};
use super::{BoardChange, Server, ServerError};
use crate::StoredBoard;
use crate::board::profile_ids_in;

/// The result of [`Server::reversal`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reversal {
    /// For [`Server::apply`].
    pub change: BoardChange,
    /// The places that it leaves as they are, each as a sentence with the reason.
    pub left: Vec<String>,
}

impl Server {
    /// Reads a change's boards as they are now, and gives the change that puts them back. It passes over a place that is as it
    /// was, so it also ends a change that broke off.
    ///
    /// It leaves a place that somebody has edited since, or whose old profile is gone. The default profile then stays if
    /// such a step may run on it, and with it each step that used to pin that profile.
    pub fn reversal(&self, change: &BoardChange) -> Result<Reversal, ServerError> {
        self.greet()?;
        let profiles = self.profiles_with_tools()?;
        let mut reversal = Reversal::default();
        for versions in &change.boards {
            let present = match self.read_again(&versions.old) {
                Err(ServerError::Refused { status: 404, .. }) => {
                    reversal
                        .left
                        .push(format!("{} is gone with its workflow", place(&versions.old, None)));
                    continue;
                }
                present => present?,
            };
            let restored = restored(versions, &present, &profiles, &mut reversal.left);
            reversal.change.push(Versions { old: present, new: restored }, &profiles);
        }
        Ok(reversal)
    }
}

/// Why the fields that a write has replaced can't be put back, now that they are as in `now`.
fn obstacle(
    write: &Write<'_>,
    now: &Value,
    profiles: &BTreeMap<String, StoredProfile>,
) -> Option<&'static str> {
    let is_unusable = |id: &String| {
        !profile_ids_in(now).contains(id)
            && profiles.get(id).is_none_or(|profile| profile.state != ProfileState::Enabled)
    };
    if *now != write.new {
        Some("has been edited since")
    } else if profile_ids_in(&write.old).iter().any(is_unusable) {
        Some("had a profile that is now deleted or disabled")
    } else {
        None
    }
}

/// The present board with all put back that can be. `left` gets a sentence for each place that can't.
fn restored(
    versions: &Versions,
    present: &StoredBoard,
    profiles: &BTreeMap<String, StoredProfile>,
    left: &mut Vec<String>,
) -> StoredBoard {
    let mut restored = present.clone();
    // Whether a step that is left has no pin, and so runs on the default.
    let mut is_default_needed = false;
    for write in versions.writes() {
        let Some(old_step) = write.step else { continue };
        let Some(step) = restored.steps.iter_mut().find(|step| step["id"] == old_step["id"]) else {
            continue;
        };
        let now = written(step);
        if now == write.old {
            continue;
        }
        match obstacle(&write, &now, profiles) {
            Some(why) => {
                left.push(format!("{} {why}", write.place()));
                is_default_needed |= now["agent_profile_id"] == "";
            }
            None => {
                step["agent_profile_id"] = write.old["agent_profile_id"].clone();
                step["events"] = write.old["events"].clone();
            }
        }
    }
    if let Some(write) = versions.writes().find(|write| write.step.is_none())
        && present.agent_profile_id != versions.old.agent_profile_id
    {
        let mut why_left = obstacle(&write, &present.default_fields(), profiles);
        if why_left.is_none() && is_default_needed && versions.old.agent_profile_id.is_empty() {
            why_left = Some("is what a step that is left runs on");
        }
        match why_left {
            Some(why) => {
                left.push(format!("{} {why}", write.place()));
                if is_default_needed {
                    leave_steps_of_default(versions, present, &mut restored, left);
                }
            }
            None => restored.agent_profile_id.clone_from(&versions.old.agent_profile_id),
        }
    }
    restored
}

/// Takes back the restoring of each step that used to pin the default profile.
///
/// Such a step stays in the first session, and has no rule. It would run with whatever a rule that is left has set there.
fn leave_steps_of_default(
    versions: &Versions,
    present: &StoredBoard,
    restored: &mut StoredBoard,
    left: &mut Vec<String>,
) {
    for (step, now) in restored.steps.iter_mut().zip(&present.steps) {
        if step != now && step["agent_profile_id"] == versions.new.agent_profile_id {
            left.push(format!("{} would lose the rule that it needs", place(present, Some(now))));
            step.clone_from(now);
        }
    }
}
