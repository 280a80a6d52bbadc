//! Ways through a random board, drawn from its own description and not from the analysis.

use std::collections::VecDeque;
use std::hash::Hash;

use kandev_workflow::pathflow::Moves;
use kandev_workflow::rules::Descriptor;
use kandev_workflow::{Document, Entry, Via};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;

use crate::plain_kandev::{Action, Beginning, Creation, Server, Task, UNNAMED};
use crate::rig::{Rig, export};
use kandev_testkit::board::{Board, Kind, PINS, Pin as Profile};

/// How many different tasks a test looks at, the shortest ways first, even if it has found all that it looks for.
const FEWEST_TASKS: usize = 400;
/// How many it looks at before it gives up. The start policy `new` makes tasks without end.
pub const MOST_TASKS: usize = 60_000;

#[derive(Debug, Clone)]
pub struct Walk {
    pub beginning: Beginning,
    pub actions: Vec<Action>,
}

pub fn choices(walks: usize) -> impl Strategy<Value = Vec<Vec<Index>>> {
    vec(vec(any::<Index>(), 2..22), walks)
}

pub fn any_moves() -> impl Strategy<Value = Moves> {
    prop_oneof![Just(Moves::Board), Just(Moves::Any)]
}

/// Shows `look` each different task that `onward` leads to, the shortest ways first.
/// `look` gives whether it has found all that it looks for.
pub fn explore<T: Clone + Eq + Hash>(
    first: Vec<T>,
    onward: impl Fn(&T) -> Vec<T>,
    mut look: impl FnMut(&T) -> bool,
) {
    let (mut known, mut due) = (foldhash::HashSet::default(), VecDeque::new());
    let mut found = first;
    loop {
        for task in found {
            if known.insert(task.clone()) {
                let enough = if look(&task) { FEWEST_TASKS } else { MOST_TASKS };
                if known.len() >= enough {
                    return;
                }
                due.push_back(task);
            }
        }
        let Some(task) = due.pop_front() else { return };
        found = onward(&task);
    }
}

pub trait Ways {
    fn moves_from(&self, from: usize, moves: Moves) -> Vec<(usize, Via)>;
    fn is_idle(&self, step: usize) -> bool;
    fn unreached_from(&self, reached: Vec<usize>) -> Vec<usize>;
    fn creations(&self, moves: Moves) -> Vec<(Creation, usize)>;
    fn beginnings(&self, moves: Moves) -> Vec<Beginning>;
    fn names(&self, profile: Profile) -> bool;
    fn actions(&self, task: &Task<'_>, moves: Moves) -> Vec<Action>;
    fn explore<'a>(
        &'a self,
        servers: &[Server],
        moves: Moves,
        noted: u64,
        look: impl FnMut(&Task<'a>) -> bool,
    );
    fn walk(&self, moves: Moves, choices: &[Index]) -> Walk;
    fn walk_from(&self, beginning: Beginning, moves: Moves, choices: &[Index]) -> Walk;
}

impl Ways for Board {
    fn moves_from(&self, from: usize, moves: Moves) -> Vec<(usize, Via)> {
        let (workflow, first) = self.workflow_of(from);
        let mut found = Vec::new();
        for (trigger, to) in &self.column(from).moves {
            let via = match *trigger {
                "on_turn_complete" | "on_children_completed" => Via::Move,
                "on_turn_start" => Via::TurnStart,
                _ => Via::Event,
            };
            found.push((first + to.index(workflow.columns.len()), via));
        }
        for (puller, column) in workflow.columns.iter().enumerate() {
            if column.feeder == Some(from - first) {
                found.push((first + puller, Via::Move));
            }
        }
        if moves == Moves::Any {
            found.extend(self.all_steps().map(|to| (to, Via::Move)));
        } else if from + 1 < self.columns.len() {
            found.push((from + 1, Via::Move));
        }
        found.retain(|&(to, _)| to != from);
        found
    }

    /// Whether nothing is meant to happen in the step.
    fn is_idle(&self, step: usize) -> bool {
        let column = self.column(step);
        !column.starts_agent && matches!(column.kind, Kind::Plain | Kind::Restore)
    }

    fn unreached_from(&self, mut reached: Vec<usize>) -> Vec<usize> {
        let mut done = 0;
        while let Some(&from) = reached.get(done) {
            for (to, _) in self.moves_from(from, Moves::Board) {
                if !reached.contains(&to) {
                    reached.push(to);
                }
            }
            done += 1;
        }
        (0..self.columns.len()).filter(|step| !reached.contains(step)).collect()
    }

    fn creations(&self, moves: Moves) -> Vec<(Creation, usize)> {
        use Creation::{ByAgent, Elsewhere, Prepared, Started, WithoutSession};
        let mut creations = Vec::new();
        if moves == Moves::Any {
            for step in self.all_steps() {
                let all = [Started, Prepared, WithoutSession, ByAgent, Elsewhere];
                creations.extend(all.map(|creation| (creation, step)));
            }
            return creations;
        }
        let start = self.start.map_or(0, |start| start.index(self.columns.len()));
        let start_task =
            self.columns.iter().position(|column| column.starts_agent).unwrap_or(start);
        let unreached = self.unreached_from(vec![start, start_task]);
        for &step in [start_task].iter().chain(&unreached) {
            creations.push((Started, step));
        }
        for &step in [start, 0].iter().chain(&unreached) {
            creations.push((Prepared, step));
            if self.is_idle(step) {
                creations.push((WithoutSession, step));
            }
        }
        creations
    }

    fn beginnings(&self, moves: Moves) -> Vec<Beginning> {
        let mut beginnings = Vec::new();
        for (creation, step) in self.creations(moves) {
            let mut picks = vec![("Codex", UNNAMED)];
            if creation == Creation::Elsewhere || self.default_at(step).is_none() {
                picks.push(("Gemini", UNNAMED));
                picks.extend(PINS.into_iter().filter(|&profile| self.names(profile)));
            }
            beginnings.extend(picks.into_iter().map(|pick| Beginning { creation, step, pick }));
        }
        beginnings
    }

    fn names(&self, profile: Profile) -> bool {
        let names = |step| [self.profile(step), self.default_at(step)].contains(&Some(profile));
        self.all_steps().any(names)
    }

    fn actions(&self, task: &Task<'_>, moves: Moves) -> Vec<Action> {
        let (mut actions, is_waiting) = (vec![Action::StartAgent], task.session().is_none());
        if is_waiting && moves == Moves::Any {
            actions.push(Action::OpenPage);
        } else if is_waiting && !self.is_idle(task.step) {
            // Only a drag skips a step that has work.
            return actions;
        }
        for (to, via) in self.moves_from(task.step, moves) {
            if via != Via::TurnStart {
                actions.push(Action::Move(to, via));
            } else if !is_waiting {
                actions.extend([Action::Move(to, via), Action::MoveWhileAnswering(to)]);
            }
        }
        actions
    }

    /// [`explore`] for this board's tasks. `noted` has a bit for each step whose turns are kept track of.
    fn explore<'a>(
        &'a self,
        servers: &[Server],
        moves: Moves,
        noted: u64,
        look: impl FnMut(&Task<'a>) -> bool,
    ) {
        let mut first = Vec::new();
        for beginning in self.beginnings(moves) {
            first.extend(servers.iter().map(|&server| Task::new(self, server, beginning, noted)));
        }
        let onward = |task: &Task<'a>| {
            self.actions(task, moves).into_iter().map(|action| task.after(self, action)).collect()
        };
        explore(first, onward, look);
    }

    fn walk(&self, moves: Moves, choices: &[Index]) -> Walk {
        self.walk_from(*choices[0].get(&self.beginnings(moves)), moves, &choices[1..])
    }

    fn walk_from(&self, beginning: Beginning, moves: Moves, choices: &[Index]) -> Walk {
        let (mut task, mut actions) = (Task::new(self, Server::Engine, beginning, 0), Vec::new());
        for choice in choices {
            let action = *choice.get(&self.actions(&task, moves));
            task = task.after(self, action);
            actions.push(action);
        }
        Walk { beginning, actions }
    }
}

/// One entry of the real engine into a step.
#[derive(Debug)]
pub struct Visit {
    /// The index of the task in [`Walk::tasks`].
    pub moment: usize,
    pub step: usize,
    pub via: Via,
    pub entry: Entry,
}

impl Walk {
    /// The oracle's task as it begins, and after each action.
    pub fn tasks<'a>(&self, board: &'a Board, server: Server, noted: u64) -> Vec<Task<'a>> {
        let mut tasks = vec![Task::new(board, server, self.beginning, noted)];
        for &action in &self.actions {
            tasks.push(tasks[tasks.len() - 1].after(board, action));
        }
        tasks
    }

    /// What the engine does in each step that the task has a session in. `document` is the board, or a version of it.
    pub fn visits(&self, board: &Board, document: &Document) -> Vec<Visit> {
        let Beginning { creation, step, pick } = self.beginning;
        let is_from_elsewhere = creation == Creation::Elsewhere;
        let (agent, model) = board.default_at(step).filter(|_| !is_from_elsewhere).unwrap_or(pick);
        let rig = Rig::on(document);
        let mut task = rig.engine.task("task").started_with(agent);
        if model != UNNAMED {
            let mut descriptor = Descriptor::new(agent);
            descriptor.model = model.to_owned();
            task =
                task.started_with_profile(kandev_workflow::rules::Profile::Descriptor(descriptor));
        }
        if is_from_elsewhere {
            let mut elsewhere = export(json!({"steps": [{"name": "Elsewhere"}]}));
            elsewhere["workflows"][0]["name"] = json!("Elsewhere");
            let elsewhere = Document::read_value(&elsewhere).into_valid().unwrap();
            let _ =
                pollster::block_on(task.enter(&elsewhere.workflows()[0], 0, Via::Move)).unwrap();
        }
        let mut visits = Vec::new();
        for (moment, expected) in self.tasks(board, Server::Engine, 0).iter().enumerate() {
            let via = match moment.checked_sub(1).map(|before| self.actions[before]) {
                _ if expected.session().is_none() => continue,
                _ if visits.is_empty() => Via::Move,
                Some(Action::Move(_, via)) => via,
                Some(Action::MoveWhileAnswering(_)) => Via::TurnStart,
                _ => continue,
            };
            let (step, first) = (expected.step, board.workflow_of(expected.step).1);
            let workflow = &document.workflows()[usize::from(first > 0)];
            let entry = pollster::block_on(task.enter(workflow, step - first, via)).unwrap();
            visits.push(Visit { moment, step, via, entry });
        }
        visits
    }
}
