//! The pinned Codex and Claude agents, offline. The mock's log is the judge of what a prompt ran on.
#![cfg(test)]

mod mock;
mod sandbox;

use kandev_testkit::conformance::check_agent;
use kandev_workflow::host::acp::{AgentProcess, Timeouts};
use sandbox::{Kind, Sandbox};

const EXAMPLE: &str = include_str!("../../../examples/plan-implement-review.yml");

/// Models and efforts as they reach the API, and other defaults to configure.
struct Expected {
    kind: Kind,
    original: (&'static str, &'static str),
    cheap: (&'static str, &'static str),
    later_defaults: (&'static str, &'static str),
}

const AGENTS: [Expected; 2] = [
    Expected {
        kind: Kind::Codex,
        original: ("gpt-6.2-sol", "low"),
        cheap: ("gpt-6-luna", "medium"),
        later_defaults: ("gpt-6.1-terra", "high"),
    },
    Expected {
        kind: Kind::Claude,
        original: ("claude-opus-5-5", "medium"),
        cheap: ("claude-sonnet-5-5", "low"),
        later_defaults: ("haiku", "high"),
    },
];

/// Each prompt holds all earlier ones, so they are one conversation.
fn assert_conversation(sandbox: &Sandbox, expected: &[(&str, &str)]) {
    let prompts = sandbox.mock.take_prompts();
    let seen: Vec<_> =
        prompts.iter().map(|prompt| ((&*prompt.model, &*prompt.effort), prompt.turns)).collect();
    assert_eq!(seen, expected.iter().copied().zip(1..).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn one_conversation_plans_implements_cheaply_and_restores() {
    for Expected { kind, original, cheap, .. } in AGENTS {
        let sandbox = Sandbox::new(kind);
        let steps = sandbox.run(EXAMPLE, &[]);
        assert!(steps.iter().all(|step| step["warning"].is_null()), "{steps:?}");
        assert_conversation(&sandbox, &[original, cheap, original]);
    }
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn a_bad_option_keeps_the_model_warns_once_and_still_prompts() {
    for Expected { kind, cheap, .. } in AGENTS {
        let sandbox = Sandbox::new(kind);
        let workflow = EXAMPLE.replace(
            "config_options:\n",
            "config_options:\n                      depth: bottomless\n",
        );
        let steps = sandbox.run(&workflow, &["--path", "Implement"]);
        assert_eq!(steps[0]["warnings"].as_array().unwrap().len(), 1);
        assert_eq!(steps[0]["warning"]["fields"][0]["field"]["id"], "depth");
        assert_conversation(&sandbox, &[cheap]);
    }
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn a_new_process_continues_with_the_rules_settings_and_restores_despite_new_defaults() {
    for Expected { kind, original, cheap, later_defaults } in AGENTS {
        let sandbox = Sandbox::new(kind);
        let go = |path: &str| {
            sandbox.run(EXAMPLE, &["--db", "../kandev.db", "--task", "task", "--path", path])
        };
        go("Plan,Implement");
        sandbox.configure(Some(later_defaults));
        let steps = go("Plan,Review");
        assert!(steps.iter().all(|step| step["warning"].is_null()), "{steps:?}");
        assert_conversation(&sandbox, &[original, cheap, cheap, original]);

        // The defaults did change: a new task starts elsewhere.
        sandbox.run(EXAMPLE, &["--path", "Plan"]);
        assert_ne!(sandbox.mock.take_prompts()[0].model, original.0);
    }
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn the_transport_conforms() {
    for Expected { kind, .. } in AGENTS {
        let sandbox = Sandbox::new(kind);
        let [node, script] = sandbox.agent_words();
        let mut command = sandbox.command(&node);
        command.arg(script);
        pollster::block_on(async {
            let process = AgentProcess::launch(command, Timeouts::default()).await.unwrap();
            check_agent(&process.new_session(&sandbox.path("work")).await.unwrap()).await.unwrap();
            process.shut_down().await;
        });
    }
}

#[test]
#[ignore = "needs the agents: run `scripts/test agents`"]
fn a_pinned_board_crosses_two_agents_and_returns_to_the_first_conversation() {
    let step = |position: usize, name: &str, agent: &str, model: &str, mode: &str| {
        let profile = serde_json::json!({"agent_name": agent, "model": model, "mode": mode});
        serde_json::json!({"name": name, "position": position, "agent_profile": profile, "events": {"on_enter": [{"type": "auto_start_agent"}]}})
    };
    let board = serde_json::json!([
        step(0, "Plan", "Claude", "sonnet", "acceptEdits"),
        step(1, "Build", "Codex", "gpt-6-luna", "agent"),
        step(2, "Review", "Claude", "sonnet", "acceptEdits"),
    ]);
    let sandbox = Sandbox::new(Kind::Claude);
    let codex = format!("codex={}", Sandbox::command_line(Kind::Codex));
    sandbox.run(&board.to_string(), &["--agent", &codex, "--deny-warnings"]);
    let prompts = sandbox.mock.take_prompts();
    let seen: Vec<_> = prompts.iter().map(|prompt| (&*prompt.model, prompt.turns)).collect();
    assert_eq!(seen, [("claude-sonnet-5-5", 1), ("gpt-6-luna", 1), ("claude-sonnet-5-5", 2)]);
}
