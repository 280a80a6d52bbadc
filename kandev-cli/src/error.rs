//! How a command ends.

use std::io::{self, Write};
use std::process::ExitCode;

use kandev_acp_model::{Printable, Quoted};
use kandev_rules::nearest;
use kandev_testkit::WalkError;

/// Ordered so that the worst of several is their maximum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    Findings = 1,
    CannotRun = 2,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {file}: {cause}")]
    Read { file: String, cause: io::Error },
    #[error("cannot search a folder: {0}")]
    Search(#[from] ignore::Error),
    #[error("cannot write the output: {0}")]
    Write(#[from] io::Error),
    #[error("{file} is not a capabilities file, {{family: [ACP configOptions]}}: {cause}")]
    Capabilities { file: String, cause: serde_json::Error },
    #[error("there is no {kind} {}; {}", Quoted(name), choices(name, known))]
    UnknownName { kind: &'static str, name: String, known: Vec<String> },
    #[error(transparent)]
    Walk(#[from] WalkError),
}

impl Error {
    pub fn unknown<'a>(
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self::UnknownName {
            kind,
            name: name.to_owned(),
            known: known.into_iter().map(str::to_owned).collect(),
        }
    }

    pub fn report(&self) -> Exit {
        tell(&format!("error: {self}"));
        Exit::CannotRun
    }
}

/// Writes one line to standard error. If that fails, there is nobody left to tell.
pub fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{}", Printable(line));
}

fn choices(name: &str, known: &[String]) -> String {
    const LISTED: usize = 60;
    if known.is_empty() {
        return "there are none".to_owned();
    }
    let listed: Vec<String> =
        known.iter().take(LISTED).map(|name| Quoted(name).to_string()).collect();
    let list = listed.join(", ") + if known.len() > LISTED { ", …" } else { "" };
    match nearest(name, known.iter().map(String::as_str)) {
        Some(likely) => format!("did you mean {}? The choices are {list}", Quoted(likely)),
        None => format!("the choices are {list}"),
    }
}
