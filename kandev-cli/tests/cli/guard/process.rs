//! The guard and its agent end together, and alike.

use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use super::rig::{Rig, Running};

fn signal(running: &Running, name: &str) {
    let line = format!("kill -s {name} {}", running.guard.id());
    assert!(Command::new("sh").args(["-c", &line]).status().unwrap().success());
}

#[test]
fn the_agents_exit_status_is_ours_though_our_input_stays_open() {
    let rig = Rig::new();
    let status = |script| Running::start(rig.script(script)).guard.wait().unwrap();
    assert_eq!(status("exit 0").code(), Some(0));
    assert_eq!(status("exit 42").code(), Some(42));
    assert_eq!(status("kill -s TERM $$").signal(), Some(15));
    assert_eq!(status("kill -s KILL $$").signal(), Some(9));
}

#[test]
fn an_agent_that_cannot_start_is_named() {
    let rig = Rig::new();
    assert_eq!(rig.command(&["--", "./no-agent"]).status().unwrap().code(), Some(2));
    assert!(rig.folder.read("errors").contains("no-agent"));
}

#[test]
fn signals_reach_the_agent_which_decides_what_follows() {
    let rig = Rig::new();
    for name in ["TERM", "INT", "HUP", "QUIT", "USR1", "USR2"] {
        let script = format!(
            "trap 'echo {name}; exit 7' {name}; echo ready; while :; do sleep 1 & wait; done"
        );
        let mut running = Running::start(rig.script(&script));
        running.client.line();
        signal(&running, name);
        assert_eq!(running.client.line(), Some(format!("{name}\n").into_bytes()));
        assert_eq!(running.guard.wait().unwrap().code(), Some(7));
    }
}

#[test]
fn nothing_that_the_agent_has_started_outlives_the_guard() {
    for is_killed in [true, false] {
        let (rig, (mut errors, errors_writer)) = (Rig::new(), std::io::pipe().unwrap());
        let mut command = rig.script("(sleep 60; echo outlived >&2) & echo ready; read -r line");
        command.stderr(errors_writer);
        let mut running = Running::start(command);
        running.client.line();
        if is_killed {
            signal(&running, "KILL");
        } else {
            running.client.close();
        }
        // The pipe ends when the last process that has it does.
        let mut text = String::new();
        errors.read_to_string(&mut text).unwrap();
        assert_eq!(text, "");
    }
}

#[test]
fn the_token_is_not_inherited() {
    let rig = Rig::new();
    let output = rig.script("env").env("KANDEV_TOKEN", "opensesame").output().unwrap();
    let variables = String::from_utf8_lossy(&output.stdout);
    assert!(variables.contains("KANDEV_TASK_ID=task") && !variables.contains("opensesame"));
}
