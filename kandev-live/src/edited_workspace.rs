//! Turns an edit of a workspace's text into changes to its boards.

use serde_json::Value;

use crate::{ApplyError, BoardChange, Kandev, StoredBoard, Workspace};

/// What [`BoardChange::add_workspace`] has made of an edit.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct EditedWorkspace {
    /// The workspace's boards as they will be, in its order.
    pub boards: Vec<StoredBoard>,
    /// An [`ApplyError::Synced`] for each board that the edit would change, and that stays as it is.
    pub refusals: Vec<ApplyError>,
}

impl BoardChange {
    /// Adds each board of a workspace. `edited_text` is what an edit, such as `Checker::migrate`, has made of
    /// [`Workspace::text`].
    pub fn add_workspace(
        &mut self,
        kandev: &Kandev,
        workspace: &Workspace<'_>,
        edited_text: &str,
    ) -> Result<EditedWorkspace, ApplyError> {
        let not_an_edit = || ApplyError::NotAnEdit(workspace.name.to_owned());
        let document: Value = serde_json::from_str(edited_text).map_err(|_| not_an_edit())?;
        let mut edited = EditedWorkspace { boards: Vec::new(), refusals: Vec::new() };
        for &board in &workspace.boards {
            let new_board = board.edited_in(&document).ok_or_else(not_an_edit)?;
            match self.add(kandev, board, &new_board.text()) {
                Ok(()) => edited.boards.push(new_board),
                Err(refusal @ ApplyError::Synced { .. }) => {
                    edited.refusals.push(refusal);
                    edited.boards.push(board.clone());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(edited)
    }
}
