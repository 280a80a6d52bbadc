//! One entry, by itself and over ACP, against bare calls to a scripted agent on stdio.

use std::collections::BTreeMap;
use std::error::Error;
use std::process::{Command, ExitCode};
use std::{env, io};

use kandev_acp_model::{Capabilities, Catalogue, Field};
use kandev_benches::{Table, medians, set_step, task};
use kandev_host::acp::{AgentProcess, Timeouts};
use kandev_session::{Agent, AgentError, Session, Start};
use kandev_testkit::{MemoryStore, SimulatedAgent};

/// Answers at once, so that only the engine is timed.
struct Settled(Capabilities);

impl Agent for Settled {
    async fn capabilities(&self) -> Result<Option<Capabilities>, AgentError> {
        Ok(Some(self.0.clone()))
    }

    async fn set(&self, _: &Field, _: &str) -> Result<Option<Capabilities>, AgentError> {
        self.capabilities().await
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let lists: BTreeMap<String, Capabilities> =
        serde_json::from_str(include_str!("../../../examples/capabilities.json"))?;
    let list = lists["codex-acp"].clone();
    if env::args().nth(1).as_deref() == Some("agent") {
        SimulatedAgent::new(list).serve(io::stdin().lock(), io::stdout())?;
        return Ok(ExitCode::SUCCESS);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let mut command = Command::new(env::current_exe()?);
    command.arg("agent");
    let process = runtime.block_on(AgentProcess::launch(command, Timeouts::default()))?;
    let remote = runtime.block_on(process.new_session(&env::current_dir()?))?;

    let (store, agent, step) = (MemoryStore::new(), Settled(list), set_step("gpt-6.2-sol", "low")?);
    store.create_session("task", "session", "codex-acp");
    let session = Session::new(&store, Catalogue::builtin(), "task", "session");
    assert_eq!(runtime.block_on(session.initialize(&agent, Start::First, None)).warning, None);
    let (remote_store, effort) = (MemoryStore::new(), Field::option("reasoning_effort"));
    remote_store.create_session("task", "session", "codex-acp");
    let over_acp = Session::new(&remote_store, Catalogue::builtin(), "task", "session");
    let two_calls =
        async || (remote.set(&Field::Model, "gpt-6.2-sol").await, remote.set(&effort, "low").await);
    let times = medians([
        task(|| assert!(runtime.block_on(remote.set(&Field::Model, "gpt-6-luna")).is_ok())),
        task(|| assert_eq!(runtime.block_on(session.enter_step(&agent, &step)).warning, None)),
        task(|| assert!(matches!(runtime.block_on(two_calls()), (Ok(Some(_)), Ok(Some(_)))))),
        task(|| assert_eq!(runtime.block_on(over_acp.enter_step(&remote, &step)).warning, None)),
    ]);

    let mut table = Table::default();
    println!(
        "one round trip = {:.1} µs, one entry of two fields = {:.1} µs",
        times[0] * 1e6,
        times[1] * 1e6
    );
    table.ratio("entry with the memory store / round trip", times[1] / times[0], Some(0.1));
    table.ratio("rule of two fields over ACP / its two calls", times[3] / times[2], Some(1.3));
    Ok(table.finish())
}
