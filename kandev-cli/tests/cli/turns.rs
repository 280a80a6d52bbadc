//! `run` with a real agent process whose turns go wrong, and under a policy.

use serde_json::{Value, json};

use crate::support::{Finished, Folder, run_example, simulated};

const STRONG: &str = "gpt-6.2-sol";

fn run_with(habits: &[Value], flags: &[&str]) -> Finished {
    let habits = Vec::from_iter(
        habits.iter().map(|habit| habit.as_str().map_or(habit.to_string(), str::to_owned)),
    );
    let agent = simulated(&Vec::from_iter(habits.iter().map(String::as_str)));
    run_example(&[&["--agent", &agent, "--prompt", "Go"], flags].concat())
}

fn last_step(finished: &Finished) -> Value {
    finished.json()["steps"].as_array().unwrap().last().unwrap().clone()
}

#[test]
fn a_held_prompt_ends_the_run() {
    let policy = |more: &str| {
        format!("[[require]]\nsteps = ['Review']\nmodels = ['{STRONG}', 'other']\n{more}")
    };
    let folder = Folder::with(&[
        ("held.toml", &policy("")),
        ("outside.toml", &policy("fallback = ['gpt-6-luna']")),
        ("fine.toml", &policy("fallback = ['other']")),
    ]);
    let path = |name: &str| folder.path(name).display().to_string();
    let refuses =
        json!({"refuses": {"field": {"kind": "model"}, "value": STRONG, "message": "429"}});
    let held = run_with(&[refuses], &["--config", &path("held.toml")]);
    let step = last_step(&held);
    assert_eq!((held.code, &step["step"], step.get("prompt")), (1, &json!("Review"), None));
    assert!(step["held"]["message"].as_str().unwrap().contains("429"));

    let board = "kandev-cli/tests/cli/boards/set-and-restore.yml";
    let call = |command: &str, policy: &str| {
        crate::support::run(&[command, board, "--config", &path(policy)], "").stdout
    };
    assert!(
        call("check", "outside.toml").contains("has the fallback `gpt-6-luna`, which is none of")
    );
    assert!(call("explain", "fine.toml").contains("the policy's fallback"));
}

#[test]
fn whatever_is_wrong_with_the_last_turn_fails_under_deny_warnings() {
    let flags = ["--path", "Plan", "--deny-warnings"];
    let habits = [
        json!({"falls_back_to": "gpt-6-luna"}),
        json!({"serves_with_other": {"model": STRONG, "other": "gpt-6-luna-2026"}}),
        json!({"stops_with": "max_tokens"}),
        json!({"stops_with": "something_new"}),
        json!("overflows_context"),
    ];
    assert_eq!(
        habits.each_ref().map(|habit| run_with(std::slice::from_ref(habit), &flags).code),
        [1; 5]
    );
    assert_eq!(last_step(&run_with(&habits[1..2], &flags))["prompt"]["model"], "gpt-6-luna");
    assert_eq!(
        run_with(
            &[json!({"serves_with_other": {"model": STRONG, "other": format!("{STRONG}-2026")}})],
            &flags
        )
        .code,
        0
    );
}

#[test]
fn a_failed_turn_is_explained_and_can_be_taken_again() {
    let folder = Folder::with(&[]);
    let database = folder.path("tasks.db").display().to_string();
    let flags = ["--db", &database, "--task", "t", "--continue"];
    let failed = run_with(
        &[
            json!({"fails_turns_on": {"model": "gpt-6-luna", "after_output": false}}),
            json!({"costs_cents": 1}),
        ],
        &flags,
    );
    let error = last_step(&failed)["prompt"]["error"].as_str().unwrap().to_owned();
    assert!(
        failed.code == 1
            && error.contains("the quota is used up")
            && error.contains("1000 tokens on `gpt-6.2-sol`"),
        "{error}"
    );
    let again = run_with(&[], &flags).json();
    assert_eq!(
        json!([again["steps"][0]["step"], again["steps"][0]["prompt"]["stop_reason"]]),
        json!(["Implement", "end_turn"])
    );
}

#[test]
fn a_conversation_that_fails_to_reopen_is_tried_again() {
    let folder = Folder::with(&[]);
    let database = folder.path("tasks.db").display().to_string();
    let cause = |habits: &[Value]| {
        last_step(&run_with(habits, &["--db", &database, "--task", "t", "--path", "Plan"]))["warning"]["causes"][0]["cause"].clone()
    };
    let causes = [
        cause(&[]),
        cause(&[json!("fails_to_reopen"), json!({"prefixes_sessions": "other-"})]),
        cause(&[]),
        cause(&[]),
    ];
    assert_eq!(json!(causes), json!([null, "conversation_lost", "conversation_regained", null]));
    let stored: String = rusqlite::Connection::open(&database)
        .unwrap()
        .query_row("SELECT metadata FROM task_sessions", [], |row| row.get(0))
        .unwrap();
    assert!(!stored.contains("other-"), "{stored}");
}

#[test]
fn a_mode_that_the_older_list_lacks_is_not_sent() {
    let board = "[{name: A, events: {on_enter: [{type: set_session_mode, config: {mode: auto}}]}}]";
    let folder = Folder::with(&[("a.yml", board), ("offers.json", r#"{"codex": []}"#)]);
    let agent = |mode: &str| {
        let habit = json!({"has_legacy_modes": ["ask", mode]}).to_string();
        shlex::try_join([
            env!("CARGO_BIN_EXE_kandev-workflow"),
            "simulate",
            "--capabilities",
            "offers.json",
            "--family",
            "codex",
            "--habit",
            &habit,
        ])
        .unwrap()
    };
    let printed = |mode: &str| {
        folder
            .run(&format!(
                "run a.yml --family codex --agent {}",
                shlex::try_quote(&agent(mode)).unwrap()
            ))
            .stdout
    };
    assert_eq!(
        ["auto", "plan"].map(|mode| printed(mode).contains("it offers only `ask`")),
        [false, true]
    );
}

#[test]
fn a_failed_turn_ends_the_run_unless_the_last_flag_says_to_keep_going() {
    let habits = [json!({"fails_turns_on": {"model": "gpt-6-luna", "after_output": false}})];
    for (flags, code, step) in [
        (&[][..], 1, "Implement"),
        (&["--keep-going", "--stop-on-failure"], 1, "Implement"),
        (&["--stop-on-failure", "--keep-going"], 0, "Review"),
        (&["--keep-going", "--deny-warnings"], 1, "Review"),
    ] {
        let finished = run_with(&habits, &[flags, &["--path", "Implement,Review"]].concat());
        assert_eq!(
            (finished.code, &last_step(&finished)["step"]),
            (code, &json!(step)),
            "{flags:?}"
        );
    }
}

/// Such a step prompts only as it switches the session, which the second entry doesn't do.
#[test]
fn continue_sends_the_failed_or_held_prompt_of_a_pinned_step() {
    let board = "[{name: A, position: 0}, {name: B, position: 1, prompt: Review, agent_profile: {agent_name: Codex, model: gpt-6-luna}}]";
    let folder = Folder::with(&[
        ("a.yml", board),
        ("strict.toml", "[[require]]\nsteps = ['B']\nmodels = ['other']"),
    ]);
    let path = |name: &str| folder.path(name).display().to_string();
    let go = |task: &str, habits: &[&str], flags: &[&str]| {
        let (board, database, agent) = (path("a.yml"), path("tasks.db"), simulated(habits));
        let stored = ["run", &board, "--db", &database, "--task", task, "--continue"];
        let real = ["--family=codex", "--agent", &agent, "--prompt=Go", "--format=json"];
        crate::support::run(&[&stored, &real[..], flags].concat(), "")
    };
    let fails = json!({"fails_turns_on": {"model": "gpt-6-luna", "after_output": false}});
    assert_eq!(go("failed", &[&fails.to_string()], &[]).code, 1);
    assert_eq!(go("held", &[], &["--config", &path("strict.toml")]).code, 1);
    for task in ["failed", "held"] {
        let step = &go(task, &[], &[]).json()["steps"][0];
        assert_eq!(json!([step["step"], step["prompt"]["stop_reason"]]), json!(["B", "end_turn"]));
    }
}

#[test]
fn a_requirement_that_matches_no_step_or_a_missing_step_stops_the_run() {
    let requirement = "[[require]]\nsteps = ['Reveiw']\noriginal = true";
    let folder = Folder::with(&[
        ("a.yml", include_str!("boards/set-and-restore.yml")),
        ("idle.toml", requirement),
        ("every.toml", &format!("{requirement}\nin_every_workflow = true")),
    ]);
    let go = |flags: &str| folder.run(&format!("run a.yml --family codex {flags}"));
    let idle = go("--config idle.toml");
    assert!(idle.code == 1 && idle.stderr.contains("`Reveiw` matches no step"), "{}", idle.stderr);
    let stopped = go("--config every.toml --db tasks.db --task t");
    assert!(stopped.stderr.contains("has no step that the requirement"), "{}", stopped.stderr);
    assert_eq!((stopped.code, &*stopped.stdout, folder.path("tasks.db").exists()), (1, "", false));

    std::fs::write(folder.path("b.yml"), folder.read("a.yml").replace("Review", "Reveiw")).unwrap();
    assert_eq!(go("--config idle.toml").stderr, "");
    assert_eq!(go("--config every.toml").code, 1);
}

#[test]
fn two_runs_on_one_task_take_turns_and_book_no_wrong_cost() {
    let folder = Folder::with(&[]);
    let database = folder.path("tasks.db").display().to_string();
    let run = || run_with(&[json!({"costs_cents": 10})], &["--db", &database, "--task", "t"]);
    let runs = std::thread::scope(|scope| {
        [scope.spawn(run), scope.spawn(run)].map(|run| run.join().unwrap())
    });
    for finished in runs {
        let steps = finished.json()["steps"].take();
        let usages = steps.as_array().unwrap().iter().filter_map(|step| step.get("usage"));
        let costs = Vec::from_iter(usages.map(|usage| usage["cost"]["amount"].clone()));
        assert_eq!((finished.code, costs), (0, vec![json!(0.1); 3]), "{}", finished.stderr);
    }
}

#[test]
fn a_turn_that_was_sent_again_is_in_the_totals_and_a_pipe_is_under_the_folders_policy() {
    let policy = format!(
        "[[require]]\nsteps = ['Review']\nmodels = ['{STRONG}', 'gpt-6-luna']\nfallback = ['gpt-6-luna']"
    );
    let folder = Folder::with(&[
        ("policy.toml", &policy),
        ("kandev-workflow.toml", "[[require]]\nfiles = ['boards']\nmodels = ['sol']"),
    ]);
    let fails = json!({"fails_turns_on": {"model": STRONG, "after_output": false}});
    let finished = run_with(
        &[fails],
        &["--path", "Review", "--config", &folder.path("policy.toml").display().to_string()],
    );
    let totals = finished.json()["totals"].take();
    assert_eq!(
        [&totals[0]["model"], &totals[1]["model"]],
        [STRONG, "gpt-6-luna"],
        "{}",
        finished.stdout
    );

    let piped =
        crate::support::finish(folder.command("run /dev/stdin --family codex"), "- {name: Review}");
    assert!(piped.code == 2 && piped.stderr.contains("no file name"), "{}", piped.stderr);
}
