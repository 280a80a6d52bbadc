//! Each JSON shape that the manual shows is what the commands print or take.

use serde_json::{Value, json};

use super::pages::{blocks, inline, read};
use super::shape::{assert_has_shape, sketch};
use crate::support::Folder;

const COMMAND_LINE: &str = "docs/command-line.md";

const BOARD: &str = "
version: 1
type: kandev_workflow
workflows:
- name: Ship
  steps:
  - {name: Plan, position: 0, events: {on_enter: [{type: auto_start_agent}]}}
  - name: Implement
    position: 1
    events:
      on_enter:
      - type: configure_session
        config: {rules: [{agent_name: codex, operation: set, model: luna}]}
      - type: auto_start_agent
      on_turn_complete: [{type: move_to_next}]
  - {name: Review, position: 2, events: {on_enter: [{type: auto_start_agent}]}}
";

const CAPABILITIES: &str = r#"{"codex-acp": [
  {"id": "model", "category": "model", "type": "select", "currentValue": "sol",
   "options": [{"value": "sol"}, {"value": "luna"}]},
  {"id": "effort", "type": "select", "currentValue": "high", "options": [{"value": "high"}]}]}"#;

/// A task of the board in `kandev.sql`, which had one turn in Review, on the cheap model.
const KANDEVS_TASK: &str = r#"
INSERT INTO task_sessions (id, task_id, agent_profile_id, started_at)
    VALUES ('s', 't', 'strong', '2026-12-26 09:00:00+00:00');
INSERT INTO tasks VALUES ('t', 'Add login', NULL, 'ship');
INSERT INTO task_session_turns VALUES ('turn', 't', 's', '2026-12-26 09:30:00+00:00',
    '{"workflow_step_id_at_start": "review", "agent_type": "codex-acp", "runtime_config_snapshot": {"model": "luna"}}', NULL);
INSERT INTO task_usage_events VALUES
    ('turn', 't', 's', 'codex-acp', 'luna', 400, 200, 2400, 1200, 5000, 'provider_reported', 0, '2026-12-26 09:31:00+00:00',
    0, 4200, NULL, NULL, NULL, NULL);
"#;

const COSTS_CENTS: &str = r#"{"costs_cents": 2}"#;

fn project() -> Folder {
    Folder::with(&[
        ("flow.yml", BOARD),
        ("codex.json", CAPABILITIES),
        ("strong.toml", "[[require]]\nsteps = ['Review']\nmodels = ['sol']\nenforce = true"),
    ])
}

fn printed(folder: &Folder, command: &str) -> Value {
    folder.run(&format!("{command} --format json")).json()
}

/// Takes a task through the board, with an agent process that has this habit.
fn run_task(folder: &Folder, habit: &str, flags: &str) -> Value {
    let program = env!("CARGO_BIN_EXE_kandev-workflow");
    let words = [
        program,
        "simulate",
        "--capabilities",
        "codex.json",
        "--family",
        "codex",
        "--habit",
        habit,
    ];
    let agent = shlex::try_join(words).unwrap();
    let agent = shlex::try_quote(&agent).unwrap();
    printed(folder, &format!("run flow.yml --family codex --prompt Go --agent {agent} {flags}"))
}

fn audit(folder: &Folder) -> Value {
    let database = rusqlite::Connection::open(folder.path("kandev.db")).unwrap();
    let tables = read("kandev-live/tests/kandev.sql");
    database.execute_batch(&format!("BEGIN; {tables} {KANDEVS_TASK} COMMIT;")).unwrap();
    printed(folder, "audit --db kandev.db --config strong.toml")
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

#[test]
fn every_json_block_has_the_keys_of_real_output() {
    let folder = project();
    let run = run_task(&folder, COSTS_CENTS, "--db tasks.db --task t");
    for block in blocks("json") {
        let shown = parse(&block.code);
        let real = match block.code.split('"').nth(1) {
            Some("findings") => printed(&folder, "check flow.yml"),
            Some("steps") => printed(&folder, "explain flow.yml --step Review"),
            Some("family") => run.clone(),
            Some("task_id") => printed(&folder, "session --db tasks.db --task t"),
            Some("scope") => audit(&folder),
            // Zed's settings are no output of ours.
            Some("lsp") => continue,
            _ => panic!("name the command that prints this block of {}: {shown}", block.page),
        };
        assert_has_shape(&real, &shown);
    }
}

#[test]
fn a_diff_has_the_keys_shown() {
    let folder = project();
    std::fs::write(folder.path("new.yml"), BOARD.replace("luna", "mini")).unwrap();
    let shown = sketch(&inline(COMMAND_LINE, r#"{"changes""#));
    assert_has_shape(&printed(&folder, "diff flow.yml new.yml"), &shown);
}

#[test]
fn a_stored_task_is_listed_and_its_event_written_as_shown() {
    let folder = project();
    run_task(&folder, COSTS_CENTS, "--db tasks.db --task t");
    let shown = sketch(&inline(COMMAND_LINE, r#"{"tasks""#));
    assert_has_shape(&printed(&folder, "session --db tasks.db"), &shown);

    let database = rusqlite::Connection::open(folder.path("tasks.db")).unwrap();
    let query = "SELECT event FROM kandev_workflow_history
        WHERE event ->> 'cause' = 'rule' AND event ->> 'step' = 'Implement'";
    let event: String = database.query_row(query, [], |row| row.get(0)).unwrap();
    assert_has_shape(&parse(&event), &parse(&inline("docs/stores.md", r#"{"cause""#)));
}

#[test]
fn a_held_prompt_has_the_keys_shown() {
    let run = run_task(&project(), COSTS_CENTS, "--config strong.toml");
    let held = inline(COMMAND_LINE, r#""held":"#);
    assert_has_shape(&run["steps"][2], &parse(&format!("{{{held}}}")));
}

#[test]
fn a_failed_prompt_has_the_keys_shown() {
    let habit = json!({"fails_turns_on": {"model": "luna", "after_output": false}});
    let run = run_task(&project(), &habit.to_string(), "");
    assert_has_shape(&run["steps"][1]["prompt"], &parse(&inline(COMMAND_LINE, r#"{"error""#)));
}

#[test]
fn the_habit_shown_is_taken() {
    let habit = inline(COMMAND_LINE, r#"{"fails_call""#);
    let simulate = format!("simulate --capabilities codex.json --family codex --habit '{habit}'");
    let finished = project().run(&simulate);
    assert_eq!((finished.code, finished.stderr.as_str()), (0, ""));
}
