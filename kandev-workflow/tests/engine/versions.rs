//! `migrate`, held to what the engine does on random walks, and `diff`, held to the oracle in both directions.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap, HashSet};

use kandev_workflow::Document;
use kandev_workflow::lint::{Checker, StepChange};
use kandev_workflow::pathflow::{Analysis, Moves};
use kandev_workflow::rules::Severity;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::analysis::config;
use crate::plain_kandev::{Creation, Server, Settings, Task, UNNAMED};
use crate::rig::export;
use crate::walks::Ways;
use crate::walks::{Visit, Walk, any_moves, choices, explore};
use kandev_testkit::board::{Board, Kind, PINS};
use kandev_testkit::strategy::board_of;

/// A mode and an effort for each of [`PINS`].
type Details = [(Option<&'static str>, Option<&'static str>); 3];

fn details() -> impl Strategy<Value = Details> {
    // No rule can take a mode or an option away, so profiles that all name one are the likelier to be joined.
    let three = |values: &'static [&'static str]| {
        let each = |often: f64| [(); 3].map(|()| weighted(often, select(values)));
        prop_oneof![2 => each(0.01), 2 => each(0.99), 1 => each(0.5)]
    };
    (three(&["plan", "ask"]), three(&["high", "max"]))
        .prop_map(|(modes, efforts)| [0, 1, 2].map(|at| (modes[at], efforts[at])))
}

/// Pinned boards, each of which lacks most of the things that make a pin stay.
fn pinned_board() -> impl Strategy<Value = Board> {
    let lacks = [(); 4].map(|()| proptest::bool::weighted(0.7));
    (board_of(2..7, 40, 0.06), lacks).prop_map(
        |(mut board, [claude, turn_starts, modes, silence])| {
            board.default.take_if(|pin| claude && pin.0 == "Claude");
            for (at, column) in board.columns.iter_mut().enumerate() {
                if claude && matches!(column.kind, Kind::Pin(("Claude", _))) {
                    column.kind = Kind::Pin(PINS[at % 2]);
                }
                column.moves.retain(|(trigger, _)| !turn_starts || *trigger != "on_turn_start");
                column.mode.take_if(|_| modes);
                column.starts_agent |= silence;
            }
            board
        },
    )
}

/// The board in version 3, whose profiles show their options.
fn text_of(board: &Board, details: Details) -> String {
    let mut export = export(board.to_json());
    let describe = |owner: &mut Value| {
        let Some(pin) = owner.get_mut("agent_profile").filter(|pin| pin.is_object()) else {
            return;
        };
        let at = PINS
            .iter()
            .position(|&(agent, model)| pin["agent_name"] == agent && pin["model"] == model);
        let (mode, effort) = details[at.unwrap()];
        pin["mode"] = json!(mode.unwrap_or_default());
        pin["config_options"] = effort.map(|effort| ("effort", effort)).into_iter().collect();
    };
    export["version"] = json!(3);
    describe(&mut export["workflows"][0]);
    export["workflows"][0]["steps"].as_array_mut().unwrap().iter_mut().for_each(describe);
    Document::read_value(&export).into_valid().unwrap().to_yaml().unwrap()
}

/// For each visit, the numbers of the earlier ones whose turns its conversation holds.
fn seen(visits: &[Visit]) -> Vec<BTreeSet<usize>> {
    let mut conversations = HashMap::<usize, BTreeSet<usize>>::new();
    let sight = |(number, Visit { entry, .. }): (usize, &Visit)| {
        let turns = conversations.entry(entry.session).or_default();
        turns.retain(|_| !entry.is_context_fresh);
        let held = turns.clone();
        turns.insert(number);
        held
    };
    visits.iter().enumerate().map(sight).collect()
}

/// The walk of a task from the dialog, with a session from its first step on, and with a pick that no step pins.
fn plain_walk(board: &Board, moves: Moves, choices: &[Index]) -> Walk {
    let mut beginnings = board.beginnings(Moves::Board);
    beginnings.retain(|beginning| {
        beginning.pick == ("Codex", UNNAMED) && beginning.creation != Creation::WithoutSession
    });
    board.walk_from(*choices[0].get(&beginnings), moves, &choices[1..])
}

fn assert_kept_on_the_board(board: &Board, walk: &Walk, documents: [&Document; 2], context: &str) {
    let [before, after] = documents.map(|document| walk.visits(board, document));
    let sights = seen(&before).into_iter().zip(seen(&after));
    for ((before, after), (had, has)) in before.iter().zip(&after).zip(sights) {
        let (step, before, after) = (before.step, &before.entry, &after.entry);
        // No profile has the picked agent's model.
        let ran_on_pick = match before.is_original {
            true => board.profile(walk.beginning.step).is_none(),
            false => before.runs_with().model.as_deref() == Some("sol"),
        };
        assert!(
            ran_on_pick || before.runs_with() == after.runs_with(),
            "step {step} of {walk:?}\n{context}"
        );
        assert_eq!(before.should_prompt, after.should_prompt, "step {step} of {walk:?}\n{context}");
        assert!(had.is_subset(&has), "step {step} of {walk:?}\n{context}");
    }
}

fn assert_kept_on_any_move(board: &Board, walk: &Walk, [old, new]: [&Document; 2], context: &str) {
    let checker = Checker::default().with_moves(Moves::Any);
    let [before, after] = [old, new].map(|document| walk.visits(board, document));
    let analysis = Analysis::new(&old.workflows()[0], checker.catalogue());
    let overview = checker.overview(&analysis);
    for (Visit { step, via, entry: before, .. }, after) in before.iter().zip(&after) {
        let had_its_pin = matches!(board.columns[*step].kind, Kind::Pin(_)) && via.may_switch();
        assert!(
            !had_its_pin || before.runs_with() == after.entry.runs_with(),
            "step {step} of {walk:?}\n{context}"
        );
        let mode = after.entry.runs_with().mode;
        let runs = overview.runs().unwrap().at(*step);
        let was_possible = runs.iter().any(|run| run.setup.mode == mode.as_deref());
        assert!(was_possible, "{mode:?} in step {step} of {walk:?}\n{context}");
    }
}

#[test]
fn a_migration_keeps_its_promise() {
    let (checker, migrated) = (Checker::default(), Cell::new(0));
    let warnings = |text: &str| {
        let findings = checker
            .check(&Document::read(text))
            .into_iter()
            .filter(|finding| finding.severity >= Severity::Warning);
        BTreeSet::from_iter(findings.map(|finding| (finding.code, finding.step)))
    };
    let result = TestRunner::new(config(1000)).run(
        &(pinned_board(), details(), choices(4)),
        |(board, details, choices)| {
            let old = text_of(&board, details);
            let new = checker.migrate(&old, None).unwrap().document;
            if old != new {
                migrated.update(|count| count + 1);
                prop_assert!(warnings(&new).is_subset(&warnings(&old)));
                let (context, [old, new]) =
                    (format!("{old}\n{new}"), [&old, &new].map(|text| text.parse().unwrap()));
                for choices in &choices {
                    assert_kept_on_the_board(
                        &board,
                        &plain_walk(&board, Moves::Board, choices),
                        [&old, &new],
                        &context,
                    );
                    assert_kept_on_any_move(
                        &board,
                        &plain_walk(&board, Moves::Any, choices),
                        [&old, &new],
                        &context,
                    );
                }
            }
            Ok(())
        },
    );
    assert!(result.is_ok() && migrated.get() >= 40, "{result:?}, {migrated:?}");
}

/// The board with one step's rule, pin, mode, reset or start policy taken from another board's first step.
fn edited(board: &Board, step: usize, other: &Board) -> Board {
    let (mut new, other) = (board.clone(), &other.columns[0]);
    let column = &mut new.columns[step];
    (column.resets, column.mode, column.is_new) = (other.resets, other.mode, other.is_new);
    if board.all_steps().all(|later| board.target(later) != Some(step)) {
        column.kind = other.kind.clone();
    }
    new
}

/// Shows `look` the same task in both versions, after the same actions. See [`explore`].
fn explore_both<'a>(
    boards: [&'a Board; 2],
    moves: Moves,
    look: impl FnMut(&[Task<'a>; 2]) -> bool,
) {
    let mut first = Vec::new();
    for beginning in boards.iter().flat_map(|board| board.beginnings(moves)) {
        for server in [Server::Kandev, Server::Engine] {
            first.push(boards.map(|board| Task::new(board, server, beginning, u64::MAX)));
        }
    }
    let onward = |[old, new]: &[Task<'a>; 2]| {
        let mut actions = boards[0].actions(old, moves);
        for action in boards[1].actions(new, moves) {
            if !actions.contains(&action) {
                actions.push(action);
            }
        }
        let after = |action| [old.after(boards[0], action), new.after(boards[1], action)];
        actions.into_iter().map(after).collect()
    };
    explore(first, onward, look);
}

/// Versions are compared only for the picks that no step pins.
fn has_picked_pin(task: &Task<'_>) -> bool {
    task.original().is_some_and(|session| session.is_picked && session.profile.1 != UNNAMED)
}

/// What the steps that `is_asked_about` run with on short ways in one version, and on none in the other.
fn in_one_version<'a>(
    [old, new]: [&'a Board; 2],
    moves: Moves,
    is_asked_about: impl Fn(&Task<'a>) -> bool,
) -> HashSet<(usize, Settings<'a>)> {
    let (servers, mut all) = ([Server::Kandev, Server::Engine], HashSet::new());
    for [one, other] in [[old, new], [new, old]] {
        let mut found = HashSet::new();
        one.explore(&servers, moves, 0, |task| {
            if is_asked_about(task) {
                found.extend(task.settings().map(|settings| (task.step, settings)));
            }
            true
        });
        other.explore(&servers, moves, 0, |task| {
            if let Some(settings) = task.settings() {
                found.remove(&(task.step, settings));
            }
            found.is_empty()
        });
        all.extend(found);
    }
    all
}

/// Whether the two lists of a change differ. The tests of the search hold each list to the oracle.
fn has_other_runs(change: &StepChange) -> bool {
    let [before, after] = [&change.before, &change.after].map(|runs| {
        BTreeSet::from_iter(runs.iter().map(|run| {
            (
                &run.runs_with.family,
                &run.runs_with.model,
                &run.runs_with.config_options,
                &run.runs_with.mode,
            )
        }))
    });
    before != after
}

#[test]
fn diff_lists_just_the_steps_that_differ_for_some_task() {
    // The steps that are left out, and those that are listed.
    let counts = Cell::new([0; 2]);
    let cases = (board_of(2..6, 6, 0.15), board_of(1..2, 6, 0.3), any::<Index>(), any_moves());
    let result = TestRunner::new(config(100)).run(&cases, |(old, other, step, moves)| {
        let new = edited(&old, step.index(old.columns.len()), &other);
        let documents = [old.document().unwrap(), new.document().unwrap()];
        let changes = Checker::default()
            .with_moves(moves)
            .diff(documents[0].workflows(), documents[1].workflows());
        let names = Vec::from_iter(old.all_steps().map(|step| format!("Step {step}")));
        let changes = Vec::from_iter(
            names.iter().map(|name| changes.iter().find(|change| change.step == *name)),
        );
        let mut unproven = Vec::from_iter(old.all_steps().filter(|&step| changes[step].is_some()));
        counts.update(|[left_out, listed]| {
            [left_out + names.len() - unproven.len(), listed + unproven.len()]
        });

        let missed = in_one_version([&old, &new], moves, |task| {
            changes[task.step].is_none() && !has_picked_pin(task)
        });
        prop_assert!(missed.is_empty(), "not listed: {missed:?}");

        // Drags count only where they change what a step may run with.
        let mut with_other_runs = Vec::from_iter(unproven.extract_if(.., |step| {
            moves == Moves::Any && changes[*step].is_some_and(has_other_runs)
        }));
        explore_both([&old, &new], moves, |[before, after]| {
            with_other_runs
                .retain(|&step| step != before.step || before.settings() == after.settings());
            with_other_runs.is_empty()
        });
        unproven.extend(with_other_runs);

        explore_both([&old, &new], Moves::Board, |tasks @ [before, after]| {
            let (Some(had), Some(has)) = (before.session(), after.session()) else {
                return unproven.is_empty();
            };
            let (change, has_lost) = (changes[before.step], had.turns & !has.turns != 0);
            let differs = before.settings() != after.settings();
            if !tasks.iter().any(has_picked_pin)
                && tasks.iter().all(|task| task.settings().is_some())
            {
                assert!(!differs || change.is_some(), "not listed: {tasks:?}");
                assert!(
                    !has_lost || change.is_some_and(|change| !change.no_longer_sees.is_empty()),
                    "no loss is listed: {tasks:?}"
                );
            }
            let has_gained = has.turns & !had.turns != 0
                && change.is_some_and(|change| !change.now_sees.is_empty());
            if differs || has_lost || has_gained {
                unproven.retain(|&step| step != before.step);
            }
            unproven.is_empty()
        });
        // An edit can also change which tasks there are.
        for (step, _) in in_one_version([&old, &new], moves, |task| unproven.contains(&task.step)) {
            unproven.retain(|&other| other != step);
        }
        prop_assert!(unproven.is_empty(), "no task shows {:?}", changes[unproven[0]]);
        Ok(())
    });
    result.unwrap();
    assert!(counts.get().iter().all(|&count| count >= 50), "{counts:?}");
}

proptest! {
    #![proptest_config(config(6))]

    #[test]
    fn diff_lists_no_step_for_another_prompt_text(board in prop_oneof![board_of(2..20, 3, 0.2), board_of(20..21, 3, 0.2)], step in any::<Index>()) {
        let mut old = export(board.to_json());
        let step = step.index(board.columns.len());
        old["workflows"][0]["steps"][step]["prompt"] = json!("Go");
        let mut new = old.clone();
        new["workflows"][0]["steps"][step]["prompt"] = json!("Go on");
        let [old, new] = [old, new].map(|value| Document::read_value(&value).into_valid().unwrap());
        for moves in [Moves::Board, Moves::Any] {
            let changes = Checker::default().with_moves(moves).diff(old.workflows(), new.workflows());
            prop_assert!(changes.is_empty(), "{moves:?}: {:?}", changes[0]);
        }
    }
}
