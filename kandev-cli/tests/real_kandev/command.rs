//! Our built command, run on a document or on the Kandev.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::board::Board;
use crate::server::{ADDRESS, KANDEV};

/// What the command prints. It runs in the server's folder, where no policy lies unless an argument names one.
pub fn printed(arguments: &str, document: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kandev-workflow"));
    command.args(arguments.split_whitespace()).arg("-");
    if !arguments.contains("--config") {
        command.arg("--no-config");
    }
    let mut child = command
        .current_dir(KANDEV.path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(document.as_bytes()).unwrap();
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}

/// What the command prints with `--format json`.
pub fn command(arguments: &str, document: &str) -> Value {
    serde_json::from_str(&printed(&format!("{arguments} --format json"), document))
        .unwrap_or_else(|error| panic!("{error}: {document}"))
}

/// Runs the command in a folder, where `URL`, `DB` and `BOARD` stand for Kandev's server, its database and the board's name, and `BOARD1` for its second workflow's.
/// Gives the exit status, the output and the remarks.
pub fn run(folder: &TempDir, board: &Board, line: &str) -> (i32, String, String) {
    let words = line.split(' ').map(|word| match word {
        "URL" => format!("http://{ADDRESS}"),
        "DB" => KANDEV.database(),
        word if let Some(number) = word.strip_prefix("BOARD") => board.export["workflows"]
            [number.parse().unwrap_or(0)]["name"]
            .as_str()
            .unwrap()
            .to_owned(),
        word => word.to_owned(),
    });
    let mut command = Command::new(env!("CARGO_BIN_EXE_kandev-workflow"));
    let output = command
        .args(words)
        .env("KANDEV_TOKEN", &KANDEV.token)
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(KANDEV.token.is_empty() || !format!("{stdout}{stderr}").contains(&KANDEV.token));
    (output.status.code().unwrap(), stdout, stderr)
}
