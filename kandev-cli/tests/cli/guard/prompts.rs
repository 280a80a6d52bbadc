//! Which prompts are corrected, held or left alone. The simulated agent's log is the judge.

use std::fs;

use super::rig::{POLICY, REVIEW_ON_SOL, Rig};

const RECORD: &str = "home/kandev-workflow-guard/session.json";

#[track_caller]
fn assert_held(turn: Result<String, String>, cause: &str) {
    assert!(turn.as_ref().is_err_and(|message| message.contains(cause)), "{turn:?}");
}

#[test]
fn a_rule_is_applied_and_told_and_a_pick_stands_where_the_policy_lets_it() {
    let rig = Rig::new();
    let mut running = rig.open(rig.simulated(&[], &[]));
    rig.kandev.move_to("Plan", Some("sol"));
    let told = running.turn().unwrap();
    assert_eq!(told.matches("kandev-workflow:").count(), 1, "{told}");
    assert!(told.contains("config_option_update") && told.contains(r#""currentValue":"sol""#));
    running.pick("terra");
    assert!(!running.turn().unwrap().contains("kandev-workflow:"));
    rig.kandev.move_to("Review", Some("sol"));
    running.turn().unwrap();
    running.pick("terra");
    running.turn().unwrap();
    assert_eq!(rig.models_run(), ["sol", "terra", "sol", "sol"]);
}

#[test]
fn an_edited_policy_or_board_counts_from_the_next_prompt() {
    let rig = Rig::new();
    let mut running = rig.open(rig.simulated(&[], &[]));
    running.turn().unwrap();
    rig.write(POLICY, &REVIEW_ON_SOL.replace("Review", "Work"));
    assert_held(running.turn(), "luna");
    rig.kandev.move_to("Work", Some("sol"));
    running.turn().unwrap();
    rig.write(POLICY, REVIEW_ON_SOL);
    rig.kandev.move_to("Work", Some("terra"));
    running.turn().unwrap();
    assert_eq!(rig.models_run(), ["luna", "sol", "terra"]);
}

#[test]
fn an_agent_that_acknowledges_a_model_and_ignores_it_is_held() {
    let rig = Rig::new();
    rig.kandev.move_to("Review", Some("sol"));
    let mut running = rig.open(rig.simulated(&[], &[r#"{"ignores_model": "sol"}"#]));
    assert_held(running.turn(), "luna");
    assert_held(running.turn(), "luna");
    assert!(rig.models_run().is_empty());
}

#[test]
fn without_a_task_or_a_step_even_a_broken_policy_holds_nothing() {
    for has_task in [true, false] {
        let rig = Rig::new();
        rig.write(POLICY, "[[require");
        let mut command = rig.simulated(&[], &[]);
        if has_task {
            rig.kandev.state.lock().unwrap().step = None;
        } else {
            rig.kandev.move_to("Review", Some("sol"));
            command.env_remove("KANDEV_TASK_ID");
        }
        assert!(!rig.open(command).turn().unwrap().contains("kandev-workflow:"));
        assert_eq!(rig.models_run(), ["luna"]);
    }
}

#[test]
fn a_kandev_that_cannot_be_asked_holds_the_prompt_unless_there_is_no_policy() {
    // Nothing can listen on port 0.
    for (port, cause) in [("0", "cannot be reached"), ("", "--server")] {
        let rig = Rig::new();
        let mut command = rig.simulated(&[], &[]);
        command.env("KANDEV_SERVER_PORT", port);
        let mut running = rig.open(command);
        assert_held(running.turn(), cause);
        fs::remove_file(rig.folder.path(POLICY)).unwrap();
        let told = running.turn().unwrap();
        assert!(told.contains("unchecked") && told.contains(cause), "{told}");
        assert_eq!(rig.models_run(), ["luna"]);
    }
}

#[test]
fn a_busy_kandev_is_asked_again() {
    let rig = Rig::new();
    rig.kandev.move_to("Review", Some("sol"));
    rig.kandev.state.lock().unwrap().refusals_left = 2;
    rig.open(rig.simulated(&[], &[])).turn().unwrap();
    assert_eq!(rig.kandev.state.lock().unwrap().refusals_left, 0);
    assert_eq!(rig.models_run(), ["sol"]);
}

#[test]
fn logins_need_the_right_token_which_is_in_no_output() {
    let rig = Rig::new();
    rig.kandev.move_to("Review", Some("sol"));
    rig.kandev.state.lock().unwrap().token = Some("sesame-right".to_owned());
    let turn_with = |token| {
        let mut command = rig.simulated(&[], &[]);
        command.env("WORKFLOW_GUARD_TOKEN", token);
        let turn = rig.open(command).turn();
        assert!(!format!("{turn:?} {}", rig.folder.read("errors")).contains("sesame"));
        turn
    };
    assert_held(turn_with(""), "WORKFLOW_GUARD_TOKEN");
    assert_held(turn_with("sesame-wrong"), "token");
    turn_with("sesame-right").unwrap();
    assert_eq!(rig.models_run(), ["sol"]);
    assert!(!rig.folder.read(RECORD).contains("sesame"));
}

#[test]
fn a_policy_that_is_broken_or_missing_where_it_is_named_holds_the_prompt() {
    let rig = Rig::new();
    let mut running = rig.open(rig.simulated(&[], &[]));
    for text in ["[[require", "[[require]]\nsteps = ['Review']\nmodles = ['sol']\n"] {
        rig.write(POLICY, text);
        assert_held(running.turn(), "kandev-workflow.toml");
    }
    fs::remove_file(rig.folder.path(POLICY)).unwrap();
    std::os::unix::fs::symlink("gone.toml", rig.folder.path(POLICY)).unwrap();
    assert_held(running.turn(), "kandev-workflow.toml");

    let named = rig.folder.path("named.toml");
    assert_held(
        rig.open(rig.simulated(&["--config", named.to_str().unwrap()], &[])).turn(),
        "named.toml",
    );
}

#[test]
fn no_policy_is_taken_from_the_tasks_folder() {
    let rig = Rig::new();
    rig.kandev.move_to("Review", None);
    rig.write("task/kandev-workflow.toml", "");
    assert_held(rig.open(rig.simulated(&[], &[])).turn(), "luna");
    let relative = rig.simulated(&["--config", "kandev-workflow.toml"], &[]);
    assert_held(rig.open(relative).turn(), "absolute");
    let mut at_home_here = rig.simulated(&[], &[]);
    at_home_here.env("KANDEV_HOME_DIR", ".").env("TMPDIR", rig.folder.path("home"));
    assert_held(rig.open(at_home_here).turn(), "home folder");

    fs::rename(rig.folder.path(POLICY), rig.folder.path("task/kandev-workflow.toml")).unwrap();
    rig.open(rig.simulated(&[], &[])).turn().unwrap();
}

#[test]
fn a_pick_stands_after_a_restart() {
    let rig = Rig::new();
    rig.kandev.move_to("Plan", Some("sol"));
    let mut running = rig.open(rig.simulated(&[], &[]));
    running.turn().unwrap();
    running.pick("terra");
    running.turn().unwrap();
    drop(running);
    rig.open(rig.simulated(&[], &[])).turn().unwrap();
    assert_eq!(rig.models_run(), ["terra"]);
}

/// The binary wrote the fixture in the test above.
#[test]
fn a_record_of_format_1_opens_and_its_pick_stands() {
    let rig = Rig::new();
    rig.kandev.move_to("Plan", Some("sol"));
    fs::create_dir(rig.folder.path(RECORD).parent().unwrap()).unwrap();
    rig.write(RECORD, include_str!("fixtures/record-1.json"));
    rig.open(rig.simulated(&[], &[])).turn().unwrap();
    assert_eq!(rig.models_run(), ["terra"]);

    rig.write(RECORD, "{");
    assert_held(rig.open(rig.simulated(&[], &[])).turn(), "session.json");
}
