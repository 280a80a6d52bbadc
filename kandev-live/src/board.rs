//! A stored workflow.

use kandev_lint::Checker;
use kandev_rules::{Document, Reading};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A workflow as Kandev stores it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct StoredBoard {
    /// The workflow's id.
    pub id: String,
    /// The board's name.
    pub name: String,
    /// The name of the board's workspace.
    pub workspace: String,
    /// Two workspaces may have one name.
    #[serde(skip)]
    pub(crate) workspace_id: String,
    pub(crate) agent_profile_id: String,
    pub(crate) source: String,
    pub(crate) source_path: String,
    /// As the API gives them, in board order.
    pub(crate) steps: Vec<Value>,
}

impl StoredBoard {
    /// The board as a document of stored steps, for any function that takes a workflow's text.
    pub fn text(&self) -> String {
        format!("{:#}\n", self.to_value())
    }

    /// Reads the board's [text](Self::text).
    pub fn read(&self) -> Reading<'static> {
        Document::read_value(&self.to_value())
    }

    /// Whether the board reads without an error.
    #[doc(hidden)]
    pub fn is_valid(&self) -> bool {
        self.read().into_valid().is_ok()
    }

    /// The board as it is in `workspace`, which is an edited [workspace's text](crate::Workspace::text) read as JSON.
    #[doc(hidden)]
    pub fn edited_in(&self, workspace: &Value) -> Option<Self> {
        let workflows = workspace["workflows"].as_array()?;
        let workflow = workflows.iter().find(|workflow| workflow["id"] == self.id)?;
        let Self { agent_profile_id, steps, .. } = Self::deserialize(workflow).ok()?;
        Some(Self { agent_profile_id, steps, ..self.clone() })
    }

    /// The path of the file that Kandev syncs the board from, which may be empty. Only that file can change the board.
    #[doc(hidden)]
    pub fn synced_from(&self) -> Option<&str> {
        match self.source.as_str() {
            "" | "manual" => None,
            _ => Some(&self.source_path),
        }
    }

    /// The checker for this board, which a policy's `files` know by the file that it is synced from.
    pub(crate) fn with_its_file<'a>(&self, checker: Checker<'a>) -> Checker<'a> {
        match self.synced_from() {
            Some(file) => checker.for_file(file),
            None => checker,
        }
    }

    pub(crate) fn to_value(&self) -> Value {
        json!({"id": self.id, "name": self.name, "agent_profile_id": self.agent_profile_id, "steps": self.steps})
    }

    /// The ids of the profiles that its default, pins and code reviewers name.
    pub(crate) fn profile_ids(&self) -> Vec<String> {
        profile_ids_in(&self.to_value())
    }

    /// What a write of its default profile sends.
    #[cfg(feature = "server")]
    pub(crate) fn default_fields(&self) -> Value {
        json!({"agent_profile_id": self.agent_profile_id})
    }
}

pub(crate) fn profile_ids_in(value: &Value) -> Vec<String> {
    let mut ids = Vec::new();
    each_profile_owner(&mut value.clone(), &mut |_, id| ids.push(id));
    ids
}

/// Visits each object that names a profile, with that profile's id.
pub(crate) fn each_profile_owner(value: &mut Value, visit: &mut dyn FnMut(&mut Value, String)) {
    each_object(value, &mut |owner| {
        if let Some(id) = owner["agent_profile_id"].as_str()
            && !id.is_empty()
        {
            let id = id.to_owned();
            visit(owner, id);
        }
    });
}

pub(crate) fn each_object(value: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
    if value.is_object() {
        visit(value);
    }
    match value {
        Value::Array(items) => {
            for item in items {
                each_object(item, visit);
            }
        }
        Value::Object(map) => {
            for item in map.values_mut() {
                each_object(item, visit);
            }
        }
        _ => {}
    }
}
