//! Boards before and after `migrate`, compared by what the agents logged.

use serde_json::{Value, json};

use crate::agents::profile;
use crate::board::Board;
use crate::command::{printed, run};
use crate::requests::Creation;
use crate::server::KANDEV;
use crate::task::{Task, side_by_side};
use crate::turn::Turn;
use crate::words::export;

/// A board, the moves of a task, and its conversations before and after.
const CASES: [(&str, &str, [usize; 2]); 4] = [
    ("go pin=opus|go pin=haiku|go pin=opus", "1 2 1 0 2", [2, 1]),
    ("go pin=opus|go pin=haiku then=2|go pin=sonnet|go pin=terra", "1 3 0 1", [4, 2]),
    ("go pin=opus mode=plan|go pin=haiku mode=auto|go pin=sonnet mode=plan", "1 2 1", [3, 1]),
    // The reset would empty a shared conversation, so that pin must stay.
    ("go pin=opus|go pin=sonnet|go pin=haiku reset|go pin=sonnet", "1 2 3 0", [3, 2]),
];

#[test]
#[ignore = "needs scripts/test kandev"]
fn a_migrated_board_prompts_as_it_did_in_fewer_conversations() {
    side_by_side(CASES, |(words, moves, conversations)| {
        let boards = [
            Board::of(words),
            Board::import(
                words,
                serde_json::from_str(&printed("migrate", &export(words).to_string())).unwrap(),
            ),
        ];
        let logs = side_by_side(&boards, |board| {
            let task =
                Task::after(board, Creation::Started(0), board.first_profile().unwrap(), moves);
            (task.summary(), task.conversations())
        });
        assert_eq!(logs[0].0, logs[1].0, "{words}");
        assert_eq!([logs[0].1, logs[1].1], conversations, "{words}: {}", logs[0].0);
    });
}

const STRONG: &str = "gpt-6.2-sol";

/// An idle column, three steps that can share a conversation, one for each of [`keys`], and a second workflow.
const KEYED: &str =
    "start | go | go then=3 | go | go | go | go | go | go | go // go set=terra,max mode=auto";
const FIRST_KEYED_STEP: usize = 4;
const OTHER_WORKFLOW: usize = 10;

/// What no rule can set. The last profile gets an MCP server.
fn keys() -> [Value; 6] {
    [
        json!({"auto_approve": true}),
        json!({"env_vars": [{"key": "SECRET", "value": "hunter2"}]}),
        json!({"command_prefix": "nice"}),
        json!({"cli_flags": [{"flag": "--verbose", "description": "", "enabled": true}]}),
        json!({"fallback_model": "mini"}),
        json!({}),
    ]
}

/// Each way to create a task, and then its moves.
const LIVES: [(Creation, &str); 8] = [
    (Creation::StartTask, "2 4 3 5 1"),
    (Creation::StartTask, "6 2 7 8 3"),
    (Creation::StartTask, "10 3 9 2"),
    (Creation::WithoutStarting, "2 0 say 1"),
    (Creation::Started(2), "4 1"),
    (Creation::Started(FIRST_KEYED_STEP), "2"),
    (Creation::NoSession(0), "2"),
    (Creation::Started(OTHER_WORKFLOW), "2"),
];

#[test]
#[ignore = "needs scripts/test kandev"]
fn a_migration_in_place_changes_no_prompt_beyond_its_opening_sentence() {
    // No profile names an effort, and `nano` resets the one that the others start with. An import takes none with a mode.
    let add = |model: &str, keys: &Value| {
        let mut keys = keys.clone();
        (keys["mode"], keys["config_options"]) = (json!("default"), json!({}));
        KANDEV.add_profile(profile(model), &keys)
    };
    let [strong, cheap] = [STRONG, "nano"].map(|model| add(model, &json!({})));
    let keyed = keys().map(|keys| add("terra", &keys));
    let tools = json!({"enabled": true, "servers": {"docs": {"type": "stdio", "command": "true"}}});
    KANDEV.change_settings(&format!("/agent-profiles/{}/mcp-config", keyed[5]), &tools);
    let boards = [(); 2].map(|()| Board::apart(KEYED));
    for board in &boards {
        for (step, id) in (1..).zip([&strong, &cheap, &strong].into_iter().chain(&keyed)) {
            board.pin(step, id);
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let (code, _, told) = run(&folder, &boards[1], "migrate URL --workflow BOARD --yes");
    let opening = told.lines().find(|line| !line.starts_with("note: ")).unwrap();
    assert!(
        code == 0
            && told.contains("no longer pinned: `S1`, `S2`, `S3`\n")
            && !told.contains("hunter2"),
        "{told}"
    );
    assert!(opening.contains(STRONG) && opening.contains("moved during a turn"), "{opening}");

    // A turn's step, settings, and the keys of the profile that launched its agent.
    let log = |task: &Task<'_>| {
        let line = |turn: Turn| {
            let keys = keyed.iter().position(|id| turn.conversation.contains(id));
            (turn.step, format!("{turn}, keys {keys:?}"))
        };
        Vec::from_iter(task.turns().into_iter().map(line))
    };
    let logs = side_by_side(LIVES, |(creation, moves)| {
        side_by_side(&boards, |board| {
            let mut task = Task::after(board, creation, profile("turbo"), moves);
            let mut turns = log(&task);
            if matches!(creation, Creation::Started(OTHER_WORKFLOW)) {
                task.follow("1");
                turns.extend(
                    [None, Some(2)]
                        .iter()
                        .flat_map(|&step| log(&task.create_by_agent(step).unwrap())),
                );
            }
            turns
        })
    });
    for (life, logs) in LIVES.iter().zip(logs) {
        let steps =
            Vec::from_iter(logs.iter().map(|log| Vec::from_iter(log.iter().map(|turn| turn.0))));
        assert!(!steps[0].is_empty() && steps[0] == steps[1], "{life:?}: {logs:#?}");
        for ((step, before), (_, after)) in logs[0].iter().zip(&logs[1]) {
            // S3 pins the default, and used to keep what another workflow had set.
            let is_named = opening.contains(&format!("`S{step}`")) || *step == 3;
            let is_announced = is_named && *after == format!("{step} {STRONG} low, keys None");
            assert!(before == after || is_announced, "{life:?}: {logs:#?}\n{told}");
        }
    }
}
