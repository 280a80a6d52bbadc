//! One mistake, as the GitHub action and Neovim show it.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::Folder;

const TOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const POLICY: &str = "[[require]]\nsteps = ['*Review']\nmodels = ['gpt-6.2-sol']\n";
const BOARD: &str = "\
version: 1
type: kandev_workflow
workflows:
  - name: Ship
    agent_profile: {agent_name: Codex, model: gpt-6.2-sol}
    steps:
      - name: Build
        position: 0
      - name: Test
        position: 1
      - {position: 2, color: 🙂, name: Review}
";

fn broken() -> String {
    let rule = "{type: configure_session, config: {rules: [{agent_name: codex, operation: set, model: gpt-6-luna}]}}";
    BOARD.replace(
        "position: 0\n",
        &format!("position: 0\n        events:\n          on_enter: [{rule}]\n"),
    )
}

fn git(folder: &Folder, line: &str) {
    let identity =
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    let output = Command::new("git")
        .args(identity)
        .args(line.split(' '))
        .current_dir(folder.0.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// The manual's first block in a language.
fn documented(page: &str, language: &str) -> String {
    let page = fs::read_to_string(format!("{TOP}/docs/{page}")).unwrap();
    page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.to_owned()
}

#[test]
#[ignore = "needs git: run `scripts/test team`"]
fn the_action_annotates_and_sums_up_in_a_shallow_clone_and_names_stay_text() {
    let awkward = "up/boards/$(touch made) `x` <b>\n::error::.yml";
    let folder = Folder::with(&[
        ("up/kandev-workflow.toml", POLICY),
        ("up/boards/ship.yml", BOARD),
        ("up/other.json", "{}"),
    ]);
    ["init -q -b main up", "-C up add .", "-C up commit -qm first", "-C up checkout -qb change"]
        .iter()
        .for_each(|line| git(&folder, line));
    fs::write(folder.path("up/boards/ship.yml"), broken()).unwrap();
    fs::write(folder.path("up/other.json"), "[1]").unwrap();
    fs::write(
        folder.path(awkward),
        "[{name: '@all <img>', is_start_step: true, position: 0, wip_limt: 1}]",
    )
    .unwrap();
    ["-C up add .", "-C up commit -qm second"].iter().for_each(|line| git(&folder, line));
    git(&folder, &format!("clone -q --depth=1 file://{} clone", folder.path("up").display()));

    let mut action = Command::new(format!("{TOP}/scripts/action"));
    action
        .current_dir(folder.path("clone"))
        .env("KANDEV_WORKFLOW", env!("CARGO_BIN_EXE_kandev-workflow"));
    action
        .envs([("INPUT_PATHS", ".\n"), ("INPUT_BASE", "main")])
        .env("GITHUB_STEP_SUMMARY", folder.path("summary"));
    let output = action.output().unwrap();
    assert_eq!((output.status.code(), folder.path("clone/made").exists()), (Some(1), false));
    insta::assert_snapshot!(
        String::from_utf8(output.stdout).unwrap() + "\n" + &folder.read("summary")
    );
}

#[test]
#[ignore = "needs actionlint: run `scripts/test team`"]
fn the_documented_job_and_the_action_pass_actionlint() {
    let job = documented("ci.md", "yaml").replace("OWNER/kandev-workflow@COMMIT", "./");
    let action = fs::read_to_string(format!("{TOP}/action.yml")).unwrap();
    for (job, is_right) in [(job.clone(), true), (job.replace("paths:", "path:"), false)] {
        let folder = Folder::with(&[
            (".git/HEAD", ""),
            (".github/workflows/boards.yml", &job),
            ("action.yml", &action),
        ]);
        let output = Command::new("actionlint").current_dir(folder.0.path()).output().unwrap();
        assert_eq!(
            output.status.success(),
            is_right,
            "{}",
            String::from_utf8_lossy(&output.stdout)
        );
    }
}

#[test]
#[ignore = "needs Neovim: run `scripts/test team`"]
fn neovim_shows_the_mistake_follows_the_policy_and_resolves_it() {
    let folder = Folder::with(&[
        ("ship.yml", &broken()),
        ("all.json", include_str!("../../../examples/capabilities.json")),
        ("later.toml", &format!("capabilities = ['all.json']\n{POLICY}")),
        ("init.lua", &documented("language-server.md", "lua")),
        ("session.lua", include_str!("neovim.lua")),
    ]);
    let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_kandev-workflow")).parent().unwrap();
    let mut editor = Command::new(std::env::var("KANDEV_TEST_NVIM").unwrap());
    editor.current_dir(folder.0.path());
    editor.args(["--headless", "--clean", "-n", "-u", "init.lua", "ship.yml", "-S", "session.lua"]);
    editor
        .env("HOME", folder.0.path())
        .env("PATH", format!("{}:/usr/bin:/bin", binaries.display()));
    let output = editor.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let seen: Value = serde_json::from_str(&folder.read("seen.json")).unwrap();
    assert_eq!(seen["marked"], "Review");
    assert!(seen["message"].as_str().unwrap().contains("`Build` → `Test` → `Review`"), "{seen:#}");
    assert!(
        seen["hover"].as_str().unwrap().contains("Codex gpt-6-luna (rule of Build)"),
        "{seen:#}"
    );
    assert_eq!(seen["hints"], json!(["Codex gpt-6-luna", "Codex gpt-6-luna", "Codex gpt-6-luna"]));
    assert!(seen["models"].as_array().unwrap().contains(&json!("gpt-6.2-sol")), "{seen:#}");
    assert!(folder.read("ship.yml").contains("restore_original"));
    assert_eq!(folder.run("check ship.yml").code, 0);
}
