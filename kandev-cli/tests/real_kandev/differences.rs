//! Each row of `docs/differences.md` that is about the released Kandev, held to it.

use serde_json::json;

use crate::agents::profile;
use crate::board::Board;
use crate::command::{command, printed};
use crate::requests::Creation::{self, NoSession, Prepared, StartTask, Started, WithoutStarting};
use crate::server::KANDEV;
use crate::task::{Task, side_by_side};
use crate::words::export;

/// What our answer makes of a departure.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Answer {
    /// It has each turn, and `--host engine` lacks one.
    OnlyOnKandev,
    /// `--host engine` has each turn too, if only for a task that came another way.
    Holds,
}

struct Case {
    /// The row's name in the page.
    name: &'static str,
    board: &'static str,
    /// How the task is created, with which model's profile, and what is done to it.
    task: (Creation, &'static str, &'static str),
    turns: &'static str,
    answer: Answer,
    /// A finding that `check` gives only for Kandev.
    code: Option<&'static str>,
}

const PLAIN: Case = Case {
    name: "",
    board: "",
    task: (Started(0), "turbo", ""),
    turns: "",
    answer: Answer::OnlyOnKandev,
    code: None,
};

#[rustfmt::skip]
const CASES: [Case; 21] = [
    Case { name: "Start task", board: "start | go set=gpt-6-luna", task: (StartTask, "turbo", ""), turns: "1 turbo low", answer: Answer::Holds, code: Some("skipped-at-creation") },
    Case { name: "Creation", board: "go set=gpt-6-luna mode=plan", turns: "0 turbo low", code: Some("skipped-at-creation"), ..PLAIN },
    Case { name: "Creation", board: "set=gpt-6-luna | go", task: (WithoutStarting, "turbo", "start 1"), turns: "0 turbo low; 1 turbo low", answer: Answer::Holds, ..PLAIN },
    Case { name: "Creation", board: "go pin=terra | go set=gpt-6-luna | go target=0", task: (Started(0), "terra", "1 2"), turns: "0 terra low; 1 gpt-6-luna low; 2 terra low", answer: Answer::Holds, ..PLAIN },
    Case { name: "Opened page", board: "| set=gpt-6-luna", task: (NoSession(0), "turbo", "1 open say"), turns: "1 turbo low", answer: Answer::Holds, ..PLAIN },
    Case { name: "Late snapshot", board: "| go set=gpt-6-luna,max | go restore", task: (Prepared(0), "turbo", "1 2"), turns: "1 gpt-6-luna max; 2 gpt-6-luna low", code: Some("restore-misses"), ..PLAIN },
    Case { name: "Late snapshot", board: "| set=gpt-6-luna,max | go restore", task: (Prepared(0), "turbo", "1 2"), turns: "2 gpt-6-luna max", code: Some("restore-misses"), ..PLAIN },
    Case { name: "Late snapshot", board: "go | go set=gpt-6-luna | go restore", task: (Prepared(0), "turbo", "1 2"), turns: "1 gpt-6-luna low; 2 gpt-6-luna low", ..PLAIN },
    Case { name: "Late snapshot", board: "go | go set=gpt-6-luna | go restore", task: (NoSession(0), "turbo", "1 2"), turns: "1 gpt-6-luna low; 2 gpt-6-luna low", ..PLAIN },
    Case { name: "First mode", board: "| go mode=plan", task: (NoSession(0), "turbo", "1"), turns: "1 turbo low", ..PLAIN },
    Case { name: "Old session", board: "go turn=1 | pin=terra", task: (NoSession(0), "turbo", "say say"), turns: "0 turbo low; 1 turbo low", ..PLAIN },
    Case { name: "Last used", board: "go pin=terra | go pin=terra new mode=plan | go initial | go pin=opus | go pin=terra", task: (Started(0), "terra", "1 2 3 4"), turns: "0 terra low; 1 terra low plan; 2 terra low; 3 opus low; 4 terra low", answer: Answer::Holds, ..PLAIN },
    Case { name: "No session", board: "| go pin=terra | go set=gpt-6-luna", task: (NoSession(0), "turbo", "1 2"), turns: "1 terra low; 2 gpt-6-luna low", answer: Answer::Holds, ..PLAIN },
    Case { name: "No session", board: "| go pin=terra | go set=gpt-6-luna", task: (Prepared(0), "terra", "1 2"), turns: "1 terra low; 2 gpt-6-luna low", answer: Answer::Holds, ..PLAIN },
    Case { name: "Other profile", board: "terra: | go set=gpt-6-luna", task: (Prepared(0), "turbo", "1"), turns: "1 terra low", answer: Answer::Holds, ..PLAIN },
    Case { name: "Other profile", board: "pin=terra | go", task: (WithoutStarting, "turbo", "1"), turns: "1 turbo low", answer: Answer::Holds, ..PLAIN },
    Case { name: "Other workflow", board: "terra: go | go set=gpt-6-luna // go pin=terra", task: (StartTask, "terra", "1 2"), turns: "0 terra low; 1 gpt-6-luna low; 2 gpt-6-luna low", answer: Answer::Holds, ..PLAIN },
    Case { name: "Other workflow", board: "terra: go // mini: go set=gpt-6-luna", task: (StartTask, "terra", "1"), turns: "0 terra low; 1 mini low", answer: Answer::Holds, ..PLAIN },
    Case { name: "Stale option", board: "go | go set=gpt-6-luna,max | go set=mini | go reset | go", task: (Started(0), "turbo", "1 2 3"), turns: "0 turbo low; 1 gpt-6-luna max; 2 mini low", answer: Answer::Holds, code: Some("stale-option") },
    Case { name: "Switch at the start", board: "go turn=1 | pin=terra", turns: "", answer: Answer::Holds, ..PLAIN },
    Case { name: "Pinned start step", board: "gpt-6.2-sol: pin=terra | go set=gpt-6-luna", task: (WithoutStarting, "turbo", "start 1"), turns: "1 gpt-6.2-sol low", answer: Answer::Holds, ..PLAIN },
];

fn hold(case: &Case) {
    let (board, (creation, model, words)) = (Board::of(case.board), case.task);
    let task = Task::after(&board, creation, profile(model), words);
    let label = format!("{}, on {}", case.name, case.board);
    assert_eq!(task.summary(), case.turns, "{label}");

    let [both, engine] = ["both", "engine"].map(|host| format!("--host {host}"));
    assert_eq!(task.surprises(&board.answer("")), [""; 0]);
    let is_on_engine = task.surprises(&board.answer(&engine)).is_empty();
    let answer = if is_on_engine { Answer::Holds } else { Answer::OnlyOnKandev };
    assert_eq!(answer, case.answer, "{label}");
    if let Some(code) = case.code {
        let has_code = |flags: &String| {
            let findings = board.findings(&format!("{flags} --capabilities capabilities.json"));
            findings.iter().any(|finding| finding["code"] == code)
        };
        assert_eq!([&both, &engine].map(has_code), [true, false], "{label}");
    }
}

#[test]
#[ignore = "scripts/test kandev"]
fn each_departure_happens() {
    side_by_side(&CASES, hold);
}

#[test]
#[ignore = "scripts/test kandev"]
fn an_agent_s_task_gets_its_first_rule_or_else_its_creator_s_model() {
    let cases = [
        ("terra: | go set=gpt-6-luna | go restore", "", "1 gpt-6-luna low; 2 gpt-6-luna low"),
        ("go | go set=gpt-6-luna | go", "1", "0 gpt-6-luna low; 2 gpt-6-luna low"),
    ];
    side_by_side(cases, |(words, creator_moves, turns)| {
        let board = Board::of(words);
        let creator = Task::after(&board, StartTask, profile("turbo"), creator_moves);
        let mut task = creator.create_by_agent(None).unwrap();
        task.move_to(2);
        assert_eq!(task.summary(), turns);
        assert_eq!(task.surprises(&board.answer("")), [""; 0]);
    });
}

#[test]
#[ignore = "scripts/test kandev"]
fn what_fix_writes_runs_as_it_was_meant_to() {
    let cases = [
        ("terra: | go set=gpt-6-luna | go restore", "1 2", "1 gpt-6-luna low; 2 terra low"),
        (
            "terra: | go set=gpt-6-luna,max | go set=mini | go reset",
            "1 2 3",
            "1 gpt-6-luna max; 2 mini low; 3 mini low",
        ),
    ];
    side_by_side(cases, |(words, moves, turns)| {
        let fixed =
            printed("fix --with keep --capabilities capabilities.json", &export(words).to_string());
        let board = Board::import(words, serde_json::from_str(&fixed).unwrap());
        assert_eq!(Task::after(&board, Prepared(0), profile("terra"), moves).summary(), turns);
    });
}

#[test]
#[ignore = "scripts/test kandev"]
fn an_import_drops_an_unmatched_pin_and_rejects_version_3() {
    let mut unmatched = export("pin=terra | target=0");
    unmatched["workflows"][0]["steps"][0]["agent_profile"]["model"] = json!("unheard-of");
    assert!(KANDEV.import(&unmatched.to_string()).is_err());
    unmatched["workflows"][0]["steps"].as_array_mut().unwrap().pop();
    unmatched["workflows"][0]["name"] = json!("Unmatched");
    KANDEV.import(&unmatched.to_string()).unwrap();
    let pins = KANDEV.query(
        "SELECT COALESCE(agent_profile_id, '') FROM workflow_steps WHERE workflow_id = (SELECT id FROM workflows WHERE name = $1)",
        "Unmatched",
    );
    assert_eq!(pins.concat(), [""]);

    let mut later = export("go");
    later["version"] = json!(3);
    assert!(KANDEV.import(&later.to_string()).is_err());
    assert_eq!(command("check", &later.to_string())["findings"][0]["code"], "later-version");
}

#[test]
fn the_page_names_the_same_departures() {
    let page =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/differences.md"))
            .unwrap();
    let named =
        page.lines().filter_map(|line| Some(line.strip_prefix("| **")?.split_once("**")?.0));
    let tested = CASES.iter().map(|case| case.name).chain([
        "Agent's task",
        "Moved during a turn",
        "Unmatched pin",
        "Version 3",
    ]);
    assert_eq!(std::collections::BTreeSet::from_iter(named), tested.collect());
}

#[test]
#[ignore = "scripts/test kandev"]
fn a_card_that_is_moved_during_a_turn_gets_a_pin_but_no_rule() {
    let board = Board::of("gpt-6-luna: go | go set=terra | go pin=terra");
    let turns = side_by_side(["during=1 say", "during=2 say"], |moves| {
        Task::after(&board, Creation::StartTask, profile("turbo"), moves)
            .turns()
            .pop()
            .unwrap()
            .to_string()
    });
    assert_eq!(turns, ["1 gpt-6-luna low", "2 terra low"]);
}
