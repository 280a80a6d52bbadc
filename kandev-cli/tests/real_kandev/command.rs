//! Our built command, run on a document that it reads from standard input.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::server::KANDEV;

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
