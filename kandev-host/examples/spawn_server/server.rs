//! The MCP handler, and a launcher with three tasks: `own`, `in-review` and `preparing`.

use std::sync::atomic::{AtomicUsize, Ordering};

use kandev_session::spawn::{
    self, Caller, Conflict, LaunchError, Launcher, SessionProfile, SessionToStart, SpawnTask,
    Spawned, StepProfiles,
};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;

#[derive(Default)]
pub struct SpawnServer {
    launches: AtomicUsize,
}

impl ServerHandler for SpawnServer {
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
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name != spawn::TOOL_NAME {
            return Err(ErrorData::invalid_params("no such tool", None));
        }
        // A real server knows which session each connection belongs to.
        let caller = Caller { task_id: "own".into(), session_id: "caller".into() };
        let result = match spawn::call(self, &caller, &request.arguments.unwrap_or_default().into())
            .await
        {
            Ok(spawned) => CallToolResult::structured(json!(spawned)),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(json!(error).to_string())]),
        };
        Ok(result.into())
    }
}

impl Launcher for SpawnServer {
    async fn task(&self, task_id: &str) -> Result<Option<SpawnTask>, LaunchError> {
        let mut task = SpawnTask::default();
        task.primary_profile_id = "planner".into();
        match task_id {
            "own" | "preparing" => {}
            "in-review" => {
                task.step =
                    Some(StepProfiles { pinned: "reviewer".into(), ..StepProfiles::default() })
            }
            _ => return Ok(None),
        }
        Ok(Some(task))
    }

    async fn session(&self, _: &str) -> Result<Option<SessionProfile>, LaunchError> {
        Ok(Some(SessionProfile { task_id: "own".into(), agent_profile_id: "planner".into() }))
    }

    async fn launch(&self, launch: &SessionToStart) -> Result<Spawned, LaunchError> {
        if launch.task_id == "preparing" {
            return Err(LaunchError::Conflict(Conflict::WorkspacePreparing));
        }
        Ok(Spawned {
            task_id: launch.task_id.clone(),
            session_id: format!("session-{}", self.launches.fetch_add(1, Ordering::Relaxed)),
            state: "STARTING".into(),
            agent_profile_id: launch.profile.id.clone(),
        })
    }

    async fn rename(&self, _: &str, _: &str) -> Result<(), LaunchError> {
        Ok(())
    }
}
