//! `set`, `replace`, `migrate` and `diff`, and how every change reaches its files.

use std::fs;
use std::path::Path;

use crate::support::{Folder, finish, run};

const FORGOTTEN: &str = include_str!("../../../examples/forgotten-restore.yml");
const PINNED: &str = include_str!("../../../examples/pinned-profiles.yml");

#[test]
fn set_writes_a_rule_tells_its_effect_and_removes_it_again() {
    let folder = Folder::with(&[("a.yml", FORGOTTEN)]);
    let set = |rest: &str| folder.run(&format!("set a.yml --step Review --family Codex {rest}"));
    insta::assert_snapshot!(
        set("--model sol --option effort=max").stderr + &set("--remove").stderr
    );
    assert_eq!(folder.read("a.yml"), FORGOTTEN);
    for usage in
        ["", "--keep --restore", "--option effort", "--option a=1 --option a=2", "--model ' '"]
    {
        assert_eq!(set(usage).code, 2, "{usage}");
    }
    let family =
        |name: &str| folder.run(&format!("set a.yml --step Review --keep --family {name}")).code;
    assert_eq!([family("codx"), family("in-house")], [2, 0]);
}

#[test]
fn a_pinned_step_refuses_a_rule() {
    let finished = run(&["set", "-", "--step", "Review", "--family", "claude", "--keep"], PINNED);
    assert_eq!((finished.code, finished.stdout.as_str()), (1, ""));
}

#[test]
fn a_pin_is_written_changed_and_replaced_by_its_rule() {
    let folder = Folder::with(&[("a.yml", FORGOTTEN)]);
    let review = |rest: &str| {
        assert_eq!(folder.run(&format!("set a.yml --step Review --family codex {rest}")).code, 0);
        let run = &folder.run("explain a.yml --step Review --host engine --format json").json()["steps"]
            [0]["may_run_with"];
        let run = run
            .as_array()
            .unwrap()
            .iter()
            .find(|candidate| candidate["family"] == "codex-acp")
            .unwrap()
            .clone();
        format!("{} {}", run["basis"].as_str().unwrap(), run["model"].as_str().unwrap())
    };
    assert_eq!(
        ["--pin --model sol", "--pin --model terra", "--unpin"].map(review),
        ["pin sol", "pin terra", "set terra"]
    );
    assert!(!folder.read("a.yml").contains("agent_profile"));
    assert_eq!(review("--pin"), "pin terra");
    assert!(
        folder
            .run("set a.yml --step Review --family codex --unpin")
            .stderr
            .contains("doesn't show a pin's options")
    );
}

#[test]
fn an_edit_that_brings_a_warning_can_be_denied() {
    let folder = Folder::with(&[("a.yml", FORGOTTEN)]);
    assert_eq!(folder.run("fix a.yml --deny-warnings").code, 0);
    let fixed = folder.read("a.yml");
    let denied = folder.run("set a.yml --step Review --family codex --remove --deny-warnings");
    assert_eq!((denied.code, folder.read("a.yml")), (1, fixed));
    assert!(denied.stderr.contains("warning[carry-forward]"), "{}", denied.stderr);
}

#[cfg(unix)]
#[test]
fn an_interrupted_change_is_finished() {
    use std::io::{BufRead, BufReader};

    let names = Vec::from_iter((0..400).map(|number| format!("{number}-{}.yml", "x".repeat(200))));
    let folder = Folder::with(&Vec::from_iter(names.iter().map(|name| (name.as_str(), FORGOTTEN))));
    let mut child =
        folder.command("replace . --family codex --model gpt-6-luna --with nova").spawn().unwrap();
    // The first remark follows the first write, and all of them don't fit into a pipe.
    let mut remarks = BufReader::new(child.stderr.take().unwrap()).lines();
    remarks.next().unwrap().unwrap();
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert!(remarks.last().unwrap().unwrap().contains("finished first"));
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(names.iter().all(|name| folder.read(name).contains("nova")));
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), names.len());
}

#[test]
fn explain_and_diff_take_folders() {
    let changed = FORGOTTEN.replace("gpt-6-luna", "nova");
    let folder = Folder::with(&[
        ("old/a.yml", FORGOTTEN),
        ("old/same.yml", PINNED),
        ("new/a.yml", &changed),
        ("new/same.yml", PINNED),
        ("new/deep/b.yml", FORGOTTEN),
        ("new/other.yml", "model: nova"),
        ("none/other.yml", "model: nova"),
    ]);
    insta::assert_snapshot!(folder.run("diff old new").stdout);
    let files = |line: &str, key: &str| {
        Vec::from_iter(
            folder.run(line).json()[key]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item["file"].clone()),
        )
    };
    assert_eq!(files("diff old new --format json", "changes")[0], "a.yml");
    assert_eq!(
        files("explain new --format json", "workflows"),
        ["new/a.yml", "new/deep/b.yml", "new/same.yml"]
    );
    let exits = ["diff old new", "diff old new --exit-code", "diff old old --exit-code"]
        .map(|line| folder.run(line).code);
    assert_eq!(exits, [0, 1, 0]);
    assert_eq!(folder.run("diff old old").stdout, "Every step runs with what it did.\n");
    assert_eq!([folder.run("explain none").code, folder.run("diff none none").code], [2, 2]);
}

#[test]
fn migrate_says_what_it_did_and_run_and_diff_agree() {
    let folder = Folder::with(&[("old.yml", PINNED), ("new.yml", PINNED)]);
    insta::assert_snapshot!(
        folder.run("migrate new.yml").stderr + &folder.run("explain new.yml").stdout
    );
    assert_eq!(
        folder.run("diff old.yml new.yml --moves board --format json").json()["changes"],
        serde_json::json!([])
    );
    let [old, new] =
        ["old", "new"].map(|name| folder.run(&format!("run {name}.yml --format json")).json());
    for step in 0..4 {
        assert_eq!(old["steps"][step]["runs_with"], new["steps"][step]["runs_with"]);
    }
    assert_eq!([&old["steps"][1]["session"], &new["steps"][1]["session"]], [2, 1]);
}

#[test]
fn diff_takes_an_empty_file_for_none() {
    let folder = Folder::with(&[("none", ""), ("a.yml", PINNED), ("bad.yml", "- milk")]);
    assert!(folder.run("diff none a.yml").stdout.contains("Review: new, on Claude opus"));
    assert_eq!(folder.run("diff bad.yml a.yml").code, 1);
}

#[test]
fn a_folder_is_changed_whole_or_not_at_all() {
    let files = [("a.yml", FORGOTTEN), ("deep/b.yml", PINNED), ("other.yml", "model: gpt-6-luna")];
    let replace = "replace . --family codex --model gpt-6-luna --with nova";
    let folder = Folder::with(&files);
    fs::write(folder.path("z.yml"), format!("<<<<<<< HEAD\n{PINNED}")).unwrap();
    assert_eq!((folder.run(replace).code, folder.read("a.yml").as_str()), (1, FORGOTTEN));

    fs::remove_file(folder.path("z.yml")).unwrap();
    assert_eq!(folder.run(replace).code, 0);
    assert_eq!(files.map(|(name, _)| folder.read(name).contains("nova")), [true, true, false]);
    assert_eq!(folder.run("fix . --with restore --step Review").code, 0);
    assert_eq!(folder.run("check . --deny-warnings").code, 0);
    assert!(!folder.run("fix . --with restore --step Review").stderr.contains("--step"));
}

#[test]
fn edits_at_once_all_land() {
    let folder = Folder::with(&[("a.yml", FORGOTTEN)]);
    let families = ["codex", "claude", "gemini", "opencode", "copilot", "qwen"];
    let start = |family| {
        folder
            .command(&format!("set a.yml --step Review --keep --family {family}"))
            .spawn()
            .unwrap()
    };
    for child in families.map(start) {
        assert!(child.wait_with_output().unwrap().status.success());
    }
    assert_eq!(folder.read("a.yml").matches("operation: keep").count(), families.len());
}

#[cfg(unix)]
#[test]
fn a_file_keeps_its_owner_and_its_other_names() {
    use std::os::unix::fs::{MetadataExt, chown};

    let folder = Folder::with(&[("a.yml", FORGOTTEN), ("c.yml", FORGOTTEN)]);
    fs::hard_link(folder.path("a.yml"), folder.path("b.yml")).unwrap();
    // Only root may give a file away; anyone else tests that their own stays theirs.
    let _ = chown(folder.path("c.yml"), Some(4321), Some(4321));
    let owner = || {
        folder.path("c.yml").metadata().map(|metadata| (metadata.uid(), metadata.gid())).unwrap()
    };
    let before = owner();
    assert_eq!(folder.run("fix a.yml c.yml --with keep").code, 0);
    assert_eq!((owner(), folder.read("b.yml")), (before, folder.read("c.yml")));
    assert_ne!(folder.read("b.yml"), FORGOTTEN);
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 3);
}

#[test]
fn a_patch_names_its_file_as_git_wants_it() {
    let folder = Folder::with(&[(".git/HEAD", ""), ("flows/a b.yml", FORGOTTEN), ("docs/x", "")]);
    let header = |from: &str, file: &Path| {
        let mut command = folder.command("fix --with keep --diff");
        command.arg(file).current_dir(folder.path(from));
        finish(command, "").stdout.lines().next().unwrap().to_owned()
    };
    let expected = "--- a/flows/a b.yml\t";
    assert_eq!(header(".", &folder.path("flows/a b.yml")), expected);
    assert_eq!(header(".", Path::new("docs/../flows/a b.yml")), expected);
    assert_eq!(header("docs", Path::new("../flows/a b.yml")), expected);
}
