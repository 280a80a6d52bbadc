//! Serves `spawn_session_kandev` over MCP on stdio, for a board that lives in memory.

mod server;

use rmcp::ServiceExt;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    server::SpawnServer::default().serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}
