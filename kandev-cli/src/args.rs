//! The command line's grammar.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

/// Check the session rules in Kandev workflows, and run tasks through them.
#[derive(Debug, Parser)]
#[command(
    name = "kandev-workflow",
    version,
    after_help = "Exit status: 0 no error; 1 an error in a document, or a warning under \
                  --deny-warnings; 2 wrong usage, or something that cannot be opened."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Report errors, and where changed settings carry forward
    Check(Check),
    /// Take one task through a workflow and show its settings at each step
    Run(Run),
    /// Print a JSON Schema, for completion in editors
    Schema {
        /// What the schema describes
        #[arg(value_enum, default_value = "export")]
        kind: SchemaKind,
    },
}

#[derive(Debug, Args)]
pub struct Check {
    /// Files, folders to search for workflow files, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// How to print findings
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
    /// Exit with 1 on a warning too; notes never fail
    #[arg(long)]
    pub deny_warnings: bool,
}

#[derive(Debug, Args)]
pub struct Run {
    /// The workflow file, or - for standard input
    pub file: PathBuf,
    /// The agent that starts the task, such as codex or claude
    #[arg(long, value_name = "NAME")]
    pub family: String,
    /// The workflow to use [default: the file's first]
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// The steps to enter [default: from the start step to the last]
    #[arg(long, value_name = "STEP,STEP…")]
    pub path: Option<String>,
    /// Let the simulated agent offer only these: {family: [ACP configOptions]}
    #[arg(long, value_name = "FILE")]
    pub capabilities: Option<PathBuf>,
    /// How to print the result
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum SchemaKind {
    /// A workflow export
    Export,
    /// One configure_session action
    Action,
    /// A session's original_effective_config
    Snapshot,
}
