//! What a backend gives an agent process through `AcpAgents`, and turns that overlap.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kandev_workflow::host::acp::{Decision, Timeouts};
use kandev_workflow::{AcpAgents, Cancellation, Document, Engine, Error, Task, Via};
use serde_json::json;

const BOARD: &str = "[{name: Work}, {name: Afresh, position: 1, events: {on_enter: [{type: reset_agent_context}]}}]";

fn agents(habits: &'static [&str]) -> AcpAgents {
    AcpAgents::new().with_command("codex", move |_| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kandev-workflow"));
        command.args([
            "simulate",
            "--family",
            "codex",
            "--capabilities",
            concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/capabilities.json"),
        ]);
        command.args(habits.iter().flat_map(|habit| ["--habit", habit]));
        command
    })
}

fn with_task(agents: AcpAgents, work: impl AsyncFnOnce(Task)) {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let task =
            Engine::new(kandev_testkit::MemoryStore::new(), agents).task("t").started_with("codex");
        enter(&task, "Work").await;
        work(task).await;
    });
}

async fn enter(task: &Task, step: &str) {
    let _ = task
        .enter(&BOARD.parse::<Document>().unwrap().workflows()[0], step, Via::Move)
        .await
        .unwrap();
}

#[test]
fn the_host_answers_permissions_names_servers_and_hears_updates() {
    let (heard, (questions, asked)) =
        (Arc::new(Mutex::new(Vec::new())), std::sync::mpsc::channel());
    // A person takes longer than the agent may be silent.
    std::thread::spawn(move || {
        let answer: tokio::sync::oneshot::Sender<Decision> = asked.recv().unwrap();
        std::thread::sleep(Duration::from_secs(3));
        answer.send(Decision::Allow)
    });
    let (log, mut timeouts) = (Arc::clone(&heard), Timeouts::default());
    timeouts.prompt = Some(Duration::from_secs(2));
    let agents = agents(&["asks_permission", "names_mcp_servers"])
        .with_timeouts(timeouts)
        .with_mcp_servers(|launch| vec![json!({"name": format!("tools of {}", launch.task_id), "command": "x", "args": [], "env": []})])
        .on_update(move |task, update| log.lock().unwrap().push((task.to_owned(), update["content"]["text"].clone())))
        .on_permission(move |_| {
            let (answer, decision) = tokio::sync::oneshot::channel();
            questions.send(answer).unwrap();
            async { decision.await.unwrap() }
        });
    with_task(agents, async |task| {
        let text = task.prompt("Go").await.unwrap().text;
        assert!(text.ends_with(r#"servers: tools of t; permission: "allow_once""#), "{text}");
        assert_eq!(*heard.lock().unwrap(), [("t".to_owned(), json!(text))]);
    });
}

#[test]
fn a_cancelled_turns_text_is_not_the_next_ones() {
    with_task(agents(&["stalls_until_cancelled", "answers_after_cancel"]), async |task| {
        let cancellation = Cancellation::new();
        let mut first = Box::pin(task.clone().with_cancellation(&cancellation).prompt("Go"));
        assert!(futures_lite::future::poll_once(&mut first).await.is_none());
        cancellation.cancel();
        assert!(matches!(first.await, Err(Error::Cancelled)));
        assert!(task.prompt("Go").await.unwrap().text.starts_with("model="));
    });
}

#[test]
fn a_queued_prompt_goes_to_the_conversation_that_a_reset_has_opened() {
    let sessions = Arc::new(Mutex::new(0));
    let count = Arc::clone(&sessions);
    // Only the open conversation's updates are heard.
    with_task(
        agents(&["stalls_until_cancelled"]).on_update(move |_, _| *count.lock().unwrap() += 1),
        async |task| {
            let [mut first, mut second] = ["One", "Two"].map(|text| Box::pin(task.prompt(text)));
            assert!(
                futures_lite::future::poll_once(&mut first).await.is_none()
                    && futures_lite::future::poll_once(&mut second).await.is_none()
            );
            enter(&task, "Afresh").await;
            assert_eq!(first.await.unwrap().stop_reason, "cancelled");
            assert!(second.await.unwrap().text.starts_with("model="));
            assert_eq!(*sessions.lock().unwrap(), 1);
        },
    );
}
