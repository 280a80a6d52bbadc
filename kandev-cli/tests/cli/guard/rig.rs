//! Starts the guard as Kandev does, with a home folder and a task's folder of its own.

use std::fs::{self, File};
use std::process::{Child, Command};

use serde_json::{Value, json};

use super::kandev::MockKandev;
use super::peer::{Peer, prompt};
use crate::support::{Folder, command};

pub const POLICY: &str = "home/kandev-workflow.toml";
pub const REVIEW_ON_SOL: &str = "[[require]]\nsteps = ['Review']\nmodels = ['sol']\n";

pub fn options(model: &str) -> Value {
    let choices = ["sol", "luna", "terra"].map(|value| json!({"value": value, "name": value}));
    json!([{"id": "model", "name": "Model", "category": "model", "type": "select", "currentValue": model, "options": choices}])
}

pub struct Rig {
    pub kandev: MockKandev,
    pub folder: Folder,
}

/// A running guard, and its client.
pub struct Running {
    pub guard: Child,
    pub client: Peer,
    pub session: Value,
}

impl Rig {
    /// The task is in `Work`, which has no rule. The policy wants `sol` in `Review`, and agents start on `luna`.
    pub fn new() -> Self {
        let offered = json!({"codex-acp": options("luna")}).to_string();
        let folder = Folder::with(&[(POLICY, REVIEW_ON_SOL), ("task/offered.json", &offered)]);
        let kandev = MockKandev::start("codex-acp");
        kandev.move_to("Work", None);
        Self { kandev, folder }
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path(name), text).unwrap();
    }

    /// `guard` with these arguments. Standard error goes to the file `errors`.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = command(&["guard"]);
        command.args(arguments).current_dir(self.folder.path("task"));
        command.env("KANDEV_HOME_DIR", self.folder.path("home")).env_remove("KANDEV_TOKEN");
        command.stderr(File::create(self.folder.path("errors")).unwrap());
        self.kandev.introduce(&mut command);
        command
    }

    pub fn script(&self, script: &str) -> Command {
        self.command(&["--", "sh", "-c", script])
    }

    /// The guard before a simulated agent.
    pub fn simulated(&self, flags: &[&str], habits: &[&str]) -> Command {
        let mut command = self.command(flags);
        command.args(["--", env!("CARGO_BIN_EXE_kandev-workflow"), "simulate", "--family=codex"]);
        command.args(["--capabilities=offered.json", "--habit=logs_turns"]);
        command.args(habits.iter().map(|habit| format!("--habit={habit}")));
        command
    }

    pub fn open(&self, command: Command) -> Running {
        let mut running = Running::start(command);
        running.session = running.client.open_session(&self.folder.path("task"));
        running
    }

    /// The model of each turn, by the log of the last simulated agent.
    pub fn models_run(&self) -> Vec<String> {
        let model = |line| {
            serde_json::from_str::<Value>(line).unwrap()["model"].as_str().unwrap().to_owned()
        };
        self.folder.read("errors").lines().map(model).collect()
    }

    /// The guard before a process that hands both directions to the test, which gets the agent's end.
    pub fn played(&self, has_task: bool) -> (Running, Peer) {
        let pipes = ["task/heard", "task/said"].map(|name| self.folder.path(name));
        assert!(Command::new("mkfifo").args(&pipes).status().unwrap().success());
        let mut command = self.script("exec 3<&0; cat <&3 >heard & exec cat said");
        if !has_task {
            command.env_remove("KANDEV_TASK_ID");
        }
        let running = Running::start(command);
        let heard = File::open(&pipes[0]).unwrap();
        (running, Peer::new(heard, File::options().write(true).open(&pipes[1]).unwrap()))
    }

    /// The same, with a task and a session that is open on this model.
    pub fn played_on(&self, model: &str) -> (Running, Peer) {
        let (mut running, mut agent) = self.played(true);
        running.client.send(json!({"id": "new", "method": "session/new", "params": {}}));
        let result = json!({"sessionId": running.session, "configOptions": options(model)});
        agent.send(json!({"id": agent.receive()["id"], "result": result}));
        running.client.reply();
        (running, agent)
    }
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let mut guard = command.spawn().unwrap();
        let client = Peer::new(guard.stdout.take().unwrap(), guard.stdin.take().unwrap());
        Self { guard, client, session: json!("one") }
    }

    /// Sends a prompt. Gives all that the client gets before the reply, or the message that holds the prompt.
    pub fn turn(&mut self) -> Result<String, String> {
        self.client.send(prompt(1, &self.session, "Go."));
        let (reply, earlier) = self.client.reply();
        match reply["error"]["message"].as_str() {
            Some(message) => Err(message.to_owned()),
            None => Ok(json!(earlier).to_string()),
        }
    }

    /// The request of the chat's selector.
    pub fn pick_request(&self, model: &str) -> Value {
        let params = json!({"sessionId": self.session, "configId": "model", "value": model});
        json!({"jsonrpc": "2.0", "id": "pick", "method": "session/set_config_option", "params": params})
    }

    pub fn pick(&mut self, model: &str) {
        self.client.send(self.pick_request(model));
        self.client.reply();
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.guard.kill();
        let _ = self.guard.wait();
    }
}

/// Answers a call with a list that shows this model.
pub fn answer_with(agent: &mut Peer, call: &Value, model: &str) {
    assert_eq!(call["method"], "session/set_config_option");
    agent.send(json!({"id": call["id"], "result": {"configOptions": options(model)}}));
}
