//! A backend on axum and PostgreSQL. `scripts/example-server` starts it with all that it needs.
//!
//!     server ADDRESS DATABASE-URL WORKFLOW-FILE FAMILY=COMMAND…

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use kandev_workflow::model::Configuration;
use kandev_workflow::rules::Settings;
use kandev_workflow::{AcpAgents, Document, Engine, Error, PostgresStore, Via};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone)]
struct App {
    engine: Engine,
    document: Arc<Document>,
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

async fn history(State(app): State<App>, Path(id): Path<String>) -> Answer {
    let history = app.engine.task(&id).history().await.map_err(refuse)?;
    Ok(Json(history.iter().map(|recorded| json!(recorded.event)).collect()))
}

fn refuse(error: Error) -> (StatusCode, String) {
    let status = match error {
        Error::UnknownStep(_) | Error::NoSession(_) => StatusCode::NOT_FOUND,
        Error::NoAgent(_) => StatusCode::BAD_REQUEST,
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
    let engine = Engine::new(PostgresStore::connect(database).await?.with_history().await?, agents);
    let document = Arc::new(std::fs::read_to_string(workflow)?.parse()?);

    let router = Router::new()
        .route("/tasks/{id}/step", post(enter))
        .route("/tasks/{id}/choice", post(choose))
        .route("/tasks/{id}/prompt", post(prompt))
        .route("/tasks/{id}/history", get(history))
        .with_state(App { engine: engine.clone(), document });
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on http://{}", listener.local_addr()?);
    axum::serve(listener, router)
        .with_graceful_shutdown(async { _ = tokio::signal::ctrl_c().await })
        .await?;
    engine.shut_down().await;
    Ok(())
}
