//! `migrate`, `diff` and `sees`, held to what the engine does on random walks.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};

use kandev_workflow::lint::Checker;
use kandev_workflow::pathflow::{Analysis, Moves, Seen};
use kandev_workflow::rules::Severity;
use kandev_workflow::{Document, Entry};
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::analysis::config;
use crate::board::{Board, Kind, PROFILES, board_of};
use crate::rig::export;
use crate::walks::{Walk, any_moves, choices};

/// A mode and an effort for each of [`PROFILES`].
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
            board.default.take_if(|own| claude && own.0 == "Claude");
            for (at, column) in board.columns.iter_mut().enumerate() {
                if claude && matches!(column.kind, Kind::Pin(("Claude", _))) {
                    column.kind = Kind::Pin(PROFILES[at % 2]);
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
        let at = PROFILES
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

/// For each entry, the numbers of the earlier ones whose turns its conversation holds.
fn seen(entries: &[(usize, Entry)]) -> Vec<BTreeSet<usize>> {
    let mut conversations = HashMap::<usize, BTreeSet<usize>>::new();
    let sight = |(number, (_, entry)): (usize, &(usize, Entry))| {
        let turns = conversations.entry(entry.session).or_default();
        turns.retain(|_| !entry.is_context_fresh);
        let held = turns.clone();
        turns.insert(number);
        held
    };
    entries.iter().enumerate().map(sight).collect()
}

/// A task with a session from its first step on, and with a picked profile that no step pins.
fn plain(walk: Walk) -> Walk {
    Walk { pick: None, waits: 0, ..walk }
}

fn assert_kept_on_the_board(board: &Board, walk: &Walk, [old, new]: [&Document; 2], context: &str) {
    let [before, after] = [old, new].map(|own| walk.entries(own));
    let sights = seen(&before).into_iter().zip(seen(&after));
    for (((step, before), (_, after)), (had, has)) in before.iter().zip(&after).zip(sights) {
        // No profile has the picked agent's model.
        let ran_on_pick = match before.is_original {
            true => board.profile(walk.steps[0].0).is_none(),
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
    let (checker, [before, after]) =
        (Checker::default().with_moves(Moves::Any), [old, new].map(|own| walk.entries(own)));
    let analysis = Analysis::new(&old.workflows()[0], checker.catalogue());
    let overview = checker.overview(&analysis);
    for (((_, before), (_, after)), &(step, via)) in before.iter().zip(&after).zip(&walk.steps) {
        let had_its_pin = matches!(board.columns[step].kind, Kind::Pin(_)) && via.may_switch();
        assert!(
            !had_its_pin || before.runs_with() == after.runs_with(),
            "step {step} of {walk:?}\n{context}"
        );
        let mode = after.runs_with().mode;
        let was_possible =
            overview.runs().at(step).iter().any(|run| run.setup.mode == mode.as_deref());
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
            .filter(|own| own.severity >= Severity::Warning);
        BTreeSet::from_iter(findings.map(|own| (own.code, own.step)))
    };
    let result = TestRunner::new(config(700)).run(
        &(pinned_board(), details(), choices()),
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
                        &plain(board.walk(Moves::Board, choices)),
                        [&old, &new],
                        &context,
                    );
                    assert_kept_on_any_move(
                        &board,
                        &plain(board.walk(Moves::Any, choices)),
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

#[test]
fn diff_lists_each_step_that_some_walk_shows_to_differ() {
    let differences = Cell::new([0; 2]);
    let cases = (
        board_of(2..7, 6, 0.15),
        board_of(1..2, 6, 0.4),
        details(),
        any::<Index>(),
        any_moves(),
        choices(),
    );
    let result =
        TestRunner::new(config(120)).run(&cases, |(old, other, details, at, moves, choices)| {
            let (mut new, at) = (old.clone(), at.index(old.columns.len()));
            let (column, other) = (&mut new.columns[at], &other.columns[0]);
            (column.resets, column.mode, column.is_new) = (other.resets, other.mode, other.is_new);
            if !old
                .columns
                .iter()
                .any(|own| matches!(own.kind, Kind::Target(source) if source == at))
            {
                column.kind = other.kind.clone();
            }
            let documents: [Document; 2] =
                [&old, &new].map(|own| text_of(own, details).parse().unwrap());
            let changes = Checker::default()
                .with_moves(moves)
                .diff(documents[0].workflows(), documents[1].workflows());
            for walk in choices.iter().map(|choices| plain(old.walk(moves, choices))) {
                let [before, after] = documents.each_ref().map(|own| walk.entries(own));
                let sights = seen(&before).into_iter().zip(seen(&after));
                for (((step, before), (_, after)), (had, has)) in
                    before.iter().zip(&after).zip(sights)
                {
                    let change = changes.iter().find(|own| own.step == format!("Step {step}"));
                    let (differs, has_lost) =
                        (before.runs_with() != after.runs_with(), !had.is_subset(&has));
                    differences.update(|[settings, turns]| {
                        [settings + usize::from(differs), turns + usize::from(has_lost)]
                    });
                    prop_assert!(!differs || change.is_some(), "step {step} of {walk:?}");
                    prop_assert!(
                        !has_lost
                            || change
                                .is_some_and(|own| own.has_more || !own.no_longer_sees.is_empty()),
                        "step {step} of {walk:?}"
                    );
                }
            }
            Ok(())
        });
    assert!(
        result.is_ok() && differences.get().iter().all(|&count| count >= 100),
        "{result:?}, {differences:?}"
    );
}

#[test]
fn what_a_step_is_said_to_have_seen_holds_on_every_walk() {
    let certain = Cell::new([0; 2]);
    let result = TestRunner::new(config(120)).run(
        &(board_of(2..7, 4, 0.2), any_moves(), choices()),
        |(board, moves, choices)| {
            let (document, checker) = (board.document(), Checker::default().with_moves(moves));
            let analysis = Analysis::new(&document.workflows()[0], checker.catalogue());
            let sights = Vec::from_iter(
                analysis.sights(checker.assumptions(), analysis.board_order()).flatten(),
            );
            for walk in choices.iter().map(|choices| board.walk(moves, choices)) {
                let entries = walk.entries(&document);
                for ((number, (step, _)), held) in entries.iter().enumerate().zip(seen(&entries)) {
                    for sight in sights.iter().filter(|own| own.origin() != *step) {
                        let latest =
                            entries[..number].iter().rposition(|(own, _)| *own == sight.origin());
                        let holds = latest.map(|latest| held.contains(&latest));
                        let possible: &[Option<bool>] = match sight.from(*step) {
                            None => &[None],
                            Some(Seen::Always) => &[Some(true)],
                            Some(Seen::IfEntered) => &[Some(true), None],
                            Some(Seen::Never) => &[Some(false), None],
                            Some(_) => continue,
                        };
                        prop_assert!(
                            possible.contains(&holds),
                            "step {step} and {} in {walk:?}",
                            sight.origin()
                        );
                        certain.update(|[has, lacks]| {
                            [
                                has + usize::from(holds == Some(true)),
                                lacks + usize::from(holds == Some(false)),
                            ]
                        });
                    }
                }
            }
            Ok(())
        },
    );
    assert!(
        result.is_ok() && certain.get().iter().all(|&count| count >= 100),
        "{result:?}, {certain:?}"
    );
}
