//! A host with its own store and agent connection, written as `docs/go.md` says. It runs on `Session` or on the C ABI.

use std::collections::BTreeSet;

use kandev_testkit::SimulatedAgent;
use kandev_workflow::model::Field;
use kandev_workflow::session::Agent;
use kandev_workflow::{Configuration, Descriptor};
use pollster::block_on;
use serde_json::{Value, json};

use crate::driver::{Driver, MOST_ROUNDS, Prompted, causes, items, settings, text};
use crate::rows::Rows;
use crate::table::{End, Prompt, Scenario, Table, Turn, WORKFLOW};

/// What an operation runs on.
#[derive(Clone, Copy)]
pub struct Connection<'a> {
    pub rows: &'a Rows,
    pub session_id: &'a str,
    pub agent: &'a SimulatedAgent,
    pub applied_profile: &'a Configuration,
}

/// Runs an operation of the JSON API, and gives its `outcome` and `booking`. The request lacks `session`, and has its
/// `policy` as TOML.
pub type Runtime = fn(Connection<'_>, &str, Value) -> Value;

pub struct Host<'a> {
    table: &'a Table,
    scenario: &'a Scenario,
    runtime: Runtime,
    rows: Rows,
    /// The active session; `None` before the first step.
    session_id: Option<String>,
    profile: Descriptor,
    applied_profile: Configuration,
    agent: SimulatedAgent,
    step: Value,
    warnings: BTreeSet<String>,
}

impl<'a> Host<'a> {
    pub fn new(table: &'a Table, scenario: &'a Scenario, runtime: Runtime) -> Self {
        Self {
            table,
            scenario,
            runtime,
            rows: Rows::default(),
            session_id: None,
            profile: scenario.profile.clone(),
            applied_profile: Configuration::new(),
            agent: table.agent_maker(scenario)(),
            step: Value::Null,
            warnings: BTreeSet::new(),
        }
    }

    fn run(&mut self, method: &str, request: Value) -> Value {
        let connection = Connection {
            rows: &self.rows,
            session_id: self.session_id.as_ref().unwrap(),
            agent: &self.agent,
            applied_profile: &self.applied_profile,
        };
        let ending = (self.runtime)(connection, method, request);
        self.warnings.extend(causes(&ending["outcome"]["warning"]));
        ending
    }

    /// Gives a process that is on its defaults the profile, and then the stored settings.
    fn initialize(&mut self, start: &str) {
        let offered = block_on(self.agent.capabilities()).unwrap().unwrap();
        self.applied_profile = self.profile.values();
        if offered.rules_out(&Field::Model, &self.profile.model) {
            self.applied_profile.model.clone_from(&self.scenario.fallback_model);
        }
        self.agent.apply_profile(&self.applied_profile);
        if !self.profile.mode.is_empty() {
            block_on(self.agent.set_mode(&self.profile.mode)).unwrap();
        }
        self.run("initialize", json!({"start": start, "step": self.step}));
    }

    fn action(&self, kind: &str) -> Option<&Value> {
        items(&self.step["events"]["on_enter"]).find(|action| action["type"] == kind)
    }

    /// Gives the hold, if no prompt may be sent.
    fn enforce(&mut self, prompt: &Prompt, failed_on: &[Value]) -> Option<Value> {
        let policy = self.scenario.policy_text()?;
        let mut has_waited = false;
        for _ in 0..MOST_ROUNDS {
            let request = json!({
                "step": self.step, "workflow": WORKFLOW, "policy": policy, "mode": Agent::mode(&self.agent),
                "retry": {"has_waited": has_waited, "failed_on": failed_on},
            });
            let held = self.run("enforce", request)["outcome"].get("held")?.clone();
            if held["can_wait"] == false || prompt.without_waiting {
                return Some(held);
            }
            has_waited = !self.wait_for_list();
        }
        panic!("{}: the wait never ends", self.scenario.name);
    }

    /// Whether the list has changed in time.
    fn wait_for_list(&self) -> bool {
        let before = block_on(self.agent.capabilities());
        self.agent.catch_up();
        block_on(self.agent.capabilities()) != before
    }

    /// Sends the prompt once. It gives the booking and, if the turn failed, whether it had output.
    fn take_turn(&mut self, prompt: &Prompt) -> (Value, Option<bool>) {
        let (step, model) = (self.step.clone(), self.agent.current().model);
        let turn = self.agent.take_turn();
        let mut end = match &turn.reply {
            Ok(reply) => json!({"stop_reason": reply.stop_reason, "served_by": reply.served_by}),
            Err(error) => json!({"failure": error.to_string(), "was_refused": true}),
        };
        end["usage"] = json!(turn.usage);
        if let Some(amount) = prompt.host_cost {
            end["cost"] = json!({"amount": amount, "currency": "USD"});
        }
        if let Some(next) = &prompt.moved_to {
            end["sent_to"] = json!(model);
            if prompt.by_record_step {
                self.step = self.table.step(next).clone();
                self.run("record_step", json!({"step": self.step, "start": "resume"}));
            } else {
                self.enter(next);
            }
        }
        let booking = self.run("end_turn", json!({"turn": end, "step": step}))["booking"].take();
        (booking, turn.reply.is_err().then_some(turn.has_worked))
    }
}

impl Driver for Host<'_> {
    /// No scenario returns to an earlier session, so each pin makes a new one.
    fn enter(&mut self, step: &str) {
        self.step = self.table.step(step).clone();
        let pin = self.step.get("agent_profile");
        if let Some(pin) = pin {
            self.profile = serde_json::from_value(pin.clone()).unwrap();
        }
        if pin.is_some() || self.session_id.is_none() {
            self.session_id = Some(self.rows.create(&self.profile));
            self.run("record_step", json!({"step": self.step, "start": "first"}));
            self.agent = self.table.agent_maker(self.scenario)();
            self.initialize("first");
        } else {
            if self.action("reset_agent_context").is_some() {
                self.agent.restart();
                self.initialize("context_reset");
            }
            self.run("enter_step", json!({"step": self.step}));
        }
        if let Some(action) = self.action("set_session_mode") {
            block_on(self.agent.set_mode(&text(&action["config"]["mode"]))).unwrap();
        }
    }

    fn choose(&mut self, choice: &Configuration) {
        self.run("choose", json!({"choice": choice}));
    }

    fn restart(&mut self) {
        self.agent = self.table.agent_maker(self.scenario)();
        self.agent.reopen();
        self.initialize("resume");
    }

    fn prompt(&mut self, prompt: &Prompt) -> Prompted {
        let (mut turns, mut failed_on) = (Vec::new(), Vec::new());
        for _ in 0..MOST_ROUNDS {
            match self.enforce(prompt, &failed_on) {
                Some(held) if turns.is_empty() => return Prompted::held(&held),
                Some(_) => return Prompted::sent(End::Failed, turns),
                None => {}
            }
            let met = settings(&self.agent);
            let (booking, failure) = self.take_turn(prompt);
            let booked = booking["model"].as_str().map(str::to_owned);
            turns.push(Turn { met, booked, cost: booking["cost"]["amount"].as_f64() });
            let Some(had_output) = failure else { return Prompted::sent(End::Answered, turns) };
            if had_output || self.scenario.policy_text().is_none() {
                return Prompted::sent(End::Failed, turns);
            }
            failed_on.extend([booking["sent_to"].clone(), booking["model"].clone()]);
        }
        panic!("{}: the prompt is resent without end", self.scenario.name);
    }

    fn calls(&self) -> usize {
        self.agent.calls().len()
    }

    fn take_warnings(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.warnings)
    }
}
