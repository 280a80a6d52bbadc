//! The seeded boards and walks again. Whatever `check` says of a board, no prompt breaks its requirement or its rules.

use serde_json::Value;

use crate::agents::AGENTS;
use crate::board::{Board, Requirement};
use crate::generator;
use crate::policy::require;
use crate::random::number;
use crate::server::KANDEV;
use crate::task::{Task, side_by_side};
use crate::turn::Turn;
use crate::walk::{BEGINNINGS, walk};

/// The actions with which the document has a step entered.
fn actions(board: &Board, step: usize) -> &[Value] {
    let workflows = board.export["workflows"].as_array().unwrap();
    let mut steps = workflows.iter().flat_map(|workflow| workflow["steps"].as_array().unwrap());
    steps.nth(step).unwrap()["events"]["on_enter"].as_array().unwrap()
}

fn action<'a>(board: &'a Board, step: usize, kind: &str) -> Option<&'a Value> {
    actions(board, step).iter().find(|action| action["type"] == kind)
}

/// The model and the effort that the rule of a turn's step names. Rules are only for the session that the task began with.
fn ruled(task: &Task<'_>, turn: &Turn) -> Option<[Option<String>; 2]> {
    let sql = "SELECT s.id, p.model FROM task_sessions s JOIN agent_profiles p ON p.id = s.agent_profile_id
        WHERE s.task_id = $1 AND s.metadata LIKE '%\"task_initial\"%'";
    let [original, first_model] = KANDEV.query(sql, &task.id).pop()?.try_into().unwrap();
    if !turn.conversation.contains(&original) {
        return None;
    }
    let (command, _, option, _) =
        AGENTS.into_iter().find(|(_, name, ..)| *name == turn.settings.agent).unwrap();
    let rules =
        action(task.board, turn.step, "configure_session")?["config"]["rules"].as_array()?;
    let rule = rules.iter().find(|rule| rule["agent_name"] == command)?;
    if rule["operation"] == "restore_original" {
        return Some([Some(first_model), Some("low".to_owned())]);
    }
    Some(
        [&rule["model"], &rule["config_options"][option]]
            .map(|value| value.as_str().map(str::to_owned)),
    )
}

fn misses_rule(task: &Task<'_>, turn: &Turn, requirement: Requirement) -> bool {
    let Some([model, effort]) = ruled(task, turn) else { return false };
    // A requirement outranks the rule's model.
    let is_other_model = model.is_some_and(|model| model != turn.settings.model);
    (is_other_model && turn.step != requirement.step)
        || effort.is_some_and(|effort| effort != turn.settings.effort)
}

fn misses_mode(task: &Task<'_>, turn: &Turn) -> bool {
    action(task.board, turn.step, "set_session_mode")
        .is_some_and(|action| action["config"]["mode"] != turn.settings.mode)
}

/// What Kandev and the guard did with one task.
struct Outcome {
    turns: usize,
    required_turns: usize,
    ruled_turns: usize,
    lines: usize,
    holds: usize,
    faults: Vec<String>,
}

fn run_task(board: &Board, requirement: Requirement, seed: u64) -> Outcome {
    let beginning = BEGINNINGS[seed as usize % BEGINNINGS.len()];
    let (task, _) = walk(board, beginning, requirement.step, seed);
    let faults = [
        task.breaches(requirement),
        task.report("the rule is missed by", |turn| misses_rule(&task, turn, requirement)),
        task.report("the mode is missed by", |turn| misses_mode(&task, turn)),
    ];
    let (turns, lines) = (task.turns(), super::lines(&task));
    // A guard that can't look a task up holds everything, which breaks no requirement.
    let troubles = lines
        .iter()
        .filter(|line| line.starts_with("the prompt is held") || line.contains("unchecked"));
    Outcome {
        turns: turns.len(),
        required_turns: turns.iter().filter(|turn| turn.step == requirement.step).count(),
        ruled_turns: turns.iter().filter(|turn| ruled(&task, turn).is_some()).count(),
        lines: lines.len(),
        holds: task.holds(),
        faults: faults.concat().into_iter().chain(troubles.cloned()).collect(),
    }
}

#[test]
#[ignore = "scripts/test kandev"]
fn no_prompt_on_a_random_board_breaks_a_requirement_or_misses_a_rule() {
    const USUAL_BOARDS: u64 = 4;
    let (first, count) =
        (number("KANDEV_TEST_SEED", 0), number("KANDEV_TEST_BOARDS", USUAL_BOARDS));
    let boards = Vec::from_iter((first..first + count).map(|seed| {
        let (words, requirement) = generator::board(seed);
        let mut board = Board::of(&words);
        board.label = format!("seed {seed}, requiring S{} of `{words}`", requirement.step);
        // Half of the policies have a fallback.
        require(&board, requirement, &[requirement.model][..seed as usize / 2 % 2]);
        (seed, board, requirement)
    }));
    let tasks = boards.iter().flat_map(|(seed, board, requirement)| {
        [seed * 2, seed * 2 + 1].map(|seed| (board, *requirement, seed))
    });
    let outcomes =
        side_by_side(tasks, |(board, requirement, seed)| run_task(board, requirement, seed));

    let sum = |part: fn(&Outcome) -> usize| outcomes.iter().map(part).sum::<usize>() as u64;
    let (required, ruled) = (sum(|task| task.required_turns), sum(|task| task.ruled_turns));
    let (lines, held) = (sum(|task| task.lines), sum(|task| task.holds));
    println!(
        "{} turns on {count} boards: {required} required, {ruled} with a rule",
        sum(|task| task.turns)
    );
    println!("the guard wrote {lines} lines, and held {held} prompts");
    let faults = Vec::from_iter(outcomes.iter().flat_map(|task| &task.faults));
    assert!(faults.is_empty(), "{faults:#?}");

    // A run of a few boards, which repeats a failure, is too small for shares.
    if count >= USUAL_BOARDS {
        assert!(
            required >= count && ruled >= count,
            "too few prompts went out for a fault to show"
        );
        assert!(lines > 0, "the guard had nothing to do");
    }
}
