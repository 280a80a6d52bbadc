//! Takes a task from step to step by the board's own moves.

use kandev_workflow::rules::BrokenMove;
use kandev_workflow::{Entry, Error, MoveGuard, Task, Turn, Workflow};
use serde_json::{Value, json};

/// A board can loop without end, and each round costs money.
const MOST_STEPS: usize = 50;

#[derive(Debug, thiserror::Error)]
pub enum Stopped {
    #[error(transparent)]
    Engine(#[from] Error),
    #[error(transparent)]
    Board(#[from] BrokenMove),
}

/// Sends the prompt of a step that the task has entered, and goes on for as long as the board moves the task. Gives what happened in each step.
///
/// A person has the say over guards: `decided` is the threshold that the reviewers have reached, which counts once.
pub async fn drive(
    task: &Task,
    workflow: &Workflow,
    (mut step, mut entry): (usize, Entry),
    mut decided: Option<String>,
) -> Result<Vec<Value>, Stopped> {
    let mut visits = Vec::new();
    loop {
        let mut turn = None;
        if entry.should_prompt {
            let text = workflow.steps()[step].prompt();
            turn = Some(
                task.prompt(if text.is_empty() { "Go on with the task." } else { text }).await?,
            );
        }
        let is_due =
            entry.held.is_none() && (turn.is_some() || entry.has_prompted || decided.is_some());
        visits.push(visit(workflow.steps()[step].name(), entry, turn));
        let decided = decided.take();
        let holds = |guard: MoveGuard<'_>| match guard {
            MoveGuard::Quorum { threshold, .. } => decided.as_deref() == Some(threshold),
            _ => false,
        };
        if !is_due || visits.len() == MOST_STEPS {
            break;
        }
        let Some(next) = workflow.next_step(step, "on_turn_complete", holds)? else { break };
        (step, entry) = (next.step, task.enter(workflow, next.step, next.via).await?);
    }
    Ok(visits)
}

pub fn visit(step: &str, entry: Entry, turn: Option<Turn>) -> Value {
    json!({
        "step": step,
        "session": entry.session,
        "arrival": entry.arrival,
        "runs_with": entry.runs_with(),
        "warning": entry.warning.map(|warning| warning.message),
        "turn": turn,
    })
}
