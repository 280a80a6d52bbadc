//! The command line's grammar.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};
use kandev_lint::Lint;
use kandev_testkit::Habit;

/// Check the session rules in Kandev workflows, and run tasks through them.
#[derive(Debug, Parser)]
#[command(
    name = "kandev-workflow",
    version,
    after_help = "Exit status: 0 no error; 1 an error in a document, a failed turn, a declined change, or a warning \
                  under --deny-warnings; 2 wrong usage, or something that cannot be opened."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Report errors, and where changed settings carry forward
    Check(Check),
    /// Show the conversation, agent, model, options and mode of each step
    Explain(Explain),
    /// Print what each step runs with as a Mermaid flowchart
    Graph(Selected),
    /// List the steps that run with something else in a new version of a file
    Diff(Diff),
    /// Add missing rules, and mend those that Kandev would get wrong
    Fix(Fix),
    /// Write or remove one step's rule or pin, or a workflow's default profile
    Set(Set),
    /// Change a model in every rule, pin, code review and default of an agent family
    Replace(Replace),
    /// Turn pinned profiles into rules, so that steps share one conversation
    Migrate(Migrate),
    /// Put back what a command changed on a Kandev's server
    Undo(Undo),
    /// Be a profile's command prefix, and let no prompt through that breaks the policy
    Guard(Guard),
    /// Show what tasks really ran on, what that cost, and what was not as intended
    Audit(Audit),
    /// Write a short policy for a folder or a Kandev, and print the guard's line
    Init {
        /// Where to look, and to write kandev-workflow.toml; for a Kandev, it goes into the current folder
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Be a language server on standard input and output
    Lsp {
        #[command(flatten)]
        checks: Checks,
        /// Changes nothing; some editors pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Take one task through a workflow and show its settings at each step
    Run(Run),
    /// Print what a real agent, or each of a Kandev's, offers, for --capabilities
    Probe(Probe),
    /// Show a stored task's sessions, their settings and their history
    Session(Session),
    /// Be a simulated ACP agent on standard input and output, to test a host
    Simulate(Simulate),
    /// Print a JSON Schema, for completion in editors
    Schema {
        /// What the schema describes
        #[arg(value_enum, default_value = "export")]
        kind: SchemaKind,
        /// Hold models and option values to what `probe` printed; may be repeated
        #[arg(long, value_name = "FILE")]
        capabilities: Vec<PathBuf>,
    },
    /// Print a script that completes this command in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Debug, Args)]
pub struct Check {
    /// Files, folders to search for workflow files, a Kandev's server or database, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// How to print findings
    #[arg(long, value_enum, default_value = "text")]
    pub format: FindingFormat,
    /// Report only on this workflow; cards still come from the others [default: all]
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// Exit with 1 on a warning too; notes never fail
    #[arg(long)]
    pub deny_warnings: bool,
    #[command(flatten)]
    pub checks: Checks,
    /// Pass over named files that are not Kandev workflows, as in a folder
    #[arg(long)]
    pub only_workflows: bool,
}

/// The flags that make a file's `Checker`, with its policy.
#[derive(Debug, Clone, Default, Args)]
pub struct Checks {
    /// Use this policy [default: the nearest kandev-workflow.toml at or above each file]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Use no policy
    #[arg(long, conflicts_with = "config")]
    pub no_config: bool,
    /// Take standard input for the file with this path, to find its policy and match `files`
    #[arg(long, value_name = "PATH")]
    pub stdin_name: Option<PathBuf>,
    /// How tasks begin and move [default: the policy's, or any]
    #[arg(long, value_enum)]
    pub moves: Option<Moves>,
    /// What runs the workflow [default: the policy's, or both]
    #[arg(long, value_enum)]
    pub host: Option<Host>,
    /// Also check models and options against what `probe` printed; may be repeated
    #[arg(long, value_name = "FILE")]
    pub capabilities: Vec<PathBuf>,
    /// Silence the warnings or notes with this code; may be repeated
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    pub allow: Vec<Lint>,
}

#[derive(Debug, Args)]
pub struct Editing {
    /// Print the change for `git apply`, and leave the files as they are
    #[arg(long)]
    pub diff: bool,
    /// Change nothing, and exit with 1, if the change would bring a new error or warning
    #[arg(long)]
    pub deny_warnings: bool,
    /// Make the change even if it brings a new error, such as a broken requirement
    #[arg(long, conflicts_with = "deny_warnings")]
    pub force: bool,
    #[command(flatten)]
    pub asking: Asking,
    #[command(flatten)]
    pub checks: Checks,
}

/// The answers to what a change of a Kandev asks.
#[derive(Debug, Args)]
pub struct Asking {
    /// Change a Kandev's boards, and set its tasks under way right, without asking
    #[arg(long)]
    pub yes: bool,
    /// Leave the sessions of a Kandev's tasks as they are, even if they keep an old rule's settings
    #[arg(long)]
    pub leave_tasks: bool,
}

#[derive(Debug, Args)]
pub struct Guard {
    /// The policy's absolute path [default: kandev-workflow.toml in Kandev's home folder]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Kandev's address [default: the local port that Kandev names]
    #[arg(long, value_name = "URL")]
    pub server: Option<String>,
    /// The agent's command, which Kandev appends
    #[arg(
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "AGENT"
    )]
    pub agent: Vec<std::ffi::OsString>,
}

#[derive(Debug, Args)]
pub struct Undo {
    /// The Kandev's server, such as http://localhost:38429
    pub server: String,
    /// The file that the change was saved in
    pub file: PathBuf,
    #[command(flatten)]
    pub asking: Asking,
}

#[derive(Debug, Args)]
pub struct Audit {
    /// An SQLite file, or a PostgreSQL URL; it is only read [default: the local Kandev's]
    #[arg(long, value_name = "FILE|URL")]
    pub db: Option<String>,
    /// Only the turns from a local day on, or of the last days or hours, as in 7d or 12h
    #[arg(long, value_name = "DATE|7d")]
    pub since: Option<String>,
    /// Only the turns up to the end of a local day
    #[arg(long, value_name = "DATE")]
    pub until: Option<String>,
    /// What to sum by
    #[arg(long, value_enum, default_value = "step")]
    pub by: By,
    /// Only this workflow [default: all]
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// How to print the result
    #[arg(long, value_enum, default_value = "text")]
    pub format: AuditFormat,
    /// Hold turns to this policy [default: the nearest kandev-workflow.toml at or above the current folder]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Use no policy
    #[arg(long, conflicts_with = "config")]
    pub no_config: bool,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum AuditFormat {
    /// Tables and surprises
    Text,
    /// For programs
    Json,
    /// The first table, for a spreadsheet
    Csv,
    /// One page to send on, with no script and nothing to fetch
    Html,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum By {
    Step,
    Day,
    Task,
    Workflow,
    Model,
}

#[derive(Debug, Args)]
pub struct Fix {
    /// Files, folders to search, or a Kandev's server; with -, standard input is fixed to standard output
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The rule to add
    #[arg(long, value_enum, default_value = "restore")]
    pub with: With,
    /// Only in this step, where it resolves carry-on-board and carry-on-drag notes too
    #[arg(long, value_name = "NAME")]
    pub step: Option<String>,
    /// Only in this workflow [default: all]
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// Only for this agent family
    #[arg(long, value_name = "NAME")]
    pub family: Option<String>,
    #[command(flatten)]
    pub editing: Editing,
}

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("rule").required(true).multiple(true)))]
pub struct Set {
    /// The workflow file, or a Kandev's server; with -, standard input is changed to standard output
    pub file: PathBuf,
    /// The step's name or id
    #[arg(long, value_name = "NAME", required_unless_present = "default")]
    pub step: Option<String>,
    /// Write the agent, model and options as the workflow's default profile, which every task starts on
    #[arg(long, conflicts_with_all = ["step", "keep", "restore", "pin", "unpin"])]
    pub default: bool,
    /// The agent family, such as codex or claude
    #[arg(long, value_name = "NAME", required_unless_present_all = ["default", "remove"])]
    pub family: Option<String>,
    /// The workflow, where there are several to choose from
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// Set this model
    #[arg(long, value_name = "ID", group = "rule")]
    pub model: Option<String>,
    /// Set this option; may be repeated
    #[arg(long, value_name = "ID=VALUE", value_parser = option, group = "rule")]
    pub option: Vec<(String, String)>,
    /// Accept the settings that arrive
    #[arg(long, group = "rule", conflicts_with_all = ["model", "option", "restore", "remove"])]
    pub keep: bool,
    /// Return to the session's original settings
    #[arg(long, group = "rule", conflicts_with_all = ["model", "option", "remove"])]
    pub restore: bool,
    /// Remove the rule, or the default profile
    #[arg(long, group = "rule", conflicts_with_all = ["model", "option"])]
    pub remove: bool,
    /// Write the agent, model and options as the step's pin, in place of a rule
    #[arg(long, group = "rule", conflicts_with_all = ["keep", "restore", "remove", "unpin"])]
    pub pin: bool,
    /// Take the step's pin away, and write the rule [default rule: the pin's model and options]
    #[arg(long, group = "rule", conflicts_with = "remove")]
    pub unpin: bool,
    #[command(flatten)]
    pub editing: Editing,
}

#[derive(Debug, Args)]
pub struct Replace {
    /// Files, folders to search, or a Kandev's server; with -, standard input is changed to standard output
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The agent family, such as codex or claude
    #[arg(long, value_name = "NAME")]
    pub family: String,
    /// The model to replace
    #[arg(long, value_name = "OLD")]
    pub model: String,
    /// The model to put in its place
    #[arg(long, value_name = "NEW")]
    pub with: String,
    #[command(flatten)]
    pub editing: Editing,
}

#[derive(Debug, Args)]
pub struct Migrate {
    /// The workflow file, or a Kandev's server; with -, standard input is changed to standard output
    pub file: PathBuf,
    /// Only this workflow [default: all]
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// Leave this step pinned, and so in a conversation of its own; may be repeated
    #[arg(long, value_name = "STEP")]
    pub keep_pin: Vec<String>,
    /// Let any step get this permission mode, as the default profile's, where Kandev skips the step's own; may be repeated
    #[arg(long, value_name = "MODE")]
    pub accept_mode: Vec<String>,
    #[command(flatten)]
    pub editing: Editing,
}

#[derive(Debug, Args)]
pub struct Diff {
    /// The file, folder or Kandev as it was, or - for standard input
    pub old: PathBuf,
    /// The file, folder or Kandev as it is, or - for standard input
    pub new: PathBuf,
    /// How to print the changes
    #[arg(long, value_enum, default_value = "text")]
    pub format: ChangeFormat,
    /// Exit with 1 if any step differs
    #[arg(long)]
    pub exit_code: bool,
    /// Print this above the changes, such as the file's name
    #[arg(long, value_name = "TEXT")]
    pub title: Option<String>,
    /// Take a file that is not a Kandev workflow for an empty one, and print nothing if neither is
    #[arg(long)]
    pub only_workflows: bool,
    #[command(flatten)]
    pub checks: Checks,
}

#[derive(Debug, Args)]
pub struct Selected {
    /// The workflow file, a folder to search, a Kandev's server or database, or - for standard input
    pub file: PathBuf,
    /// The agent that a person picks, where no profile decides [default: any]
    #[arg(long, value_name = "NAME")]
    pub family: Option<String>,
    /// Only this workflow [default: all]
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    #[command(flatten)]
    pub checks: Checks,
}

#[derive(Debug, Args)]
pub struct Explain {
    #[command(flatten)]
    pub selected: Selected,
    /// Only this step, in full, with the way by which a task comes to each answer
    #[arg(long, value_name = "NAME")]
    pub step: Option<String>,
    /// How to print the result
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Run {
    /// The workflow file, or - for standard input
    pub file: PathBuf,
    /// The agent that starts the task, such as codex or claude, where the first step has no profile
    #[arg(long, value_name = "NAME")]
    pub family: Option<String>,
    /// The workflow to use [default: the file's first]
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// The steps to enter [default: from the start step to the last]
    #[arg(long, value_name = "STEP,STEP…")]
    pub path: Option<String>,
    /// Go on from the step that the stored task is in
    #[arg(long = "continue", requires = "db")]
    pub continues: bool,
    /// Let the simulated agent offer only these: {family: [ACP configOptions]}
    #[arg(long, value_name = "FILE")]
    pub capabilities: Option<PathBuf>,
    /// Run a real ACP agent on stdio; it is split into words, with no shell. Repeat for each family
    #[arg(long, value_name = "[FAMILY=]COMMAND", conflicts_with = "capabilities")]
    pub agent: Vec<String>,
    /// The longest wait for the agent's answer to one configuration call [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// The longest silence during a turn, which is then cancelled and counts as failed
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "1800")]
    pub prompt_timeout: Duration,
    /// Log a real agent in by this one of its methods, which may open a browser. Repeat for each family
    #[arg(long, value_name = "[FAMILY=]METHOD", requires = "agent")]
    pub auth: Vec<String>,
    /// Send this to the real agent after the rule, in each step that starts its prompt
    #[arg(long, value_name = "TEXT")]
    pub prompt: Option<String>,
    /// Keep the task in an SQLite file or in PostgreSQL, in place of memory
    #[arg(long, value_name = "FILE|URL", requires = "task")]
    pub db: Option<String>,
    /// The task's id in the database; a known task is resumed
    #[arg(long, value_name = "ID", requires = "db")]
    pub task: Option<String>,
    /// With engine, leave out the remarks on where Kandev would differ
    #[arg(long, value_enum, default_value = "both")]
    pub host: Host,
    /// Enforce this policy [default: the nearest kandev-workflow.toml at or above the file]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Use no policy
    #[arg(long, conflicts_with = "config")]
    pub no_config: bool,
    /// Take standard input for the file with this path, to find its policy and match `files`
    #[arg(long, value_name = "PATH")]
    pub stdin_name: Option<PathBuf>,
    /// Go on to the next step after a turn that fails or is cut short
    #[arg(long, overrides_with_all = ["keep_going", "stop_on_failure"])]
    pub keep_going: bool,
    /// End the run with 1 at such a turn, so that --continue takes that step again [default]
    #[arg(long, overrides_with_all = ["keep_going", "stop_on_failure"])]
    pub stop_on_failure: bool,
    /// Exit with 1 on a warning or a failed prompt
    #[arg(long)]
    pub deny_warnings: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Probe {
    /// A Kandev's server, to print what its agents offer
    #[arg(value_name = "URL", required_unless_present = "agent", conflicts_with_all = ["agent", "auth", "timeout"])]
    pub server: Option<String>,
    /// The ACP agent's command; it is split into words, with no shell
    #[arg(long, value_name = "COMMAND", requires = "family")]
    pub agent: Option<String>,
    /// The agent's family, such as codex or claude
    #[arg(long, value_name = "NAME")]
    pub family: Option<String>,
    /// Log the agent in by this one of its methods, which may open a browser
    #[arg(long, value_name = "METHOD")]
    pub auth: Option<String>,
    /// The longest wait for one answer; the start gets at least 15 [default: 30, and 60 for the start]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
}

#[derive(Debug, Args)]
pub struct Session {
    /// An SQLite file, or a PostgreSQL URL or key=value string; it is only read
    #[arg(long, value_name = "FILE|URL")]
    pub db: String,
    /// The task's id [default: list the tasks]
    #[arg(long, value_name = "ID")]
    pub task: Option<String>,
    /// How to print the result
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
}

#[derive(Debug, Args)]
pub struct Simulate {
    /// What agents offer: {family: [ACP configOptions]}
    #[arg(long, value_name = "FILE")]
    pub capabilities: PathBuf,
    /// The family to be
    #[arg(long, value_name = "NAME")]
    pub family: String,
    /// A way to behave, by name or in JSON, such as has_legacy_models; may be repeated
    #[arg(long = "habit", value_name = "HABIT", value_parser = habit)]
    pub habits: Vec<Habit>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.filter(|duration| !duration.is_zero()).ok_or("it must be a number above 0")
}

fn option(text: &str) -> Result<(String, String), &'static str> {
    let (id, value) = text.split_once('=').ok_or("it must be ID=VALUE, such as effort=high")?;
    Ok((id.to_owned(), value.to_owned()))
}

fn habit(text: &str) -> Result<Habit, serde_json::Error> {
    if text.starts_with('{') {
        serde_json::from_str(text)
    } else {
        serde_json::from_value(text.into())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FindingFormat {
    /// As a compiler prints them
    Text,
    /// For programs
    Json,
    /// Annotations in GitHub Actions
    Github,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ChangeFormat {
    /// A line for each step
    Text,
    /// For programs
    Json,
    /// For a pull request's comment
    Markdown,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum With {
    /// Accept the settings that arrive
    Keep,
    /// Return to the session's original settings
    Restore,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum SchemaKind {
    /// A workflow export
    Export,
    /// One configure_session action
    Action,
    /// A session's original_effective_config
    Snapshot,
    /// A kandev-workflow.toml
    Policy,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Moves {
    /// Only the dialog's tasks, on the configured moves and by hand to the next step
    Board,
    /// Tasks that are created in any step, dragged anywhere, or sent from another workflow
    Any,
}

impl From<Moves> for kandev_pathflow::Moves {
    fn from(moves: Moves) -> Self {
        match moves {
            Moves::Board => Self::Board,
            Moves::Any => Self::Any,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Host {
    /// This engine, or the released Kandev
    Both,
    /// Only this engine, which follows the specification
    Engine,
}

impl From<Host> for kandev_pathflow::Host {
    fn from(host: Host) -> Self {
        match host {
            Host::Both => Self::Both,
            Host::Engine => Self::Engine,
        }
    }
}
