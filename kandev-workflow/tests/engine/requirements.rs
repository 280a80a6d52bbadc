//! Each key of a requirement, held to what the engine does on random walks.

use kandev_workflow::Entry;
use kandev_workflow::lint::{Checker, Policy};
use kandev_workflow::model::Catalogue;
use kandev_workflow::pathflow::{Analysis, Host};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::analysis::config;
use crate::board::board_of;
use crate::walks::{any_moves, choices};

/// Whether an entry meets it, given the task's first.
type Test = fn(&Entry, (&str, &str)) -> bool;

fn requirements() -> [(Value, Test); 7] {
    fn model(entry: &Entry) -> String {
        entry.runs_with().model.unwrap()
    }
    [
        (json!({"models": ["luna"]}), |entry, _| model(entry) == "luna"),
        (json!({"original": true}), |entry, first| {
            (&*entry.runs_with().family.unwrap(), &*model(entry)) == first
        }),
        (json!({"models": ["t*"], "original": true}), |entry, first| {
            ["terra", first.1].contains(&&*model(entry))
        }),
        (json!({"families": ["codex"]}), |entry, _| {
            entry.runs_with().family.unwrap() == "codex-acp"
        }),
        (json!({"options": {"effort": ["max", "high"]}}), |entry, _| {
            ["max", "high"].contains(&&*entry.runs_with().config_options["effort"])
        }),
        (json!({"modes": ["plan"]}), |entry, _| entry.runs_with().mode.as_deref() == Some("plan")),
        (json!({"fresh_context": true}), |entry, _| entry.is_context_fresh),
    ]
}

#[test]
fn a_requirement_that_passes_holds_on_every_walk() {
    // For each requirement, the entries that were held to it, and those that broke it.
    let counts = std::cell::RefCell::new([[0; 2]; 7]);
    let cases = (board_of(2..6, 4, 0.2), any_moves(), choices(), any::<Index>());
    let result = TestRunner::new(config(300)).run(&cases, |(board, moves, choices, agents)| {
        let (document, only_codex) = (board.document(), agents.index(2) == 0);
        let walks = choices.iter().map(|choices| board.walk(moves, choices)).filter(|walk| {
            !only_codex || board.profile(walk.steps[0].0).is_some() || walk.pick.is_none_or(|(agent, _)| agent == "Codex")
        });
        let walks = Vec::from_iter(walks.map(|walk| (walk.entries(&document), walk)));
        let text = document.to_yaml().unwrap();
        let analysis = Analysis::new(&document.workflows()[0], Catalogue::builtin());
        for (number, (requirement, test)) in requirements().into_iter().enumerate() {
            let policy = json!({"agents": Vec::from_iter(only_codex.then_some("codex")), "require": [requirement]});
            let policy: Policy = serde_json::from_value(policy).unwrap();
            let checker = Checker::default().with_policy(policy, "board.yml").with_host(Host::Engine).with_moves(moves);
            let findings = checker.check_steps(&analysis, analysis.board_order());
            for (entries, walk) in &walks {
                let (agent, model) = board.profile(entries[0].0).or(walk.pick).unwrap_or(("Codex", "sol"));
                for (step, entry) in entries {
                    let passes = !findings.iter().any(|own| own.code == "unmet-requirement" && own.step_index == Some(*step));
                    let holds = test(entry, (checker.catalogue().family_id(agent), model));
                    prop_assert!(holds || !passes, "{requirement} at step {step} of {walk:?}\n{text}");
                    counts.borrow_mut()[number][0] += usize::from(passes);
                    counts.borrow_mut()[number][1] += usize::from(!holds);
                }
            }
        }
        Ok(())
    });
    result.unwrap();
    assert!(counts.borrow().as_flattened().iter().all(|&count| count >= 20), "{counts:?}");
}
