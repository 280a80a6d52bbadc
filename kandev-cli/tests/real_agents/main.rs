//! Six pinned agents, offline. The mock's log is the judge of what a prompt ran on.
#![cfg(test)]

mod answers;
mod guard;
mod kind;
mod mock;
mod particulars;
mod sandbox;
mod spawning;

use kandev_testkit::conformance::check_agent;
use kandev_workflow::host::acp::{AgentProcess, Timeouts};
use kind::Kind;
use sandbox::{Sandbox, column, reset, restore, set, step};
use serde_json::{Value, json};

/// `on_wire` has the model and effort that reach the API at the start, after the rule, and after a restore.
fn takes_a_task_through(kind: Kind, rule: Value, on_wire: [&str; 3]) {
    let (sandbox, [original, cheap, restored]) = (Sandbox::new(&[kind]), on_wire);
    let steps = [
        step("Plan", &[]),
        step("Implement", &[set(kind, rule.clone())]),
        step("Afresh", &[reset()]),
        step("Later", &[]),
        step("Review", &[restore(kind)]),
    ];
    let runs = ["Plan,Implement,Afresh", "Later,Review"].map(|path| sandbox.run(&steps, path));
    let expected = [(original, 1), (cheap, 2), (cheap, 1), (cheap, 2), (restored, 3)];
    assert_eq!(
        sandbox.seen(),
        expected.map(|(settings, turn)| format!("{settings} #{turn}")),
        "{runs:#?}"
    );
    let all = |pointer: &str| -> Vec<Value> {
        runs.iter().flat_map(|run| column(run, pointer).as_array().unwrap().clone()).collect()
    };
    assert_eq!([all("/warning"), all("/prompt/warning")].concat(), vec![Value::Null; 10]);
    let models = [&runs[0]["original"]["model"], &rule["model"]];
    assert_eq!(all("/runs_with/model"), [0, 1, 1, 1, 0].map(|index| models[index].clone()));
    assert!(all("/usage/used").iter().all(|used| used.as_u64() > Some(0)), "{runs:#?}");

    let settings = std::fs::read(sandbox.settings_file()).unwrap();
    let probed = sandbox.probe();
    assert_eq!(std::fs::read(sandbox.settings_file()).unwrap(), settings);
    std::fs::write(sandbox.path("offered.json"), probed.to_string()).unwrap();
    sandbox.call(&[
        "check",
        "../flow.json",
        "--capabilities",
        "../offered.json",
        "--deny-warnings",
        "--format",
        "json",
    ]);

    let options = rule["config_options"].as_object().into_iter().flat_map(|options| options.keys());
    let fields: Vec<_> =
        ["model".to_owned()].into_iter().chain(options.map(|id| format!("`{id}`"))).collect();
    let cost = match all("/usage/cost").iter().filter(|cost| !cost.is_null()).count() {
        0 => "no",
        5 => "yes",
        _ => "sometimes",
    };
    // The same model has the same price before and after a restart.
    assert_eq!(all("/usage/cost")[2], all("/usage/cost")[3]);
    assert_documented(kind, &[&fields.join(", "), cost]);

    // Agents start slowly, so one process serves for the guard's prompt and for the calls that the guard only passes on.
    let (command, _kandev) = guard::guarded(&sandbox, kind, rule["model"].as_str().unwrap());
    pollster::block_on(async {
        let process = AgentProcess::launch(command, Timeouts::default()).await.unwrap();
        let session = process.new_session(&sandbox.path("work")).await.unwrap();
        check_agent(&session).await.unwrap();
        let turn = process.prompt(&session, &sandbox.prompt).await.unwrap();
        let models =
            Vec::from_iter(sandbox.mock.take_prompts().into_iter().map(|prompt| prompt.model));
        assert_eq!(models, [cheap.split(' ').next().unwrap()], "{turn:?}");
        assert!(turn.text.starts_with("`kandev-workflow: "), "{turn:?}");
        process.shut_down().await;
    });
}

fn assert_documented(kind: Kind, cells: &[&str]) {
    let pinned: Value =
        serde_json::from_str(include_str!("../../../scripts/agents/package.json")).unwrap();
    let (package, arguments) = kind.package();
    let program = format!("npx {package}@{}", pinned["dependencies"][package].as_str().unwrap());
    let command = [&[program.as_str()], arguments].concat().join(" ");
    let row = format!("| `{}` | `{command}` | {} |", kind.family(), cells.join(" | "));
    assert!(include_str!("../../../docs/agents.md").contains(&row), "docs/agents.md lacks {row}");
}

/// The `web` suite loads this in the page.
#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn a_probe_for_the_page() {
    let mut probed = Sandbox::new(&[Kind::Codex]).probe();
    probed["claude-acp"] = Sandbox::new(&[Kind::Claude]).probe()["claude-acp"].take();
    assert!(probed.to_string().contains("gpt-6-luna"), "{probed}");
    std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/probe.json"), probed.to_string())
        .unwrap();
}

macro_rules! agents {
    ($($name:ident: $kind:ident, $rule:tt => $on_wire:expr;)*) => {$(
        #[test]
        #[ignore = "needs the agents: run `scripts/test agents`"]
        fn $name() {
            takes_a_task_through(Kind::$kind, json!($rule), $on_wire);
        }
    )*};
}

agents! {
    codex: Codex, {"model": "gpt-6-luna", "config_options": {"reasoning_effort": "medium"}}
        => ["gpt-6.2-sol low", "gpt-6-luna medium", "gpt-6.2-sol low"];
    claude: Claude, {"model": "sonnet", "config_options": {"effort": "low"}}
        => ["claude-opus-5-5 medium", "claude-sonnet-5-5 low", "claude-opus-5-5 medium"];
    // Only the rule's model has this effort.
    opencode: OpenCode, {"model": "openai/gpt-5.4", "config_options": {"effort": "xhigh"}}
        => ["claude-sonnet-4-6 low", "gpt-5.4 xhigh", "claude-sonnet-4-6 low"];
    copilot: Copilot, {"model": "mock/gpt-5.4-mini"}
        => ["gpt-5.4 medium", "gpt-5.4-mini medium", "gpt-5.4 medium"];
    gemini: Gemini, {"model": "gemini-2.5-pro"}
        => ["gemini-3.8-flash", "gemini-2.5-pro", "gemini-3.8-flash"];
    // It reports `none` at the start, where it sends no effort.
    qwen: Qwen, {"model": "gpt-5.4-mini(openai)", "config_options": {"reasoning_effort": "high"}}
        => ["gpt-5.4", "gpt-5.4-mini high", "gpt-5.4 none"];
}
