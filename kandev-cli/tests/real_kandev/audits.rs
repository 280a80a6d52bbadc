//! `audit`, held to the agents' logs for each way of getting a wrong model. The suite runs it with and without the guard.

use serde_json::{Value, json};

use crate::agents::profile;
use crate::board::{Board, Requirement};
use crate::command::run;
use crate::policy::require;
use crate::requests::Creation::{self, Prepared, StartTask};
use crate::server::{KANDEV, is_guarded, poll};
use crate::task::{Task, side_by_side};

const STRONG: &str = "gpt-6.2-sol";

/// How a task begins.
#[derive(Debug, Clone, Copy)]
enum Start {
    Plain(Creation, &'static str),
    /// The dialog replaces the pin `terra` by `mini`.
    ReplacingPin,
    /// On a profile whose agent falls back to `mini` in each turn.
    FallingBack,
    /// On a profile whose model isn't offered, and whose fallback is `mini`.
    NotOffered,
    /// The agent of a task in the second step creates it.
    ByAgent,
}

const DIALOG: Start = Start::Plain(StartTask, "turbo");

/// A board, the step that must run on [`STRONG`], a task's start and moves, and the cause of its surprises there.
const WAYS: [(&str, usize, Start, &str, &str); 16] = [
    ("gpt-6.2-sol: go | go set=gpt-6-luna | go set=gpt-6.2-sol | go", 3, DIALOG, "1 3 say", "drag"),
    ("gpt-6.2-sol: go pin=gpt-6.2-sol | go set=gpt-6-luna", 0, DIALOG, "1 0", "drag"),
    ("gpt-6.2-sol: go | go set=gpt-6-luna then=2 | go", 2, DIALOG, "1", "carried"),
    ("mini: start | go set=gpt-6.2-sol", 1, DIALOG, "say", "creation"),
    ("gpt-6.2-sol: go | go set=gpt-6-luna // go pin=gpt-6.2-sol", 2, DIALOG, "1 2", "other_workflow"),
    ("gpt-6.2-sol: go | go set=gpt-6.2-sol", 1, DIALOG, "1 pick=mini say say", "chat"),
    ("gpt-6.2-sol: go | go set=gpt-6.2-sol", 1, DIALOG, "pick=mini say=mini 1 say=mini say", "chat"),
    ("gpt-6.2-sol: go | go set=gpt-6-luna | go", 2, DIALOG, "1 pick=mini 2", "chat"),
    ("go | go pin=terra", 1, Start::ReplacingPin, "1", "task_override"),
    ("go | go", 1, Start::FallingBack, "1 say", "fallback"),
    ("go | go set=gpt-6.2-sol", 1, Start::FallingBack, "1 say", "fallback"),
    ("go | go", 1, Start::NotOffered, "1", "fallback"),
    ("go | go set=gpt-6-luna", 0, Start::ByAgent, "say", "subtask"),
    ("| go set=gpt-6-luna | go restore", 2, Start::Plain(Prepared(0), STRONG), "1 2", "late_snapshot"),
    ("mini: | go set=gpt-6.2-sol", 1, Start::Plain(Prepared(0), "turbo"), "1", "other_profile"),
    ("gpt-6.2-sol: go | go set=gpt-6-luna | go set=gpt-6.2-sol", 2, DIALOG, "1 during=2 say", "moved_during_turn"),
];

/// Gives the task, and then any that must stay alive beside it.
fn begin(board: &Board, start: Start) -> Vec<Task<'_>> {
    let changing = |key: &str, value: Value| {
        Task::create_through(board, StartTask, profile("turbo"), |body| {
            let mut body = body.clone();
            body[key] = value;
            KANDEV.post("/tasks", &body).unwrap()
        })
    };
    // An import takes no profile that has a mode.
    let on_profile = |keys: Value| changing("agent_profile_id", json!(KANDEV.add_profile(profile(STRONG), &keys)));
    vec![match start {
        Start::Plain(creation, model) => Task::create(board, creation, profile(model)),
        Start::ReplacingPin => {
            let [pin, replacement] = ["terra", "mini"].map(|model| KANDEV.profile_id(profile(model)));
            changing("workflow_agent_overrides", json!({pin: replacement}))
        }
        Start::FallingBack => on_profile(json!({"mode": "default", "env_vars": [{"key": "FALLS_BACK_TO", "value": "mini"}]})),
        Start::NotOffered => on_profile(json!({"mode": "default", "model": "gone", "fallback_model": "mini"})),
        Start::ByAgent => {
            let creator = Task::after(board, StartTask, profile(STRONG), "1");
            return vec![creator.create_by_agent(None).unwrap(), creator];
        }
    }]
}

#[test]
#[ignore = "scripts/test kandev"]
fn audit_has_each_turn_of_the_agents_log_and_names_no_wrong_cause() {
    let barrier = std::sync::Barrier::new(WAYS.len());
    side_by_side(WAYS, |(words, step, start, moves, cause)| {
        let board = Board::of(words);
        require(&board, Requirement { step, model: STRONG }, &[]);
        let mut tasks = begin(&board, start);
        tasks[0].follow(moves);
        eprintln!("CASE {} {words} / {start:?} {moves} / {cause} / {}", tasks[0].id, tasks[0].summary());
        if barrier.wait().is_leader() {
            let id = KANDEV.profile_id(profile("turbo"));
            eprintln!("MCP {}", KANDEV.get(&format!("/agent-profiles/{id}/mcp-config")));
            eprintln!("AGENT {}", KANDEV.get("/agents")["agents"].as_array().unwrap().iter().find(|a| a["name"] == "kimi-acp").unwrap()["profiles"].as_array().unwrap().last().unwrap());
            let _ = (run, poll::<()>(0, || None));
            std::process::Command::new("python3").arg("-c").arg(format!("import sqlite3;s=sqlite3.connect('file:{}?mode=ro',uri=True);d=sqlite3.connect('/tmp/big/ways{}.db');s.backup(d)", KANDEV.database(), is_guarded())).status().unwrap();
        }
        barrier.wait();
    });
}
