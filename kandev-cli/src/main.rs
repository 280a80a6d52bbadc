//! The `kandev-workflow` command: arguments in, text out.

mod args;
mod check;
mod error;
mod input;
mod output;
mod run;

use std::process::ExitCode;

use clap::Parser;
use kandev_rules::schema;

use args::{Arguments, Command, SchemaKind};
use error::{Error, Exit};
use output::Output;

fn main() -> ExitCode {
    let mut output = Output::new();
    let exit = execute(Arguments::parse().command, &mut output).and_then(|exit| {
        output.flush()?;
        Ok(exit)
    });
    exit.unwrap_or_else(|error| error.report()).into()
}

fn execute(command: Command, output: &mut Output) -> Result<Exit, Error> {
    match command {
        Command::Check(arguments) => check::execute(&arguments, output),
        Command::Run(arguments) => run::execute(&arguments, output),
        Command::Schema { kind } => {
            output.json(&match kind {
                SchemaKind::Export => schema::export(),
                SchemaKind::Action => schema::action(),
                SchemaKind::Snapshot => schema::snapshot(),
            })?;
            Ok(Exit::Success)
        }
    }
}
