//! Edited boards, as the writes that Kandev's API needs.

use std::collections::BTreeMap;

use kandev_acp_model::{Catalogue, Quoted};
use kandev_lint::StoredProfile;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::ApplyError;
use super::leftovers::Retirement;
use crate::{Kandev, StoredBoard};

/// Boards as they were read, and as they are to be. Save it as JSON before [`Server::apply`](super::Server::apply), since
/// [`Server::reversal`](super::Server::reversal) needs it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "kandev_workflow_change")]
pub struct BoardChange {
    pub(super) boards: Vec<Versions>,
    /// The profiles that the boards name, by id. Undoing doesn't depend on them.
    #[serde(skip)]
    pub(super) profiles: BTreeMap<String, StoredProfile>,
    #[serde(skip)]
    pub(super) retirement: Option<Retirement>,
    /// With a retirement, the other boards. Their tasks may be on the retired model too.
    #[serde(skip)]
    pub(super) unchanged_boards: Vec<Versions>,
}

/// A board as it was read, and as it is to be.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Versions {
    pub(super) old: StoredBoard,
    pub(super) new: StoredBoard,
}

/// A single request: for a step, or for a workflow's default profile.
pub(super) struct Write<'a> {
    pub(super) board: &'a StoredBoard,
    /// The whole step as it was read; `None` for a write of the default.
    pub(super) step: Option<&'a Value>,
    /// The fields to write, as they were and as they are to be.
    pub(super) old: Value,
    pub(super) new: Value,
}

impl BoardChange {
    /// Adds one of a Kandev's boards, with an edit of its [`text`](StoredBoard::text). That may change the default, and steps' pins and events.
    pub fn add(
        &mut self,
        kandev: &Kandev,
        board: &StoredBoard,
        edited: &str,
    ) -> Result<(), ApplyError> {
        let not_an_edit = || ApplyError::NotAnEdit(board.name.clone());
        let StoredBoard { agent_profile_id, steps, .. } =
            serde_json::from_str(edited).map_err(|_| not_an_edit())?;
        let fixed_fields = |step: &Value| {
            let mut fields = step.as_object().cloned().unwrap_or_default();
            fields.retain(|key, _| key != "agent_profile_id" && key != "events");
            fields
        };
        if !steps.iter().map(fixed_fields).eq(board.steps.iter().map(fixed_fields)) {
            return Err(not_an_edit());
        }
        let versions = Versions {
            old: board.clone(),
            new: StoredBoard { agent_profile_id, steps, ..board.clone() },
        };
        if let Some(path) = board.synced_from()
            && versions.writes().next().is_some()
        {
            return Err(ApplyError::Synced { workflow: board.name.clone(), path: path.to_owned() });
        }
        self.push(versions, &kandev.profiles);
        Ok(())
    }

    pub(super) fn push(&mut self, versions: Versions, profiles: &BTreeMap<String, StoredProfile>) {
        if versions.writes().next().is_none() {
            return;
        }
        for id in [versions.old.profile_ids(), versions.new.profile_ids()].concat() {
            if let Some(profile) = profiles.get(&id) {
                self.profiles.insert(id, profile.clone());
            }
        }
        self.boards.push(versions);
    }

    /// Has [`Server::tasks_under_way`](super::Server::tasks_under_way) name each task of the Kandev that is on a family's old
    /// model, whatever gave it that. Call it after the last [`add`](Self::add).
    pub fn retire(&mut self, kandev: &Kandev, family: &str, [old, new]: [&str; 2]) {
        let family = Catalogue::builtin().family_id(family).to_owned();
        self.retirement =
            Some(Retirement { family, old: old.trim().to_owned(), new: new.trim().to_owned() });
        let is_unchanged =
            |board: &&StoredBoard| self.boards.iter().all(|changed| changed.old.id != board.id);
        let unchanged = kandev.boards.iter().filter(is_unchanged);
        self.unchanged_boards =
            unchanged.map(|board| Versions { old: board.clone(), new: board.clone() }).collect();
    }

    /// The places that the change writes, such as "step `Review` of `Ship`". The list is empty if nothing differs.
    pub fn places(&self) -> Vec<String> {
        self.writes().map(|write| write.place()).collect()
    }

    pub(super) fn writes(&self) -> impl Iterator<Item = Write<'_>> {
        self.boards.iter().flat_map(Versions::writes)
    }
}

impl Versions {
    /// A new default comes first and an old one goes last, so that a step without a pin never runs without it.
    pub(super) fn writes(&self) -> impl Iterator<Item = Write<'_>> {
        let default = Write {
            board: &self.old,
            step: None,
            old: self.old.default_fields(),
            new: self.new.default_fields(),
        };
        let has_new_default = !self.new.agent_profile_id.is_empty();
        let (first, last) =
            if has_new_default { (Some(default), None) } else { (None, Some(default)) };
        let steps = self.old.steps.iter().zip(&self.new.steps);
        let steps = steps.map(|(old, new)| Write {
            board: &self.old,
            step: Some(old),
            old: written(old),
            new: written(new),
        });
        first.into_iter().chain(steps).chain(last).filter(|write| write.old != write.new)
    }
}

impl Write<'_> {
    pub(super) fn place(&self) -> String {
        place(self.board, self.step)
    }
}

pub(super) fn place(board: &StoredBoard, step: Option<&Value>) -> String {
    match step {
        Some(step) => format!(
            "step {} of {}",
            Quoted(step["name"].as_str().unwrap_or_default()),
            Quoted(&board.name)
        ),
        None => format!("the default profile of {}", Quoted(&board.name)),
    }
}

/// The fields of a step that are written. Kandev refuses rules on a pinned step, so the pin and the events always
/// go together. A trigger without actions is left out, since Kandev doesn't store it.
pub(super) fn written(step: &Value) -> Value {
    let mut events = step["events"].as_object().cloned().unwrap_or_default();
    events.retain(|_, actions| !actions.is_null() && *actions != json!([]));
    json!({"agent_profile_id": step["agent_profile_id"].as_str().unwrap_or_default(), "events": events})
}
