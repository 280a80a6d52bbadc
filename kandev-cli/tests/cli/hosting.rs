//! What a backend gives an agent process through `AcpAgents`, and turns that overlap.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kandev_workflow::host::acp::{AgentProcess, Decision, Timeouts};
use kandev_workflow::session::{EventCause, Occasion};
use kandev_workflow::{AcpAgents, Cancellation, Document, Engine, Error, Task, Via};
use serde_json::json;

const BOARD: &str = "[{name: Work}, {name: Afresh, position: 1, events: {on_enter: [{type: reset_agent_context}]}}]";

fn simulated_codex(habits: &[&str]) -> Command {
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
}

fn agents(habits: &'static [&str]) -> AcpAgents {
    AcpAgents::new().with_command("codex", move |_| simulated_codex(habits))
}

fn with_task(agents: AcpAgents, work: impl AsyncFnOnce(Task)) {
    with_engine(agents, async |_, task| work(task).await);
}

fn with_engine(agents: AcpAgents, work: impl AsyncFnOnce(Engine, Task)) {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let engine = Engine::new(kandev_testkit::MemoryStore::new().with_history(), agents);
        let task = engine.task("t").started_with("codex");
        enter(&task, "Work").await;
        work(engine, task).await;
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
        .with_mcp_servers(|launch| {
            let name = format!("tools of {}", launch.task_id);
            // The agent declares no transport but stdio.
            let remote = |name: &str, transport| json!({"type": transport, "name": name, "url": "", "headers": []});
            vec![remote("remote", "sse"), remote(&name, "http"), json!({"name": name, "command": "x", "args": [], "env": []})]
        })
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
fn a_prompt_that_is_dropped_while_it_waits_leaves_the_wait_to_the_next() {
    futures_lite::future::block_on(async {
        let command = simulated_codex(&["stalls_until_cancelled", "answers_after_cancel"]);
        let process = AgentProcess::launch(command, Timeouts::default()).await.unwrap();
        let session = process.new_session(&std::env::temp_dir()).await.unwrap();
        for dropped in ["Sent and cancelled", "Waiting for that turn's end"] {
            futures_lite::future::poll_once(process.prompt(&session, dropped)).await;
        }
        let text = process.prompt(&session, "Go").await.unwrap().text;
        assert!(text.starts_with("model="), "{text}");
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

/// How each turn ended, and its warning.
async fn endings(task: &Task) -> Vec<(Option<Occasion>, Option<String>)> {
    let events = task.history().await.unwrap().into_iter().map(|recorded| recorded.event);
    let turns = events.filter(|event| event.cause == EventCause::Prompt);
    turns.map(|event| (event.occasion, event.warning)).collect()
}

#[test]
fn one_turn_can_be_cancelled_and_the_next_goes_out() {
    with_task(agents(&["stalls_until_cancelled"]), async |task| {
        assert!(!task.cancel_turn().await);
        let (first, had_turn) = tokio::join!(biased; task.prompt("Go"), task.cancel_turn());
        assert!(had_turn && matches!(first, Err(Error::Cancelled)));
        assert_eq!(task.prompt("Go").await.unwrap().warning, None);
        assert_eq!(endings(&task).await, [(Some(Occasion::Cancelled), None), (None, None)]);
    });
}

#[test]
fn a_shutdown_waits_for_a_turn_and_refuses_the_queued_one() {
    let (allow, allowed) = tokio::sync::watch::channel(false);
    let agents =
        agents(&["asks_permission"]).on_permission(move |_| {
            let mut allowed = allowed.clone();
            async move {
                allowed.wait_for(|is_allowed| *is_allowed).await.map(|_| Decision::Allow).unwrap()
            }
        });
    with_engine(agents, async |engine, task| {
        let (first, queued, stopped, _) = tokio::join!(
            biased; task.prompt("One"), task.prompt("Two"), engine.try_shut_down(), async { allow.send(true) }
        );
        assert!(first.unwrap().text.contains("allow_once") && stopped.is_ok());
        assert!(matches!(queued, Err(Error::ShutDown)));
        assert_eq!(endings(&task).await, [(Some(Occasion::Drained), None)]);
        assert!(engine.busy_tasks().is_empty());
    });
}

#[test]
fn a_shutdown_that_waits_can_be_turned_into_one_that_cancels() {
    with_engine(agents(&["stalls_until_cancelled"]), async |engine, task| {
        let (turn, drained, cancelled) = tokio::join!(biased; task.prompt("Go"), engine.try_shut_down(), engine.try_shut_down_now());
        assert!(matches!(turn, Err(Error::Cancelled)) && drained.is_ok() && cancelled.is_ok());
        assert_eq!(endings(&task).await, [(Some(Occasion::CancelledByShutdown), None)]);
    });
}

#[test]
fn a_permission_request_that_crosses_a_cancel_is_answered_cancelled() {
    // The agent asks only once it has read the cancellation, and says what it was answered.
    let script = r#"
        reply() { id=$(printf %s "$1" | sed 's/.*"id":\("[^"]*"\|[0-9]*\).*/\1/'); echo '{"jsonrpc":"2.0","id":'$id',"result":'$2'}'; }
        read -r line; reply "$line" '{"protocolVersion":1}'
        read -r line; reply "$line" '{"sessionId":"s"}'
        read -r prompt; read -r cancel
        echo '{"jsonrpc":"2.0","id":"p","method":"session/request_permission","params":{"sessionId":"s","toolCall":{},"options":[{"optionId":"no","kind":"reject_once"},{"optionId":"yes","kind":"allow_once"}]}}'
        read -r answer
        echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"answer":'$answer'}}}'
        read -r end"#;
    for has_hook in [false, true] {
        let (heard, updates) = std::sync::mpsc::channel();
        let mut agents = AcpAgents::new()
            .with("codex", &shlex::try_join(["sh", "-c", script]).unwrap())
            .on_update(move |_, update| heard.send(update["answer"]["result"].clone()).unwrap());
        if has_hook {
            agents = agents.on_permission(|_| async { Decision::Allow });
        }
        with_task(agents, async |task| {
            let _ = tokio::join!(biased; task.prompt("Go"), task.cancel_turn());
            let answer = updates.recv_timeout(Duration::from_secs(20)).unwrap();
            assert_eq!(answer, json!({"outcome": {"outcome": "cancelled"}}));
        });
    }
}

#[test]
fn stopping_a_task_also_ends_the_prompts_that_wait() {
    with_engine(agents(&["stalls_until_cancelled"]), async |engine, task| {
        let (first, queued, stopped) =
            tokio::join!(biased; task.prompt("One"), task.prompt("Two"), task.try_stop());
        assert!(matches!(
            (first, queued, stopped),
            (Err(Error::Cancelled), Err(Error::Cancelled), Ok(()))
        ));
        assert_eq!((endings(&task).await.len(), engine.busy_tasks().len()), (1, 0));
    });
}
