//! The analysis and `migrate`, held to what the engine does on random walks.

use kandev_testkit::strategy;
use kandev_workflow::lint::Checker;
use kandev_workflow::model::Catalogue;
use kandev_workflow::pathflow::{Analysis, Assumptions, RuleReach, Run, Runs};
use kandev_workflow::rules::Severity;
use kandev_workflow::{Document, Entry, Via};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::board::{Board, board, board_of};
use crate::rig::{Rig, export};

type Walk = Vec<(usize, Via)>;

fn walks() -> impl Strategy<Value = Vec<Vec<Index>>> {
    vec(vec(any::<Index>(), 1..24), 4)
}

fn document(board: &Board) -> Document {
    Document::read_value(&export(board.to_json())).into_valid().unwrap()
}

/// From the start step or one that it doesn't lead to, along the board's edges.
fn walk(analysis: &Analysis<'_>, choices: &[Index]) -> Walk {
    let (workflow, edges) = (analysis.workflow(), Vec::from_iter(analysis.edges()));
    let mut reached = Vec::from_iter(workflow.start_step());
    while let Some(edge) =
        edges.iter().find(|edge| reached.contains(&edge.from) && !reached.contains(&edge.to))
    {
        reached.push(edge.to);
    }
    let others = (0..workflow.steps().len()).filter(|step| !reached.contains(step));
    let beginnings: Vec<usize> = [reached[0]; 3].into_iter().chain(others).collect();
    let mut walk = vec![(*choices[0].get(&beginnings), Via::Move)];
    for choice in &choices[1..] {
        let ahead = Vec::from_iter(edges.iter().filter(|edge| edge.from == walk[walk.len() - 1].0));
        walk.extend(
            (!ahead.is_empty())
                .then(|| *choice.get(&ahead))
                .map(|edge| (edge.to, edge.via(workflow))),
        );
    }
    walk
}

fn entries(document: &Document, walk: &Walk) -> Vec<Entry> {
    let rig = Rig::on(document);
    let enter = |&(step, via): &(usize, Via)| {
        pollster::block_on(rig.task().enter(&rig.workflow, step, via)).unwrap()
    };
    walk.iter().map(enter).collect()
}

fn describes(run: &Run<'_>, entry: &Entry) -> bool {
    let (own, actual) = (strategy::full_capabilities().current(), entry.runs_with());
    let mut options = own.config_options;
    options.extend(run.setup.config_options.cloned().unwrap_or_default());
    run.setup.family.or(Some("codex-acp")) == actual.family.as_deref()
        && run.setup.model.or(own.model.as_deref()) == actual.model.as_deref()
        && (run.setup.config_options.is_none() || options == actual.config_options)
        && run.setup.mode == actual.mode.as_deref()
        && if entry.is_original { run.in_original } else { run.in_other }
}

/// Gives whether the answer was exact.
fn assert_sound(board: &Board, choices: &[Vec<Index>]) -> bool {
    let document = document(board);
    let analysis = Analysis::new(&document.workflows()[0], Catalogue::builtin());
    let assumptions = Assumptions::default();
    let (runs, reach) =
        (Runs::new(&analysis, &assumptions), RuleReach::new(&analysis, &assumptions));
    assert!(runs.is_complete());
    for walk in choices.iter().map(|choices| walk(&analysis, choices)) {
        for (&(step, via), entry) in walk.iter().zip(entries(&document, &walk)) {
            let answer = runs.at(step);
            let actual = entry.runs_with();
            assert!(
                answer.iter().any(|run| describes(run, &entry)),
                "{walk:?}: step {step} ran with {actual}, not {answer:#?}"
            );
            assert!(entry.is_original || reach.switch(step).is_some());
            if entry.is_original && via.runs_on_enter() {
                assert_eq!(reach.obstacle(step, &actual.family.unwrap()), None);
            }
        }
    }
    runs.is_exact()
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(11),
        failure_persistence: None,
        max_shrink_time: 10_000,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn whatever_the_engine_does_is_in_the_answer(board in board(), choices in walks()) {
        assert_sound(&board, &choices);
    }

    #[test]
    fn each_exact_answer_comes_true_on_its_path(board in board()) {
        let document = document(&board);
        let workflow = &document.workflows()[0];
        let analysis = Analysis::new(workflow, Catalogue::builtin());
        let mut assumptions = Assumptions::default();
        assumptions.family = Some("codex".into());
        let runs = Runs::new(&analysis, &assumptions);
        for run in (0..workflow.steps().len()).flat_map(|step| runs.at(step)).filter(|_| runs.is_exact()).take(12) {
            // A path names steps, and two steps may be joined by moves of several kinds.
            let path = runs.path(&run);
            let mut walks: Vec<Walk> = vec![vec![(path[0], Via::Move)]];
            for pair in path.windows(2) {
                let edges = analysis.edges().filter(|edge| [edge.from, edge.to] == pair);
                walks = edges.flat_map(|edge| walks.iter().map(move |walk| [&walk[..], &[(edge.to, edge.via(workflow))]].concat())).collect();
            }
            prop_assert!(walks.iter().any(|walk| describes(&run, entries(&document, walk).last().unwrap())), "{run:?} by {path:?}");
        }
    }
}

#[test]
fn the_answer_stays_sound_where_it_cannot_be_exact() {
    let inexact = std::cell::Cell::new(0);
    let cases = (board_of(60..90, 6, 0.2), vec(vec(any::<Index>(), 60), 8));
    let result = TestRunner::new(config(10)).run(&cases, |(board, choices)| {
        inexact.update(|count| count + usize::from(!assert_sound(&board, &choices)));
        Ok(())
    });
    assert!(result.is_ok() && inexact.get() >= 3, "{result:?}, {inexact:?}");
}

#[test]
fn after_a_migration_each_step_runs_and_prompts_as_it_did() {
    let (checker, migrated) = (Checker::default(), std::cell::Cell::new(0));
    let warnings = |text: &str| {
        let findings = checker.check(&Document::read(text)).into_iter();
        Vec::from_iter(
            findings
                .filter(|own| own.severity >= Severity::Warning)
                .map(|own| (own.code, own.step)),
        )
    };
    let result = TestRunner::new(config(400)).run(
        &(board_of(2..8, 30, 0.05), walks()),
        |(board, choices)| {
            let old = document(&board);
            let text = old.to_yaml().unwrap();
            let result = checker.migrate(&text, None).unwrap();
            let new: Document = result.document.parse().unwrap();
            migrated.update(|count| count + usize::from(result.document != text));
            let known = warnings(&text);
            assert!(warnings(&result.document).iter().all(|own| known.contains(own)));

            let analysis = Analysis::new(&old.workflows()[0], Catalogue::builtin());
            for walk in choices.iter().map(|choices| walk(&analysis, choices)) {
                for (before, after) in entries(&old, &walk).iter().zip(entries(&new, &walk)) {
                    let was_picked = before.is_original
                        && old.workflows()[0].demand(walk[0].0).profile.is_none();
                    let is_like_picked = before.runs_with().model.as_deref() == Some("sol");
                    assert!(
                        was_picked || is_like_picked || before.runs_with() == after.runs_with(),
                        "{walk:?}\n{}",
                        result.document
                    );
                    assert_eq!(
                        before.should_prompt, after.should_prompt,
                        "{walk:?}\n{}",
                        result.document
                    );
                }
            }
            Ok(())
        },
    );
    assert!(result.is_ok() && migrated.get() >= 40, "{result:?}, {migrated:?}");
}
