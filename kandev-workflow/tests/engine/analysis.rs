//! The analysis, held to what the engine does on random walks.

use kandev_testkit::strategy;
use kandev_workflow::model::Catalogue;
use kandev_workflow::pathflow::{Analysis, Assumptions, Host, Moves, RuleReach, Run, Runs};
use kandev_workflow::{Entry, Via};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::board::{Board, PROFILES, Profile, board, board_of};
use crate::walks::{Walk, any_moves, choices};

pub fn assuming(host: Host, moves: Moves) -> Assumptions {
    let mut assumptions = Assumptions::default();
    (assumptions.host, assumptions.moves) = (host, moves);
    assumptions
}

fn describes(run: &Run<'_>, entry: &Entry, pick: Option<Profile>) -> bool {
    let ((agent, model), actual) = (pick.unwrap_or(("Codex", "sol")), entry.runs_with());
    let mut options = strategy::full_capabilities().current().config_options;
    options.extend(run.setup.config_options.cloned().unwrap_or_default());
    run.setup.family.or(Some(Catalogue::builtin().family_id(agent))) == actual.family.as_deref()
        && run.setup.model.or(Some(model)) == actual.model.as_deref()
        && (run.setup.config_options.is_none() || options == actual.config_options)
        && run.setup.mode == actual.mode.as_deref()
        && if entry.is_original { run.in_original } else { run.in_other }
}

/// Gives whether the answer was exact.
fn assert_sound(board: &Board, moves: Moves, choices: &[Vec<Index>]) -> bool {
    let (document, assumptions) = (board.document(), assuming(Host::Engine, moves));
    let analysis = Analysis::new(&document.workflows()[0], Catalogue::builtin());
    let (runs, reach) =
        (Runs::new(&analysis, &assumptions), RuleReach::new(&analysis, &assumptions));
    assert!(runs.is_complete());
    for walk in choices.iter().map(|choices| board.walk(moves, choices)) {
        for (&(_, via), (step, entry)) in
            walk.steps[walk.waits..].iter().zip(walk.entries(&document))
        {
            let answer = runs.at(step);
            let actual = entry.runs_with();
            assert!(
                answer.iter().any(|run| describes(run, &entry, walk.pick)),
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

/// Each walk through these steps: two of them may be joined by moves of several kinds.
fn walks_along(board: &Board, moves: Moves, run: &Run<'_>, path: &[usize]) -> Vec<Walk> {
    let mut ways = vec![vec![(path[0], Via::Move)]];
    for pair in path.windows(2) {
        let mut joins = board.moves_from(pair[0], moves);
        joins.retain(|&(to, _)| to == pair[1]);
        joins.sort();
        joins.dedup();
        ways = joins
            .iter()
            .flat_map(|&join| ways.iter().map(move |way| [&way[..], &[join]].concat()))
            .collect();
    }
    let picks =
        if run.has_picked_pin { PROFILES.map(Some).to_vec() } else { vec![board.profile(path[0])] };
    let waits =
        (0..path.len()).filter(|&at| run.first_session.map_or(at == 0, |step| path[at] == step));
    let starts =
        Vec::from_iter(waits.flat_map(|waits| picks.iter().map(move |&pick| (pick, waits))));
    let walks = |steps: Vec<_>| {
        starts.iter().map(move |&(pick, waits)| Walk { pick, waits, steps: steps.clone() })
    };
    ways.into_iter().flat_map(walks).collect()
}

pub fn config(cases: u32) -> ProptestConfig {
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
    fn whatever_the_engine_does_is_in_the_answer(board in board(), moves in any_moves(), choices in choices()) {
        assert_sound(&board, moves, &choices);
    }

    #[test]
    fn each_exact_answer_comes_true_on_its_path(board in board(), moves in any_moves(), picks in vec(any::<Index>(), 10)) {
        let document = board.document();
        let analysis = Analysis::new(&document.workflows()[0], Catalogue::builtin());
        let mut assumptions = assuming(Host::Engine, moves);
        assumptions.family = Some("codex".into());
        let runs = Runs::new(&analysis, &assumptions);
        let all = Vec::from_iter((0..board.columns.len()).flat_map(|step| runs.at(step)));
        for run in picks.iter().map(|pick| pick.get(&all)).filter(|_| runs.is_exact()) {
            let path = runs.path(run);
            let comes_true = |walk: &Walk| describes(run, &walk.entries(&document).last().unwrap().1, walk.pick);
            prop_assert!(walks_along(&board, moves, run, &path).iter().any(comes_true), "{run:?} by {path:?}");
        }
    }
}

#[test]
fn the_answer_stays_sound_where_it_cannot_be_exact() {
    let inexact = std::cell::Cell::new(0);
    let cases = (board_of(60..90, 6, 0.2), any_moves(), vec(vec(any::<Index>(), 60), 8));
    let result = TestRunner::new(config(10)).run(&cases, |(board, moves, choices)| {
        inexact.update(|count| count + usize::from(!assert_sound(&board, moves, &choices)));
        Ok(())
    });
    assert!(result.is_ok() && inexact.get() >= 3, "{result:?}, {inexact:?}");
}
