//! `run --db` and `session`.

use serde_json::json;

use crate::support::{run, run_example, simulated};

fn a_task_is_resumed_and_shown(db: &str) {
    let go = |habits: &[&str], path: &str| {
        run_example(&[
            "--db",
            db,
            "--task",
            "it's",
            "--agent",
            &simulated(habits),
            "--prompt",
            "Go",
            "--path",
            path,
        ])
    };
    assert_eq!(go(&[], "Plan,Implement").stderr, "");

    for (habits, note) in
        [(&[][..], ""), (&["cannot_reopen"], "note: cannot reopen the task's conversation")]
    {
        let resumed = go(habits, "Plan");
        assert_eq!(resumed.stderr.split(" (").next(), Some(note));
        assert_eq!(
            resumed.json()["steps"][0]["prompt"]["text"],
            "model=gpt-6-luna, mode=agent, reasoning_effort=medium"
        );
    }

    let shown = run(&["session", "--db", db, "--task", "it's", "--format", "json"], "").json();
    assert_eq!(json!([shown["original"]["basis"], shown["sessions"][1]]), json!(["marked", null]));
    assert_eq!(shown["sessions"][0]["snapshot"]["model"], "gpt-6.2-sol");
    assert_eq!(shown["sessions"][0]["effective"]["model"], "gpt-6-luna");

    let other = run(
        &[
            "run",
            "examples/plan-implement-review.yml",
            "--family",
            "claude",
            "--db",
            db,
            "--task",
            "it's",
        ],
        "",
    );
    assert_eq!(
        (other.code, other.stderr.as_str()),
        (2, "error: task `it's` was started with `codex-acp`; name that in --family\n")
    );
    assert_eq!(run(&["session", "--db", db, "--task", "other"], "").code, 2);
}

#[test]
fn a_task_is_resumed_and_shown_from_sqlite() {
    a_task_is_resumed_and_shown(
        tempfile::tempdir().unwrap().path().join("kandev.db").to_str().unwrap(),
    );
}

#[test]
#[ignore = "needs a server: run `scripts/test postgres`"]
fn a_task_is_resumed_and_shown_from_postgres() {
    a_task_is_resumed_and_shown(&std::env::var("KANDEV_TEST_POSTGRES_URL").unwrap());
}

#[test]
fn session_explains_a_stored_task_and_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kandev.db");
    let show = || run(&["session", "--db", path.to_str().unwrap(), "--task", "fixture"], "");
    assert_eq!((show().code, path.exists()), (2, false));

    rusqlite::Connection::open(&path)
        .unwrap()
        .execute_batch(include_str!("../../../kandev-host/tests/fixtures/0.1.sql"))
        .unwrap();
    let before = std::fs::read(&path).unwrap();
    insta::assert_snapshot!(show().stdout);
    assert_eq!(std::fs::read(&path).unwrap(), before);
}

#[test]
fn a_password_is_never_printed() {
    let folder = tempfile::tempdir().unwrap();
    let absent = folder.path().to_str().unwrap();
    let addresses = [
        format!("postgres://me:hunter2@/kandev?host={absent}"),
        format!("postgres://me:hunter2@/kandev?host={absent}&port=x"),
        format!("host={absent} password=hunter2"),
        "mysql://me:hunter2@db/kandev".to_owned(),
    ];
    for address in &addresses {
        for arguments in [
            &["session", "--task", "t", "--db", address][..],
            &["session", address],
            &["check", address],
        ] {
            let finished = run(arguments, "");
            assert!(
                finished.code == 2 && !(finished.stdout + &finished.stderr).contains("hunter2"),
                "{}",
                finished.stderr
            );
        }
    }
}

#[test]
fn the_simulated_agent_does_not_erase_what_a_real_one_stored() {
    let folder = tempfile::tempdir().unwrap();
    let db = folder.path().join("kandev.db");
    let task = ["--db", db.to_str().unwrap(), "--task", "task", "--path", "Implement"];
    let stored = run_example(&[&task[..], &["--agent", &simulated(&[])]].concat()).json();
    let other = run(
        &[&["run", "-", "--family", "codex", "--format", "json"], &task[..]].concat(),
        "[{name: Implement}]",
    )
    .json();
    assert_eq!(
        json!([other["steps"][0]["overrides"], other["steps"][0]["warning"]]),
        json!([stored["steps"][0]["overrides"], null])
    );
}
