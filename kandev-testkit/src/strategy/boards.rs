//! Boards with all that decides a step's session, its settings and its next step.

use std::ops::Range;

use kandev_rules::Document;
use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::settings;
use crate::board::{Board, Column, Kind, PINS};

const EVENT_TRIGGERS: [&str; 7] = [
    "on_comment",
    "on_blocker_resolved",
    "on_children_completed",
    "on_approval_resolved",
    "on_heartbeat",
    "on_budget_alert",
    "on_agent_error",
];

/// A board of one to seven steps, with rules, pins, targets, session policies, resets, modes, auto-starts, feeders, and
/// moves under every trigger, some of them guarded.
pub fn board() -> impl Strategy<Value = Board> {
    board_of(1..8, 3, 0.2)
}

/// The export of such a [`board`], with one to `most_steps` steps.
pub fn workflow(most_steps: usize) -> impl Strategy<Value = Document> {
    let boards = board_of(1..most_steps.max(1).saturating_add(1), 3, 0.2);
    boards.prop_filter_map("an invalid board", |board| board.document().ok())
}

/// A [`board`] with a second workflow beside it. Each has this many steps.
pub fn two_boards(steps: Range<usize>) -> impl Strategy<Value = Board> {
    (board_of(steps.clone(), 3, 0.2), board_of(steps, 3, 0.2))
        .prop_map(|(board, other)| Board { other: Some(Box::new(other)), ..board })
}

/// A [`board`] with this many steps. `pins` weighs pinned steps against nine others, and `oddity` is the chance of each
/// session policy, of a reset and of a guard.
pub fn board_of(steps: Range<usize>, pins: u32, oddity: f64) -> impl Strategy<Value = Board> {
    let default = weighted(0.3, select(&PINS[..]));
    let start = weighted(0.3, any::<Index>());
    (default, start, vec(column(pins, oddity), steps)).prop_map(|(default, start, drawn)| {
        let mut columns: Vec<Column> = Vec::new();
        for (mut column, target, feeder) in drawn {
            let is_pinned = |&index: &usize| matches!(columns[index].kind, Kind::Pin(_));
            let pinned: Vec<usize> = (0..columns.len()).filter(is_pinned).collect();
            if let Kind::Target(_) = column.kind {
                column.kind = if pinned.is_empty() {
                    Kind::Plain
                } else {
                    Kind::Target(*target.get(&pinned))
                };
            }
            if !columns.is_empty() {
                column.feeder = feeder.map(|feeder| feeder.index(columns.len()));
            }
            columns.push(column);
        }
        Board { start, default, columns, other: None }
    })
}

/// A step, with its choice of a target and of a feeder among the steps that will come before it.
fn column(pins: u32, oddity: f64) -> impl Strategy<Value = (Column, Index, Option<Index>)> {
    let kind = prop_oneof![
        1 => Just(Kind::Plain),
        3 => settings().prop_map(Kind::Set),
        1 => Just(Kind::Restore),
        pins => select(&PINS[..]).prop_map(Kind::Pin),
        2 => Just(Kind::Initial),
        2 => Just(Kind::Target(0)),
    ];
    let trigger = prop_oneof![
        4 => Just("on_turn_complete"),
        2 => Just("on_turn_start"),
        3 => select(&EVENT_TRIGGERS[..]),
    ];
    let oddities = [(); 4].map(|()| proptest::bool::weighted(oddity));
    let mode = weighted(0.15, select(&["plan", "ask"][..]));
    let moves = vec((trigger, any::<Index>()), 0..=2);
    let column = (kind, oddities, mode, moves, any::<[bool; 2]>()).prop_map(
        |(
            kind,
            [is_new, completes, resets, is_guarded],
            mode,
            moves,
            [has_prompt, starts_agent],
        )| {
            Column {
                kind,
                is_new,
                completes,
                resets,
                mode,
                moves,
                is_guarded,
                feeder: None,
                has_prompt,
                starts_agent,
            }
        },
    );
    (column, any::<Index>(), weighted(0.1, any::<Index>()))
}
