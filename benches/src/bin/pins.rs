//! `check` on boards full of pins, against the same without its `split-conversation` note.

use std::error::Error;
use std::process::ExitCode;

use kandev_benches::{Table, medians, task};
use kandev_lint::Checker;
use kandev_rules::Document;
use serde_json::{Value, json};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut table = Table::default();
    // Only small boards get the note, which proves a migration for them.
    for (boards, steps, agents, models) in
        [(25, 40, 1, 3), (25, 40, 2, 6), (25, 40, 4, 40), (1, 6, 1, 3), (1, 16, 2, 6)]
    {
        let step = |at: usize| {
            let agent = ["Codex", "Claude", "Gemini", "OpenCode"][at % agents];
            json!({"name": format!("Step {at}"), "position": at, "events": {"on_enter": [{"type": "auto_start_agent"}], "on_turn_complete": [{"type": "move_to_next"}]},
                "agent_profile": {"agent_name": agent, "model": format!("model-{}", at % models)}})
        };
        let board = |at| json!({"name": format!("Board {at}"), "steps": Value::from_iter((0..steps).map(step))});
        let export = json!({"version": 1, "type": "kandev_workflow", "workflows": Value::from_iter((0..boards).map(board))});
        let text = export.to_string();
        let checkers =
            [Checker::default(), Checker::default().allowing("split-conversation".parse()?)];
        let times =
            medians(checkers.iter().map(|checker| task(|| checker.check(&Document::read(&text)))));
        let name = format!(
            "{boards} × {steps} pins, {models} profiles, {:.1} ms / no note",
            times[0] * 1e3
        );
        table.ratio(&name, times[0] / times[1], (boards > 1).then_some(3.0));
    }
    Ok(table.finish())
}
