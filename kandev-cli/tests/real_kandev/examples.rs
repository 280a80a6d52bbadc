//! The examples, and the README's first board, run as their comments say.

use fastrand::Rng;
use kandev_rules::Document;
use serde_json::json;

use crate::board::{Board, profile};
use crate::random::walk;
use crate::task::{Creation, Task, side_by_side};

const CREATIONS: [Creation; 3] = [Creation::Started, Creation::Prepared, Creation::Bare];

fn top(path: &str) -> String {
    format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Kimi stands in for Codex, and Hermes for Claude.
fn board(label: &str, text: &str) -> Board {
    let names = [("Codex", "Kimi"), ("codex", "kimi"), ("Claude", "Hermes"), ("claude", "hermes")];
    let text = names
        .into_iter()
        .fold(text.to_owned(), |text, (real, stand_in)| text.replace(real, stand_in));
    let mut export = json!(text.parse::<Document>().unwrap());
    if export.get("workflows").is_none() {
        export = json!({"version": 1, "type": "kandev_workflow", "workflows": [export]});
    }
    Board::import(label, export)
}

fn example(name: &str) -> Board {
    board(name, &std::fs::read_to_string(top(&format!("examples/{name}"))).unwrap())
}

#[test]
#[ignore = "scripts/test kandev"]
fn every_prompt_on_every_example_is_in_the_answer() {
    let names = std::fs::read_dir(top("examples"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut boards =
        Vec::from_iter(names.filter(|name| name.ends_with(".yml")).map(|name| example(&name)));
    boards.sort_by_key(|board| board.label.clone());
    let tasks =
        boards.iter().flat_map(|board| CREATIONS.map(|creation| (board, creation))).zip(0..);
    for (label, turns, surprises) in side_by_side(tasks, |((board, creation), seed)| {
        let (turns, surprises) = walk(board, creation, true, &mut Rng::with_seed(seed));
        (&board.label, turns, surprises)
    }) {
        assert!(turns > 0 && surprises.is_empty(), "{label}: {turns} turns; {surprises:#?}");
    }
}

#[test]
#[ignore = "scripts/test kandev"]
fn the_right_examples_run_as_they_say_after_any_drag() {
    let (plan, escalate, pinned) = (
        example("plan-implement-review.yml"),
        example("escalate-on-rework.yml"),
        example("pinned-profiles.yml"),
    );
    let (strong, cheap) = ("gpt-6.2-sol high", "gpt-6-luna medium");
    let cases = [
        (
            &plan,
            Creation::Prepared,
            "2 1",
            format!("2 {cheap}; 3 {strong}; 1 {strong}; 2 {cheap}; 3 {strong}"),
            1,
        ),
        (&plan, Creation::Bare, "3 2", format!("3 {strong}; 2 {cheap}; 3 {strong}"), 1),
        (&escalate, Creation::Prepared, "3 1", "3 opus max; 1 haiku low".to_owned(), 1),
        (
            &pinned,
            Creation::Started,
            "",
            "0 gpt-6.2-sol low; 1 gpt-6-luna low; 2 opus low".to_owned(),
            3,
        ),
    ];
    side_by_side(cases, |(board, creation, words, expected, conversations)| {
        let task = Task::after(board, creation, board.first_profile().unwrap(), words);
        assert_eq!(
            (task.summary(), task.conversations()),
            (expected, conversations),
            "{}",
            board.label
        );
    });
}

#[test]
#[ignore = "scripts/test kandev"]
fn the_readme_s_mistake_happens_and_its_fix_works() {
    let readme = std::fs::read_to_string(top("README.md")).unwrap();
    let text = readme.split("```yaml\n").nth(1).unwrap().split_once("```").unwrap().0;
    let fixed = kandev_lint::Checker::default()
        .fix(text, kandev_lint::Remedy::Restore, &Default::default())
        .unwrap();
    let summaries = side_by_side([text, &fixed.document], |text| {
        Task::create(&board("the README", text), Creation::Started, profile("turbo")).summary()
    });
    assert_eq!(summaries[0], "0 turbo low; 1 gpt-6-luna low; 2 gpt-6-luna low");
    assert_eq!(summaries[1], "0 turbo low; 1 gpt-6-luna low; 2 turbo low");
}
