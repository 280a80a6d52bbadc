//! How a command ends.

use std::io::{self, Write};
use std::process::ExitCode;

use kandev_acp_model::{Printable, Quoted};
use kandev_rules::nearest;

use crate::secrets::{shown, without_secrets};

/// Ordered so that the worst of several is their maximum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    Findings = 1,
    CannotRun = 2,
    Interrupted = 130,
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
    #[error("cannot write {file}: {cause}")]
    Save { file: String, cause: io::Error },
    #[error("{file} was left as it is: {why}")]
    Declined { file: String, why: String },
    #[error("no file was changed")]
    BatchDeclined(Exit),
    #[error("interrupted while writing, so the change was finished first")]
    FinishedFirst,
    #[error("cannot listen for Ctrl-C: {0}")]
    Signal(io::Error),
    #[error("cannot use --model and --option: {0}")]
    Rule(#[from] kandev_rules::RuleError),
    #[error("--option names {} twice", Quoted(.0))]
    RepeatedOption(String),
    #[error("an address stands where a file is expected; it is not shown, as it may hold a secret")]
    AddressForFile,
    #[error(
        "a path is no file, and no `http://`, `https://` or `postgres://` URL; it is not shown, as it may hold a secret"
    )]
    UnknownAddress,
    #[error("standard input can stand for only one file")]
    SharedInput,
    #[error("{0} holds settings, and there is no workflow under it to check")]
    NoWorkflowUnder(String),
    #[error("there is no workflow in {0}")]
    NoWorkflowIn(String),
    #[error("{0} shows no workflow; with logins, a token shows only its owner's workspaces")]
    NoWorkflowShown(String),
    #[error("cannot search a folder: {0}")]
    Search(#[from] ignore::Error),
    #[error("cannot write the output: {0}")]
    Write(#[from] io::Error),
    #[error("{file} is not a capabilities file, {{family: [ACP configOptions]}}: {cause}")]
    Capabilities { file: String, cause: serde_json::Error },
    #[error("{file} lists {} twice; merge the lists, or remove one", Quoted(family))]
    RepeatedFamily { file: String, family: String },
    #[error(
        "{0} lists no agent, so no model would be checked; `kandev-workflow probe` prints a list"
    )]
    NoCapabilities(String),
    #[error("{file}:{}:{}: {}", cause.location.line, cause.location.column, cause.message)]
    Policy { file: String, cause: kandev_lint::PolicyError },
    #[error(
        "cannot use the policy for {name}: {cause}; give its path from the policy's folder, as with --stdin-name, or narrow the requirement by `workflows`"
    )]
    Unplaced { name: String, cause: kandev_lint::UnplacedFile },
    #[cfg(feature = "lsp")]
    #[error(transparent)]
    Lsp(#[from] kandev_lsp::ServeError),
    #[error("there is no {kind} {}; {}", Quoted(shown(name)), choices(name, known))]
    UnknownName { kind: &'static str, name: String, known: Vec<String> },
    #[cfg(feature = "acp")]
    #[error("--agent needs a command, with every quote closed")]
    AgentCommand,
    #[cfg(feature = "acp")]
    #[error("cannot get the agent's options: {0}")]
    Unlisted(String),
    #[cfg(feature = "acp")]
    #[error(transparent)]
    Agent(#[from] kandev_workflow::host::acp::ProcessError),
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    #[error("cannot use --db: {0}")]
    Address(#[from] kandev_workflow::host::AddressError),
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    #[error("cannot use {name}: {cause}")]
    Database { name: String, cause: kandev_live::DatabaseError },
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    #[error(
        "{0} must be a date such as 2026-12-24, a time in RFC 3339, or an age such as 7d or 12h"
    )]
    Time(&'static str),
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    #[error("--until comes before --since")]
    EmptyPeriod,
    #[error("Kandev's {0} can't be read as YAML, so its database is unknown; name that with --db")]
    UnreadableConfiguration(String),
    #[error("Kandev is set to use {}, so any file in its folder is out of date; name that database with --db", Quoted(.0))]
    OtherDriver(String),
    #[error("Kandev's database is not at {}; name it with --db", shown(.0))]
    NoDatabase(String),
    #[cfg(feature = "server")]
    #[error("cannot use {name}: {cause}{}", login_advice(cause))]
    Server { name: String, cause: kandev_live::ServerError },
    #[cfg(feature = "server")]
    #[error("{0} has no agent that it could probe")]
    NoAgents(String),
    #[cfg(feature = "server")]
    #[error("{}{cause}", if cause.has_written() { "" } else { "nothing was changed: " })]
    NotApplied { cause: kandev_live::ApplyError },
    #[cfg(feature = "server")]
    #[error("nothing was changed: there is no terminal to ask on, so add --yes")]
    NeedsYes,
    #[cfg(feature = "server")]
    #[error("a task keeps an old setting; pick the right one in its chat")]
    TasksLeft,
    #[cfg(feature = "server")]
    #[error("{file} is not the record of a change: {cause}")]
    NotAChange { file: String, cause: serde_json::Error },
    #[error(
        "Kandev's boards are only changed through its API: name its server alone, as in http://localhost:38429"
    )]
    NeedsServer,
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    #[error("the database has no session of task {}; without --task, `session` lists its tasks", Quoted(shown(.0)))]
    UnknownTask(String),
    #[cfg(not(all(
        feature = "acp",
        feature = "lsp",
        feature = "server",
        any(feature = "postgres", feature = "sqlite")
    )))]
    #[error("this build lacks the feature `{0}`; build without --no-default-features")]
    NotBuiltIn(&'static str),
    #[error("step {} names no agent; name the one that starts the task in --family", Quoted(.0))]
    NoFamily(String),
    #[error("two --agent or --auth flags are for {}; name each family, as in --agent 'codex=COMMAND'", Quoted(.0))]
    TwoAgents(String),
    #[error("task {} was started with {}; name that in --family", Quoted(task), Quoted(family))]
    OtherFamily { task: String, family: String },
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    #[error("task {} is Kandev's or a real agent's, and a simulated agent would overwrite its settings; name the real one with --agent, or leave out --db", Quoted(.0))]
    RealTask(String),
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    #[error("task {} was started by a simulated agent, whose settings a real one cannot restore; name another --task", Quoted(.0))]
    SimulatedTask(String),
    #[error("step {} would run on a simulated agent, which must not share a stored task with a real one; name its agent with --agent 'FAMILY=COMMAND', or leave out --db", Quoted(.0))]
    SimulatedStep(String),
    #[error("the task is in step {}, which the workflow no longer has; name the steps to take with --path, in place of --continue", Quoted(.0))]
    StepGone(String),
    #[error("cannot start the async runtime: {0}")]
    Runtime(io::Error),
    #[error("the task's last settings or turns are not stored: {0}")]
    NotStored(kandev_workflow::Error),
    #[error(transparent)]
    Engine(#[from] kandev_workflow::Error),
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

    #[cfg(feature = "server")]
    pub fn server(server: &kandev_live::Server, cause: kandev_live::ServerError) -> Self {
        Self::Server { name: server.to_string(), cause }
    }

    pub fn report(&self) -> Exit {
        tell(&format!("error: {self}"));
        self.exit()
    }

    pub fn exit(&self) -> Exit {
        match self {
            Self::Declined { .. } => Exit::Findings,
            Self::BatchDeclined(exit) => *exit,
            Self::FinishedFirst => Exit::Interrupted,
            #[cfg(feature = "server")]
            Self::TasksLeft => Exit::Findings,
            #[cfg(feature = "server")]
            Self::NotApplied { cause } => match cause {
                kandev_live::ApplyError::Interrupted => Exit::Interrupted,
                kandev_live::ApplyError::Server(_) | kandev_live::ApplyError::Partial { .. } => {
                    Exit::CannotRun
                }
                _ => Exit::Findings,
            },
            _ => Exit::CannotRun,
        }
    }
}

#[cfg(feature = "server")]
fn login_advice(cause: &kandev_live::ServerError) -> &'static str {
    use kandev_live::ServerError::{NeedsToken, NotKandev, Redirect};
    match cause {
        NeedsToken => {
            "; put Kandev's token in KANDEV_TOKEN, or a login proxy's header in KANDEV_HEADERS"
        }
        NotKandev(_) | Redirect { .. } => {
            "; if a login proxy is in front of Kandev, put its header in KANDEV_HEADERS"
        }
        _ => "",
    }
}

/// Writes one line to standard error. If that fails, there is nobody left to tell.
pub fn tell(line: &str) {
    let _ = writeln!(io::stderr(), "{}", Printable(&without_secrets(line)));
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
