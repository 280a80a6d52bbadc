//! What the manual quotes is what the code holds.

mod json;
mod pages;
mod policies;
mod rust;
mod shape;

use kandev_lint::Lint;

use self::pages::read;
use crate::support::{command, finish, run, simulated};

#[test]
fn quoted_code_is_current() {
    let source = read("kandev-workflow/examples/quick_start.rs");
    let code: String =
        source.split_inclusive('\n').skip_while(|line| line.starts_with("//!")).collect();
    assert!(
        read("docs/embedding.md").contains(code.trim()),
        "the manual has another version of quick_start.rs"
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

#[test]
fn the_guide_s_commands_lead_to_a_board_that_passes() {
    let in_guide = |language: &str| {
        let mut blocks = pages::blocks(language);
        blocks.retain(|block| block.page == "docs/guide.md");
        blocks
    };
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("board.yml"), &in_guide("yaml")[0].code).unwrap();
    let mut statuses = Vec::new();
    for line in in_guide("sh").iter().flat_map(|block| block.code.lines()) {
        let mut words = shlex::split(line).unwrap();
        words.truncate(words.iter().position(|word| word == ">").unwrap_or(words.len()));
        if words[1] == "probe" {
            words[3] = simulated(&[]);
        }
        let mut command = command(&Vec::from_iter(words[1..].iter().map(String::as_str)));
        if words[1] != "probe" {
            command.current_dir(&folder);
        }
        statuses.push(format!("{} {}", words[1], finish(command, "").code));
        if words[1] == "init" {
            let policy = folder.path().join("kandev-workflow.toml");
            let written = std::fs::read_to_string(&policy).unwrap();
            std::fs::write(policy, written + "\n" + &in_guide("toml")[0].code).unwrap();
        }
    }
    assert_eq!(
        statuses.join(", "),
        "probe 0, set 0, set 0, explain 0, init 0, check 1, fix 0, check 0"
    );
}

#[test]
fn the_help_lists_every_command_in_a_group() {
    let help = run(&["--help"], "").stdout;
    let completions = run(&["completions", "fish"], "").stdout;
    let offers = completions.lines().filter(|line| line.contains("needs_command"));
    let names =
        Vec::from_iter(offers.filter_map(|line| line.split(" -a \"").nth(1)?.split('"').next()));
    assert!(
        names.contains(&"guard") && help.find("\n  guard ") < help.find("\n  explain "),
        "{help}"
    );
    for name in names.into_iter().filter(|name| *name != "help") {
        assert!(help.contains(&format!("\n  {name} ")), "{name} is in no group");
    }
}
