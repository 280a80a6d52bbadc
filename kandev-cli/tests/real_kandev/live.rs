//! Kandev in place of a file. The suite runs these on SQLite, and on PostgreSQL with a token.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::agents::profile;
use crate::board::Board;
use crate::command::run;
use crate::requests::Creation;
use crate::server::poll;
use crate::task::{Task, side_by_side};

fn parsed((_, stdout, stderr): (i32, String, String)) -> Value {
    serde_json::from_str(&stdout).unwrap_or_else(|_| panic!("{stderr}"))
}

/// The step and model of each turn in the agent's log, which must be those that `session` reads from Kandev.
fn agreed_turns(folder: &TempDir, task: &Task<'_>) -> Vec<(String, String)> {
    let turns = Vec::from_iter(
        task.turns().into_iter().map(|turn| (format!("S{}", turn.step), turn.settings.model)),
    );
    let story = parsed(run(
        folder,
        task.board,
        &format!("session --db DB --task {} --format json", task.id),
    ));
    let prompts =
        story["history"].as_array().unwrap().iter().filter(|event| event["cause"] == "prompt");
    assert_eq!(
        Value::from_iter(prompts.map(|prompt| json!([prompt["step"], prompt["model"]]))),
        json!(turns),
        "{}",
        task.board.label
    );
    turns
}

/// A warning or a context reset opens a turn in Kandev's tables, before the rule that the prompt runs under.
#[test]
#[ignore = "needs scripts/test kandev"]
fn a_turn_that_a_notice_opened_is_booked_to_its_prompt() {
    let cases = [
        ("opus:|restore|go set=haiku|reset", Creation::Prepared(0), "1 2 3", 1),
        (
            "opus:go|go reset set=haiku then=2|go reset set=sonnet then=3|go set=opus",
            Creation::Started(0),
            "1",
            4,
        ),
    ];
    side_by_side(cases, |(words, creation, moves, count)| {
        let board = Board::of(words);
        let task = Task::after(&board, creation, profile("opus"), moves);
        assert_eq!(agreed_turns(&tempfile::tempdir().unwrap(), &task).len(), count, "{words}");
    });
}

#[test]
#[ignore = "needs scripts/test kandev"]
fn a_board_is_migrated_in_place_and_audit_agrees_with_the_agents_log() {
    let (board, folder) = (
        Board::apart("go pin=opus|go pin=haiku then=2|go pin=sonnet"),
        tempfile::tempdir().unwrap(),
    );
    let run = |line: &str| run(&folder, &board, line);
    std::fs::write(folder.path().join("board.json"), board.export.to_string()).unwrap();
    let has_drifted = |source: &str| {
        parsed(run(&format!("diff board.json {source} --format json")))["changes"] != json!([])
    };
    let conversations = |source: &str| {
        parsed(run(&format!("explain {source} --workflow BOARD --format json")))["workflows"][0]["conversations"].clone()
    };
    assert!(!has_drifted("URL") && !has_drifted("DB"));
    let pinned = Task::after(&board, Creation::Started(0), profile("opus"), "1");

    assert_eq!((run("migrate URL --workflow BOARD").0, conversations("URL")), (2, json!(3)));
    let (code, _, remarks) = run("migrate URL --workflow BOARD --yes");
    assert!(code == 0 && remarks.contains("no step will return to 2 of its sessions"), "{remarks}");
    assert_eq!(["URL", "DB"].map(conversations), [1, 1]);

    let mut tasks = side_by_side(["1 0 2", "2 1"], |moves| {
        Task::after(&board, Creation::Started(0), profile("opus"), moves)
    });
    assert_eq!(
        tasks[0].summary(),
        "0 opus low; 1 haiku low; 2 sonnet low; 0 opus low; 2 sonnet low"
    );
    assert_eq!(tasks[0].conversations(), 1);
    tasks.push(pinned);
    let mut logged = BTreeMap::<_, u64>::new();
    for task in &tasks {
        let turns = agreed_turns(&folder, task);
        turns.into_iter().for_each(|turn| *logged.entry(turn).or_default() += 1);
    }
    let expected = Value::from_iter(
        logged
            .iter()
            .map(|((step, model), turns)| json!([step, model, turns, 100 * turns, 2 * turns])),
    );
    let audited = || {
        let audit = parsed(run("audit --db DB --workflow BOARD --format json"));
        assert_eq!(audit["surprises"], json!([]));
        let cents =
            |row: &Value| (row["cost"]["amount"].as_f64().unwrap_or(0.0) * 100.0).round() as u64;
        let row = |row: &Value| {
            json!([row["step"], row["model"], row["turns"], row["tokens"]["input"], cents(row)])
        };
        Value::from_iter(audit["usage"].as_array().unwrap().iter().map(row))
    };
    // Kandev books a turn's usage just after its end.
    poll(10, || (audited() == expected).then_some(()));
    assert_eq!(audited(), expected);

    let undo = remarks.split("kandev-workflow undo ").nth(1).unwrap().trim();
    assert_eq!(run(&format!("undo {undo} --yes")).0, 0);
    assert_eq!((conversations("URL"), has_drifted("URL")), (json!(3), false));
    assert_eq!(
        run("set URL --workflow BOARD --step S1 --family hermes --pin --model sonnet --yes").0,
        0
    );
    let changes = run("diff board.json URL").1;
    assert!(changes.contains("S1: haiku → sonnet"), "{changes}");
}

#[test]
#[ignore = "needs scripts/test kandev"]
fn a_stored_board_is_checked_and_its_surprises_have_their_cause() {
    let (board, folder) =
        (Board::apart("opus:go|go set=haiku|go|set=mini,max"), tempfile::tempdir().unwrap());
    let (run, name) =
        (|line: &str| run(&folder, &board, line), &board.export["workflows"][0]["name"]);
    let policy = format!("[[require]]\nworkflows = [{name}]\nsteps = ['S2']\noriginal = true");
    std::fs::write(folder.path().join("kandev-workflow.toml"), policy).unwrap();
    let codes = |source: &str| {
        let findings = parsed(run(&format!("check {source} --format json")))["findings"].take();
        Value::from_iter(
            findings
                .as_array()
                .unwrap()
                .iter()
                .filter(|finding| finding["workflow"] == *name)
                .map(|finding| finding["code"].clone()),
        )
        .to_string()
    };
    let [from_server, from_database] = ["URL", "DB"].map(codes);
    assert!(
        from_server.contains("unmet-requirement") && from_server.contains("unknown-value"),
        "{from_server}"
    );
    assert!(
        from_database.contains("unmet-requirement") && !from_database.contains("unknown-value"),
        "{from_database}"
    );
    assert_eq!(
        parsed(run("probe URL --family hermes"))["hermes-acp"][0]["options"][1]["value"],
        "opus"
    );

    let tasks = side_by_side(["1 2", "1 2", "2"], |moves| {
        Task::after(&board, Creation::Started(0), profile("opus"), moves)
    });
    let (code, report, _) = run("audit --db DB --workflow BOARD --since 1h");
    assert!(
        code == 1
            && report.contains("The rule of `S1` had set that, and the card was dragged here.\n    unmet-requirement: 2 turns"),
        "{report}"
    );
    let story = run(&format!("session --db DB --task {}", tasks[0].id)).1;
    assert!(
        story
            .starts_with("The task is on `haiku`, because the rule of `S1` set that, and no later"),
        "{story}"
    );
}
