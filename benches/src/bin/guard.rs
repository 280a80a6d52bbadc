//! A turn through the guard against a pipe through `cat`, its memory, and a prompt against its bare look-ups.
//!
//!     guard PATH-OF-kandev-workflow
//!
//! With `agent` for its argument, this program is the agent. The memory is read from Linux's `/proc`.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitCode, Stdio};
use std::time::Duration;

use kandev_benches::{Table, medians, task};
use serde_json::{Value, json};

type Outcome<T> = Result<T, Box<dyn Error>>;

const UPDATES: usize = 100_000;
/// The look-ups of a prompt that needs no correction.
const LOOK_UPS: [&str; 3] = ["/tasks/task", "/workflow/steps/review", "/workflows/board"];
/// What the mock takes for a request. The released Kandev took at least 4 ms to tell a task's step.
const LATENCY: Duration = Duration::from_millis(1);
const POLICY: &str = "[[require]]\nsteps = ['Review']\nmodels = ['sol']\n";

/// Starts on `luna`. Each prompt says how many updates it wants, and how many of them in one write.
fn be_agent() -> Outcome<()> {
    let content = json!({"type": "text", "text": "A few words of the answer. "});
    let params = json!({"sessionId": "one", "update": {"sessionUpdate": "agent_message_chunk", "content": content}});
    let update =
        format!("{}\n", json!({"jsonrpc": "2.0", "method": "session/update", "params": params}));
    let (mut output, mut model) = (io::stdout().lock(), json!("luna"));
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let params = &request["params"];
        let result = if let Some((updates, batch)) =
            params["updates"].as_u64().zip(params["batch"].as_u64())
        {
            let bytes = update.repeat(batch.try_into()?);
            for _ in 0..updates / batch {
                output.write_all(bytes.as_bytes())?;
            }
            json!({"stopReason": "end_turn", "model": model})
        } else {
            model = params.get("value").cloned().unwrap_or(model);
            let choices = ["sol", "luna"].map(|value| json!({"value": value, "name": value}));
            let option = json!({"id": "model", "name": "Model", "type": "select", "currentValue": model, "options": choices});
            json!({"sessionId": "one", "configOptions": [option]})
        };
        output.write_all(
            format!("{}\n", json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
                .as_bytes(),
        )?;
    }
    Ok(())
}

/// Serves a task in a step whose rule sets `sol`, and gives the address.
fn start_kandev(latency: Duration) -> Outcome<String> {
    let server = tiny_http::Server::http("127.0.0.1:0").map_err(|error| error.to_string())?;
    let address = format!("http://{}", server.server_addr());
    let rule = json!({"agent_name": "codex", "operation": "set", "model": "sol"});
    let events = json!({"on_enter": [{"type": "configure_session", "config": {"rules": [rule]}}]});
    let step = json!({"id": "review", "name": "Review", "position": 0, "events": events});
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let body = match request.url().trim_start_matches("/api/v1") {
                "/tasks/task" => {
                    json!({"id": "task", "workflow_id": "board", "workflow_step_id": "review"})
                }
                "/workflow/steps/review" => json!({"step": step}),
                "/workflows/board" => json!({"id": "board", "name": "Board"}),
                "/task-sessions/session" => {
                    json!({"session": {"id": "session", "metadata": {"origin": "task_initial"}}})
                }
                "/agents" => {
                    json!({"agents": [{"name": "codex-acp", "profiles": [{"id": "profile", "name": "Profile"}]}]})
                }
                "/sessions/session/workflow/history" => json!({"history": []}),
                _ => Value::Null,
            };
            std::thread::sleep(latency);
            let _ = request.respond(tiny_http::Response::from_string(body.to_string()));
        }
    });
    Ok(address)
}

/// A client with an open session. It parses nothing but replies.
struct Client {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    /// What each turn must run on.
    model: &'static str,
    _home: tempfile::TempDir,
}

impl Client {
    fn through_cat() -> Outcome<Self> {
        let mut command = Command::new("sh");
        command.args(["-c", r#""$0" "$1" | cat"#]);
        Self::start(command, "luna")
    }

    /// Without a Kandev, there is no task.
    fn through_guard(binary: &Path, kandev: Option<&str>) -> Outcome<Self> {
        let mut command = Command::new(binary);
        command.arg("guard").env_clear();
        if let Some(address) = kandev {
            command.args(["--server", address]).envs([
                ("KANDEV_TASK_ID", "task"),
                ("KANDEV_SESSION_ID", "session"),
                ("KANDEV_AGENT_PROFILE_ID", "profile"),
            ]);
        }
        command.arg("--");
        Self::start(command, if kandev.is_some() { "sol" } else { "luna" })
    }

    fn start(mut command: Command, model: &'static str) -> Outcome<Self> {
        let home = tempfile::tempdir()?;
        std::fs::write(home.path().join("kandev-workflow.toml"), POLICY)?;
        command.arg(std::env::current_exe()?).arg("agent").env("KANDEV_HOME_DIR", home.path());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = process.stdin.take().zip(process.stdout.take()).ok_or("no pipes")?;
        let output = BufReader::with_capacity(64 << 10, output);
        let mut client = Self { process, input, output, model, _home: home };
        client.call("session/new", json!({}))?;
        // The first prompt needs a correction, which the guard announces again a moment later. The second prompt
        // reads that line, so that no timed turn counts it.
        let prompt = json!({"sessionId": "one", "updates": 0, "batch": 1});
        client.call("session/prompt", prompt.clone())?;
        std::thread::sleep(Duration::from_secs(1));
        client.call("session/prompt", prompt)?;
        Ok(client)
    }

    /// Gives the reply, and how many lines came before it.
    fn call(&mut self, method: &str, params: Value) -> Outcome<(Value, usize)> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.input.write_all(format!("{request}\n").as_bytes())?;
        let (mut line, mut count) = (Vec::new(), 0);
        while self.output.read_until(b'\n', &mut line)? > 0 {
            // A reply's `id` is its first or second key, whether or not the keys are sorted.
            if line.starts_with(br#"{"id""#)
                || line.starts_with(br#"{"jsonrpc":"2.0","id""#)
                || line.starts_with(br#"{"error""#)
            {
                return Ok((serde_json::from_slice(&line)?, count));
            }
            line.clear();
            count += 1;
        }
        Err("the agent has ended".into())
    }

    /// A turn that is held or cut short is quick too, and must not count.
    fn turn(&mut self, updates: usize, batch: usize) {
        let turn = self.call(
            "session/prompt",
            json!({"sessionId": "one", "updates": updates, "batch": batch}),
        );
        let is_whole = |(reply, count): &(Value, usize)| {
            reply["result"]["model"] == self.model && *count == updates
        };
        assert!(turn.as_ref().is_ok_and(is_whole), "{turn:?}");
    }

    fn peak_megabytes(&self) -> Outcome<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
    }
}

fn look_up(agent: &ureq::Agent, kandev: &str) -> Result<(), ureq::Error> {
    for path in LOOK_UPS {
        agent.get(format!("{kandev}/api/v1{path}")).call()?.body_mut().read_to_vec()?;
    }
    Ok(())
}

fn main() -> Outcome<ExitCode> {
    let argument = std::env::args().nth(1).ok_or("usage: guard PATH-OF-kandev-workflow")?;
    if argument == "agent" {
        return be_agent().map(|()| ExitCode::SUCCESS);
    }
    let (binary, kandev, mut table) =
        (Path::new(&argument), start_kandev(LATENCY)?, Table::default());
    let cases = [("no task", None), ("a task", Some(kandev.as_str()))];

    for batch in [1, 1000] {
        let mut clients = vec![Client::through_cat()?];
        for (_, kandev) in cases {
            clients.push(Client::through_guard(binary, kandev)?);
        }
        let times =
            medians(clients.iter_mut().map(|client| task(move || client.turn(UPDATES, batch))));
        println!(
            "{UPDATES} updates, {batch} in each write; through cat they take {:.1} ms",
            times[0] * 1e3
        );
        for ((name, _), time) in cases.iter().zip(&times[1..]) {
            table.ratio(&format!("guard with {name} / cat"), time / times[0], Some(3.0));
        }
    }

    println!("peak memory");
    for (name, kandev) in cases {
        let mut client = Client::through_guard(binary, kandev)?;
        client.turn(UPDATES, 1000);
        let first = client.peak_megabytes()?;
        client.turn(10 * UPDATES, 1000);
        let second = client.peak_megabytes()?;
        table.ratio(&format!("with {name}, MB"), second, Some(20.0));
        table.ratio(
            &format!("with {name}, ten times the stream / once"),
            second / first,
            Some(1.05),
        );
    }

    // With a mock that answers at once, the ratio is mostly the prompt's way to the agent and back.
    for (latency, target) in [(LATENCY, Some(1.5)), (Duration::ZERO, None)] {
        let kandev = start_kandev(latency)?;
        let mut client = Client::through_guard(binary, Some(&kandev))?;
        let agent = ureq::Agent::config_builder().proxy(None).build().into();
        let times = medians([
            task(|| assert!(look_up(&agent, &kandev).is_ok())),
            task(|| client.turn(0, 1)),
        ]);
        println!("Kandev answers after {latency:?}; three look-ups take {:.2} ms", times[0] * 1e3);
        table.ratio(
            "a prompt that needs no correction / its look-ups",
            times[1] / times[0],
            target,
        );
    }
    Ok(table.finish())
}
