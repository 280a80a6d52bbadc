//! What agents are told about the tool.

use serde_json::{Value, json};

/// The name that agents call the tool by.
pub const TOOL_NAME: &str = "spawn_session_kandev";

/// Kandev allows 600 characters.
const DESCRIPTION: &str = "\
Start another agent session in a task's existing workspace. Use it only when the user explicitly asks for \
another session. It does not create a task, and it is not one of your own subagents.

The profile is the first that is set: the one pinned on the task's step; the workflow's default profile; \
the agent_profile_id that you pass; your own session's, on your own task; the primary session's. \
So read the response's agent_profile_id, which is the profile that it really has.

CONFLICT means that nothing was started; the message says when to retry.";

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
