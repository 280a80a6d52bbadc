//! Real agents with an empty environment, a fresh home and a dummy key, pointed at the mock.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::kind::{Kind, setting};
use crate::mock::{MARKER, Mock};

pub struct Sandbox {
    /// The first starts the task.
    kinds: Vec<Kind>,
    root: TempDir,
    pub mock: Mock,
    /// More arguments for the first agent.
    pub flags: Vec<&'static str>,
    pub prompt: String,
}

impl Sandbox {
    pub fn new(kinds: &[Kind]) -> Self {
        let (root, mock) = (tempfile::tempdir().unwrap(), Mock::start());
        let sandbox = Self {
            kinds: kinds.to_vec(),
            root,
            mock,
            flags: Vec::new(),
            prompt: MARKER.to_owned(),
        };
        for folder in ["tmp", "work"] {
            std::fs::create_dir(sandbox.path(folder)).unwrap();
        }
        for kind in kinds {
            let (path, text) = kind.settings(&sandbox.mock.url);
            let path = sandbox.path("home").join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// The first agent's.
    pub fn settings_file(&self) -> PathBuf {
        self.path("home").join(self.kinds[0].settings("").0)
    }

    pub fn words(&self, kind: Kind) -> Vec<String> {
        let flags = self.flags.iter().filter(|_| kind == self.kinds[0]);
        kind.words(&self.mock.url).into_iter().chain(flags.map(ToString::to_string)).collect()
    }

    pub fn line(&self, kind: Kind) -> String {
        shlex::try_join(self.words(kind).iter().map(String::as_str)).unwrap()
    }

    pub fn command(&self, program: &str) -> Command {
        let node = setting("KANDEV_TEST_NODE");
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.path("work"));
        command.env("PATH", format!("{}:/usr/bin:/bin", node.parent().unwrap().display()));
        command.envs([("HOME", self.path("home")), ("TMPDIR", self.path("tmp"))]);
        command.envs([
            ("NO_BROWSER", "1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("METADATA_SERVER_DETECTION", "none"),
        ]);
        command
    }

    /// Gives the JSON of a command that must succeed.
    pub fn call(&self, arguments: &[&str]) -> Value {
        let output =
            self.command(env!("CARGO_BIN_EXE_kandev-workflow")).args(arguments).output().unwrap();
        assert_eq!(
            (output.status.code(), &*String::from_utf8_lossy(&output.stderr)),
            (Some(0), "")
        );
        serde_json::from_slice(&output.stdout).unwrap()
    }

    pub fn probe(&self) -> Value {
        self.call(&[
            "probe",
            "--family",
            self.kinds[0].family(),
            "--agent",
            &self.line(self.kinds[0]),
        ])
    }

    /// `kandev-workflow run` on a stored task, with a prompt in each step.
    pub fn run(&self, steps: &[Value], path: &str) -> Value {
        let mut steps = steps.to_vec();
        steps.iter_mut().zip(0..).for_each(|(step, position)| step["position"] = json!(position));
        std::fs::write(self.path("flow.json"), json!(steps).to_string()).unwrap();
        let agents: Vec<_> = self
            .kinds
            .iter()
            .map(|&kind| format!("--agent={}={}", kind.family(), self.line(kind)))
            .collect();
        let mut arguments = vec![
            "run",
            "../flow.json",
            "--db",
            "../kandev.db",
            "--task",
            "task",
            "--format",
            "json",
        ];
        arguments.extend([
            "--path",
            path,
            "--family",
            self.kinds[0].family(),
            "--prompt",
            &self.prompt,
        ]);
        // Agents start slowly side by side.
        arguments.extend(["--timeout", "180"].into_iter().chain(agents.iter().map(String::as_str)));
        self.call(&arguments)
    }

    /// Each prompt since the last call, as `MODEL EFFORT #TURN`.
    pub fn seen(&self) -> Vec<String> {
        let prompts = self.mock.take_prompts().into_iter();
        prompts
            .map(|prompt| {
                format!("{} {} #{}", prompt.model, prompt.effort, prompt.turns).replace("  ", " ")
            })
            .collect()
    }
}

/// A step that prompts.
pub fn step(name: &str, on_enter: &[Value]) -> Value {
    let on_enter = [on_enter, &[json!({"type": "auto_start_agent"})]].concat();
    json!({"name": name, "events": {"on_enter": on_enter}})
}

pub fn set(kind: Kind, mut values: Value) -> Value {
    (values["agent_name"], values["operation"]) = (json!(kind.family()), json!("set"));
    json!({"type": "configure_session", "config": {"rules": [values]}})
}

pub fn restore(kind: Kind) -> Value {
    let rule = json!({"agent_name": kind.family(), "operation": "restore_original"});
    json!({"type": "configure_session", "config": {"rules": [rule]}})
}

pub fn reset() -> Value {
    json!({"type": "reset_agent_context"})
}

/// One value of each step of a run, by JSON pointer.
pub fn column(run: &Value, pointer: &str) -> Value {
    let steps = run["steps"].as_array().unwrap();
    steps.iter().map(|step| step.pointer(pointer).cloned().unwrap_or_default()).collect()
}
