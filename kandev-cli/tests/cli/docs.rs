//! What the manual quotes is what the code holds.

mod json;
mod pages;
mod policies;
mod rust;
mod shape;

use kandev_lint::Lint;

use self::pages::read;
use crate::support::run;

#[test]
fn quoted_code_is_current() {
    let source = read("kandev-workflow/examples/quick_start.rs");
    let code: String =
        source.split_inclusive('\n').skip_while(|line| line.starts_with("//!")).collect();
    assert!(
        read("README.md").contains(code.trim()),
        "the README has another version of quick_start.rs"
    );
}

/// A line `…` stands for the rest of a command's output.
#[test]
fn the_readme_shows_what_its_commands_print() {
    let readme = read("README.md");
    let blocks = |language: &str| -> Vec<String> {
        let opening = format!("```{language}\n");
        let block = |rest: &str| rest.split_once("```").unwrap().0.to_owned();
        readme.split(&opening).skip(1).map(block).collect()
    };
    let folder = tempfile::tempdir().unwrap();
    let board = folder.path().join("board.yml");
    std::fs::write(&board, &blocks("yaml")[0]).unwrap();
    let console = blocks("console").concat();
    let commands: Vec<_> = console.split("$ kandev-workflow ").skip(1).collect();
    assert_eq!(commands.len(), 4);
    for (line, shown) in commands.iter().map(|command| command.split_once('\n').unwrap()) {
        let place = |word| if word == "board.yml" { board.to_str().unwrap() } else { word };
        let finished = run(&line.split(' ').map(place).collect::<Vec<_>>(), "");
        let printed = finished.stdout + &finished.stderr;
        match shown.strip_suffix("…\n") {
            Some(beginning) => assert!(printed.starts_with(beginning), "{printed}"),
            None => assert_eq!(printed, shown),
        }
    }
}

#[test]
fn every_lint_has_an_entry() {
    let page = read("docs/findings.md");
    assert_eq!(Lint::ALL.iter().find(|lint| !page.contains(&format!("`{}`", lint.code()))), None);
}
