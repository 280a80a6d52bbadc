//! The whole command on boards with six profiles and a requirement, against the same binary's `--version`.
//!
//!     answer PATH-OF-kandev-workflow

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use kandev_benches::{Table, medians, task};
use serde_json::{Value, json};

/// The number of steps, and the most that `check` and `explain` may take, in times `--version`.
const TARGETS: [(usize, f64); 2] = [(20, 5.0), (200, 100.0)];
const MOST_MEGABYTES: f64 = 200.0;
/// The limits on memory that are tried, in megabytes.
const LIMITS: [u32; 8] = [6, 12, 25, 50, 100, 200, 400, 800];

/// Each command's name, its arguments, and whether it has a target.
const COMMANDS: [(&str, &str, bool); 6] = [
    ("check", "check board.json --config models.toml", true),
    ("check, JSON", "check board.json --config models.toml --format json", true),
    ("explain", "explain board.json --config models.toml", true),
    ("explain, JSON", "explain board.json --config models.toml --format json", true),
    ("check with `sees`", "check board.json --config sees.toml", false),
    ("diff", "diff board.json changed.json --config models.toml", false),
];

const REQUIREMENT: &str = "[[require]]\nsteps = ['Review*']\nmodels = ['model-0', 'model-1']\n";

fn profile(number: usize) -> Value {
    json!({"agent_name": (["Codex", "Claude"][number % 2]), "model": format!("model-{number}")})
}

/// Every step prompts. Of each ten, three pin a profile, five set a model and an effort, and two have no rule.
fn board(steps: usize, has_default: bool) -> Value {
    // The default is one of the six profiles.
    let pinned = if has_default { 1..6 } else { 0..6 };
    let mut pins = pinned.cycle().map(profile);
    let mut all = Vec::new();
    for position in 0..steps {
        let name = if position % 10 == 9 { "Review" } else { "Step" };
        let mut step = json!({"name": format!("{name} {position}"), "position": position});
        let mut on_enter = vec![json!({"type": "auto_start_agent"})];
        match position % 10 {
            2 | 5 | 7 => step["agent_profile"] = json!(pins.next()),
            4 | 8 => {}
            _ => {
                let model = if name == "Review" { 0 } else { position % 4 };
                let rule = json!({"agent_name": "codex", "operation": "set", "model": format!("model-{model}"),
                    "config_options": {"effort": (["low", "medium", "high"][position % 3])}});
                on_enter
                    .insert(0, json!({"type": "configure_session", "config": {"rules": [rule]}}));
            }
        }
        step["events"] = json!({"on_enter": on_enter});
        if position + 1 < steps {
            step["events"]["on_turn_complete"] = json!([{"type": "move_to_next"}]);
        }
        all.push(step);
    }
    let mut workflow = json!({"name": "Board", "steps": all});
    if has_default {
        workflow["agent_profile"] = profile(0);
    }
    json!({"version": 1, "type": "kandev_workflow", "workflows": [workflow]})
}

/// The binary, and the folder that holds its input.
struct Program {
    path: PathBuf,
    folder: PathBuf,
}

impl Program {
    fn write_input(&self, steps: usize, has_default: bool) -> std::io::Result<()> {
        let text = board(steps, has_default).to_string();
        let write = |name: &str, text: &str| fs::write(self.folder.join(name), text);
        write("board.json", &text)?;
        write("changed.json", &text.replacen("model-3", "model-9", 1))?;
        write("models.toml", REQUIREMENT)?;
        write("sees.toml", &format!("{REQUIREMENT}sees = ['Step 0']\n"))
    }

    /// Whether the command ended with a verdict. A board may well break the requirement.
    fn run(&self, mut command: Command, arguments: &str) -> bool {
        command.args(arguments.split(' ')).current_dir(&self.folder);
        let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status();
        status.is_ok_and(|status| matches!(status.code(), Some(0 | 1)))
    }

    /// The lowest of the limits on its data segment under which the command ends with a verdict.
    fn megabytes(&self, arguments: &str) -> f64 {
        for limit in LIMITS {
            let mut limited = Command::new("bash");
            let script =
                format!(r#"ulimit -c 0 -d {} && exec "$0" "$@""#, limit * 1_000_000 / 1024);
            limited.arg("-c").arg(script).arg(&self.path);
            if self.run(limited, arguments) {
                return limit.into();
            }
        }
        f64::INFINITY
    }

    /// A search that is refused is quick too, and must not count as an answer.
    fn ensure_exact(&self) -> Result<(), Box<dyn Error>> {
        let mut explain = Command::new(&self.path);
        explain.args(["explain", "board.json", "--config", "models.toml", "--format", "json"]);
        let answer: Value =
            serde_json::from_slice(&explain.current_dir(&self.folder).output()?.stdout)?;
        let steps = answer["steps"].as_array().ok_or("`explain` gave no steps")?;
        if steps.is_empty() || steps.iter().any(|step| step["is_exact"] != true) {
            return Err("an answer is not exact".into());
        }
        Ok(())
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: answer PATH-OF-kandev-workflow")?;
    let path = Path::new(&path).canonicalize()?;
    let program = Program { folder: path.with_file_name("answer-input"), path };
    fs::create_dir_all(&program.folder)?;
    let mut table = Table::default();
    for (steps, target) in TARGETS {
        for has_default in [true, false] {
            program.write_input(steps, has_default)?;
            program.ensure_exact()?;
            let lines = ["--version"].into_iter().chain(COMMANDS.map(|(_, line, _)| line));
            let program = &program;
            let times = medians(lines.map(|line| {
                task(move || assert!(program.run(Command::new(&program.path), line), "{line}"))
            }));
            let default = if has_default { "a" } else { "no" };
            println!("{steps} steps, {default} default; --version takes {:.2} ms", times[0] * 1e3);
            for ((name, line, has_target), time) in COMMANDS.into_iter().zip(&times[1..]) {
                let ratio = time / times[0];
                table.ratio(&format!("{name} / --version"), ratio, has_target.then_some(target));
                let most = has_target.then_some(MOST_MEGABYTES);
                table.ratio(&format!("{name}: runs within, MB"), program.megabytes(line), most);
            }
        }
    }
    fs::remove_dir_all(&program.folder)?;
    Ok(table.finish())
}
