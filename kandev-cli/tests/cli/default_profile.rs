//! `set --default`, in files.

use crate::support::{Folder, run};

const BOARD: &str = "\
# Ours.
version: 1
type: kandev_workflow
workflows:
  - name: Ship # the only one
    # In order.
    steps:
      - {name: Review, position: 0, events: {on_enter: [{type: auto_start_agent}]}} # last
    description: After the steps
";

#[test]
fn a_default_is_written_changed_and_removed_and_comments_stay() {
    let folder = Folder::with(&[
        ("a.yml", BOARD),
        ("kandev-workflow.toml", "[[require]]\nsteps = ['Review']\nmodels = ['sol']"),
    ]);
    let set = |rest: &str| {
        let finished = folder.run(&format!("set a.yml --default {rest}"));
        assert_eq!(finished.code, 0, "{}", finished.stderr);
        folder.run("check a.yml").code
    };
    assert_eq!(set("--family codex --model luna --force"), 1);
    assert_eq!(set("--family codex --model sol"), 0);
    let text = folder.read("a.yml");
    assert!(text.contains("agent_name: Codex"), "{text}");
    assert!(BOARD.lines().all(|line| text.contains(line)), "{text}");
    assert_eq!(set("--remove --force"), 1);
    assert_eq!(folder.read("a.yml"), BOARD);
    assert_eq!(set("--family codex --remove"), 1);
}

#[test]
fn a_default_of_the_same_agent_keeps_its_mode_and_options_need_version_3() {
    let export = |version: u8| {
        let default = serde_json::json!({"agent_name": "Codex", "model": "luna", "mode": "ask"});
        let workflow = serde_json::json!({"name": "Ship", "agent_profile": default, "steps": []});
        serde_json::json!({"version": version, "type": "kandev_workflow", "workflows": [workflow]})
            .to_string()
    };
    let set = |version: u8| {
        let line = "set - --default --family codex --model sol --option effort=high";
        run(&Vec::from_iter(line.split(' ')), &export(version))
    };
    assert_eq!(
        set(3).json()["workflows"][0]["agent_profile"],
        serde_json::json!({"agent_name": "Codex", "model": "sol", "mode": "ask", "config_options": {"effort": "high"}})
    );
    assert!(set(1).code == 1 && set(1).stderr.contains("version 3"));
}

#[test]
fn a_default_needs_one_workflow_that_can_hold_it() {
    let two = format!("{BOARD}  - {{name: Chores, steps: []}}\n");
    let folder = Folder::with(&[
        ("two.yml", &two),
        ("bare.yml", "[{name: A, position: 0}]"),
        ("stored.yml", "name: Ship\nagent_profile_id: p # old\nsteps: [{name: A, position: 0}]\n"),
    ]);
    let set = |rest: &str| folder.run(&format!("set {rest} --default --family codex --model sol"));
    assert!(set("two.yml").stderr.contains("name one of `Ship`, `Chores`"));
    assert!(set("bare.yml").stderr.contains("no place for one"));
    assert!(set("stored.yml").stderr.contains("no known profile"));
    assert_eq!(
        ["two.yml --workflow Nope", "two.yml --step Review"].map(|rest| set(rest).code),
        [2, 2]
    );
    assert_eq!(set("two.yml --workflow Chores").code, 0);
    assert!(folder.read("two.yml").starts_with(BOARD) && folder.read("two.yml").contains("sol"));
    for usage in ["--default --model sol", "--default --family codex", "--step Review --remove"] {
        assert_eq!(folder.run(&format!("set two.yml {usage}")).code, 2, "{usage}");
    }
    assert_eq!(folder.run("set stored.yml --default --remove").code, 0);
    assert_eq!(folder.read("stored.yml"), "name: Ship\nsteps: [{name: A, position: 0}]\n");
}
