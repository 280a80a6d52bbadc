//! The boards between which a card can be sent.

use kandev_rules::{Document, Reading};
use serde_json::{Value, json};

use crate::{Kandev, StoredBoard};

/// The boards of one workspace. A card that is sent from one to another keeps its sessions, so they are analysed together.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Workspace<'a> {
    /// The workspace's name.
    pub name: &'a str,
    /// The workspace's boards, in the order of its document.
    pub boards: Vec<&'a StoredBoard>,
}

impl Workspace<'_> {
    /// The workspace's boards as one document of stored steps, for any function that takes a document's text.
    pub fn text(&self) -> String {
        format!("{:#}\n", self.to_value())
    }

    /// The same, read.
    pub(crate) fn read(&self) -> Reading<'static> {
        Document::read_value(&self.to_value())
    }

    fn to_value(&self) -> Value {
        let workflows = Value::from_iter(self.boards.iter().map(|board| board.to_value()));
        json!({"type": Document::WORKSPACE_TYPE, "workflows": workflows})
    }
}

impl Kandev {
    /// Each workspace that has a board.
    pub fn workspaces(&self) -> Vec<Workspace<'_>> {
        let mut workspaces: Vec<Workspace<'_>> = Vec::new();
        for board in &self.boards {
            if !workspaces.iter().any(|known| known.boards[0].workspace_id == board.workspace_id) {
                workspaces.push(self.workspace_of(board));
            }
        }
        workspaces
    }

    /// The workspace that one of its boards is in.
    pub(crate) fn workspace_of<'a>(&'a self, board: &'a StoredBoard) -> Workspace<'a> {
        let boards = self.boards.iter().filter(|other| other.workspace_id == board.workspace_id);
        Workspace { name: &board.workspace, boards: boards.collect() }
    }
}
