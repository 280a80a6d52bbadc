//! The engine's entry, by itself and over ACP, against bare calls to a scripted agent on stdio.

use std::collections::BTreeMap;
use std::error::Error;
use std::process::{Command, ExitCode};
use std::{env, io};

use kandev_acp_model::{Capabilities, Field};
use kandev_benches::{Table, entries, medians, task};
use kandev_host::acp::{AcpAgents, AgentProcess, Timeouts};
use kandev_session::Agent;
use kandev_testkit::{MemoryStore, SimulatedAgent, SimulatedAgents};
use kandev_workflow::{Engine, Policy};

/// Where the system runs an agent's process changes its round trip by a tenth, so each is launched several times.
const LAUNCHES: usize = 9;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let lists: BTreeMap<String, Capabilities> =
        serde_json::from_str(include_str!("../../../examples/capabilities.json"))?;
    let list = &lists["codex-acp"];
    if env::args().nth(1).as_deref() == Some("agent") {
        SimulatedAgent::new(list.clone()).serve(io::stdin().lock(), io::stdout())?;
        return Ok(ExitCode::SUCCESS);
    }
    let launches: Vec<Times> =
        (0..LAUNCHES).map(|_| measure(list.clone())).collect::<Result<_, _>>()?;
    let median = |figure: fn(&Times) -> f64| {
        let mut figures = Vec::from_iter(launches.iter().map(figure));
        figures.sort_by(f64::total_cmp);
        figures[LAUNCHES / 2]
    };

    println!(
        "a round trip = {:.1} µs, an entry of two fields = {:.1} µs",
        median(|times| times.round_trip) * 1e6,
        median(|times| times.simulated) * 1e6
    );
    let mut table = Table::default();
    table.ratio(
        "entry with the memory store / round trip",
        median(|times| times.simulated / times.round_trip),
        Some(0.1),
    );
    table.ratio(
        "entry over ACP / its two calls",
        median(|times| times.over_acp / times.two_calls),
        Some(1.3),
    );
    table.ratio(
        "with `enforce`, entry over ACP / without",
        median(|times| times.enforced_over_acp / times.over_acp),
        Some(1.1),
    );
    table.ratio(
        "the same with an agent that takes no time",
        median(|times| times.enforced_simulated / times.simulated),
        None,
    );
    Ok(table.finish())
}

/// In seconds: the bare calls, and then an entry on each kind of agent, without and with a policy.
struct Times {
    round_trip: f64,
    two_calls: f64,
    simulated: f64,
    over_acp: f64,
    enforced_simulated: f64,
    enforced_over_acp: f64,
}

/// Launches agents that offer `list`, and times them.
fn measure(list: Capabilities) -> Result<Times, Box<dyn Error>> {
    let program = env::current_exe()?;
    let command = move || {
        let mut command = Command::new(&program);
        command.arg("agent");
        command
    };
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let process = runtime.block_on(AgentProcess::launch(command(), Timeouts::default()))?;
    let (remote, effort) = (
        runtime.block_on(process.new_session(&env::current_dir()?))?,
        Field::option("reasoning_effort"),
    );
    let two_calls =
        async || (remote.set(&Field::Model, "gpt-6.2-sol").await, remote.set(&effort, "low").await);

    let simulated = SimulatedAgents::new(move |_| Ok(SimulatedAgent::new(list.clone())));
    let over_acp = AcpAgents::new().with_command("codex", move |_| command());
    let policy: Policy =
        serde_json::from_str(r#"{"require": [{"models": ["gpt-*"], "enforce": true}]}"#)?;
    let simulated = || Engine::new(MemoryStore::new(), simulated.clone());
    let over_acp = || Engine::new(MemoryStore::new(), over_acp.clone());
    // What ran just before changes how soon a process wakes, so the calls over stdio come together.
    let times = medians([
        entries(&runtime, simulated().task("task"))?,
        entries(&runtime, simulated().with_policy(policy.clone(), "").task("task"))?,
        task(|| assert!(runtime.block_on(remote.set(&Field::Model, "gpt-6-luna")).is_ok())),
        task(|| assert!(matches!(runtime.block_on(two_calls()), (Ok(Some(_)), Ok(Some(_)))))),
        entries(&runtime, over_acp().task("task"))?,
        entries(&runtime, over_acp().with_policy(policy, "").task("task"))?,
    ]);
    Ok(Times {
        simulated: times[0],
        enforced_simulated: times[1],
        round_trip: times[2],
        two_calls: times[3],
        over_acp: times[4],
        enforced_over_acp: times[5],
    })
}
