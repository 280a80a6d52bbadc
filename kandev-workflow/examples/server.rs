//! A backend on axum and PostgreSQL. `scripts/example-server` starts it with all that it needs.
//!
//!     server ADDRESS DATABASE-URL WORKFLOW-FILE FAMILY=COMMAND…
//!
//! `MCP_SERVERS` may hold a JSON list of ACP's `mcpServers`, which every agent then gets.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use kandev_workflow::host::acp::{Decision, PermissionRequest};
use kandev_workflow::model::Configuration;
use kandev_workflow::rules::Settings;
use kandev_workflow::{AcpAgents, Document, Engine, Error, PostgresStore, Via};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

#[derive(Clone)]
struct App {
    engine: Engine,
    document: Arc<Document>,
    desks: Desks,
}

/// What each task's agent has for a person: its progress since they last looked, and its open questions.
#[derive(Clone, Default)]
struct Desks(Arc<Mutex<HashMap<String, Desk>>>);

#[derive(Default)]
struct Desk {
    updates: Vec<Value>,
    questions: Vec<(Value, oneshot::Sender<Decision>)>,
}

impl Desks {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Desk>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ask(&self, request: PermissionRequest) -> impl Future<Output = Decision> + use<> {
        let (answer, decision) = oneshot::channel();
        self.lock().entry(request.task_id).or_default().questions.push((request.tool_call, answer));
        async { decision.await.unwrap_or(Decision::Reject) }
    }
}

type Answer = Result<Json<Value>, (StatusCode, String)>;

#[derive(Deserialize)]
struct Move {
    step: String,
    /// The agent that a person picked for a new task.
    agent: Option<String>,
    #[serde(default)]
    via: Via,
}

async fn enter(State(app): State<App>, Path(id): Path<String>, Json(to): Json<Move>) -> Answer {
    let task = to.agent.iter().fold(app.engine.task(&id), |task, name| task.started_with(name));
    let entry = task.enter(&app.document.workflows()[0], &to.step, to.via).await.map_err(refuse)?;
    Ok(Json(json!({
        "session": entry.session,
        "arrival": entry.arrival,
        "runs_with": entry.runs_with(),
        "warning": entry.warning.map(|warning| warning.message),
    })))
}

async fn choose(
    State(app): State<App>,
    Path(id): Path<String>,
    Json(values): Json<Configuration>,
) -> Answer {
    let choice =
        Settings::new(&values).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    Ok(Json(json!(app.engine.task(&id).choose(&choice).await.map_err(refuse)?)))
}

async fn prompt(State(app): State<App>, Path(id): Path<String>, text: String) -> Answer {
    Ok(Json(json!(app.engine.task(&id).prompt(&text).await.map_err(refuse)?)))
}

async fn progress(State(app): State<App>, Path(id): Path<String>) -> Json<Value> {
    let mut desks = app.desks.lock();
    let Some(desk) = desks.get_mut(&id) else {
        return Json(json!({"updates": [], "question": null}));
    };
    // A cancelled turn no longer waits for its answer.
    desk.questions.retain(|(_, answer)| !answer.is_closed());
    Json(
        json!({"updates": std::mem::take(&mut desk.updates), "question": desk.questions.first().map(|own| &own.0)}),
    )
}

/// Answers the question that `progress` shows.
async fn permit(
    State(app): State<App>,
    Path(id): Path<String>,
    Json(allows): Json<bool>,
) -> StatusCode {
    let question = app
        .desks
        .lock()
        .get_mut(&id)
        .filter(|desk| !desk.questions.is_empty())
        .map(|desk| desk.questions.remove(0));
    let is_taken = question.is_some_and(|(_, answer)| {
        answer.send(if allows { Decision::Allow } else { Decision::Reject }).is_ok()
    });
    if is_taken { StatusCode::NO_CONTENT } else { StatusCode::NOT_FOUND }
}

async fn history(State(app): State<App>, Path(id): Path<String>) -> Answer {
    let history = app.engine.task(&id).history().await.map_err(refuse)?;
    Ok(Json(history.iter().map(|recorded| json!(recorded.event)).collect()))
}

fn refuse(error: Error) -> (StatusCode, String) {
    let status = match error {
        Error::UnknownStep(_) | Error::NoSession(_) => StatusCode::NOT_FOUND,
        Error::NoAgent(_) => StatusCode::BAD_REQUEST,
        Error::Held(_) => StatusCode::CONFLICT,
        _ => StatusCode::BAD_GATEWAY,
    };
    (status, error.to_string())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [address, database, workflow, agents @ ..] = &arguments[..] else {
        return Err("usage: server ADDRESS DATABASE-URL WORKFLOW-FILE FAMILY=COMMAND…".into());
    };
    let commands = agents.iter().filter_map(|agent| agent.split_once('='));
    let agents =
        commands.fold(AcpAgents::new(), |agents, (family, line)| agents.with(family, line));
    let servers: Vec<Value> =
        serde_json::from_str(&std::env::var("MCP_SERVERS").unwrap_or_else(|_| "[]".to_owned()))?;
    let desks = Desks::default();
    let (asking, hearing) = (desks.clone(), desks.clone());
    let agents = agents
        .with_mcp_servers(move |_| servers.clone())
        .on_permission(move |request| asking.ask(request))
        .on_update(move |task, update| {
            hearing.lock().entry(task.to_owned()).or_default().updates.push(update.clone())
        });
    let engine = Engine::new(PostgresStore::connect(database).await?.with_history().await?, agents);
    let document = Arc::new(std::fs::read_to_string(workflow)?.parse()?);

    let router = Router::new()
        .route("/tasks/{id}/step", post(enter))
        .route("/tasks/{id}/choice", post(choose))
        .route("/tasks/{id}/prompt", post(prompt))
        .route("/tasks/{id}/progress", get(progress))
        .route("/tasks/{id}/permission", post(permit))
        .route("/tasks/{id}/history", get(history))
        .with_state(App { engine: engine.clone(), document, desks });
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, router)
        .with_graceful_shutdown(async { _ = tokio::signal::ctrl_c().await })
        .await?;
    Ok(engine
        .try_shut_down()
        .await
        .map_err(|failures| format!("not all is stored: {failures:?}"))?)
}
