//! Failed calls, racing processes and kills.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

use kandev_acp_model::{Catalogue, Configuration, Field};

use kandev_rules::Step;
use kandev_session::{AgentError, SNAPSHOT_KEY, Session, Start, TaskStore};
use kandev_testkit::{FaultyStore, Habit, Moment, SimulatedAgent, strategy};
use serde_json::{Value, json};

use crate::common::setting;
use crate::{Fixture, block_on, rerun};

/// Holds `ADDRESS\nNAME` in a copy of a test that another has started as a writer.
const WRITER: &str = "KANDEV_TEST_WRITER";

pub fn step(mut rule: Value) -> Step {
    rule["agent_name"] = json!("codex");
    Step::from_value(&json!({"name": "Step", "events": {"on_enter": [{"type": "configure_session", "config": {"rules": [rule]}}]}})).unwrap()
}

/// Takes a task through set, restore and set. After any warning, the backend restarts and enters the
/// step again. Gives the warnings that a restart did not clear.
async fn task(store: &impl TaskStore, agent: &SimulatedAgent, id: &str) -> Vec<String> {
    let session = Session::new(store, Catalogue::builtin(), id, id);
    let steps = [
        json!({"operation": "set", "model": "luna", "config_options": {"effort": "max"}}),
        json!({"operation": "restore_original"}),
        json!({"operation": "set", "config_options": {"speed": "high"}}),
    ];
    let mut lasting = Vec::from_iter(session.initialize(agent, Start::First, None).await.warning);
    for step in steps.map(step) {
        if session.enter_step(agent, &step).await.warning.is_some() {
            agent.restart();
            lasting.extend(session.initialize(agent, Start::Resume, Some(&step)).await.warning);
            lasting.extend(session.enter_step(agent, &step).await.warning);
        }
    }
    lasting.into_iter().map(|warning| warning.message).collect()
}

pub fn recovers_from_each_failed_call<F: Fixture>() {
    let fixture = F::empty();
    let store = fixture.open();
    let run = |id: &str, faulty: &FaultyStore<&F::Store>, habit: Option<Habit>| {
        let agent = habit
            .into_iter()
            .fold(SimulatedAgent::new(strategy::full_capabilities()), SimulatedAgent::with);
        block_on(fixture.any().create_session(id, id, "codex-acp")).unwrap();
        let warnings = block_on(task(faulty, &agent, id));
        // Our own notes are no settings.
        let mut stored = fixture.stored(id);
        stored.as_object_mut().unwrap().remove("kandev_workflow");
        ((stored, agent.current()), warnings, agent.calls().len())
    };
    let counting = FaultyStore::new(&store);
    let (undisturbed, warnings, agent_calls) = run("undisturbed", &counting, None);
    assert_eq!((warnings.len(), counting.calls(), agent_calls), (0, 9, 6));

    for moment in [Moment::Before, Moment::After] {
        for call in 0..counting.calls() {
            let (end, warnings, _) = run(
                &format!("store {call} {moment:?}"),
                &FaultyStore::new(&store).failing(call, moment),
                None,
            );
            // Only the first start can capture the snapshot, so only its two calls are beyond repair.
            if call < 2 && end.0.get(SNAPSHOT_KEY).is_none() {
                assert!(
                    warnings.last().unwrap().contains("restoration is unavailable"),
                    "{warnings:?}"
                );
            } else {
                assert_eq!(end, undisturbed, "store call {call}, {moment:?}");
            }
        }
        // A refusal means that nothing changed, so it can only come before.
        let answer = if moment == Moment::Before {
            AgentError::Refused("no".into())
        } else {
            AgentError::Unreadable("?".into())
        };
        let errors = [answer, AgentError::TimedOut, AgentError::Disconnected("exit".into())];
        for (call, error) in
            (0..agent_calls).flat_map(|call| errors.clone().map(|error| (call, error)))
        {
            let id = format!("agent {call} {moment:?} {error}");
            let (end, mut warnings, _) =
                run(&id, &FaultyStore::new(&store), Some(Habit::FailsCall { call, moment, error }));
            warnings.retain(|warning| !warning.contains("so that was sent again. As asked"));
            assert_eq!((&end, warnings), (&undisturbed, vec![]), "{id}");
        }
    }
}

/// Runs the current test again in a new process, as a writer.
fn start_writer(fixture: &impl Fixture, name: usize) -> (Child, Lines<BufReader<ChildStdout>>) {
    let mut child = rerun(std::env::current_exe().unwrap())
        .env(WRITER, format!("{}\n{name}", fixture.address()))
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    (child, lines)
}

/// In a writer: offers a snapshot, then writes fields, and prints each one that is acknowledged.
fn write_if_writer<F: Fixture>(fields: usize) -> bool {
    let Ok(setting_text) = std::env::var(WRITER) else { return false };
    let (address, name) = setting_text.split_once('\n').unwrap();
    let store = F::at(address).impatient(Duration::from_secs(120));
    if block_on(store.save_snapshot("session", &Configuration::new().with_model(name))).unwrap() {
        println!("won {name}");
    }
    for field in (0..fields).map(|number| format!("{name}-{number}")) {
        block_on(store.save("session", &setting(Field::option(&field), "set"))).unwrap();
        println!("wrote {field}");
    }
    true
}

fn told(
    lines: impl Iterator<Item = std::io::Result<String>>,
    verb: &str,
) -> impl Iterator<Item = String> {
    lines.filter_map(move |line| Some(line.unwrap().strip_prefix(verb)?.to_owned()))
}

pub fn loses_nothing_among_eight_processes<F: Fixture>() {
    if write_if_writer::<F>(500) {
        return;
    }
    let fixture = F::with_table();
    fixture.insert("task", "session", "{}");
    let writers: Vec<_> = (0..8).map(|name| start_writer(&fixture, name)).collect();
    let mut winners = Vec::new();
    for (mut child, lines) in writers {
        winners.extend(told(lines, "won "));
        assert!(child.wait().unwrap().success());
    }
    let stored = fixture.stored("session");
    assert_eq!(
        stored["runtime_config_overrides"]["config_options"].as_object().unwrap().len(),
        4000
    );
    assert_eq!(json!(winners), json!([stored[SNAPSHOT_KEY]["model"]]));
}

pub fn keeps_acknowledged_writes_through_100_kills<F: Fixture>() {
    if write_if_writer::<F>(usize::MAX) {
        return;
    }
    let mut random = fastrand::Rng::with_seed(4);
    let fixture = F::with_table();
    fixture.insert("task", "session", "{}");
    let mut acknowledged = Vec::new();
    for name in 0..100 {
        let (mut child, lines) = start_writer(&fixture, name);
        let mut written = told(lines, "wrote ");
        acknowledged.push(written.next().unwrap());
        std::thread::sleep(Duration::from_micros(random.u64(..8_000)));
        child.kill().unwrap();
        child.wait().unwrap();
        acknowledged.extend(written);

        let sessions = block_on(fixture.open().load("task")).unwrap();
        let stored = &sessions[0].layers().overrides.config_options;
        assert_eq!(
            acknowledged.iter().find(|field| !stored.contains_key(*field)),
            None,
            "after kill {name}"
        );
    }
}
