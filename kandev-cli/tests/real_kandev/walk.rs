//! Seeded lives of tasks: every way to begin, and then drags, messages and starts.

use fastrand::Rng;

use crate::agents::{Profile, profile};
use crate::board::Board;
use crate::requests::Creation;
use crate::task::Task;

/// The actions between a task's creation and its last drag.
const ACTIONS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Beginning {
    StartTask,
    WithoutStarting,
    /// Through the API, as are the next three, in any step of any workflow.
    Started,
    Prepared,
    NoSession,
    /// In any of those three ways, with a profile that no board names.
    OtherProfile,
    ByAgent,
}

pub const BEGINNINGS: [Beginning; 7] = [
    Beginning::StartTask,
    Beginning::WithoutStarting,
    Beginning::Started,
    Beginning::Prepared,
    Beginning::NoSession,
    Beginning::OtherProfile,
    Beginning::ByAgent,
];

/// A person's pick where there is no default. Some are profiles that boards pin.
fn pick(random: &mut Rng) -> Profile {
    let pinned = ["gpt-6.2-sol", "terra", "opus"].map(profile);
    random
        .choice([[profile("turbo"), profile("turbo"), ("Hermes", "turbo")], pinned].concat())
        .unwrap()
}

/// A task that is created by the agent of another task of the board, after that one's first drag.
fn begin_by_agent<'a>(board: &'a Board, step: usize, random: &mut Rng) -> Option<Task<'a>> {
    let mut creator = Task::create(board, Creation::StartTask, pick(random));
    creator.move_to(random.usize(..board.steps.len()));
    let step = random.bool().then_some(step);
    creator.create_by_agent(step).or_else(|| {
        creator.say();
        creator.create_by_agent(step)
    })
}

/// There is no task only where the board leaves no agent running that could create it.
fn begin<'a>(board: &'a Board, beginning: Beginning, random: &mut Rng) -> Option<Task<'a>> {
    let step = random.usize(..board.steps.len());
    let picked = pick(random);
    let usual = board.steps[step].default.unwrap_or(picked);
    let (creation, profile) = match beginning {
        Beginning::StartTask => (Creation::StartTask, picked),
        Beginning::WithoutStarting => (Creation::WithoutStarting, picked),
        Beginning::Started => (Creation::Started(step), usual),
        Beginning::Prepared => (Creation::Prepared(step), usual),
        Beginning::NoSession => (Creation::NoSession(step), usual),
        Beginning::OtherProfile => {
            let creations =
                [Creation::Started(step), Creation::Prepared(step), Creation::NoSession(step)];
            let others = [("Kimi", "turbo"), ("Hermes", "turbo")];
            (random.choice(creations).unwrap(), random.choice(others).unwrap())
        }
        Beginning::ByAgent => return begin_by_agent(board, step, random),
    };
    Some(Task::create(board, creation, profile))
}

/// Has the task prompted where it is, in one of the ways that a person has there.
fn prompt(task: &mut Task<'_>, random: &mut Rng) {
    if task.session().is_none() && random.bool() {
        task.open();
    }
    let step = task.step();
    // The prompt of *Start agent* could not name the step that `on_turn_start` leads to.
    let stays = task.board.steps[step].after_turn_start == step;
    let is_unstarted = task.session().is_some_and(|session| session.state == "CREATED");
    if is_unstarted && stays && random.bool() { task.start() } else { task.say() }
}

/// Takes a task through the board, and last into the goal, where it is prompted.
/// Also gives how the task began, which is by *Start task* where the wanted way is closed.
pub fn walk(board: &Board, wanted: Beginning, goal: usize, seed: u64) -> (Task<'_>, Beginning) {
    let (random, count) = (&mut Rng::with_seed(seed), board.steps.len());
    let Some(mut task) = begin(board, wanted, random) else {
        return walk(board, Beginning::StartTask, goal, seed);
    };
    for _ in 0..ACTIONS {
        let step = task.step();
        let moves_on_message = board.steps[step].after_turn_start != step;
        let is_message_telling =
            moves_on_message || !board.steps[step].prompts || task.turns().is_empty();
        if random.u8(..6) < if is_message_telling { 3 } else { 1 } {
            prompt(&mut task, random);
        } else {
            task.move_to((step + random.usize(1..count)) % count);
        }
    }
    let earlier = task.turns().len();
    if task.step() != goal {
        task.move_to(goal);
    }
    if task.turns().len() == earlier {
        prompt(&mut task, random);
    }
    (task, wanted)
}
