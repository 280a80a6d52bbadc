//! Seeded boards and walks. Whatever an agent is prompted on must be in the answer, and a passed requirement must hold.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::board::{Board, Requirement};
use crate::generator;
use crate::task::side_by_side;
use crate::walk::{BEGINNINGS, Beginning, walk};

/// A board, and what our command says of it with no flag.
struct Trial {
    seed: u64,
    board: Board,
    requirement: Requirement,
    answer: Vec<Vec<Value>>,
    passes: bool,
}

/// What Kandev did with one task.
struct Outcome {
    beginning: Beginning,
    turns: usize,
    required_turns: usize,
    is_sent_to_another_workflow: bool,
    has_missed_entry: bool,
    surprises: Vec<String>,
    breaches: Vec<String>,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let (words, requirement) = generator::board(seed);
        let mut board = Board::of(&words);
        board.label = format!("seed {seed}, requiring S{} of `{words}`", requirement.step);
        let passes =
            board.findings_under(requirement).iter().all(|finding| finding["severity"] != "error");
        Self { seed, answer: board.answer(""), board, requirement, passes }
    }

    fn run(&self) -> Vec<Outcome> {
        // A false pass is the worst fault, so a board that passes gets one more task.
        let (first, count) = (self.seed * 3, if self.passes { 3 } else { 2 });
        side_by_side(first..first + count, |seed| {
            let mut outcome = self.run_task(seed);
            // A busy Kandev now and then records a move and runs none of the step's actions. No board shows that,
            // so such a task is run again. A fault that comes from the board comes back.
            if outcome.has_missed_entry && !outcome.surprises.is_empty() {
                println!("repeated after a missed entry: {}", outcome.surprises[0]);
                outcome = self.run_task(seed);
            }
            // Printed at once, so that a long run with `--nocapture` shows them early.
            for fault in self.faults(&outcome) {
                println!("{fault}");
            }
            outcome
        })
    }

    fn faults(&self, outcome: &Outcome) -> Vec<String> {
        let mut faults = outcome.surprises.clone();
        if self.passes {
            faults.extend_from_slice(&outcome.breaches);
        }
        faults
    }

    fn run_task(&self, seed: u64) -> Outcome {
        let wanted = BEGINNINGS[seed as usize % BEGINNINGS.len()];
        let (task, beginning) = walk(&self.board, wanted, self.requirement.step, seed);
        let steps = Vec::from_iter(task.turns().iter().map(|turn| turn.step));
        let workflow = |step: usize| &self.board.steps[step].workflow_id;
        Outcome {
            beginning,
            turns: steps.len(),
            required_turns: steps.iter().filter(|&&step| step == self.requirement.step).count(),
            is_sent_to_another_workflow: steps
                .iter()
                .any(|&step| workflow(step) != workflow(steps[0])),
            has_missed_entry: task.has_missed_entry,
            surprises: task.surprises(&self.answer),
            breaches: task.breaches(self.requirement),
        }
    }
}

/// The number in a variable of the environment.
pub fn number(name: &str, default: u64) -> u64 {
    std::env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

#[test]
#[ignore = "scripts/test kandev"]
fn every_prompt_on_a_random_board_is_in_the_answer_and_a_passed_requirement_holds() {
    const USUAL_BOARDS: u64 = 10;
    let (first, count) =
        (number("KANDEV_TEST_SEED", 0), number("KANDEV_TEST_BOARDS", USUAL_BOARDS));
    let trials = Vec::from_iter((first..first + count).map(Trial::new));
    let results = side_by_side(&trials, Trial::run);

    let mut faults = 0;
    let mut turns = BTreeMap::from(BEGINNINGS.map(|beginning| (beginning, 0)));
    let (mut passed, mut required_turns, mut refused_and_broken, mut sent) = (0, 0, 0, 0);
    for (trial, outcomes) in trials.iter().zip(results) {
        if trial.passes {
            passed += 1;
        } else if outcomes.iter().any(|outcome| !outcome.breaches.is_empty()) {
            refused_and_broken += 1;
        }
        for outcome in outcomes {
            *turns.get_mut(&outcome.beginning).unwrap() += outcome.turns;
            sent += u64::from(outcome.is_sent_to_another_workflow);
            faults += trial.faults(&outcome).len();
            if trial.passes {
                required_turns += outcome.required_turns as u64;
            }
        }
    }
    println!("{} turns on {count} boards: {turns:?}", turns.values().sum::<usize>());
    println!("{sent} tasks were prompted in two workflows");
    println!("{passed} boards pass `check`, and their required steps had {required_turns} turns");
    println!(
        "Kandev broke the requirement on {refused_and_broken} of the other {}",
        count - passed
    );
    assert_eq!(faults, 0, "the faults are printed above");

    // A run of a few boards, which repeats a failure, is too small for shares.
    if count >= USUAL_BOARDS {
        assert!(passed * 10 >= count * 3, "too few boards pass for a false pass to show");
        assert!(required_turns >= passed * 2, "the required steps were hardly prompted");
        assert!(refused_and_broken > 0, "the walks break no requirement at all");
        assert!(sent > 0, "no card was sent to another workflow");
        assert!(
            turns.values().all(|&turns| turns as u64 >= count / 2),
            "some tasks were hardly prompted"
        );
    }
}
