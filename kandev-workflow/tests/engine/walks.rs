//! Ways through a random board, drawn from its own description and not from the analysis.

use kandev_workflow::pathflow::Moves;
use kandev_workflow::rules::Descriptor;
use kandev_workflow::{Document, Entry, Via};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::board::{Board, Kind, PROFILES, Profile};
use crate::rig::Rig;

#[derive(Debug, Clone)]
pub struct Walk {
    /// `None` is a Codex whose profile no step has.
    pub pick: Option<Profile>,
    pub steps: Vec<(usize, Via)>,
    /// How many of the steps the task spends without a session.
    pub waits: usize,
}

pub fn choices() -> impl Strategy<Value = Vec<Vec<Index>>> {
    vec(vec(any::<Index>(), 4..24), 4)
}

pub fn any_moves() -> impl Strategy<Value = Moves> {
    prop_oneof![Just(Moves::Board), Just(Moves::Any)]
}

impl Board {
    pub fn moves_from(&self, from: usize, moves: Moves) -> Vec<(usize, Via)> {
        let count = self.columns.len();
        let configured = self.columns[from].moves.iter().map(|(trigger, to)| {
            let via = match *trigger {
                "on_turn_complete" | "on_children_completed" => Via::Move,
                "on_turn_start" => Via::TurnStart,
                _ => Via::Event,
            };
            (to.index(count), via)
        });
        let by_hand = (0..count).filter(|&to| moves == Moves::Any || to == from + 1);
        configured.chain(by_hand.map(|to| (to, Via::Move))).filter(|&(to, _)| to != from).collect()
    }

    /// The start step, and each that the board's moves don't lead to from there.
    pub fn beginnings(&self) -> Vec<usize> {
        let mut reached = vec![self.start.map_or(0, |start| start.index(self.columns.len()))];
        while let Some((to, _)) = reached
            .iter()
            .flat_map(|&from| self.moves_from(from, Moves::Board))
            .find(|(to, _)| !reached.contains(to))
        {
            reached.push(to);
        }
        [reached[0]]
            .into_iter()
            .chain((0..self.columns.len()).filter(|at| !reached.contains(at)))
            .collect()
    }

    /// Whether a task can pass this step with no session.
    pub fn can_wait(&self, step: usize, moves: Moves) -> bool {
        let column = &self.columns[step];
        !column.starts_agent
            && (moves == Moves::Any || matches!(column.kind, Kind::Plain | Kind::Restore))
    }

    pub fn walk(&self, moves: Moves, choices: &[Index]) -> Walk {
        let first = *choices[0].get(&self.beginnings());
        let mut steps = vec![(first, Via::Move)];
        for choice in &choices[3..] {
            let ahead = self.moves_from(steps[steps.len() - 1].0, moves);
            steps.extend((!ahead.is_empty()).then(|| *choice.get(&ahead)));
        }
        // No turn starts without a session.
        let can_wait =
            |pair: &&[(usize, Via)]| self.can_wait(pair[0].0, moves) && pair[1].1 != Via::TurnStart;
        let most = if self.can_wait(first, Moves::Board) {
            steps.windows(2).take_while(can_wait).count()
        } else {
            0
        };
        let waits = choices[1].index(most.min(3) + 1);
        Walk {
            pick: self.profile(first).or(PROFILES.get(choices[2].index(6)).copied()),
            steps,
            waits,
        }
    }
}

impl Walk {
    /// What the engine does in each step that the task has a session in.
    pub fn entries(&self, document: &Document) -> Vec<(usize, Entry)> {
        let rig = Rig::on(document);
        let task = self.pick.into_iter().fold(rig.task(), |task, (agent, model)| {
            let mut descriptor = Descriptor::new(agent);
            descriptor.model = model.to_owned();
            task.started_with_profile(kandev_workflow::rules::Profile::Descriptor(descriptor))
        });
        let enter = |(number, &(step, via)): (usize, &(usize, Via))| {
            let via = if number == 0 { Via::Move } else { via };
            (step, pollster::block_on(task.enter(&rig.workflow, step, via)).unwrap())
        };
        self.steps[self.waits..].iter().enumerate().map(enter).collect()
    }
}
