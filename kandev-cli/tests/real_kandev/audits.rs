//! `audit`, held to the agents' logs for each way of getting a wrong model. The suite runs it with and without the guard.

use std::collections::BTreeMap;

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
    (
        "gpt-6.2-sol: go | go set=gpt-6-luna // go pin=gpt-6.2-sol",
        2,
        DIALOG,
        "1 2",
        "other_workflow",
    ),
    ("gpt-6.2-sol: go | go set=gpt-6.2-sol", 1, DIALOG, "1 pick=mini say say", "chat"),
    (
        "gpt-6.2-sol: go | go set=gpt-6.2-sol",
        1,
        DIALOG,
        "pick=mini say=mini 1 say=mini say",
        "chat",
    ),
    ("gpt-6.2-sol: go | go set=gpt-6-luna | go", 2, DIALOG, "1 pick=mini 2", "chat"),
    ("go | go pin=terra", 1, Start::ReplacingPin, "1", "task_override"),
    ("go | go", 1, Start::FallingBack, "1 say", "fallback"),
    ("go | go set=gpt-6.2-sol", 1, Start::FallingBack, "1 say", "fallback"),
    ("go | go", 1, Start::NotOffered, "1", "fallback"),
    ("go | go set=gpt-6-luna", 0, Start::ByAgent, "say", "subtask"),
    (
        "| go set=gpt-6-luna | go restore",
        2,
        Start::Plain(Prepared(0), STRONG),
        "1 2",
        "late_snapshot",
    ),
    ("mini: | go set=gpt-6.2-sol", 1, Start::Plain(Prepared(0), "turbo"), "1", "other_profile"),
    (
        "gpt-6.2-sol: go | go set=gpt-6-luna | go set=gpt-6.2-sol",
        2,
        DIALOG,
        "1 during=2 say",
        "moved_during_turn",
    ),
];

/// A task from *Start task*, with one more key in the dialog's request.
fn started_with<'a>(board: &'a Board, key: &str, value: Value) -> Task<'a> {
    Task::create_through(board, StartTask, profile("turbo"), |body| {
        let mut body = body.clone();
        body[key] = value;
        KANDEV.post("/tasks", &body).unwrap()
    })
}

/// A task on a profile of its own, which is [`STRONG`]'s but for these keys.
fn on_profile(board: &Board, mut keys: Value) -> Task<'_> {
    // An import takes no profile that has a mode.
    keys["mode"] = json!("default");
    started_with(board, "agent_profile_id", json!(KANDEV.add_profile(profile(STRONG), &keys)))
}

/// The exit status and the report for each of a board's workflows, under the policy in Kandev's home folder.
fn audits(board: &Board) -> Vec<(i32, Value)> {
    let (folder, policy) =
        (tempfile::tempdir().unwrap(), KANDEV.path("home/.kandev/kandev-workflow.toml"));
    let flag = if policy.exists() {
        format!("--config {}", policy.display())
    } else {
        "--no-config".to_owned()
    };
    let audit = |workflow: usize| {
        let (exit, report, told) = run(
            &folder,
            board,
            &format!("audit --db DB --workflow BOARD{workflow} --since 1h --format json {flag}"),
        );
        (exit, serde_json::from_str(&report).unwrap_or_else(|_| panic!("{told}")))
    };
    (0..board.export["workflows"].as_array().unwrap().len()).map(audit).collect()
}

/// How many turns each step has on each model.
fn turns_in(audits: &[(i32, Value)]) -> BTreeMap<(String, String), usize> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let rows = audits.iter().flat_map(|(_, audit)| audit["usage"].as_array().unwrap());
    rows.map(|row| {
        ((text(&row["step"]), text(&row["model"])), row["turns"].as_u64().unwrap() as usize)
    })
    .collect()
}

/// Gives the task, and then any that must stay alive beside it.
fn begin(board: &Board, start: Start) -> Vec<Task<'_>> {
    vec![match start {
        Start::Plain(creation, model) => Task::create(board, creation, profile(model)),
        Start::ReplacingPin => {
            let [pin, replacement] =
                ["terra", "mini"].map(|model| KANDEV.profile_id(profile(model)));
            started_with(board, "workflow_agent_overrides", json!({pin: replacement}))
        }
        Start::FallingBack => {
            on_profile(board, json!({"env_vars": [{"key": "FALLS_BACK_TO", "value": "mini"}]}))
        }
        Start::NotOffered => on_profile(board, json!({"model": "gone", "fallback_model": "mini"})),
        Start::ByAgent => {
            let creator = Task::after(board, StartTask, profile(STRONG), "1");
            return vec![creator.create_by_agent(None).unwrap(), creator];
        }
    }]
}

#[test]
#[ignore = "scripts/test kandev"]
fn audit_has_each_turn_of_the_agents_log_and_names_no_wrong_cause() {
    side_by_side(WAYS, |(words, step, start, moves, cause)| {
        let board = Board::of(words);
        require(&board, Requirement { step, model: STRONG }, &[]);
        let mut tasks = begin(&board, start);
        tasks[0].follow(moves);
        // The agent logs a prompt before it falls back.
        let is_falling_back = matches!(start, Start::FallingBack);
        let mut logged = BTreeMap::<_, usize>::new();
        for turn in tasks.iter().flat_map(Task::turns) {
            let model = if is_falling_back { "mini".to_owned() } else { turn.settings.model };
            *logged.entry((format!("S{}", turn.step), model)).or_default() += 1;
        }
        // Kandev now and then loses what an agent announces as its first turn starts, and then keeps no trace of it.
        let turns_in = |audits: &[(i32, Value)]| {
            let mut turns = turns_in(audits);
            if is_falling_back
                && let Some(first) = turns.remove(&("S0".to_owned(), STRONG.to_owned()))
            {
                turns.insert(("S0".to_owned(), "mini".to_owned()), first);
            }
            turns
        };
        // Kandev books a turn's usage just after its end.
        poll(10, || (turns_in(&audits(&board)) == logged).then_some(()));
        let (audits, label) = (audits(&board), format!("{words}: {start:?} {moves}"));
        assert_eq!(turns_in(&audits), logged, "{label}");

        let is_wrong =
            |(name, model): &(String, String)| *name == format!("S{step}") && model != STRONG;
        let wrong_turns: usize =
            logged.iter().filter(|(turn, _)| is_wrong(turn)).map(|(_, turns)| turns).sum();
        assert!(is_guarded() || wrong_turns > 0, "{label}");
        let surprises = audits.iter().flat_map(|(_, audit)| audit["surprises"].as_array().unwrap());
        let (unmet, others): (Vec<_>, Vec<_>) =
            surprises.partition(|surprise| surprise["code"] == "unmet-requirement");
        assert_eq!(
            Vec::from_iter(unmet.iter().map(|surprise| &surprise["cause"])),
            vec![cause; wrong_turns],
            "{label}"
        );
        assert!(others.iter().all(|surprise| surprise["cause"] == cause), "{label}: {others:#?}");
        assert_eq!(
            audits.iter().any(|(exit, _)| *exit == 1),
            wrong_turns > 0,
            "{label}: {audits:#?}"
        );
    });
}

#[test]
#[ignore = "scripts/test kandev"]
fn thinking_tokens_count_and_cached_ones_count_once() {
    let usage = json!({"inputTokens": 1000, "outputTokens": 50, "cachedReadTokens": 200, "thoughtTokens": 5000, "totalTokens": 6050});
    let board = Board::of("go");
    let _task =
        on_profile(&board, json!({"env_vars": [{"key": "USAGE", "value": usage.to_string()}]}));
    let tokens =
        poll(10, || Some(audits(&board)[0].1["total"]["tokens"].clone()).filter(Value::is_object));
    assert_eq!(
        tokens.unwrap(),
        json!({"input": 800, "output": 50, "thought": 5000, "cache_read": 200, "cache_write": 0})
    );
}
