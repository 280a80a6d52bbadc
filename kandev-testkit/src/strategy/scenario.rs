//! What happens to one task on one board.

use std::fmt::{self, Debug, Formatter};

use kandev_rules::{Settings, Via};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::{board, settings};
use crate::board::Board;

/// Something that happens to a task.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum TaskEvent {
    /// The task enters a step. Pick the step with [`Index::index`], from all steps or from those in reach.
    Enter(Index),
    /// The task comes to a step in a way that doesn't run `on_enter`.
    Arrive(Index, Via),
    /// The task's host and its agent's process are replaced.
    Restart,
    /// A person chooses these in the chat selector.
    Choose(Settings),
}

/// A board, and what happens to one task on it. Its `Debug` is the board's YAML and a numbered list.
#[derive(Clone)]
#[non_exhaustive]
pub struct Scenario {
    /// The board.
    pub board: Board,
    /// The events in order. The first enters a step.
    pub events: Vec<TaskEvent>,
}

/// Up to `most_events` things that happen to one task.
pub fn history(most_events: usize) -> impl Strategy<Value = Vec<TaskEvent>> {
    let via = prop_oneof![Just(Via::TurnStart), Just(Via::Event)];
    let event = prop_oneof![
        1 => Just(TaskEvent::Restart),
        5 => any::<Index>().prop_map(TaskEvent::Enter),
        1 => settings().prop_map(TaskEvent::Choose),
        1 => (any::<Index>(), via).prop_map(|(step, via)| TaskEvent::Arrive(step, via)),
    ];
    vec(event, 0..=most_events)
}

/// A [`board`] and up to 16 events, for [`check_host`](crate::conformance::check_host).
pub fn scenario() -> impl Strategy<Value = Scenario> {
    (board(), any::<Index>(), history(15)).prop_map(|(board, first, mut events)| {
        events.insert(0, TaskEvent::Enter(first));
        Scenario { board, events }
    })
}

impl Debug for Scenario {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}", self.board)?;
        let position = |step: &Index| step.index(self.board.columns.len());
        for (number, event) in (1..).zip(&self.events) {
            match event {
                TaskEvent::Enter(step) => writeln!(f, "{number}. enter Step {}", position(step))?,
                TaskEvent::Arrive(step, via) => {
                    writeln!(f, "{number}. arrive in Step {} via {via:?}", position(step))?;
                }
                TaskEvent::Restart => writeln!(f, "{number}. restart")?,
                TaskEvent::Choose(choice) => writeln!(f, "{number}. choose {}", choice.values())?,
            }
        }
        Ok(())
    }
}
