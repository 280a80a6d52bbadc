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
fn migrate_says_what_it_did_and_run_and_diff_agree() {
    let folder = Folder::with(&[("old.yml", PINNED), ("new.yml", PINNED)]);
    insta::assert_snapshot!(
        folder.run("migrate new.yml").stderr + &folder.run("explain new.yml").stdout
    );
    assert_eq!(
        folder.run("diff old.yml new.yml --format json").json()["changes"],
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
    let owner = || folder.path("c.yml").metadata().map(|own| (own.uid(), own.gid())).unwrap();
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
