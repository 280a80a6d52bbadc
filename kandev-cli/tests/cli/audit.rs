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
    let tokens =
        json!({"input": 100, "output": 50, "thought": 0, "cache_read": 600, "cache_write": 900});
    assert_eq!(
        (&row["tokens"], &row["cost"], &row["turns_without_cost"]),
        (&tokens, &json!(null), &json!(1))
    );
    assert_eq!(
        (audit.code, audit.json()["surprises"][0]["model"].clone()),
        (1, row["model"].clone())
    );
    let empty = folder.run("audit --db tasks.db --since 2100-01-01 --until 2100-01-01").stdout;
    assert!(
        empty.contains("from 2100-01-01, before 2100-01-02")
            && empty.ends_with("There are no turns to audit.\n"),
        "{empty}"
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

#[test]
fn the_database_is_the_one_that_kandevs_configuration_names() {
    let home = Folder::with(&[
        ("data/empty", ""),
        ("kandev-workflow.toml", "[[require]]\nsteps = ['Review']\nmodels = ['sol']"),
    ]);
    let elsewhere = Folder::with(&[]);
    for path in [home.path("data/kandev.db"), elsewhere.path("moved.db")] {
        let connection = rusqlite::Connection::open(path).unwrap();
        connection.execute_batch(include_str!("../../../kandev-live/tests/kandev.sql")).unwrap();
    }
    let audit = |configuration: &str| {
        std::fs::write(home.path("config.yaml"), configuration).unwrap();
        let mut audit = elsewhere.command("audit");
        audit
            .env("KANDEV_HOME_DIR", home.path(""))
            .env_remove("KANDEV_DATABASE_PATH")
            .env_remove("KANDEV_DATABASE_DRIVER");
        let finished = finish(audit, "");
        (finished.code, finished.stdout + &finished.stderr)
    };
    let moved = format!(
        "\u{feff}# Moved.\r\nserver: {{port: 1}}\r\ndatabase:\r\n  path: {}\r\n",
        json!(elsewhere.path("moved.db"))
    );
    for (configuration, code, words) in [
        ("", 0, &["kandev.db"][..]),
        (&moved, 0, &["moved.db", "kandev-workflow.toml"]),
        ("database: {driver: postgres, password: hunter2}", 2, &["`postgres`", "--db"]),
        ("database: {password: hunter2", 2, &["config.yaml", "--db"]),
    ] {
        let (exit, told) = audit(configuration);
        assert!(
            exit == code
                && words.iter().all(|word| told.contains(word))
                && !told.contains("hunter2"),
            "{told}"
        );
    }
}

#[test]
fn session_names_the_model_that_the_policy_has_put_a_task_on() {
    let board = include_str!("../../../README.md").split("```yaml\n").nth(1).unwrap();
    let folder = Folder::with(&[
        ("board.yml", board.split_once("```").unwrap().0),
        ("kandev-workflow.toml", "[[require]]\nsteps = ['Review']\nmodels = ['gpt-6.2-sol']"),
    ]);
    let why_after = |task: &str, path: &str| {
        assert_eq!(
            folder.run(&format!("run board.yml --db tasks.db --task {task} --path {path}")).code,
            0
        );
        folder.run(&format!("session --db tasks.db --task {task} --format json")).json()["why"]
            .take()
    };
    assert_eq!(
        why_after("a", "Plan,Implement,Review"),
        "The task is on `gpt-6.2-sol`, because the policy insisted on that in `Review`."
    );
    let moved_on = why_after("b", "Plan,Implement,Review,Plan");
    assert!(moved_on.as_str().unwrap().starts_with("The task is on `gpt-6-luna`"), "{moved_on}");

    // No rule that `fix` knows of meets this policy, and it says so.
    std::fs::write(
        folder.path("kandev-workflow.toml"),
        "[[require]]\nsteps = ['Review']\nmodels = ['opus']",
    )
    .unwrap();
    assert!(folder.run("fix board.yml").stderr.contains("warning: a requirement is still unmet"));
}
