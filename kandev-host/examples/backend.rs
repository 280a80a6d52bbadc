//! A backend in miniature. Each run is a new process that takes one task through some steps.
//!
//!     backend DATABASE WORKFLOW FAMILY 'AGENT COMMAND' STEP…

use std::error::Error;
use std::process::Command;

use kandev_acp_model::Catalogue;
use kandev_host::acp::{AgentProcess, Timeouts};
use kandev_host::{Database, SqliteStore};
use kandev_rules::Document;
use kandev_session::{Outcome, Session, Start, Store};

const TASK: &str = "task-1";
const SESSION: &str = "session-1";

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [database, workflow, family, agent, step_names @ ..] = &arguments[..] else {
        return Err("usage: backend DATABASE WORKFLOW FAMILY 'AGENT COMMAND' STEP…".into());
    };
    let document: Document = std::fs::read_to_string(workflow)?.parse()?;
    let store = SqliteStore::open(database).await?;

    // Start the agent, and reopen the task's conversation if it has one.
    let words = shlex::split(agent).unwrap_or_default();
    let mut command = Command::new(words.first().ok_or("no agent command")?);
    command.args(&words[1..]);
    let process = AgentProcess::launch(command, Timeouts::default()).await?;
    let start = if store.sessions(TASK).await?.is_empty() { Start::First } else { Start::Resume };
    store.create_session(TASK, SESSION, family).await?;
    let folder = std::env::current_dir()?;
    let reopened = match store.acp_session_id(SESSION).await? {
        Some(id) => process.reopen_session(&id, &folder).await.ok(),
        None => None,
    };
    let agent = match reopened {
        Some(agent) => agent,
        None => process.new_session(&folder).await?,
    };
    store.set_acp_session_id(SESSION, agent.id()).await?;

    // One operation at a time for each session: the chat selector would take this lock too.
    let session =
        tokio::sync::Mutex::new(Session::new(&store, Catalogue::builtin(), TASK, SESSION));
    show(session.lock().await.initialize(&agent, start, None).await);

    for name in step_names {
        let step = document.workflows()[0].steps().iter().find(|step| step.name() == name);
        show(session.lock().await.enter_step(&agent, step.ok_or("no such step")?).await);
        let turn = process.prompt(&agent, &format!("Do the {name} step.")).await?;
        println!("{name}: {}", turn.text);
    }
    process.shut_down().await;
    Ok(())
}

/// A real backend posts `warning.to_status_message()` to the conversation.
fn show(outcome: Outcome) {
    if let Some(warning) = outcome.warning {
        eprintln!("warning: {warning}");
    }
}
