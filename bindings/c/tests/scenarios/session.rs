//! A host's operations, on Rust's `Session`.

use kandev_workflow::rules::Step;
use kandev_workflow::session::Session;
use kandev_workflow::{Catalogue, Policy, Settings};
use pollster::block_on;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::driver::text;
use crate::host::Connection;
use crate::table::WORKFLOW;

pub fn run(connection: Connection<'_>, method: &str, request: Value) -> Value {
    let Connection { rows, session_id, agent, .. } = connection;
    let session = Session::new(rows, Catalogue::builtin(), "task", session_id);
    if method == "choose" {
        let choice = Settings::new(&read(&request["choice"])).unwrap();
        return json!({"outcome": block_on(session.choose(agent, &choice))});
    }
    let step = Step::from_value(&request["step"]).unwrap();
    let outcome = match method {
        "initialize" => block_on(session.initialize(agent, read(&request["start"]), Some(&step))),
        "enter_step" => block_on(session.enter_step(agent, &step)),
        "record_step" => block_on(session.record_step(&step, read(&request["start"]))),
        "enforce" => {
            let policy: Policy = text(&request["policy"]).parse().unwrap();
            let gate = policy.gate("", WORKFLOW, step.name()).unwrap();
            block_on(session.enforce_again(agent, &step, &gate, &read(&request["retry"])))
        }
        "end_turn" => {
            let turn = read(&request["turn"]);
            let (outcome, booking) = block_on(session.end_turn(agent, &turn, Some(&step)));
            return json!({"outcome": outcome, "booking": booking});
        }
        _ => panic!("there is no operation {method}"),
    };
    json!({"outcome": outcome})
}

fn read<T: DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap()
}
