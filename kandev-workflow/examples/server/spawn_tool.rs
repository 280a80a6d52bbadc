//! `spawn_session_kandev`, over MCP's HTTP transport.

use std::sync::Arc;

use axum::http::request::Parts;
use kandev_workflow::session::{Launch, spawn};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};

use crate::App;

/// The header that says who calls: the task's id and the session's, as a JSON list. This example trusts it. A server that
/// others can reach gives each session a secret instead.
const CALLER: &str = "x-caller";

/// The entry of ACP's `mcpServers` for one session.
pub fn server(origin: &str, launch: &Launch) -> Value {
    let caller = json!([launch.task_id, launch.session_id]).to_string();
    let headers = [json!({"name": CALLER, "value": caller})];
    json!({"type": "http", "name": "kandev", "url": format!("{origin}/mcp"), "headers": headers})
}

pub fn service(app: App) -> StreamableHttpService<App, LocalSessionManager> {
    let config = StreamableHttpServerConfig::default();
    StreamableHttpService::new(move || Ok(app.clone()), Arc::default(), config)
}

impl ServerHandler for App {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tool = serde_json::from_value(spawn::tool())
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(vec![tool]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some((task_id, session_id)) =
            caller(&context).filter(|_| request.name == spawn::TOOL_NAME)
        else {
            return Err(ErrorData::invalid_params("no such tool for this caller", None));
        };
        let (task, arguments) =
            (self.engine.task(&task_id), request.arguments.unwrap_or_default().into());
        let result = match task.call_spawn_tool(&self.workflow, &session_id, &arguments).await {
            // The helper's turn goes on by itself, and ends up in the task's history.
            Ok((spawned, _first_turn)) => CallToolResult::structured(json!(spawned)),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(json!(error).to_string())]),
        };
        Ok(result.into())
    }
}

fn caller(context: &RequestContext<RoleServer>) -> Option<(String, String)> {
    let header = context.extensions.get::<Parts>()?.headers.get(CALLER)?;
    serde_json::from_slice(header.as_bytes()).ok()
}
