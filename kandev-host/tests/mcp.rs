//! The example's MCP server, called through the official client.
#![cfg(test)]

#[path = "../examples/spawn_server/server.rs"]
mod server;

use rmcp::ServiceExt;
use rmcp::model::CallToolRequestParams;
use serde_json::{Value, json};

#[tokio::test]
async fn a_client_lists_the_tool_and_learns_the_real_profile() {
    let (near, far) = tokio::io::duplex(1 << 16);
    tokio::spawn(async {
        server::SpawnServer::default().serve(far).await.unwrap().waiting().await
    });
    let client = ().serve(near).await.unwrap();
    assert_eq!(
        json!(client.list_all_tools().await.unwrap()),
        json!([kandev_session::spawn::tool()])
    );

    let call = async |task: &str| {
        let mut request = CallToolRequestParams::new("spawn_session_kandev");
        request.arguments = json!({"prompt": "Go", "task_id": task, "agent_profile_id": "cheap"})
            .as_object()
            .cloned();
        json!(client.call_tool(request).await.unwrap())
    };
    assert_eq!(call("own").await["structuredContent"]["agent_profile_id"], "cheap");
    assert_eq!(call("in-review").await["structuredContent"]["agent_profile_id"], "reviewer");

    let failure = call("preparing").await;
    let error: Value =
        serde_json::from_str(failure["content"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!(
        json!([failure["isError"], error["code"], error["details"]["reason"]]),
        json!([true, "CONFLICT", "workspace_preparing"])
    );
}
