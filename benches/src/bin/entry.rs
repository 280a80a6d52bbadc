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

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let lists: BTreeMap<String, Capabilities> =
        serde_json::from_str(include_str!("../../../examples/capabilities.json"))?;
    let (list, program) = (lists["codex-acp"].clone(), env::current_exe()?);
    if env::args().nth(1).as_deref() == Some("agent") {
        SimulatedAgent::new(list).serve(io::stdin().lock(), io::stdout())?;
        return Ok(ExitCode::SUCCESS);
    }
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
    let times = medians([
        task(|| assert!(runtime.block_on(remote.set(&Field::Model, "gpt-6-luna")).is_ok())),
        entries(&runtime, Engine::new(MemoryStore::new(), simulated.clone()).task("task"))?,
        task(|| assert!(matches!(runtime.block_on(two_calls()), (Ok(Some(_)), Ok(Some(_)))))),
        entries(&runtime, Engine::new(MemoryStore::new(), over_acp.clone()).task("task"))?,
        entries(
            &runtime,
            Engine::new(MemoryStore::new(), simulated).with_policy(policy.clone(), "").task("task"),
        )?,
        entries(
            &runtime,
            Engine::new(MemoryStore::new(), over_acp).with_policy(policy, "").task("task"),
        )?,
    ]);

    let mut table = Table::default();
    println!(
        "a round trip = {:.1} µs, an entry of two fields = {:.1} µs",
        times[0] * 1e6,
        times[1] * 1e6
    );
    table.ratio("entry with the memory store / round trip", times[1] / times[0], Some(0.1));
    table.ratio("entry over ACP / its two calls", times[3] / times[2], Some(1.3));
    table.ratio("with `enforce`, entry over ACP / without", times[5] / times[3], Some(1.1));
    table.ratio("the same with an agent that takes no time", times[4] / times[1], None);
    Ok(table.finish())
}
