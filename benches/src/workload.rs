//! A seeded workflow of any size.

use fastrand::Rng;
use kandev_rules::{Document, Invalid};
use serde_json::{Value, json};

/// The numbers of steps that are measured.
pub const SIZES: [usize; 4] = [10, 100, 1_000, 10_000];

/// The families that the workload's rules name.
pub const FAMILIES: [&str; 6] =
    ["codex-acp", "claude-acp", "gemini", "opencode-acp", "copilot-acp", "grok-acp"];

/// An export in which each step moves to the next, a quarter also go back and a tenth jump ahead, by
/// up to eight. A step has a rule for a family three times in ten.
pub fn workflow(steps: usize, seed: u64) -> Value {
    let mut random = Rng::with_seed(seed);
    let steps: Value = (0..steps).map(|position| step(&mut random, position, steps - 1)).collect();
    json!({"version": 1, "type": "kandev_workflow", "workflows": [{"name": "Workload", "steps": steps}]})
}

/// Two steps that set Codex's model and effort to other values.
pub fn two_models() -> Result<Document, Invalid> {
    Document::read_value(&json!([
        setting(0, "gpt-6-luna", "medium"),
        setting(1, "gpt-6.2-sol", "low")
    ]))
    .into_valid()
}

fn setting(position: usize, model: &str, effort: &str) -> Value {
    let rule = json!({"agent_name": "codex", "operation": "set", "model": model, "config_options": {"reasoning_effort": effort}});
    let action = json!({"type": "configure_session", "config": {"rules": [rule]}});
    json!({"id": model, "name": "Implement", "position": position, "events": {"on_enter": [action, {"type": "auto_start_agent"}]}})
}

fn step(random: &mut Rng, position: usize, last: usize) -> Value {
    let mut rules = Vec::new();
    for family in FAMILIES {
        if random.f64() < 0.3 {
            rules.push(rule(random, family));
        }
    }
    let configure = (!rules.is_empty())
        .then(|| json!({"type": "configure_session", "config": {"rules": rules}}));
    let on_enter: Value =
        configure.into_iter().chain([json!({"type": "auto_start_agent"})]).collect();
    let mut events = json!({"on_enter": on_enter});
    if position < last {
        let jump = (random.f64() < 0.1).then(|| {
            let guard = json!({"wait_for_quorum": {"role": "reviewer", "threshold": "all_approve"}});
            json!({"type": "move_to_step", "config": {"step_position": last.min(position + random.usize(2..=8)), "if": guard}})
        });
        events["on_turn_complete"] =
            jump.into_iter().chain([json!({"type": "move_to_next"})]).collect();
    }
    if position > 0 && random.f64() < 0.25 {
        let back = position.saturating_sub(random.usize(1..=8));
        events["on_turn_start"] =
            json!([{"type": "move_to_step", "config": {"step_position": back}}]);
    }
    json!({"name": format!("Step {position}"), "position": position, "color": "bg-blue-500",
        "is_start_step": position == 0, "allow_manual_move": true, "events": events})
}

fn rule(random: &mut Rng, family: &str) -> Value {
    let roll = random.usize(..6);
    let operation = ["set", "set", "set", "keep", "restore_original", "restore_original"][roll];
    let mut rule = json!({"agent_name": family, "operation": operation});
    if matches!(roll, 0 | 1) {
        rule["model"] = json!(format!("model-{}", random.usize(..5)));
    }
    if matches!(roll, 1 | 2) {
        rule["config_options"] = json!({"effort": (["low", "medium", "high"][random.usize(..3)])});
    }
    rule
}
