//! What agents are told about the tool.

use serde_json::{Value, json};

/// The name that agents call the tool by.
pub const TOOL_NAME: &str = "spawn_session_kandev";

const DESCRIPTION: &str = "\
Start another agent session on a task, in that task's existing workspace.

The new session's profile is the first of these that is set:
1. the profile pinned on the task's current workflow step;
2. that workflow's default profile;
3. the agent_profile_id that you pass;
4. your own session's profile, when the task is your own;
5. the profile of the task's primary session.

So a workflow can overrule your request. The response's agent_profile_id is the profile that the new \
session really has: read it, and do not assume that it is the one you asked for.

CONFLICT means that the workspace cannot be attached yet. No session was started, and the message \
says when to call again.";

/// The tool as MCP lists it: `name`, `description`, `inputSchema` and `outputSchema`.
pub fn tool() -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    let filled =
        |description: &str| json!({"type": "string", "minLength": 1, "description": description});
    json!({
        "name": TOOL_NAME,
        "description": DESCRIPTION,
        "inputSchema": {
            "type": "object",
            "properties": {
                "prompt": filled("The new session's first message."),
                "agent_profile_id": text("The profile to use, unless the task's step or workflow sets one."),
                "name": text("A title for the session's tab."),
                "task_id": text("A task in your workspace. The default is your own."),
            },
            "required": ["prompt"],
            "additionalProperties": false,
        },
        "outputSchema": {
            "type": "object",
            "properties": {
                "task_id": text("The task that has the new session."),
                "session_id": text("The new session."),
                "state": text("Its state, normally STARTING."),
                "agent_profile_id": filled("The profile that it really has, after the workflow has had its say."),
            },
            "required": ["task_id", "session_id", "state", "agent_profile_id"],
        },
    })
}
