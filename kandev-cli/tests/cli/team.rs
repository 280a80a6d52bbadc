//! One mistake, as the GitHub action, pre-commit and Neovim show it.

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

fn git(folder: &Folder, line: &str) -> String {
    let identity =
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
    let output = Command::new("git")
        .args(identity)
        .args(line.split(' '))
        .current_dir(folder.0.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// Runs the action in the folder `clone`, and gives its exit code, its log and its summary.
fn action(folder: &Folder, variables: &[(&str, &str)]) -> (Option<i32>, String, String) {
    let mut action = Command::new(format!("{TOP}/scripts/action"));
    action
        .current_dir(folder.path("clone"))
        .env("KANDEV_WORKFLOW", env!("CARGO_BIN_EXE_kandev-workflow"));
    action.env_remove("GITHUB_SHA").env_remove("GITHUB_EVENT_NAME").envs(variables.iter().copied());
    action
        .env("GITHUB_STEP_SUMMARY", folder.path("summary"))
        .env("GITHUB_OUTPUT", folder.path("outputs"));
    let output = action.env("RUNNER_TEMP", folder.0.path()).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), folder.read("summary"))
}

/// One of the manual's blocks in a language.
fn documented(page: &str, language: &str, index: usize) -> String {
    let page = fs::read_to_string(format!("{TOP}/docs/{page}")).unwrap();
    page.split(&format!("```{language}\n"))
        .nth(index + 1)
        .unwrap()
        .split_once("```")
        .unwrap()
        .0
        .to_owned()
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
        .for_each(|line| _ = git(&folder, line));
    fs::write(folder.path("up/boards/ship.yml"), broken()).unwrap();
    fs::write(folder.path("up/other.json"), "[1]").unwrap();
    fs::write(
        folder.path(awkward),
        "[{name: '@all <img>', is_start_step: true, position: 0, wip_limt: 1}]",
    )
    .unwrap();
    ["-C up add .", "-C up commit -qm second"].iter().for_each(|line| _ = git(&folder, line));
    git(&folder, &format!("clone -q --depth=1 file://{} clone", folder.path("up").display()));

    let (code, log, summary) = action(&folder, &[("INPUT_PATHS", ".\n"), ("INPUT_BASE", "main")]);
    assert_eq!((code, folder.path("clone/made").exists()), (Some(1), false));
    insta::assert_snapshot!(log + "\n" + &summary);
    let sarif =
        fs::read_to_string(folder.read("outputs").trim().strip_prefix("sarif=").unwrap()).unwrap();
    assert!(
        serde_json::from_str::<Value>(&sarif).unwrap()["runs"][0]["results"]
            .to_string()
            .contains("unmet-requirement")
    );
}

#[test]
#[ignore = "needs git: run `scripts/test team`"]
fn the_summary_has_only_the_change_s_own_work_whatever_the_event() {
    let folder = Folder::with(&[("up/ours.yml", BOARD), ("up/theirs.yml", BOARD)]);
    let up = |line: &str| git(&folder, &format!("-C up {line}"));
    let commit = |file: &str| {
        fs::write(folder.path(file), broken()).unwrap();
        up("commit -qam change");
        up("rev-parse HEAD")
    };
    for line in ["init -q -b main", "add .", "commit -qm first", "checkout -qb change"] {
        up(line);
    }
    let first = up("rev-parse HEAD");
    commit("up/ours.yml");
    up("checkout -q main");
    let later = commit("up/theirs.yml");
    up("checkout -qb merged");
    up("merge -q --no-ff -m merge change");
    let run = |branch: &str, event: &str, base: &str| {
        let _ = (fs::remove_dir_all(folder.path("clone")), fs::remove_file(folder.path("summary")));
        git(
            &folder,
            &format!("clone -q --depth=1 -b {branch} file://{} clone", folder.path("up").display()),
        );
        action(&folder, &[("GITHUB_EVENT_NAME", event), ("INPUT_BASE", base)])
    };
    for (branch, event, base) in [
        ("merged", "pull_request", first.as_str()),
        ("change", "pull_request", &later),
        ("change", "workflow_dispatch", "main"),
        ("merged", "merge_group", &later),
        ("change", "push", &first),
    ] {
        let (_, _, summary) = run(branch, event, base);
        assert!(
            summary.contains("Review: may also run on Codex gpt-6-luna")
                && !summary.contains("theirs"),
            "{event} of {branch}: {summary}"
        );
    }
    for (base, why) in [
        ("gone", "couldn't find remote ref gone"),
        ("change", "the commit that is checked out"),
        (&"0".repeat(40), "the branch is new"),
    ] {
        let (code, log, summary) = run("change", "push", base);
        assert!(
            code == Some(0)
                && summary.contains(why)
                && log.contains("::warning::The workflows could not be compared"),
            "{log}{summary}"
        );
    }
}

#[test]
#[ignore = "needs pre-commit: run `scripts/test team`"]
fn pre_commit_checks_every_board_when_the_policy_changes_whatever_the_toolchain() {
    let hooks = fs::read_to_string(format!("{TOP}/.pre-commit-hooks.yaml")).unwrap();
    let toolchain = "[toolchain]\npath = '/no/such/toolchain'";
    let folder = Folder::with(&[
        ("hook/.pre-commit-hooks.yaml", &hooks),
        ("team/ship.yml", &broken()),
        ("team/rust-toolchain.toml", toolchain),
    ]);
    // Through this link the hook builds in our own folder, where a second run finds it done.
    assert!(
        Command::new("ln")
            .arg("-s")
            .arg(format!("{TOP}/scripts"))
            .arg(folder.path("hook"))
            .status()
            .unwrap()
            .success()
    );
    for (name, line) in ["hook", "team"]
        .into_iter()
        .flat_map(|name| ["init -q", "add .", "commit -qm first"].map(|line| (name, line)))
    {
        git(&folder, &format!("-C {name} {line}"));
    }
    let settings = documented("ci.md", "yaml", 2)
        .replace("URL-OF-THIS-REPOSITORY", folder.path("hook").to_str().unwrap());
    fs::write(
        folder.path("settings.yml"),
        settings.replace("COMMIT", &git(&folder, "-C hook rev-parse HEAD")),
    )
    .unwrap();
    fs::write(folder.path("team/kandev-workflow.toml"), POLICY).unwrap();
    git(&folder, "-C team add .");

    let mut hook = Command::new("pre-commit");
    hook.args(["run", "--config", "../settings.yml"]).current_dir(folder.path("team"));
    let output = hook
        .env("PRE_COMMIT_HOME", folder.path("home"))
        .env_remove("RUSTUP_TOOLCHAIN")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.code() == Some(1)
            && said.contains("unmet-requirement")
            && said.contains("ship.yml"),
        "{output:?}"
    );
}

#[test]
#[ignore = "needs actionlint: run `scripts/test team`"]
fn the_documented_job_and_the_action_pass_actionlint() {
    let job = documented("ci.md", "yaml", 0).replace("OWNER/kandev-workflow@COMMIT", "./")
        + &documented("ci.md", "yaml", 1);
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
        ("init.lua", &documented("language-server.md", "lua", 0)),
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
    assert_eq!(seen["hints"], json!(vec!["Codex gpt-6.2-sol or Codex gpt-6-luna"; 3]));
    assert!(seen["models"].as_array().unwrap().contains(&json!("gpt-6.2-sol")), "{seen:#}");
    assert!(folder.read("ship.yml").contains("operation: set, model: gpt-6.2-sol"));
    assert_eq!(folder.run("check ship.yml").code, 0);
}
