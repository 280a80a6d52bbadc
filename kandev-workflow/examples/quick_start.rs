//! A whole backend. Run it from the top of the repository.

use kandev_workflow::{AcpAgents, Document, Engine, SqliteStore, Via};
#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file: Document = std::fs::read_to_string("examples/plan-implement-review.yml")?.parse()?;
    let agents = AcpAgents::new().with("codex", "npx @agentclientprotocol/codex-acp");
    let engine = Engine::new(SqliteStore::open("tasks.db").await?, agents);
    let task = engine.task("task-1");
    for step in ["Plan", "Implement", "Review"] {
        let entry = task.enter(&file.workflows()[0], step, Via::Move).await?;
        if let Some(warning) = &entry.warning {
            eprintln!("warning: {warning}");
        }
        println!("{step} ({}): {}", entry.runs_with(), task.prompt("Do this step.").await?.text);
    }
    engine.shut_down().await;
    Ok(())
}
