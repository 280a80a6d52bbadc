//! A backend on axum, with PostgreSQL or SQLite. `scripts/example-server` starts it with all that it needs.
//!
//!     server ADDRESS DATABASE WORKFLOW-FILE FAMILY=COMMAND…
//!
//! Each agent is offered `spawn_session_kandev`. `MCP_SERVERS` may hold a JSON list of further `mcpServers`.

mod desks;
mod driving;
mod routes;
mod spawn_tool;

use std::sync::Arc;
use std::time::Duration;

use kandev_workflow::host::AnyStore;
use kandev_workflow::{AcpAgents, Document, Engine, Workflow};
use serde_json::Value;

use desks::Desks;

/// How long turns get to end by themselves after Ctrl-C.
const DRAINING: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct App {
    engine: Engine,
    workflow: Arc<Workflow>,
    desks: Desks,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [address, database, workflow_file, commands @ ..] = &arguments[..] else {
        return Err("usage: server ADDRESS DATABASE WORKFLOW-FILE FAMILY=COMMAND…".into());
    };
    let document: Document = std::fs::read_to_string(workflow_file)?.parse()?;
    for warning in document.warnings() {
        tracing::warn!("{warning}");
    }
    let workflow = document.workflows().first().ok_or("the file has no workflow")?.clone();
    let listener = tokio::net::TcpListener::bind(address).await?;
    let origin = format!("http://{}", listener.local_addr()?);

    let mut agents = AcpAgents::new();
    for (family, line) in commands.iter().filter_map(|command| command.split_once('=')) {
        agents = agents.with(family, line);
    }
    let servers: Vec<Value> =
        serde_json::from_str(&std::env::var("MCP_SERVERS").unwrap_or_else(|_| "[]".to_owned()))?;
    let desks = Desks::default();
    let (asking, hearing, tool_origin) = (desks.clone(), desks.clone(), origin.clone());
    let agents = agents
        .with_mcp_servers(move |launch| {
            [&servers[..], &[spawn_tool::server(&tool_origin, launch)]].concat()
        })
        .on_permission(move |request| asking.ask(request))
        .on_update(move |task_id, update| hearing.hear(task_id, update));
    let store = AnyStore::open(&database.parse()?).await?.with_history().await?;
    let engine = Engine::new(store, agents);

    let app = App { engine: engine.clone(), workflow: Arc::new(workflow), desks };
    let router = routes::router(app.clone()).route_service("/mcp", spawn_tool::service(app));
    println!("listening on {origin}");
    // The server goes on while turns drain, since their agents may still call it.
    tokio::spawn(async { axum::serve(listener, router).await });
    tokio::signal::ctrl_c().await?;
    let stopped = match tokio::time::timeout(DRAINING, engine.try_shut_down()).await {
        Ok(drained) => drained,
        Err(_) => engine.try_shut_down_now().await,
    };
    Ok(stopped.map_err(|failures| format!("not all is stored: {failures:?}"))?)
}
