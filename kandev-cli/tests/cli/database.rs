//! `run --db` and `session`.

use serde_json::json;

use crate::support::{Finished, Folder, run, run_example, simulated};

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

    let [before, after, never] = [json!("before"), json!("after"), json!(null)]
        .map(|moment| json!({"reopens_without_list": moment}).to_string());
    let agents = [
        (&[][..], None),
        (&[&*before], None),
        (&[&*after], None),
        (&[&*never], None),
        (&[&*never, "has_legacy_models"], None),
        (&["cannot_reopen"], Some("conversation_lost")),
    ];
    for (habits, cause) in agents {
        let resumed = go(habits, "Plan");
        assert_eq!(
            resumed.json()["steps"][0]["warning"]["causes"][0]["cause"].as_str(),
            cause,
            "{habits:?}"
        );
        assert_eq!(
            resumed.json()["steps"][0]["prompt"]["text"],
            "model=gpt-6-luna, mode=agent, reasoning_effort=medium"
        );
    }

    let shown = run(&["session", "--db", db, "--task", "it's", "--format", "json"], "").json();
    assert_eq!(json!([shown["original"]["basis"], shown["sessions"][1]]), json!(["marked", null]));
    assert_eq!(shown["sessions"][0]["snapshot"]["model"], "gpt-6.2-sol");
    assert_eq!(shown["sessions"][0]["effective"]["model"], "gpt-6-luna");

    let rule =
        shown["history"].as_array().unwrap().iter().find(|event| event["cause"] == "rule").unwrap();
    assert_eq!(
        rule["changes"][0],
        json!({"field": "model", "from": "gpt-6.2-sol", "to": "gpt-6-luna"})
    );
    assert!(rule["step"] == "Implement" && rule["at"].as_str().unwrap().ends_with('Z'));
    assert!(run(&["session", "--db", db], "").stdout.lines().any(|line| line.starts_with("it's ")));

    let runs: Vec<_> = (0..8)
        .map(|_| {
            crate::support::command(&[
                "run",
                "kandev-cli/tests/cli/boards/set-and-restore.yml",
                "--family",
                "codex",
                "--db",
                db,
                "--task",
                "raced",
            ])
            .spawn()
            .unwrap()
        })
        .collect();
    assert!(runs.into_iter().all(|mut run| run.wait().unwrap().success()));
    let raced = run(&["session", "--db", db, "--task", "raced", "--format", "json"], "").json();
    assert_eq!(
        json!([raced["sessions"][0]["snapshot"]["model"], raced["sessions"][1]]),
        json!(["default", null])
    );

    let other = run(
        &[
            "run",
            "kandev-cli/tests/cli/boards/set-and-restore.yml",
            "--family",
            "claude",
            "--db",
            db,
            "--task",
            "raced",
        ],
        "",
    );
    assert_eq!(
        (other.code, other.stderr.as_str()),
        (2, "error: task `raced` was started with `codex-acp`; name that in --family\n")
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

/// A database that `sql` makes, and runs of its task `fixture`.
struct Stored(Folder);

impl Stored {
    fn new(sql: &str) -> Self {
        let stored = Self(Folder::with(&[]));
        rusqlite::Connection::open(stored.path()).unwrap().execute_batch(sql).unwrap();
        stored
    }

    fn path(&self) -> String {
        self.0.path("tasks.db").display().to_string()
    }

    fn run(&self, board: &str, flags: &[&str]) -> Finished {
        let task = ["run", "-", "--family", "codex", "--db", &self.path(), "--task", "fixture"];
        run(&[&task, flags].concat(), board)
    }

    fn assert_refuses(&self, board: &str, flags: &[&str], why: &str) {
        let shown = || run(&["session", "--db", &self.path(), "--task", "fixture"], "").stdout;
        let (before, refused) = (shown(), self.run(board, flags));
        assert!(refused.code == 2 && refused.stderr.contains(why), "{}", refused.stderr);
        assert_eq!(shown(), before);
    }
}

const EXAMPLE: &str = include_str!("boards/set-and-restore.yml");

#[test]
fn a_simulated_agent_never_touches_a_real_task() {
    let simulated_task = include_str!("../../../kandev-host/tests/fixtures/0.2-sqlite.sql");
    let opened_by_kandev = format!("{simulated_task} UPDATE task_sessions SET state = 'RUNNING';");
    let served = Stored::new("");
    assert_eq!(served.run(EXAMPLE, &["--agent", &simulated(&[])]).code, 0);
    for stored in [
        served,
        Stored::new(include_str!("../../../kandev-host/tests/fixtures/0.1.sql")),
        Stored::new(include_str!("../../../kandev-host/tests/fixtures/0.3-sqlite.sql")),
        Stored::new(include_str!("../../../kandev-live/tests/kandev.sql")),
        Stored::new(&opened_by_kandev),
    ] {
        stored.assert_refuses(EXAMPLE, &[], "a simulated agent would overwrite");
    }
}

#[test]
fn a_simulated_task_is_resumed_only_by_simulated_agents() {
    let fresh = Stored::new("");
    assert_eq!(fresh.run(EXAMPLE, &[]).code, 0);
    let released = Stored::new(include_str!("../../../kandev-host/tests/fixtures/0.2-sqlite.sql"));
    for stored in [fresh, released] {
        stored.assert_refuses(EXAMPLE, &["--agent", &simulated(&[])], "started by a simulated");
        assert_eq!(stored.run(EXAMPLE, &[]).code, 0);
    }
}

#[test]
fn a_stored_task_needs_a_real_agent_in_every_step_or_in_none() {
    let (stored, agent) = (Stored::new(""), simulated(&[]));
    let board = |pin: &str| format!("[{{name: A, position: 0}}, {{name: B, position: 1, {pin}}}]");
    let pinned = board("agent_profile: {agent_name: Claude, model: opus}");
    stored.assert_refuses(&pinned, &["--agent", &agent], "step `B` would run on a simulated");
    assert_eq!(stored.run(&pinned, &["--agent", &agent, "--path", "A"]).code, 0);

    // The file doesn't say which agent a stored profile's id stands for.
    let ended = stored.run(&board("agent_profile_id: unknown"), &["--agent", &agent]);
    assert_eq!(ended.code, 2, "{}", ended.stdout);
    let shown = run(&["session", "--db", &stored.path(), "--task", "fixture", "--format=json"], "");
    assert_eq!(shown.json()["sessions"][1], json!(null));
}

#[test]
fn a_start_that_fails_leaves_the_task_its_first_start_and_continue_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let db = folder.path().join("kandev.db");
    let go = |more: &[&str]| {
        run_example(&[&["--db", db.to_str().unwrap(), "--task", "task"], more].concat())
    };
    assert_eq!(go(&["--agent", "sh -c exit"]).code, 2);
    assert_eq!(go(&["--path", "Plan,Implement"]).json()["original"]["model"], "default");
    let steps = go(&["--continue"]).json()["steps"].take();
    assert_eq!(
        json!([steps[0]["step"], steps[1]["runs_with"]["model"]]),
        json!(["Implement", "default"])
    );
}

#[test]
fn a_database_that_would_vanish_is_refused() {
    assert_eq!(run_example(&["--db", ":memory:", "--task", "task"]).code, 2);
}
