//! The `kandev-workflow` command: arguments in, text out.

mod args;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod audit;
mod change;
mod check;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod database;
mod diff;
mod error;
mod explain;
#[cfg(feature = "guard")]
mod guard;
mod help;
mod init;
mod input;
mod interrupt;
mod json;
mod live;
mod local_database;
#[cfg(feature = "lsp")]
mod lsp;
mod output;
mod policies;
mod prefix;
#[cfg(feature = "acp")]
mod probe;
mod run;
mod schema;
mod secrets;
mod select;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod session;
mod simulate;
mod sources;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};

use args::{Arguments, Command, Probe};
use error::{Error, Exit};
use output::Output;

fn main() -> ExitCode {
    let parsed = help::grouped_command()
        .try_get_matches()
        .and_then(|matches| Ok((Arguments::from_arg_matches(&matches)?, matches)));
    let (arguments, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(usage) if usage.use_stderr() => {
            let _ = write!(io::stderr(), "{}", secrets::usage_message(&usage));
            return Exit::CannotRun.into();
        }
        Err(help) => help.exit(),
    };
    if let Err(error) = secrets::refuse_misplaced_addresses(&matches) {
        return error.report().into();
    }
    let mut output = Output::new();
    let exit = execute(arguments.command, &mut output).and_then(|exit| {
        output.flush()?;
        Ok(exit)
    });
    exit.unwrap_or_else(|error| error.report()).into()
}

fn execute(command: Command, output: &mut Output) -> Result<Exit, Error> {
    match command {
        Command::Check(arguments) => check::execute(&arguments, output),
        Command::Fix(arguments) => change::fix(&arguments, output),
        Command::Set(arguments) => change::set(&arguments, output),
        Command::Replace(arguments) => change::replace(&arguments, output),
        Command::Migrate(arguments) => change::migrate(&arguments, output),
        Command::Diff(arguments) => diff::execute(&arguments, output),
        Command::Explain(arguments) => explain::table(&arguments, output),
        Command::Graph(arguments) => explain::graph(&arguments, output),
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Arguments::command(), "kandev-workflow", output);
            Ok(Exit::Success)
        }
        Command::Run(arguments) => run::execute(&arguments, output),
        #[cfg(feature = "server")]
        Command::Undo(arguments) => change::undo(&arguments),
        #[cfg(not(feature = "server"))]
        Command::Undo(_) => Err(Error::NotBuiltIn("server")),
        Command::Probe(Probe { server: Some(address), family, .. }) => {
            live::probe(&address, family.as_deref(), output).map(|()| Exit::Success)
        }
        #[cfg(feature = "acp")]
        Command::Probe(arguments) => {
            interrupt::run(async |_| probe::execute(&arguments, output).await)
        }
        #[cfg(not(feature = "acp"))]
        Command::Probe(_) => Err(Error::NotBuiltIn("acp")),
        #[cfg(not(any(feature = "postgres", feature = "sqlite")))]
        Command::Session(_) | Command::Audit(_) => Err(Error::NotBuiltIn("sqlite")),
        #[cfg(any(feature = "postgres", feature = "sqlite"))]
        Command::Audit(arguments) => {
            interrupt::runtime()?.block_on(audit::execute(&arguments, output))
        }
        #[cfg(any(feature = "postgres", feature = "sqlite"))]
        Command::Session(arguments) => {
            interrupt::run(async |_| session::execute(&arguments, output).await)
        }
        #[cfg(feature = "guard")]
        Command::Guard(arguments) => match guard::execute(&arguments)? {},
        #[cfg(not(feature = "guard"))]
        Command::Guard(_) => Err(Error::NotBuiltIn("guard")),
        Command::Simulate(arguments) => simulate::execute(arguments, output),
        Command::Init { folder } => init::execute(&folder, output),
        #[cfg(feature = "lsp")]
        Command::Lsp { checks, .. } => lsp::execute(&checks),
        #[cfg(not(feature = "lsp"))]
        Command::Lsp { .. } => Err(Error::NotBuiltIn("lsp")),
        Command::Schema { kind, capabilities } => schema::execute(kind, &capabilities, output),
    }
}
