//! `run --agent` and `probe`, with an agent process on stdio.

use serde_json::{Value, json};

use crate::support::{run, run_example, simulated};

const ORIGINAL: &str = "model=gpt-6.2-sol, mode=agent, reasoning_effort=low";
const CHEAP: &str = "model=gpt-6-luna, mode=agent, reasoning_effort=medium";

fn prompted(habits: &[&str], more: &[&str]) -> Value {
    let finished =
        run_example(&[&["--agent", &simulated(habits), "--prompt", "Go"], more].concat());
    assert_eq!(finished.code, 0, "{}", finished.stderr);
    finished.json()["steps"].take()
}

fn first_call_fails(error: Value) -> String {
    json!({"fails_call": {"call": 0, "moment": "before", "error": error}}).to_string()
}

#[test]
fn each_prompt_runs_after_its_steps_rule() {
    for habits in [
        &[][..],
        &["notifies_before_reply"],
        &["has_legacy_models"],
        &["acknowledges_without_list"],
    ] {
        let steps = prompted(habits, &[]);
        let answers: Value = (0..4).map(|step| steps[step]["prompt"]["text"].clone()).collect();
        assert_eq!(answers, json!([ORIGINAL, CHEAP, ORIGINAL, null]), "{habits:?}");
        assert!((0..4).all(|step| steps[step]["warning"].is_null()), "{habits:?}");
    }
}

#[test]
fn text_output_shows_each_step_and_its_answer() {
    let arguments = [
        "run",
        "kandev-cli/tests/cli/boards/set-and-restore.yml",
        "--family",
        "codex",
        "--agent",
        &simulated(&[]),
        "--prompt",
        "Go",
    ];
    insta::assert_snapshot!(run(&arguments, "").stdout);
}

#[test]
fn permission_requests_are_declined() {
    assert_eq!(
        prompted(&["asks_permission"], &[])[0]["prompt"]["text"],
        format!(r#"{ORIGINAL}; permission: "reject_once""#)
    );
}

#[test]
fn a_silent_agent_gives_a_warning_and_still_gets_the_prompt() {
    let step =
        &prompted(&[&first_call_fails(json!({"kind": "timed_out"}))], &["--timeout", "1"])[1];
    assert_eq!(step["warning"]["fields"][0]["reason"], "timed_out");
    assert_eq!(step["prompt"]["stop_reason"], "end_turn");
}

#[test]
fn an_agent_that_dies_is_started_again_for_the_prompt() {
    let steps = prompted(&[&first_call_fails(json!({"kind": "disconnected", "detail": ""}))], &[]);
    assert_eq!(steps[1]["warning"]["fields"][0]["reason"], "disconnected");
    assert_eq!(
        json!([steps[1]["runs_with"]["model"], steps[1]["prompt"]["text"]]),
        json!([null, ORIGINAL])
    );
}

#[test]
fn a_list_that_is_not_in_the_opening_reply_still_gives_the_snapshot() {
    for moment in ["before", "after"] {
        let steps =
            prompted(&[&json!({"opens_without_list": moment}).to_string()], &["--deny-warnings"]);
        assert_eq!(steps[2]["prompt"]["text"], ORIGINAL, "{moment}");
    }
    let steps = prompted(&[r#"{"opens_without_list": null}"#], &["--timeout", "1"]);
    assert_eq!(steps[0]["warning"]["causes"][0]["cause"], "snapshot_not_stored");
    assert_eq!(steps[1]["prompt"]["text"], CHEAP);
}

#[test]
fn deny_warnings_fails_on_a_warning() {
    let refusal = simulated(&[&first_call_fails(json!({"kind": "refused", "detail": "no"}))]);
    assert_eq!(run_example(&["--agent", &refusal, "--deny-warnings"]).code, 1);
}

#[test]
fn each_family_gets_its_own_agent_and_a_profile_wins_over_the_flag() {
    let steps = json!([
        {"name": "Plan", "agent_profile": {"agent_name": "Claude", "model": "sonnet"}},
        {"name": "Build", "position": 1, "prompt": "Go.", "agent_profile": {"agent_name": "Codex", "model": "gpt-6-luna", "mode": "read-only"}},
    ]);
    let codex = format!("Codex={}", simulated(&[]));
    let finished = run(
        &["run", "-", "--family", "codex", "--agent", &codex, "--prompt", "Go", "--format", "json"],
        &steps.to_string(),
    );
    assert!(finished.stderr.starts_with("note: `claude-acp` is simulated"), "{}", finished.stderr);
    let result = finished.json();
    assert_eq!(
        json!([result["family"], result["original"]["model"]]),
        json!(["claude-acp", "sonnet"])
    );
    let build = &result["steps"][1];
    assert_eq!(
        json!([build["session"], build["arrival"], build["is_context_fresh"]]),
        json!([2, "created", true])
    );
    assert_eq!(
        build["runs_with"],
        json!({"family": "codex-acp", "model": "gpt-6-luna", "mode": "read-only", "config_options": {"reasoning_effort": "low"}})
    );
    assert_eq!(build["prompt"]["text"], "model=gpt-6-luna, mode=read-only, reasoning_effort=low");
}

#[test]
fn an_agent_that_cannot_start_is_exit_2_with_the_cause() {
    let cases = [
        ("no-such-agent --key x", "cannot start the agent `no-such-agent`"),
        ("sh -c 'echo log in first >&2'", "log in first"),
        ("'", "every quote closed"),
    ];
    for (agent, cause) in cases {
        let finished = run_example(&["--agent", agent]);
        assert!(finished.code == 2 && finished.stderr.contains(cause), "{}", finished.stderr);
    }
}

#[test]
fn probe_prints_what_capabilities_takes() {
    let probed = run(&["probe", "--family", "Codex", "--agent", &simulated(&[])], "");
    let source: Value =
        serde_json::from_str(include_str!("../../../examples/capabilities.json")).unwrap();
    assert_eq!(probed.json(), json!({"codex-acp": source["codex-acp"]}));
}

/// The agent and a child of its own hold a FIFO open, so reading it ends only when both are gone.
#[cfg(unix)]
#[test]
fn the_agent_and_its_children_never_outlive_us() {
    use std::process::Command;

    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("alive");
    assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    for (signal, exit) in
        [(None, Some(0)), (Some("INT"), Some(130)), (Some("TERM"), None), (Some("KILL"), None)]
    {
        let last = if signal.is_some() { "sleep 600".to_owned() } else { simulated(&[]) };
        let script =
            format!("trap '' INT TERM HUP; exec 3>'{}'; sleep 600 & exec {last}", fifo.display());
        let agent = shlex::try_join(["sh", "-c", &script]).unwrap();
        let mut ours = crate::support::command(&["probe", "--family", "codex", "--agent", &agent])
            .spawn()
            .unwrap();
        let alive = std::fs::File::open(&fifo).unwrap();
        if let Some(signal) = signal {
            assert!(
                Command::new("sh")
                    .args(["-c", &format!("kill -s {signal} {}", ours.id())])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        assert_eq!(ours.wait().unwrap().code(), exit);
        let (ended, end) = std::sync::mpsc::channel();
        std::thread::spawn(move || ended.send(std::io::read_to_string(alive).is_ok()));
        assert_eq!(end.recv_timeout(std::time::Duration::from_secs(60)), Ok(true), "{signal:?}");
    }
}

#[cfg(unix)]
#[test]
fn an_agent_that_dies_while_its_child_holds_its_output_is_gone() {
    let dying = simulated(&[&first_call_fails(json!({"kind": "disconnected", "detail": ""}))]);
    let agent = shlex::try_join(["sh", "-c", &format!("sleep 600 & exec {dying}")]).unwrap();
    let steps = run_example(&["--agent", &agent, "--timeout", "600", "--path", "Implement"]).json();
    assert_eq!(steps["steps"][0]["warning"]["fields"][0]["reason"], "disconnected");
}
