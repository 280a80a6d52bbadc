//! What the driver sends to Kandev. The `browser` test holds it to what Kandev's pages send.

use serde_json::{Value, json};

use crate::agents::Profile;
use crate::board::{Board, Step};
use crate::server::KANDEV;

pub const DESCRIPTION: &str = "Do the task.";

/// How a person or a script creates a task. The dialog names the first workflow and no step; the API names a step.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Creation {
    /// The dialog's *Start task*.
    StartTask,
    /// The dialog's *Create without starting agent*.
    WithoutStarting,
    Started(usize),
    Prepared(usize),
    NoSession(usize),
}

impl Creation {
    pub fn starts_agent(self) -> bool {
        matches!(self, Self::StartTask | Self::Started(_))
    }

    /// The step that the request names.
    pub fn step(self) -> Option<usize> {
        match self {
            Self::StartTask | Self::WithoutStarting => None,
            Self::Started(step) | Self::Prepared(step) | Self::NoSession(step) => Some(step),
        }
    }

    /// The dialog locks its picker to the workflow's default profile.
    pub fn sent_profile(self, board: &Board, picked: Profile) -> Profile {
        match self.step() {
            Some(_) => picked,
            None => board.steps[0].default.unwrap_or(picked),
        }
    }
}

/// The body of `POST /tasks`.
pub fn create(board: &Board, creation: Creation, picked: Profile) -> Value {
    let profile = KANDEV.profile_id(creation.sent_profile(board, picked));
    let mut body = match creation.step() {
        Some(step) => json!({
            "workflow_id": board.steps[step].workflow_id, "workflow_step_id": board.steps[step].id,
            "title": "Task", "metadata": {"agent_profile_id": profile},
        }),
        None => {
            let executor = "exec-local";
            let sql = "SELECT id FROM executor_profiles WHERE executor_id = $1";
            json!({
                "workflow_id": board.steps[0].workflow_id, "auto_title": true, "repositories": [], "priority": "medium",
                "state": if creation.starts_agent() { "IN_PROGRESS" } else { "CREATED" },
                "executor_id": executor, "executor_profile_id": KANDEV.query(sql, executor)[0][0],
            })
        }
    };
    body["workspace_id"] = json!(board.workspace);
    body["description"] = json!(DESCRIPTION);
    body["agent_profile_id"] = json!(profile);
    match creation {
        Creation::StartTask | Creation::Started(_) => body["start_agent"] = json!(true),
        Creation::WithoutStarting | Creation::Prepared(_) => body["prepare_session"] = json!(true),
        Creation::NoSession(_) => {}
    }
    body
}

/// The path and the body of a drag or, if the step is in another workflow, of *Send to workflow*.
pub fn move_card(task_id: &str, from: &Step, to: &Step) -> (String, Value) {
    if from.workflow_id == to.workflow_id {
        let body = json!({"workflow_id": to.workflow_id, "workflow_step_id": to.id});
        (format!("/tasks/{task_id}/move"), body)
    } else {
        let body = json!({"task_ids": [task_id], "target_workflow_id": to.workflow_id, "target_step_id": to.id});
        ("/tasks/bulk-move".to_owned(), body)
    }
}

/// The path and the body of a pick in the chat's selector.
pub fn pick(session_id: &str, model: &str) -> (String, Value) {
    let path = format!("/task-sessions/{session_id}/set-config-option");
    (path, json!({"config_id": "model", "value": model}))
}

/// An action of the WebSocket, and its payload.
pub type Action = (&'static str, Value);

/// Opening the page of a task that has no session.
pub fn open(task_id: &str) -> Action {
    ("session.ensure", json!({"task_id": task_id, "activation_source": "session_open"}))
}

/// The chat's *Start agent*.
pub fn start(task_id: &str, session_id: &str) -> Action {
    (
        "session.launch",
        json!({"task_id": task_id, "intent": "start_created", "session_id": session_id}),
    )
}

/// Ends a session's agent.
pub fn stop(session_id: &str) -> Action {
    ("session.stop", json!({"session_id": session_id}))
}

/// Starts the agent of a stopped session.
pub fn resume(task_id: &str, session_id: &str) -> Action {
    ("session.launch", json!({"task_id": task_id, "intent": "resume", "session_id": session_id}))
}

/// A message that is typed in the chat.
pub fn message(task_id: &str, session_id: &str, content: &str) -> Action {
    ("message.add", json!({"task_id": task_id, "session_id": session_id, "content": content}))
}

/// A script that opens a task's first session with a prompt.
pub fn launch(task_id: &str, profile: Profile, prompt: &str) -> Action {
    let profile = KANDEV.profile_id(profile);
    ("session.launch", json!({"task_id": task_id, "agent_profile_id": profile, "prompt": prompt}))
}

/// The arguments of an agent's `create_task_kandev`. With no step, they name the first workflow.
pub fn create_by_agent(board: &Board, step: Option<usize>) -> Value {
    let mut arguments = match step {
        Some(step) => {
            json!({"workflow_id": board.steps[step].workflow_id, "workflow_step_id": board.steps[step].id})
        }
        None => json!({"workflow_id": board.steps[0].workflow_id}),
    };
    arguments["workspace_id"] = json!(board.workspace);
    arguments["title"] = json!("Task");
    arguments["prompt"] = json!(DESCRIPTION);
    arguments
}
