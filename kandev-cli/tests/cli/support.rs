//! Runs the built binary from the top of the repository.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }
}

pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kandev-workflow"));
    command
        .args(arguments)
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .env("KANDEV_HOME_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/no-kandev"))
        .env_remove("CLICOLOR_FORCE");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn finish(mut command: Command, stdin: &str) -> Finished {
    let mut child = command.spawn().unwrap();
    // A command that fails early never reads its input.
    let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished {
        code: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

pub fn run(arguments: &[&str], stdin: &str) -> Finished {
    finish(command(arguments), stdin)
}

/// The `--agent` command for a simulated Codex in a process of its own.
pub fn simulated(habits: &[&str]) -> String {
    let words = [
        env!("CARGO_BIN_EXE_kandev-workflow"),
        "simulate",
        "--capabilities",
        "examples/capabilities.json",
        "--family",
        "codex",
    ];
    shlex::try_join(words.into_iter().chain(habits.iter().flat_map(|habit| ["--habit", habit])))
        .unwrap()
}

/// Runs the main example for Codex, with JSON output.
pub fn run_example(more: &[&str]) -> Finished {
    run(
        &[
            &[
                "run",
                "kandev-cli/tests/cli/boards/set-and-restore.yml",
                "--family",
                "codex",
                "--format",
                "json",
            ],
            more,
        ]
        .concat(),
        "",
    )
}

pub struct Folder(pub TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
            fs::write(folder.path(name), text).unwrap();
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = command(&[]);
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path());
        command
    }

    pub fn run(&self, line: &str) -> Finished {
        finish(self.command(line), "")
    }
}
