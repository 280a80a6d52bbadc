//! A Kandev's workspaces and profiles, from its database and from a stand-in for its server.

use serde_json::{Value, json};

use crate::stand_in::Server;
use crate::support::Folder;

const POLICY: &str = "[[require]]\nsteps = ['Review']\nmodels = ['sol']";

/// The tests' database with a `set` in its Review, so that it meets the policy, after these statements.
fn database(statements: &str) -> Folder {
    let folder = Folder::with(&[("kandev-workflow.toml", POLICY)]);
    let connection = rusqlite::Connection::open(folder.path("kandev.db")).unwrap();
    connection.execute_batch(include_str!("../../../kandev-live/tests/kandev.sql")).unwrap();
    let rule = "UPDATE workflow_steps SET events = (SELECT replace(events, 'luna', 'sol') FROM workflow_steps WHERE id = 'implement') WHERE id = 'review'";
    connection.execute_batch(&format!("{rule}; {statements}")).unwrap();
    folder
}

/// The workflows in which the policy is broken.
fn broken(folder: &Folder, path: &str) -> Vec<String> {
    let findings = folder.run(&format!("check {path} --format json")).json()["findings"].take();
    let unmet = findings
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["code"] == "unmet-requirement");
    let mut names =
        Vec::from_iter(unmet.map(|finding| finding["workflow"].as_str().unwrap().to_owned()));
    names.dedup();
    names
}

#[test]
fn cards_come_only_from_the_same_workspace_whatever_its_name() {
    let with_release_in = |workspace: &str| {
        database(&format!(
            "INSERT INTO workspaces VALUES ('away', 'Home');
            INSERT INTO workflows VALUES ('release', 'Release', '{workspace}', 'strong', 'manual', '');
            INSERT INTO workflow_steps (id, workflow_id, name, position, events)
                VALUES ('r', 'release', 'Review', 0, '{{\"on_enter\": [{{\"type\": \"auto_start_agent\"}}]}}')"
        ))
    };
    let (together, apart) = (with_release_in("home"), with_release_in("away"));
    assert_eq!(broken(&together, "kandev.db"), ["Release"]);
    assert_eq!(broken(&apart, "kandev.db"), [""; 0]);
    assert_eq!(broken(&together, "kandev.db --workflow Ship"), [""; 0]);
    let may_run_on_luna = |folder: &Folder| {
        folder.run("explain kandev.db --workflow Release --format json").stdout.contains("luna")
    };
    assert_eq!([&together, &apart].map(may_run_on_luna), [true, false]);
}

#[test]
fn a_terminal_default_gets_no_rule() {
    let may_run_on_luna = |statement: &str| {
        let line = "explain kandev.db --step Implement --format json";
        let runs = database(statement).run(line).json()["steps"][0]["may_run_with"].take();
        runs.as_array().unwrap().iter().any(|run| run["model"] == "luna")
    };
    assert!(may_run_on_luna(""));
    assert!(!may_run_on_luna("UPDATE agent_profiles SET cli_passthrough = 1 WHERE id = 'strong'"));
}

#[test]
fn a_fallback_model_breaks_a_requirement() {
    let falling_back_to = |model: &str| {
        let statement =
            format!("UPDATE agent_profiles SET fallback_model = '{model}' WHERE id = 'strong'");
        broken(&database(&statement), "kandev.db").len()
    };
    assert_eq!(["", "luna"].map(falling_back_to), [0, 1]);
}

#[test]
fn an_older_database_without_those_columns_is_checked_and_says_what_it_lacks() {
    let drop = "ALTER TABLE agent_profiles DROP COLUMN";
    let finished =
        database(&format!("{drop} cli_passthrough; {drop} fallback_model")).run("check kandev.db");
    assert!(finished.code == 0 && finished.stderr.contains("`cli_passthrough`, `fallback_model`"));
}

#[test]
fn a_database_without_workflows_is_no_pass() {
    let finished = database("DELETE FROM workflows").run("check kandev.db --no-config");
    assert!(finished.code == 2 && finished.stderr.contains("there is no workflow in"));
}

#[test]
fn a_servers_default_is_set_undone_and_removed() {
    let (server, folder) = (Server::start(), Folder::with(&[("kandev-workflow.toml", POLICY)]));
    let set = |rest: &str| folder.run(&format!("set {} --default --yes {rest}", server.address));
    assert_eq!(broken(&folder, &server.address), ["Ship"]);
    let told = set("--family codex --model sol").stderr;
    assert_eq!(server.default_profile(), "sol", "{told}");
    assert_eq!(broken(&folder, &server.address), [""; 0]);

    let (_, undo) = told.split_once("To go back: kandev-workflow ").unwrap();
    assert_eq!(folder.run(&format!("{undo} --yes")).code, 0);
    assert_eq!(server.default_profile(), "");

    assert!(set("--family codex --model terra").stderr.contains("no known profile"));
    assert_eq!(
        (set("--family codex --model luna --force").code, server.default_profile()),
        (0, json!("luna"))
    );
    assert_eq!((set("--remove").code, server.default_profile()), (0, json!("")));

    server.edit(|replies| {
        replies["/agents"]["agents"][0]["profiles"][1] =
            json!({"id": "bold", "name": "Bold", "model": "sol", "mode": "yolo"});
    });
    assert!(
        set("--family codex --model sol").stderr.contains("differ in their modes, `ask`, `yolo`")
    );
}

#[test]
fn a_servers_profiles_have_their_terminal_and_their_fallback() {
    let server = Server::start();
    server.edit(|replies| {
        let profile = &mut replies["/agents"]["agents"][0]["profiles"][1];
        (profile["cli_passthrough"], profile["fallback_model"]) = (json!(true), json!("mini"));
    });
    let profiles = kandev_live::Server::new(&server.address).unwrap().read().unwrap().profiles;
    let read = |id: &str| (profiles[id].is_terminal, profiles[id].fallback_model.as_deref());
    assert_eq!(["sol", "luna"].map(read), [(false, None), (true, Some("mini"))]);
}

#[test]
fn a_server_names_the_workspaces_that_were_checked_and_none_is_no_pass() {
    let (server, folder) = (Server::start(), Folder::with(&[]));
    let check = |flags: &str| folder.run(&format!("check {} {flags}", server.address));
    assert!(check("").stdout.contains("Workspaces checked: `Home`."));
    assert!(check("--format json").stderr.contains("Workspaces checked: `Home`."));
    server.edit(|replies| replies["/workspaces"]["workspaces"] = Value::Null);
    assert!(check("").code == 2 && check("").stderr.contains("shows no workflow"));
}

#[test]
fn a_servers_list_that_cannot_be_read_is_said() {
    let (server, folder) = (Server::start(), Folder::with(&[]));
    let told = || folder.run(&format!("check {}", server.address)).stderr;
    server.edit(|replies| replies["/workflows/w"]["agent_profile_id"] = json!("sol"));
    assert_eq!(told(), "");
    server.edit(|replies| {
        replies["/agents/available"]["agents"][0]["model_config"]["config_options"][0]["type"] =
            json!("SELECT");
    });
    assert!(told().contains("Kandev's list for `codex-acp` cannot be read"), "{}", told());
    server.edit(|replies| replies["/agents/available"]["agents"][0]["model_config"] = json!({}));
    assert!(told().contains("Kandev lists no models for `codex-acp`"), "{}", told());
}

#[test]
fn init_prints_the_guards_line_and_check_names_the_profiles_that_lack_it() {
    let (server, folder) = (Server::start(), Folder::with(&[]));
    let set_prefix = |profile: usize, prefix: &str| {
        server.edit(|replies| {
            replies["/agents"]["agents"][0]["profiles"][profile]["command_prefix"] = json!(prefix)
        });
    };
    set_prefix(1, "nice -n 5");
    let printed = folder.run(&format!("init {}", server.address)).stdout;
    let policy = folder.path("kandev-workflow.toml").canonicalize().unwrap();
    let line =
        format!("{} guard --config {} --", env!("CARGO_BIN_EXE_kandev-workflow"), policy.display());
    assert!(
        printed.contains(&format!("  {line}\n"))
            && printed.contains(&format!("{line} nice -n 5\n")),
        "{printed}"
    );

    std::fs::write(&policy, POLICY).unwrap();
    let unguarded = || {
        let findings =
            folder.run(&format!("check {} --format json", server.address)).json()["findings"]
                .take();
        let finding = findings
            .as_array()
            .unwrap()
            .iter()
            .find(|finding| finding["code"] == "unguarded-profile")
            .cloned();
        finding.map(|finding| {
            finding["message"].as_str().unwrap().rsplit_once(" on ").unwrap().1.to_owned()
        })
    };
    assert_eq!(unguarded().unwrap(), "`luna`, `sol`");
    server.edit(|replies| replies["/workflows/w"]["agent_profile_id"] = json!("sol"));
    assert_eq!(unguarded().unwrap(), "`sol`");
    set_prefix(0, &line);
    assert_eq!(unguarded(), None);

    // A guard counts only with a policy that holds what this one does.
    let other = folder.path("other policy.toml");
    let with_other = format!("kandev-workflow guard --config '{}' --", other.display());
    for (prefix, text, is_guarded) in [
        (with_other.as_str(), POLICY.to_owned(), true),
        (&with_other, format!("{POLICY}\n[[require]]\nsteps = ['Other']\nmodels = ['any']"), true),
        (&with_other, format!("{POLICY}\nenforce = false"), false),
        (&with_other, "[[require]]\nsteps = ['Other']\nmodels = ['any']".to_owned(), false),
        (&with_other, "[[require".to_owned(), false),
        ("kandev-workflow guard --config kandev-workflow.toml --", String::new(), false),
        (&with_other.replace("guard ", "guard wrapper "), POLICY.to_owned(), false),
        ("kandev-workflow guard --config - --", String::new(), false),
        ("kandev-workflow guard --", String::new(), false),
    ] {
        std::fs::write(&other, &text).unwrap();
        set_prefix(0, prefix);
        assert_eq!(unguarded().is_none(), is_guarded, "{prefix} with {text}");
    }
    let told = folder.run(&format!("check {}", server.address)).stderr;
    assert!(told.contains("note: `sol` counts as unguarded: its guard reads"), "{told}");
    let printed = folder.run(&format!("init {}", server.address)).stdout;
    assert!(printed.contains("`sol` of codex-acp, whose guard reads"), "{printed}");
}

#[test]
fn a_local_kandev_has_the_policy_in_its_home_unless_one_is_nearer() {
    let (server, home) = (Server::start(), Folder::with(&[("kandev-workflow.toml", POLICY)]));
    let exit = |folder: Folder, flags: &[&str]| {
        let mut check = crate::support::command(&[&["check", &server.address], flags].concat());
        check
            .current_dir(folder.path(""))
            .env("KANDEV_HOME_DIR", home.path(""))
            .output()
            .unwrap()
            .status
            .code()
    };
    assert_eq!(exit(Folder::with(&[]), &[]), Some(1));
    assert_eq!(exit(Folder::with(&[]), &["--no-config"]), Some(0));
    assert_eq!(exit(Folder::with(&[("kandev-workflow.toml", "")]), &[]), Some(0));
}

#[test]
fn an_edit_that_breaks_a_requirement_is_declined_unless_it_is_forced() {
    let (server, folder) = (Server::start(), Folder::with(&[("kandev-workflow.toml", POLICY)]));
    server.edit(|replies| replies["/workflows/w"]["agent_profile_id"] = json!("sol"));
    let set = |flag: &str| {
        folder.run(&format!(
            "set {} --default --family codex --model luna --yes {flag}",
            server.address
        ))
    };
    let declined = set("");
    assert!(
        declined.code == 1 && declined.stderr.contains("unmet-requirement"),
        "{}",
        declined.stderr
    );
    assert_eq!(server.default_profile(), "sol");
    assert_eq!((set("--force").code, server.default_profile()), (0, json!("luna")));
}

#[test]
fn migrate_joins_no_profiles_that_differ_in_what_a_rule_cannot_set() {
    let told = |key: &str, value: Value| {
        let server = Server::start();
        server.edit(|replies| {
            let step = |position: usize, profile: &str| json!({"id": profile, "workflow_id": "w", "name": profile, "position": position, "agent_profile_id": profile, "events": {"on_enter": [{"type": "auto_start_agent"}]}});
            replies["/workspaces/h/workflow-steps"]["steps"] = json!([step(0, "sol"), step(1, "luna")]);
            replies["/agents"]["agents"][0]["profiles"][1][key] = value;
        });
        Folder::with(&[]).run(&format!("migrate {} --diff", server.address)).stderr
    };
    assert!(told("updated_at", json!("2026-12-01")).contains("no longer pinned: `sol`, `luna`"));
    let secret = json!([{"key": "TOKEN", "value": "hunter2"}]);
    for (key, value) in [
        ("auto_approve", json!(true)),
        ("env_vars", secret),
        ("command_prefix", json!("nice")),
        ("added_later", json!(1)),
    ] {
        let told = told(key, value);
        assert!(
            told.contains(&format!("in `{key}`, which no rule can set"))
                && !told.contains("hunter2"),
            "{told}"
        );
    }
    assert!(told("cli_passthrough", json!(true)).contains("is a terminal"));
}

#[test]
fn an_edit_is_declined_if_ordinary_tasks_would_break_what_only_unusual_ones_did() {
    let board = "version: 1\ntype: kandev_workflow\nworkflows:\n- name: Ship\n  steps:
  - {name: Plan, position: 0, events: {on_enter: [{type: auto_start_agent}]}}
  - {name: Review, position: 1, agent_profile: {agent_name: Codex, model: sol}}
  - {name: Fix, position: 2, events: {on_enter: [{type: configure_session, config: {rules: [{agent_name: codex, operation: set, model: luna}]}}]}}";
    let folder = Folder::with(&[("kandev-workflow.toml", POLICY), ("board.yml", board)]);
    assert_eq!(folder.run("check board.yml").code, 1);
    let set = |flag: &str| {
        folder.run(&format!("set board.yml --step Review --family codex --pin --model luna {flag}"))
    };
    assert_eq!((set("").code, folder.read("board.yml")), (1, board.to_owned()));
    let told = set("--force").stderr;
    assert!(told.starts_with("Review: Codex sol → Codex luna\n"), "{told}");
}

#[test]
fn replace_takes_a_default_off_the_old_model_or_fails() {
    let (server, folder) = (Server::start(), Folder::with(&[]));
    let replace = || {
        folder.run(&format!(
            "replace {} --family codex --model sol --with luna --yes",
            server.address
        ))
    };
    let set_approval = |is_on: bool| {
        server.edit(|replies| {
            replies["/agents"]["agents"][0]["profiles"][1]["auto_approve"] = json!(is_on)
        });
    };
    server.edit(|replies| replies["/workflows/w"]["agent_profile_id"] = json!("sol"));
    set_approval(true);
    let failed = replace();
    assert!(
        failed.stderr.contains("the default in `Ship` is the profile `sol`"),
        "{}",
        failed.stderr
    );
    assert_eq!((failed.code, server.default_profile()), (1, json!("sol")));
    set_approval(false);
    assert_eq!((replace().code, server.default_profile()), (0, json!("luna")));
}
