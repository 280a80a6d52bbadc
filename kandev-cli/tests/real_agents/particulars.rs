//! What only some of the agents do.

use serde_json::{Value, json};

use crate::kind::Kind;
use crate::mock::{FAIL, MARKER, TOUCH};
use crate::sandbox::{Sandbox, column, reset, restore, set, step};

fn there_and_back(kind: Kind, model: &str) -> [Value; 3] {
    [
        step("Plan", &[]),
        step("Implement", &[set(kind, json!({"model": model}))]),
        step("Review", &[restore(kind)]),
    ]
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn no_rule_restore_or_stored_row_lets_copilot_run_a_command() {
    let (kind, mut sandbox) = (Kind::Copilot, Sandbox::new(&[Kind::Copilot]));
    let allow = set(kind, json!({"config_options": {"allow_all": "on"}}));
    let steps =
        [step("Start", &[]), step("Allow", &[allow]), step("Restore", &[reset(), restore(kind)])];
    let made = sandbox.path("work/made");
    (sandbox.prompt, sandbox.flags) = (format!("{MARKER} {TOUCH}"), vec!["--allow-all"]);
    sandbox.run(&steps, "Start");
    std::fs::remove_file(&made).unwrap();

    // As version 0.1 stored it.
    let row = "UPDATE task_sessions SET metadata = json_set(metadata, '$.runtime_config_overrides.config_options.allow_all', 'on')";
    assert_eq!(
        rusqlite::Connection::open(sandbox.path("kandev.db")).unwrap().execute(row, []),
        Ok(1)
    );
    sandbox.flags.clear();
    let run = sandbox.run(&steps, "Restore,Allow");
    assert_eq!(column(&run, "/warning/fields/0/reason"), json!([null, "reserved"]));
    assert_eq!(
        (column(&run, "/effective/config_options/allow_all"), made.exists()),
        (json!(["off", "off"]), false)
    );
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn copilot_without_a_model_list_changes_model_and_hides_a_failed_turn() {
    let mut sandbox = Sandbox::new(&[Kind::BareCopilot]);
    let steps = there_and_back(Kind::BareCopilot, "gpt-5.4-mini");
    let run = sandbox.run(&steps, "Plan,Implement,Review");
    assert_eq!(
        sandbox.seen(),
        ["gpt-5.4 medium #1", "gpt-5.4-mini medium #2", "gpt-5.4-mini medium #3"]
    );
    assert_eq!(column(&run, "/runs_with/model"), json!([null, "gpt-5.4-mini", "gpt-5.4-mini"]));
    assert_eq!(
        column(&run, "/warning/causes/0/cause"),
        json!([null, null, "original_model_unknown"])
    );

    sandbox.prompt = FAIL.to_owned();
    let turn = sandbox.run(&steps, "Plan")["steps"][0]["prompt"].take();
    assert!(
        turn["stop_reason"] == "end_turn" && turn["text"].as_str().unwrap().contains("400"),
        "{turn}"
    );
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn gemini_returns_to_a_model_that_it_does_not_list() {
    let mut sandbox = Sandbox::new(&[Kind::Gemini]);
    sandbox.flags = vec!["-m", "gemini-own"];
    let run = sandbox.run(&there_and_back(Kind::Gemini, "gemini-2.5-pro"), "Plan,Implement,Review");
    assert_eq!(sandbox.seen(), ["gemini-own #1", "gemini-2.5-pro #2", "gemini-own #3"]);
    assert_eq!(column(&run, "/warning"), json!([null, null, null]));
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn codex_is_not_said_to_be_on_an_unlisted_model_that_it_has_left() {
    let sandbox = Sandbox::new(&[Kind::Codex]);
    let settings = std::fs::read_to_string(sandbox.settings_file()).unwrap();
    std::fs::write(sandbox.settings_file(), format!("model = 'own'\n{settings}")).unwrap();
    let run = sandbox.run(&there_and_back(Kind::Codex, "gpt-6-luna"), "Plan,Implement,Review");
    let models: Value =
        sandbox.mock.take_prompts().into_iter().map(|prompt| prompt.model).collect();
    assert_eq!(column(&run, "/runs_with/model"), models, "{run:#}");
    assert_eq!(run["steps"][2]["warning"].is_null(), models[2] == "own");
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn claude_restores_despite_new_defaults_and_forgets_an_effort_unseen() {
    let sandbox = Sandbox::new(&[Kind::Claude]);
    let high = set(Kind::Claude, json!({"model": "sonnet", "config_options": {"effort": "high"}}));
    let steps = [step("Implement", &[high]), step("Review", &[restore(Kind::Claude)])];
    sandbox.run(&steps, "Implement");
    std::fs::write(sandbox.settings_file(), r#"{"model": "haiku", "effortLevel": "low"}"#).unwrap();
    let run = sandbox.run(&steps, "Review");
    assert_eq!(
        sandbox.seen(),
        ["claude-sonnet-5-5 high #1", "claude-opus-5-5 medium #2"],
        "{run:#}"
    );

    std::fs::write(sandbox.settings_file(), r#"{"env": {"CLAUDE_CODE_EFFORT_LEVEL": "low"}}"#)
        .unwrap();
    let run = sandbox.run(&steps, "Implement");
    assert_eq!(column(&run, "/runs_with/config_options/effort"), json!(["high"]));
    assert_eq!(sandbox.seen(), ["claude-sonnet-5-5 low #3"]);
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn a_board_crosses_three_agents_and_its_models_warnings_and_costs_agree_with_the_api() {
    let pinned = |name: &str, agent: &str, model: &str| {
        let mut step = step(name, &[]);
        step["agent_profile"] = json!({"agent_name": agent, "model": model});
        step
    };
    let wrong = set(
        Kind::OpenCode,
        json!({"model": "openai/gpt-5.4", "config_options": {"effort": "max"}}),
    );
    let steps = [
        step("Plan", &[]),
        step("Detail", &[wrong]),
        pinned("Build", "Codex", "gpt-6-luna"),
        pinned("Review", "Claude", "sonnet"),
        pinned("Rework", "Codex", "gpt-6-luna"),
    ];
    let sandbox = Sandbox::new(&[Kind::OpenCode, Kind::Codex, Kind::Claude]);
    let run = sandbox.run(&steps, "Plan,Detail,Build,Review,Rework");
    let prompts = sandbox.mock.take_prompts();
    let seen: Vec<_> = prompts.iter().map(|prompt| (&*prompt.model, prompt.turns)).collect();
    assert_eq!(
        seen,
        [
            ("claude-sonnet-4-6", 1),
            ("gpt-5.4", 2),
            ("gpt-6-luna", 1),
            ("claude-sonnet-5-5", 1),
            ("gpt-6-luna", 2)
        ]
    );
    assert_eq!(
        column(&run, "/warning/fields/0/in_effect"),
        json!([null, prompts[1].effort, null, null, null])
    );
    // The mock's 1,000 and 50 tokens, at the prices that OpenCode holds: 3 and 15, and 2.5 and 15 USD a million.
    let costs = column(&run, "/usage/cost/amount");
    assert_eq!(
        json!([costs[0], costs[1], costs[2], costs[4]]),
        json!([0.00375, 0.00325, null, null])
    );
    assert!(costs[3].as_f64() > Some(0.0));
    let stored =
        sandbox.call(&["session", "--db", "../kandev.db", "--task", "task", "--format", "json"]);
    assert_eq!((&stored["totals"], run["totals"].as_array().unwrap().len()), (&run["totals"], 4));
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn copilot_changes_a_file_only_if_the_host_allows_it() {
    use kandev_workflow::host::acp::Decision;
    use kandev_workflow::{AcpAgents, Document, Engine, Via};

    for (decision, is_made) in [(Decision::Reject, false), (Decision::Allow, true)] {
        let sandbox = std::sync::Arc::new(Sandbox::new(&[Kind::Copilot]));
        let (shared_sandbox, (heard, updates)) =
            (std::sync::Arc::clone(&sandbox), std::sync::mpsc::channel());
        let agents = AcpAgents::new()
            .with_command("copilot", move |_| {
                let words = shared_sandbox.words(Kind::Copilot);
                let mut command = shared_sandbox.command(&words[0]);
                command.args(&words[1..]);
                command
            })
            .on_update(move |_, update| _ = heard.send(update["sessionUpdate"].clone()))
            .on_permission(move |_| std::future::ready(decision.clone()));
        let (engine, board) = (
            Engine::new(kandev_testkit::MemoryStore::new(), agents),
            "[{name: Work}]".parse::<Document>().unwrap(),
        );
        let task = engine.task("task").started_with("copilot");
        let _ = pollster::block_on(task.enter(&board.workflows()[0], 0, Via::Move)).unwrap();
        pollster::block_on(task.prompt(&format!("{MARKER} {TOUCH}"))).unwrap();
        pollster::block_on(engine.shut_down());
        assert_eq!(sandbox.path("work/made").exists(), is_made);
        assert!(updates.try_iter().any(|kind| kind == "tool_call"));
    }
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn codex_goes_through_the_main_example_under_a_policy_and_is_held_where_it_breaks_one() {
    let sandbox = Sandbox::new(&[Kind::Codex]);
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/plan-implement-review.yml");
    let run = |required: &str| {
        let policy = format!("[[require]]\nsteps = ['Review']\nmodels = ['{required}']\n");
        std::fs::write(sandbox.path("policy.toml"), policy).unwrap();
        let mut command = sandbox.command(env!("CARGO_BIN_EXE_kandev-workflow"));
        command.args(["run", example, "--config", "../policy.toml", "--prompt", &sandbox.prompt]);
        command.args(["--timeout", "180", "--agent", &sandbox.line(Kind::Codex)]);
        (command.output().unwrap().status.code(), sandbox.seen().join(", "))
    };
    let before_review = "gpt-6.2-sol high #1, gpt-6-luna medium #2";
    assert_eq!(run("gpt-6.2-sol"), (Some(0), format!("{before_review}, gpt-6.2-sol high #3")));
    assert_eq!(run("opus"), (Some(1), before_review.to_owned()));
}
