//! The HTTP API.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use kandev_workflow::host::acp::Decision;
use kandev_workflow::{Configuration, Error, Settings, StepName, Task, Via};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::App;
use crate::driving::{Stopped, drive, visit};

type Refusal = (StatusCode, String);
type Answer = Result<Json<Value>, Refusal>;

pub fn router(app: App) -> Router {
    Router::new()
        .route("/tasks/{id}/step", post(enter))
        .route("/tasks/{id}/run", post(run))
        .route("/tasks/{id}/decision", post(decide))
        .route("/tasks/{id}/choice", post(choose))
        .route("/tasks/{id}/prompt", post(prompt))
        .route("/tasks/{id}/cancel", post(cancel))
        .route("/tasks/{id}/progress", get(progress))
        .route("/tasks/{id}/permission", post(permit))
        .route("/tasks/{id}/history", get(history))
        .with_state(app)
}

#[derive(Deserialize)]
struct Move {
    step: String,
    /// The agent that a person picked for a new task.
    agent: Option<String>,
    #[serde(default)]
    via: Via,
}

impl Move {
    fn task(&self, app: &App, id: &str) -> Task {
        match &self.agent {
            Some(agent) => app.engine.task(id).started_with(agent),
            None => app.engine.task(id),
        }
    }
}

/// Enters a step, and no more.
async fn enter(State(app): State<App>, Path(id): Path<String>, Json(to): Json<Move>) -> Answer {
    let entry = to.task(&app, &id).enter(&app.workflow, &to.step, to.via).await.map_err(refuse)?;
    Ok(Json(visit(&to.step, entry, None)))
}

/// Drives the task from a step until the board waits for somebody.
async fn run(State(app): State<App>, Path(id): Path<String>, Json(to): Json<Move>) -> Answer {
    let step =
        to.step.find(&app.workflow).ok_or_else(|| refuse(Error::UnknownStep(to.step.clone())))?;
    let task = to.task(&app, &id);
    let entry = task.enter(&app.workflow, step, to.via).await.map_err(refuse)?;
    driven(drive(&task, &app.workflow, (step, entry), None).await)
}

/// Takes the reviewers' decision, such as `"any_reject"`, and drives on from the task's step.
async fn decide(
    State(app): State<App>,
    Path(id): Path<String>,
    Json(threshold): Json<String>,
) -> Answer {
    let task = app.engine.task(&id);
    let entered = task.reenter(&app.workflow).await.map_err(refuse)?;
    let entered = entered.ok_or_else(|| refuse(Error::NoSession(id)))?;
    driven(drive(&task, &app.workflow, entered, Some(threshold)).await)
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

async fn cancel(State(app): State<App>, Path(id): Path<String>) -> Json<bool> {
    Json(app.engine.task(&id).cancel_turn().await)
}

async fn progress(State(app): State<App>, Path(id): Path<String>) -> Json<Value> {
    Json(app.desks.take_progress(&id))
}

async fn permit(
    State(app): State<App>,
    Path(id): Path<String>,
    Json(allows): Json<bool>,
) -> StatusCode {
    let decision = if allows { Decision::Allow } else { Decision::Reject };
    if app.desks.answer(&id, decision) { StatusCode::NO_CONTENT } else { StatusCode::NOT_FOUND }
}

async fn history(State(app): State<App>, Path(id): Path<String>) -> Answer {
    let history = app.engine.task(&id).history().await.map_err(refuse)?;
    Ok(Json(history.iter().map(|recorded| json!(recorded.event)).collect()))
}

fn driven(visits: Result<Vec<Value>, Stopped>) -> Answer {
    match visits {
        Ok(visits) => Ok(Json(visits.into())),
        Err(Stopped::Engine(error)) => Err(refuse(error)),
        Err(Stopped::Board(error)) => Err((StatusCode::CONFLICT, error.to_string())),
    }
}

fn refuse(error: Error) -> Refusal {
    let status = match error {
        Error::UnknownStep(_) | Error::NoSession(_) => StatusCode::NOT_FOUND,
        Error::NoAgent(_) => StatusCode::BAD_REQUEST,
        Error::Held(_) | Error::Cancelled => StatusCode::CONFLICT,
        Error::ShutDown => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::BAD_GATEWAY,
    };
    (status, error.to_string())
}
