//! A real agent with an empty environment, a fresh home and a dummy key, pointed at the mock.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::mock::{MARKER, Mock};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Codex,
    Claude,
}

pub struct Sandbox {
    kind: Kind,
    root: TempDir,
    pub mock: Mock,
}

fn setting(name: &str) -> PathBuf {
    std::env::var_os(name)
        .unwrap_or_else(|| panic!("{name} is not set: run `scripts/test agents`"))
        .into()
}

impl Sandbox {
    pub fn new(kind: Kind) -> Self {
        let sandbox = Self { kind, root: tempfile::tempdir().unwrap(), mock: Mock::start() };
        for folder in ["home/.codex", "home/.claude", "tmp", "work"] {
            std::fs::create_dir_all(sandbox.path(folder)).unwrap();
        }
        sandbox.configure(None);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Writes both agents' settings, with a default model and effort if given.
    pub fn configure(&self, defaults: Option<(&str, &str)>) {
        let chosen = defaults.map(|(model, effort)| {
            format!("model = '{model}'\nmodel_reasoning_effort = '{effort}'\n")
        });
        let codex = include_str!("codex.toml").replace("MOCK_URL", &self.mock.url);
        std::fs::write(self.path("home/.codex/config.toml"), chosen.unwrap_or_default() + &codex)
            .unwrap();
        let claude = defaults
            .map_or(json!({}), |(model, effort)| json!({"model": model, "effortLevel": effort}));
        std::fs::write(self.path("home/.claude/settings.json"), claude.to_string()).unwrap();
    }

    pub fn agent_words(&self) -> [String; 2] {
        Self::words_of(self.kind)
    }

    pub fn command_line(kind: Kind) -> String {
        shlex::try_join(Self::words_of(kind).iter().map(String::as_str)).unwrap()
    }

    fn words_of(kind: Kind) -> [String; 2] {
        let package = if kind == Kind::Codex { "codex-acp" } else { "claude-agent-acp" };
        let script = setting("KANDEV_TEST_AGENTS")
            .join(format!("node_modules/@agentclientprotocol/{package}/dist/index.js"));
        [setting("KANDEV_TEST_NODE"), script].map(|path| path.to_str().unwrap().to_owned())
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.path("work"));
        command.env(
            "PATH",
            format!("{}:/usr/bin:/bin", setting("KANDEV_TEST_NODE").parent().unwrap().display()),
        );
        command.envs([
            ("HOME", self.path("home")),
            ("TMPDIR", self.path("tmp")),
            ("CODEX_HOME", self.path("home/.codex")),
        ]);
        command.env("ANTHROPIC_BASE_URL", &self.mock.url);
        command.envs([
            ("ANTHROPIC_API_KEY", "dummy"),
            ("MOCK_API_KEY", "dummy"),
            ("NO_BROWSER", "1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("METADATA_SERVER_DETECTION", "none"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1"),
            ("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", "false"),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("DISABLE_ERROR_REPORTING", "1"),
            ("DISABLE_TELEMETRY", "1"),
        ]);
        command
    }

    /// `kandev-workflow run` with a prompt in each step. Gives the steps.
    pub fn run(&self, workflow: &str, more: &[&str]) -> Vec<Value> {
        std::fs::write(self.path("flow.yml"), workflow).unwrap();
        let agent = Self::command_line(self.kind);
        let family = if self.kind == Kind::Codex { "codex" } else { "claude" };
        let mut command = self.command(env!("CARGO_BIN_EXE_kandev-workflow"));
        command.arg("run").arg(self.path("flow.yml")).args(more);
        let output = command
            .args(["--family", family, "--agent", &agent, "--prompt", MARKER, "--format", "json"])
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), &*String::from_utf8_lossy(&output.stderr)),
            (Some(0), "")
        );
        serde_json::from_value(
            serde_json::from_slice::<Value>(&output.stdout).unwrap()["steps"].take(),
        )
        .unwrap()
    }
}
