//! The command line on the hardest known shapes within the limits, in 1 GiB of address space.
//!
//!     worst PATH-OF-kandev-workflow

use std::error::Error;
use std::io::Write;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use fastrand::Rng;
use kandev_benches::Table;
use serde_json::{Value, json};

const STEPS: usize = 10_000;
const COMMANDS: [&str; 5] =
    ["check", "explain", "diff", "check --moves any", "explain --moves any"];

/// Gives a step's rules and the positions that it moves to.
type Shape = fn(&mut Rng, usize) -> (Vec<Value>, Vec<usize>);

const SHAPES: [(&str, Shape); 7] = [
    ("one cycle", |_, at| (Vec::from_iter((at == 0).then(|| set("codex", [0]))), next(at))),
    ("one cycle, 256 families", |_, at| {
        let families = (0..256).filter(|_| at == 0);
        (families.map(|family| set(&format!("f{family}"), [0])).collect(), next(at))
    }),
    ("5,000 options reach 5,000 steps", |_, at| {
        (Vec::from_iter((at < STEPS / 2).then(|| set("codex", [at]))), next(at))
    }),
    ("250,000 random moves", |rng, at| {
        let moves = (0..25).map(|_| rng.usize(..STEPS)).collect();
        (Vec::from_iter((at % 3 == 0).then(|| set("codex", [at]))), moves)
    }),
    ("900,000 different options", |_, at| {
        (Vec::from_iter((at % 2 == 1).then(|| set("codex", at * 90..at * 90 + 180))), next(at))
    }),
    ("500,000 options, each set twice", |rng, at| {
        // Step 0 alone leads to step 1, which therefore never has enough sources to stop the search.
        let moves = if at == 0 { vec![1] } else { (0..3).map(|_| rng.usize(2..STEPS)).collect() };
        let prime = 499_979;
        let options =
            (at * 100..at * 100 + 100).map(|n| if n < prime { n } else { n * 7919 % prime });
        (Vec::from_iter((at % 100 != 1).then(|| set("codex", options))), moves)
    }),
    ("1,250,000 values, restores and jumps", |rng, at| {
        let rules = match at % 4 {
            0 => vec![json!({"agent_name": "codex", "operation": "restore_original"})],
            2 => Vec::new(),
            _ => vec![set("codex", rng.choose_multiple(0..2700, 250))],
        };
        (rules, [next(at), vec![rng.usize(..STEPS)]].concat())
    }),
];

/// Gives a step's keys that choose its session. Each step moves to the next, and to a random one.
type Routing = fn(usize) -> Value;

const ROUTINGS: [(&str, Routing); 3] = [
    ("10,000 distinct pins", pin),
    ("a target on every step", |at| match at {
        0 => pin(at),
        _ if at % 2 == 0 => json!({"session_target": {"kind": "initial"}}),
        _ => json!({"session_target": {"kind": "step", "step_position": 0}}),
    }),
    ("5,000 pins, each with a target", |at| match at.checked_sub(STEPS / 2) {
        None => pin(at),
        Some(source) => json!({"session_target": {"kind": "step", "step_position": source}}),
    }),
];

fn pin(at: usize) -> Value {
    let policy = if at % 7 == 6 { "complete" } else { "park" };
    json!({"agent_profile": {"agent_name": "Codex", "model": format!("m{at}")}, "profile_session_end_policy": policy})
}

fn next(at: usize) -> Vec<usize> {
    vec![(at + 1) % STEPS]
}

fn set(agent_name: &str, options: impl IntoIterator<Item = usize>) -> Value {
    let options: Value = options.into_iter().map(|id| (format!("{id:x}"), "v")).collect();
    json!({"agent_name": agent_name, "operation": "set", "config_options": options})
}

fn export(shape: Shape, routing: Option<Routing>) -> String {
    let mut rng = Rng::with_seed(1);
    let step = |at: usize| {
        let (rules, moves) = shape(&mut rng, at);
        let to = |position| json!({"type": "move_to_step", "config": {"step_position": position}});
        let mut events = json!({"on_turn_complete": moves.into_iter().map(to).collect::<Value>()});
        if !rules.is_empty() {
            events["on_enter"] = json!([{"type": "configure_session", "config": {"rules": rules}}]);
        }
        let mut step = routing.map_or(json!({}), |routing| routing(at));
        (step["name"], step["position"], step["events"]) =
            (json!(format!("s{at}")), json!(at), events);
        routing.inspect(|_| step["complete_task_on_enter"] = json!(false));
        step
    };
    let workflow = json!({"name": "Worst", "steps": (0..STEPS).map(step).collect::<Value>()});
    json!({"version": if routing.is_some() { 2 } else { 1 }, "type": "kandev_workflow", "workflows": [workflow]}).to_string()
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let program = std::env::args().nth(1).ok_or("usage: worst PATH-OF-kandev-workflow")?;
    let (mut table, changed) = (Table::default(), format!("{program}-worst.json"));
    let mut time = |name: &str, command: &str, document: &str| -> Result<(), Box<dyn Error>> {
        // `diff` compares the document with one that differs in its first value.
        std::fs::write(
            &changed,
            document.replacen(r#""v""#, r#""w""#, 1).replacen(r#""m0""#, r#""n0""#, 1),
        )?;
        let start = Instant::now();
        let mut child = Command::new("bash")
            .args(["-c", r#"ulimit -v 1048576 && exec "$0" $1 "${@:2}" -"#, &program, command])
            .args((command == "diff").then_some(&changed))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        child.stdin.take().ok_or("no pipe")?.write_all(document.as_bytes())?;
        // A command that fails, as for lack of memory, misses its target.
        let time =
            if child.wait()?.success() { start.elapsed().as_secs_f64() } else { f64::INFINITY };
        table.ratio(&format!("{command}, {name}: s"), time, Some(10.0));
        Ok(())
    };
    for (name, shape) in SHAPES {
        let document = export(shape, None);
        COMMANDS.into_iter().try_for_each(|command| time(name, command, &document))?;
    }
    for (name, routing) in ROUTINGS {
        let moves: Shape = |rng, at| (Vec::new(), [next(at), vec![rng.usize(..STEPS)]].concat());
        let document = export(moves, Some(routing));
        COMMANDS
            .into_iter()
            .chain(["migrate"])
            .try_for_each(|command| time(name, command, &document))?;
    }
    std::fs::remove_file(&changed)?;
    Ok(table.finish())
}
