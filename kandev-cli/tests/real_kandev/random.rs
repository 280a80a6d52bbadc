//! Seeded boards and walks. Whatever the agent is prompted on must be in the answer.

use fastrand::Rng;

use crate::board::{Board, profile, starts_agent};
use crate::task::{Creation, Task, side_by_side};

const PINS: [&str; 3] = ["gpt-6.2-sol", "terra", "opus"];
const ACTIONS: usize = 5;

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn words(random: &mut Rng) -> String {
    let count = random.usize(3..=5);
    let (has_pins, mut steps) = (random.u8(..3) > 0, Vec::<String>::new());
    for at in 0..count {
        let pinned = Vec::from_iter((0..at).filter(|&earlier| steps[earlier].contains("pin=")));
        let mut words = vec![match random.u8(..if has_pins { 11 } else { 6 }) {
            0 => String::new(),
            1 | 2 => format!(
                "set={}",
                pick(random, &["gpt-6-luna", "gpt-6-luna,max", "terra,high", "haiku"])
            ),
            3 => "effort=medium".to_owned(),
            4 | 5 => "restore".to_owned(),
            9 if at > 0 => "initial".to_owned(),
            10 if !pinned.is_empty() => format!("target={}", pinned[random.usize(..pinned.len())]),
            _ => format!("pin={}", pick(random, &PINS)),
        }];
        let prompts = random.u8(..4) > u8::from(at == 0);
        let extras = [
            (prompts, "go".to_owned()),
            (random.u8(..6) == 0, "reset".to_owned()),
            (random.u8(..5) == 0, format!("mode={}", pick(random, &["plan", "auto"]))),
            (random.u8(..8) == 0, "new".to_owned()),
            (random.u8(..8) == 0, "complete".to_owned()),
            // Only forward, so that no task circles for good.
            (
                prompts && at + 1 < count && random.u8(..4) == 0,
                format!("then={}", random.usize(at + 1..count.max(at + 2))),
            ),
            (random.u8(..5) == 0, format!("turn={}", (at + random.usize(1..count)) % count)),
        ];
        words.extend(extras.into_iter().filter(|(is_drawn, _)| *is_drawn).map(|(_, word)| word));
        steps.push(words.join(" "));
    }
    let default =
        (has_pins && random.u8(..3) == 0).then(|| format!("{}:", pick(random, &PINS[..2])));
    default.unwrap_or_default() + &steps.join("|")
}

/// The number of turns, and a line for each that the answer lacks.
pub fn walk(
    board: &Board,
    creation: Creation,
    is_dragged: bool,
    random: &mut Rng,
) -> (usize, Vec<String>) {
    let picked = board.first_profile().unwrap_or_else(|| match random.u8(..6) {
        0 => ("Hermes", "turbo"),
        1 | 2 => profile(pick(random, &PINS)),
        _ => profile("turbo"),
    });
    let (mut task, count) = (Task::create(board, creation, picked), board.step_ids.len());
    let is_unprompted = creation == Creation::Bare && !board.is_idle(0);
    if !is_dragged && creation == Creation::Prepared && starts_agent(board.step(0)) {
        task.say();
    }
    for _ in 0..ACTIONS {
        let step = task.step();
        let to = if is_dragged { (step + random.usize(1..count)) % count } else { step + 1 };
        let says = if board.after_turn_start(step) == step { 5 } else { 2 };
        let is_due = !is_dragged && task.sessions().is_empty() && !board.is_idle(step);
        if task.sessions().iter().any(|state| state == "FAILED") {
            break;
        } else if to == count || is_due || random.u8(..says) == 0 {
            task.say();
        } else {
            task.move_to(to);
        }
    }
    let answer = board.answer(if is_dragged || is_unprompted { "--moves any" } else { "" });
    (task.turns().len(), task.surprises(&answer))
}

fn number(name: &str, default: u64) -> u64 {
    std::env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

#[test]
#[ignore = "scripts/test kandev"]
fn every_prompt_on_a_random_board_is_in_the_answer() {
    let (first, count) = (number("KANDEV_TEST_SEED", 0), number("KANDEV_TEST_BOARDS", 8));
    let boards = Vec::from_iter(
        (first..first + count).map(|seed| (seed, Board::of(&words(&mut Rng::with_seed(seed))))),
    );
    let creations = [Creation::Started, Creation::Prepared, Creation::Bare];
    let tasks = boards.iter().flat_map(|(seed, board)| {
        (0..).zip(creations).map(move |(at, creation)| (board, creation, seed * 3 + at))
    });
    let results = side_by_side(tasks, |(board, creation, seed)| {
        walk(board, creation, seed % 2 == 0, &mut Rng::with_seed(seed))
    });
    let turns: usize = results.iter().map(|(turns, _)| turns).sum();
    let surprises =
        Vec::from_iter(results.iter().flat_map(|(_, lines)| lines.iter().map(String::as_str)));
    println!("{turns} turns of {} tasks on {count} boards", results.len());
    assert!(surprises.is_empty(), "\n{}", surprises.join("\n"));
    assert!(turns >= 2 * results.len(), "the agents were hardly prompted");
}
