//! Each key of a requirement, held to the oracle: it is unmet in just the steps where some task breaks it.

use std::cell::RefCell;

use kandev_workflow::lint::{Checker, Policy};
use kandev_workflow::pathflow::Host;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::analysis::{analyse, config};
use crate::plain_kandev::{Server, Settings, Task};
use crate::walks::Ways;
use crate::walks::{any_moves, choices};
use kandev_testkit::strategy::{board_of, two_boards};

/// Whether a task meets it, given what the task runs with.
type Test = fn(&Task<'_>, Settings<'_>) -> bool;

fn requirements() -> [(Value, Test); 7] {
    fn is_as_first(task: &Task<'_>, settings: Settings<'_>) -> bool {
        (settings.agent, settings.model) == task.original().unwrap().profile
    }
    [
        (json!({"models": ["luna"]}), |_, settings| settings.model == "luna"),
        (json!({"original": true}), is_as_first),
        (json!({"models": ["t*"], "original": true}), |task, settings| {
            settings.model == "terra" || is_as_first(task, settings)
        }),
        (json!({"families": ["codex"]}), |_, settings| settings.agent == "Codex"),
        (json!({"options": {"effort": ["max", "high"]}}), |_, settings| {
            matches!(settings.options[0], Some("max" | "high"))
        }),
        (json!({"modes": ["plan"]}), |_, settings| settings.mode == Some("plan")),
        (json!({"fresh_context": true}), |task, _| task.is_fresh),
    ]
}

#[test]
fn a_requirement_is_unmet_just_where_some_task_breaks_it() {
    // For each requirement, the steps that pass and those that don't.
    let counts = RefCell::new([[0; 2]; 7]);
    let boards = prop_oneof![4 => board_of(1..5, 4, 0.2), 1 => two_boards(1..3)];
    let cases = (boards, any_moves(), any::<[bool; 2]>(), choices(10));
    let result = TestRunner::new(config(150)).run(&cases, |(board, moves, [only_engine, only_codex], choices)| {
        let (host, servers): (_, &[Server]) = if only_engine {
            (Host::Engine, &[Server::Engine])
        } else {
            (Host::Both, &[Server::Kandev, Server::Engine])
        };
        let (document, requirements) = (board.document().unwrap(), requirements());
        let analysis = analyse(&document);
        // Each requirement's number with each step where it is unmet.
        let mut unmet = Vec::new();
        for (number, (requirement, _)) in requirements.iter().enumerate() {
            let policy = json!({"agents": Vec::from_iter(only_codex.then_some("codex")), "require": [requirement]});
            let policy: Policy = serde_json::from_value(policy).unwrap();
            let checker = Checker::default().with_policy(policy, "board.yml").with_host(host).with_moves(moves);
            for step in 0..board.columns.len() {
                let findings = checker.check_steps(&analysis, &[step], None);
                let is_unmet = findings.iter().any(|finding| finding.code == "unmet-requirement");
                unmet.extend(is_unmet.then_some((number, step)));
                counts.borrow_mut()[number][usize::from(is_unmet)] += 1;
            }
        }
        let mut unproven = unmet.clone();
        let mut look = |task: &Task<'_>| {
            let is_excluded = only_codex && task.picked_agent().is_some_and(|agent| agent != "Codex");
            if let Some(settings) = task.settings() && task.step < board.columns.len() && !is_excluded {
                for (number, (requirement, test)) in requirements.iter().enumerate() {
                    if !test(task, settings) {
                        assert!(unmet.contains(&(number, task.step)), "{requirement} passes, but {task:?}");
                        unproven.retain(|&other| other != (number, task.step));
                    }
                }
            }
            unproven.is_empty()
        };
        for walk in choices.iter().map(|choices| board.walk(moves, choices)) {
            for &server in servers {
                for task in walk.tasks(&board, server, 0) {
                    look(&task);
                }
            }
        }
        board.explore(servers, moves, 0, &mut look);
        prop_assert!(unproven.is_empty(), "no task breaks these requirements in these steps: {unproven:?}");
        Ok(())
    });
    result.unwrap();
    assert!(counts.borrow().as_flattened().iter().all(|&count| count >= 3), "{counts:?}");
}
