//! The boards and commands of the README and the guide, on the real Kandev. `cli/docs.rs` runs those that need none.

use std::process::{Command, Stdio};

use kandev_rules::Document;
use serde_json::json;

use crate::agents::profile;
use crate::board::Board;
use crate::command::printed;
use crate::examples::{board, top, with_stand_ins};
use crate::requests::Creation;
use crate::server::{ADDRESS, KANDEV};
use crate::task::{Task, side_by_side};

/// A page's fenced blocks of one language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(top(page)).unwrap();
    let opening = format!("```{language}\n");
    text.split(&opening).skip(1).map(|rest| rest.split_once("```").unwrap().0.to_owned()).collect()
}

fn readme_board() -> String {
    blocks("README.md", "yaml").remove(0)
}

#[test]
#[ignore = "scripts/test kandev"]
fn kandev_imports_each_board_as_it_is_written() {
    for page in ["README.md", "docs/guide.md"] {
        let mut boards = blocks(page, "yaml");
        boards.retain(|block| block.contains("workflows:"));
        assert!(!boards.is_empty(), "{page} shows no board");
        for text in boards {
            // An import passes over a workflow whose name is taken.
            let text = with_stand_ins(&text).replace("Ship", &format!("Ship {}", KANDEV.unique()));
            KANDEV.import(&text).unwrap();
            // Finding the board asserts that Kandev kept each profile that it names.
            let stored = Board::find(page, json!(text.parse::<Document>().unwrap()));
            let names = Vec::from_iter(stored.steps.iter().map(|step| step.name.as_str()));
            assert_eq!(names, ["Plan", "Implement", "Review"], "{page}");
        }
    }
}

#[test]
#[ignore = "scripts/test kandev"]
fn the_readme_s_commands_for_a_kandev_find_its_board_s_mistake() {
    let board = board("the README", &readme_board());
    let name = board.export["workflows"][0]["name"].as_str().unwrap();
    let task = Task::after(&board, Creation::StartTask, profile("turbo"), "");
    assert_eq!(task.turns().len(), 3);

    let folder = tempfile::tempdir().unwrap();
    let mut results = Vec::new();
    for line in blocks("README.md", "sh").concat().lines() {
        let Some(arguments) = line.strip_prefix("kandev-workflow ") else { continue };
        let arguments =
            arguments.replace("localhost:38429", ADDRESS).replace("Ship", &format!("'{name}'"));
        let words = shlex::split(&arguments).unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_kandev-workflow"))
            .args(words.iter().take_while(|word| *word != ">"))
            .env("KANDEV_HOME_DIR", KANDEV.path("home/.kandev"))
            .current_dir(&folder)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let expected = match words[0].as_str() {
            "init" => " guard --config ",
            "check" => "error[unmet-requirement]: `Review` may run",
            "migrate" => "has no pins",
            _ => "the policy requires",
        };
        assert!(printed.contains(expected), "{line}\n{printed}");
        results.push(format!("{} {}", words[0], output.status.code().unwrap()));
        if words[0] == "init" {
            let policy = folder.path().join("kandev-workflow.toml");
            let written = std::fs::read_to_string(&policy).unwrap();
            std::fs::write(policy, written + "\n" + &blocks("README.md", "toml")[0]).unwrap();
        }
    }
    assert_eq!(results.join(", "), "init 0, check 1, migrate 0, audit 1, audit 1");
}

#[test]
#[ignore = "scripts/test kandev"]
fn the_readme_s_mistake_happens_and_its_fix_works() {
    let text = readme_board();
    let fixed = printed("fix", &text);
    let summaries = side_by_side([&text, &fixed], |text| {
        Task::after(&board("the README", text), Creation::StartTask, profile("turbo"), "0")
            .summary()
    });
    let mistake = "0 gpt-6.2-sol low; 1 gpt-6-luna low; 2 gpt-6-luna low";
    let dragged_back = "0 gpt-6-luna low; 1 gpt-6-luna low; 2 gpt-6-luna low";
    assert_eq!(summaries[0], format!("{mistake}; {dragged_back}"));
    let meant = "0 gpt-6.2-sol low; 1 gpt-6-luna low; 2 gpt-6.2-sol low";
    assert_eq!(summaries[1], format!("{meant}; {meant}"));
}
