//! Reads workflows and their steps.

use serde::Deserialize;
use serde_json::Value;

use super::{Server, ServerError};
use crate::{Kandev, StoredBoard};

#[derive(Deserialize)]
struct Workspace {
    id: String,
    name: String,
}

impl Server {
    /// Every board and profile, and what the agents offer under the models that those name. That takes two requests for each
    /// workspace, one for each profile and each such model, and four more.
    pub fn read(&self) -> Result<Kandev, ServerError> {
        let mut kandev = Kandev::default();
        kandev.note_version(&self.greet()?);
        for workspace in self.list::<Workspace>("/workspaces", "", "workspaces")? {
            let boards = self.list::<StoredBoard>(
                "/workflows?workspace_id={}&include_hidden=true",
                &workspace.id,
                "workflows",
            )?;
            let mut steps =
                self.list::<Value>("/workspaces/{}/workflow-steps", &workspace.id, "steps")?;
            for board in boards {
                let board_steps =
                    steps.extract_if(.., |step| step["workflow_id"] == board.id).collect();
                kandev.boards.push(StoredBoard {
                    workspace: workspace.name.clone(),
                    workspace_id: workspace.id.clone(),
                    steps: in_order(board_steps),
                    ..board
                });
            }
        }
        kandev.profiles = self.profiles_with_tools()?;
        self.add_capabilities_in_use(&mut kandev)?;
        Ok(kandev)
    }

    /// A board as it is now.
    pub(super) fn read_again(&self, board: &StoredBoard) -> Result<StoredBoard, ServerError> {
        let steps = in_order(self.list("/workflows/{}/workflow/steps", &board.id, "steps")?);
        Ok(StoredBoard {
            workspace: board.workspace.clone(),
            workspace_id: board.workspace_id.clone(),
            steps,
            ..self.get("/workflows/{}", &board.id)?
        })
    }
}

fn in_order(mut steps: Vec<Value>) -> Vec<Value> {
    steps.sort_by_key(|step| step["position"].as_i64());
    steps
}
