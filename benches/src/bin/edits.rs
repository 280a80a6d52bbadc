//! How `migrate` and `diff` grow with a board of pins.

use std::error::Error;
use std::process::ExitCode;

use kandev_benches::{Table, medians, task};
use kandev_lint::Checker;
use kandev_rules::Document;
use serde_json::{Value, json};

/// Each step prompts, pins one of three models and moves on. Every fourth can go back.
fn board(steps: usize) -> String {
    let step = |at: usize| {
        let back = (at % 4 == 3)
            .then(|| json!({"type": "move_to_step", "config": {"step_position": at - 2}}));
        let moves = Value::from_iter([json!({"type": "move_to_next"})].into_iter().chain(back));
        json!({"name": format!("Step {at}"), "position": at, "agent_profile": {"agent_name": "Codex", "model": format!("model-{}", at % 3)},
            "events": {"on_enter": [{"type": "auto_start_agent"}], "on_turn_complete": moves}})
    };
    json!({"version": 1, "type": "kandev_workflow", "workflows": [{"name": "Board", "steps": Value::from_iter((0..steps).map(step))}]}).to_string()
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (checker, texts, mut table) = (Checker::default(), [20, 200].map(board), Table::default());
    let mut versions: Vec<[Document; 2]> = Vec::new();
    for text in &texts {
        let migrated = checker.migrate(text, None)?;
        if migrated.workflows[0].conversations_after != 1 {
            return Err("`migrate` has given up, so its time says nothing".into());
        }
        versions.push([text.parse()?, migrated.document.replace("model-1", "other").parse()?]);
    }
    let times = medians(texts.iter().map(|text| task(|| checker.migrate(text, None))));
    table.ratio("migrate, 200 steps / 20", times[1] / times[0], Some(15.0));
    let times = medians(
        versions.iter().map(|[old, new]| task(|| checker.diff(old.workflows(), new.workflows()))),
    );
    table.ratio("diff, 200 steps / 20", times[1] / times[0], Some(15.0));
    Ok(table.finish())
}
