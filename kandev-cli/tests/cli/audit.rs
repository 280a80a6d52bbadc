//! `audit`, and a Kandev's database in place of a file.

use serde_json::json;

use crate::support::{Folder, finish, run_example, simulated};

#[test]
fn the_engines_own_turns_are_audited_with_their_tokens() {
    let folder = Folder::with(&[(
        "kandev-workflow.toml",
        "[[require]]\nsteps = ['Implement']\noriginal = true",
    )]);
    let (database, agent) = (folder.path("tasks.db"), simulated(&["reports_tokens"]));
    assert_eq!(
        run_example(&[
            "--db",
            database.to_str().unwrap(),
            "--task",
            "t",
            "--agent",
            &agent,
            "--prompt",
            "Go"
        ])
        .code,
        0
    );
    let audit = folder.run("audit --db tasks.db --since 7d --format json");
    let row = audit.json()["usage"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["step"] == "Implement")
        .unwrap()
        .clone();
    let tokens = json!({"input": 100, "output": 50, "cache_read": 600, "cache_write": 900});
    assert_eq!(
        (&row["tokens"], &row["cost"], &row["turns_without_cost"]),
        (&tokens, &json!(null), &json!(1))
    );
    assert_eq!(
        (audit.code, audit.json()["surprises"][0]["model"].clone()),
        (1, row["model"].clone())
    );
    assert_eq!(
        folder.run("audit --db tasks.db --since 2100-01-01").stdout,
        "There are no turns to audit.\n"
    );
    assert_eq!(
        ["audit --db tasks.db --since soon", "audit --db none.db", "check tasks.db"]
            .map(|line| folder.run(line).code),
        [2; 3]
    );
}

#[test]
fn a_database_stands_for_its_boards_and_is_never_changed() {
    let folder = Folder::with(&[("data/empty", "")]);
    let connection = rusqlite::Connection::open(folder.path("data/kandev.db")).unwrap();
    connection.execute_batch(include_str!("../../../kandev-live/tests/kandev.sql")).unwrap();
    insta::assert_snapshot!(
        folder.run("explain data/kandev.db").stdout + &folder.run("check data/kandev.db").stdout
    );
    assert_eq!(
        folder.run("check data/kandev.db --format json").json()["findings"][0]["workspace"],
        "Home"
    );
    assert_eq!(
        ["graph data/kandev.db", "init data/kandev.db", "fix data/kandev.db --yes"]
            .map(|line| folder.run(line).code),
        [0, 0, 2]
    );
    let mut audit = folder.command("audit");
    audit
        .env("KANDEV_HOME_DIR", folder.path(""))
        .env_remove("KANDEV_DATABASE_PATH")
        .env_remove("KANDEV_DATABASE_DRIVER");
    assert_eq!(finish(audit, "").code, 0);
}
