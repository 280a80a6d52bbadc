//! The examples run as their comments say.

use kandev_rules::Document;
use serde_json::json;

use crate::board::Board;
use crate::requests::Creation;
use crate::task::{Task, side_by_side};
use crate::walk::{BEGINNINGS, walk};

pub fn top(path: &str) -> String {
    format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Kimi stands in for Codex, and Hermes for Claude.
pub fn with_stand_ins(text: &str) -> String {
    let names = [("Codex", "Kimi"), ("codex", "kimi"), ("Claude", "Hermes"), ("claude", "hermes")];
    names.into_iter().fold(text.to_owned(), |text, (real, stand_in)| text.replace(real, stand_in))
}

pub fn board(label: &str, text: &str) -> Board {
    Board::import(label, json!(with_stand_ins(text).parse::<Document>().unwrap()))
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
    let tasks = boards.iter().flat_map(|board| [board; 2]).zip(0..);
    side_by_side(tasks, |(board, seed)| {
        let goal = board.steps.iter().rposition(|step| step.prompts).unwrap();
        let (task, _) = walk(board, BEGINNINGS[seed % BEGINNINGS.len()], goal, seed as u64);
        assert!(!task.turns().is_empty(), "{}: {}: no turn", board.label, task.story);
        assert_eq!(task.surprises(&board.answer("")), [""; 0]);
    });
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
            Creation::WithoutStarting,
            "2 1",
            format!("2 {cheap}; 3 {strong}; 1 {strong}; 2 {cheap}; 3 {strong}"),
            1,
        ),
        (&plan, Creation::NoSession(0), "3 2", format!("3 {strong}; 2 {cheap}; 3 {strong}"), 1),
        (&escalate, Creation::WithoutStarting, "3 1", "3 opus max; 1 haiku low".to_owned(), 1),
        (
            &pinned,
            Creation::StartTask,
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
