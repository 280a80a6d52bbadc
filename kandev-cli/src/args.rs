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
                  under --deny-warnings; 2 wrong usage, or something that cannot be opened; 130 Ctrl-C.\n\n\
                  `kandev-workflow COMMAND --help` has each command's flags, output and corner cases."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Report errors, and where changed settings carry forward
    ///
    /// Files: a file is YAML or JSON, in UTF-8 or in UTF-16 with a byte order mark. It holds an export (versions 1 to
    /// 3), a template, a list of stored steps, or one step's `events`. A folder is searched for .yml, .yaml and .json
    /// files that git doesn't ignore. Other YAML is passed over, but a broken file that was meant as a workflow fails.
    /// Naming a policy, or a capabilities file that the policy names, checks every workflow under that policy.
    ///
    /// A Kandev: give its server's address, its SQLite file or a `postgres://` URL. `KANDEV_TOKEN` holds a personal
    /// token, and `KANDEV_HEADERS` the headers for a login proxy, one `Name: value` on each line. Both go only to the
    /// address that you give, through no other proxy and after no redirect, and are never printed. A token shows only
    /// its owner's workspaces. HTTPS trusts the system's authorities, or those in the file `SSL_CERT_FILE`. A server's
    /// address may have no login, query or fragment. If an older Kandev lacks a table or a column, the command names
    /// it and goes on. A Kandev newer than 0.95.1 gets a note.
    ///
    /// The workflows of a Kandev's workspace are analysed together, since a card can be sent to any of them. A server
    /// also gives its agents' lists of models and options, for which Kandev starts an agent once for each model in
    /// use. A list that can't be had is reported, and causes no finding. No rule applies to a terminal profile. A step
    /// may run on its profile's fallback model, unless the agent is known to offer the profile's usual model.
    ///
    /// Carry findings: settings follow every move under any trigger but `on_enter` and `on_exit`, whatever its guard,
    /// and go from a feeder to the step that pulls from it. Every `set` counts, even in a step that no move reaches. A
    /// pinned step gets no carry warning, and settings flow through it. A warning that a rule may not apply is given
    /// only for tasks from Kandev's dialog, dragged or not.
    ///
    /// Limits: tasks are followed through workflows of up to 500 steps, with up to 2,000 different steps in the
    /// workflows beside them, in up to 128 MiB of memory. Past that, no requirement passes. Only `set` rules that name
    /// different fields in many steps come near the memory limit. A file gives at most 100,000 findings, and text
    /// shows 10,000. Before it reports `unused-allow` or `unused-requirement`, the command also looks at the policy's
    /// other workflows. It gives that up in a folder of over 50,000 files, or while a workflow can't be parsed.
    ///
    /// Output: text has one entry for each cause, in colour on a terminal unless `NO_COLOR` is set. The other formats
    /// have one finding for each step. JSON has a list `findings`, each with `code`, `severity`, `file`, `line`,
    /// `column`, `path`, `workflow`, `step`, `family`, `message`, `sources`, `labels`, `notes`, `help` and
    /// `suggestion`. A Kandev's findings have a `workspace` and no line. SARIF has paths from the top of the
    /// repository, and keeps the 25,000 most severe results. A result's fingerprint is made of the file, the code, the
    /// key that ends the finding's `path` (if any), and the workflow, step and family. A counter tells apart results
    /// that share all of these. A fingerprint has no line number, so an alert outlives edits around it.
    ///
    /// Exit status: 1 for an error, or for a warning under `--deny-warnings`. It is 2 for an unknown `--workflow`, a
    /// mistake in the policy, or a path without any workflow (but see `--only-workflows`). It is also 2 if a server is
    /// down, wants a login, is no Kandev or is silent for 15 seconds.
    Check(Check),
    /// Show the conversation, agent, model, options and mode of each step
    ///
    /// Each row shows what a task from Start task runs on, what decided that, and the other models that the step may
    /// run on, each with its commonest cause. Conversations are numbered for a task that goes through the steps in
    /// order, and each context reset begins a new one. What a file doesn't say stays unknown: the agent that a person
    /// picks, what a stored profile id stands for, and a profile's options in versions 1 and 2.
    ///
    /// JSON has the lists `steps`, `workflows` and `rows`. A step has `file` (for a Kandev, the workspace),
    /// `workflow`, `step`, `step_index`, `conversation`, `resets_context`, `sees`, `may_run_with`, `has_more` and
    /// `is_exact`. For a workflow that is too large, the answer is empty and `is_exact` is false. Each of `sees` has
    /// an earlier `step`, and `when` its turns are in the conversation: `always`, `if_entered`, `sometimes` or
    /// `never`.
    ///
    /// Each of `may_run_with` has `family`, `model`, `config_options`, `mode`, `profile_id`, `profile_name`,
    /// `session`, `is_picked`, `is_terminal`, `cause`, `skips_rule`, `basis`, `source`, `source_workflow`,
    /// `options_source`, `begins_in`, `comes_from`, `path`, `only_on`, `is_only_on_engine`, `quirk`,
    /// `first_session_in`, `has_picked_pin` and `is_unprompted`. A null `family` is the agent that a person picks, and
    /// a null `model` is that agent's or profile's own. `session` is `original`, `other` or `either`. `basis` is
    /// `picked`, `default`, `pin`, `target`, `set`, `restore` or `fallback`. `path` is filled under `--step`.
    ///
    /// `only_on` is `kandev` if only the released Kandev gets there, and `quirk` says what Kandev does differently:
    /// `creation`, `late_snapshot`, `first_mode`, `old_session`, `last_used` or `dropped_profile`.
    ///
    /// `cause` says what the task did. From the commonest to the rarest: `start_task` (came from Start task, and went
    /// from each step to the next), `board_move` (took another configured move), `not_started` (was created without
    /// being started), `picked_profile` (started on a terminal, or on a picked profile that a step pins), `drag`,
    /// `unprompted` (was created in a step that prompts, and not started), `no_session` (was created by the API
    /// without a session), `created_elsewhere`, `created_by_agent`, `other_profile` (came with an original session of
    /// another profile), `other_workflow` and `fallback_model`.
    ///
    /// Each of `workflows` has `file`, `workflow` and its number of `conversations`. `rows` has the first workflow's
    /// answer by family and field: `step`, `step_index`, `family`, `operation`, `is_pinned`, `values`, `has_more` and
    /// `path`. Each of `values` has `field`, `value` and `source`, where a null `value` is that of the default or
    /// picked profile.
    Explain(Explain),
    /// Print what each step runs with as a Mermaid flowchart
    ///
    /// Green steps run with the original settings, and amber steps may run with changed ones. Red steps have a carry
    /// warning that the policy doesn't allow, and grey steps run on a profile. Dotted arrows are moves by hand.
    Graph(Selected),
    /// List the steps that run with something else in a new version of a file
    ///
    /// Workflows and steps are matched by name, and two folders are compared file by file. A file is compared with a
    /// Kandev's workflows of the same names, in each workspace. A profile in a file of version 1 or 2 is taken to have
    /// the options that it has in that Kandev. Each step of a workflow that is too large is listed as "more may
    /// differ". Joining sessions, as `migrate` does, is no difference.
    ///
    /// JSON has a list `changes`, each with `workflow`, `step`, `before`, `after` and `has_more`, and for folders
    /// `file`. `before` and `after` are lists like `may_run_with` in `explain --help`. A change can also have
    /// `by_path` (the settings differ for a task that takes the same moves), `no_longer_sees` (earlier steps that have
    /// left its conversation), `now_sees` (steps that it sees since it lost a context reset or the start policy
    /// `new`), `no_longer_prompts`, and `reviewers_before` and `reviewers_after` (the profiles of its
    /// `run_code_review`).
    ///
    /// Exit status: 1 if a file has errors, or under `--exit-code` if any step differs.
    Diff(Diff),
    /// Add missing rules, and mend those that Kandev would get wrong
    ///
    /// Each step that settings carry into gets a rule. Under `--moves board`, a step gets one only if that is a
    /// warning, or `--step` names it. The command also mends `restore-misses` and `stale-option`, and skips what the
    /// policy allows.
    ///
    /// If the workflow has a default profile, the rule is a `set` of that profile's settings. Otherwise it is a
    /// restore. A restore also stays if other steps set an option that the profile doesn't show, and the command names
    /// the option.
    ///
    /// The rule goes on the step that prompts, and an idle column before that step gets `keep`. No rule is added if
    /// another makes it needless, or where no rule can run, as after a switch of session. An agent's name that looks
    /// like a typo is repeated only if `--family` gives that name.
    ///
    /// `set --help` says how files and Kandevs are changed.
    Fix(Fix),
    /// Write or remove one step's rule or pin, or a workflow's default profile
    ///
    /// The new rule replaces the step's whole rule for that family. A new default of the same agent keeps the old
    /// one's mode, and whatever you don't name. `--pin` takes the model and options of the step's rule unless you name
    /// others. After `--unpin`, the step keeps its mode and its prompt. Options in a pin or a default need version 3
    /// of the file format.
    ///
    /// The rest also holds for `fix`, `replace` and `migrate`.
    ///
    /// Files: comments, quoting, order, line ends, the owner and hard links stay. What is removed takes its comments
    /// along, except that a migrated pin leaves them above the step's `events`. Two commands on one file take turns.
    /// Ctrl-C changes nothing if no file has been written yet; otherwise the command finishes first.
    ///
    /// The command changes no file, and exits 1, if a file has errors or isn't UTF-8, if a step's rules conflict, if
    /// the place is shared through a YAML anchor, or if the result would not read back as intended. It does the same
    /// for a change that brings a new error, unless you give `--force`. A requirement that only unusual tasks broke
    /// counts as a new error once ordinary tasks break it.
    ///
    /// A Kandev: the command shows the effect and asks. Without a terminal it needs `--yes`. `--workflow` takes a name
    /// or an id. The old steps are saved in a file `kandev-undo-…` in the current folder. Each step is read just
    /// before it is written, and the command stops if it has changed. The step is read back afterwards. On a failure,
    /// Ctrl-C or a hang-up, what has been written is put back, except in a board that somebody else is changing too.
    /// Kandev has no transactions, so an edit between that read and the write can be lost. A write whose answer is
    /// lost is named, since Kandev may still make it.
    ///
    /// A workflow that Kandev syncs from git, or one in a read-only workspace, is named and left alone. Profiles are
    /// never written, so `--pin` and `--default` need a profile that exists. A workflow's first default takes the mode
    /// of the profiles that fit, and is declined if they have several.
    ///
    /// Tasks under way: the command names each task whose session would keep an old rule's model, option or mode. It
    /// offers to set the session to the new rule's value, or else to its profile's. A value that a person picked
    /// stays, unless `replace` retires it. The command also names tasks that it can't mend: those with a session that
    /// no step will return to, and those that the new rules can't reach. A task whose present step gets a pin stays in
    /// its session until you move the card out and back in.
    Set(Set),
    /// Change a model in every rule, pin, code review and default of an agent family
    ///
    /// On a Kandev, the command goes through all boards. It moves a pin or a default to a profile that differs only by
    /// having the new model. If there is no such profile, it names the place and exits 1.
    ///
    /// `set --help` says how files and Kandevs are changed.
    Replace(Replace),
    /// Turn pinned profiles into rules, so that steps share one conversation
    ///
    /// Pins are replaced by a default profile, `set`, `keep` and `set_session_mode`. A workflow stays as it is if no
    /// conversations would be joined. Before it writes, the command proves four things, for the released Kandev and
    /// for the engine.
    ///
    /// First, a task from Start task keeps its agent, model, options and mode in each step. On the board's moves, each
    /// step still starts its prompt, and has seen all that it had seen. Second, for every task that `check` covers,
    /// each step but an idle column keeps its settings or runs on the default. Third, no step gets a permission mode
    /// that it could not have had, unless `--accept-mode` names that mode. Fourth, there is no new warning, and no
    /// requirement is newly unmet.
    ///
    /// Migrate on the server where you can. No file shows a profile's `auto_approve`, launcher or environment, and
    /// versions 1 and 2 hide its options too, so the converted steps get those of the default. A change of model may
    /// reset an option. If the agent's lists are known, from a server or `--capabilities`, each rule therefore names
    /// the value that its pin starts with.
    ///
    /// A pin that can't become a rule stays, and is named with the reason and a remedy. The JSON API gives these as
    /// `reason`:
    ///
    /// `kept`: `--keep-pin` names the step.
    ///
    /// `other-agent`: the pin is of another agent than the task's first session.
    ///
    /// `starts-task`, `picked`: tasks are created in the step, where Kandev runs no rule; or a default profile would
    /// have to replace the one that a person picks.
    ///
    /// `new-session`, `targeted`, `has-target`: the step has the start policy `new`, is named by a `session_target`,
    /// or has one.
    ///
    /// `skipped-arrival`, `not-original`: a move that runs no rule leads to the step; or the step may be reached in a
    /// session that rules don't configure.
    ///
    /// `loses-turns`: the pin keeps a context reset away from turns that a later step sees.
    ///
    /// `mode`, `permission`: the pin keeps a permission mode away from another step, or gives one that Kandev wouldn't
    /// set; or it differs in an option that is a permission.
    ///
    /// `dropped-by-import`, `unknown-model`, `unknown-profile`, `unusable-profile`: the pin names an agent that an
    /// import doesn't match, a model that isn't offered, a profile id that nothing describes, or a deleted or disabled
    /// profile.
    ///
    /// `terminal`, `profile-keys`: the profile is a terminal, or differs from the default in something that no rule
    /// can set, such as `auto_approve`, its launcher, environment or MCP servers.
    ///
    /// `settings`, `prompt`, `changes-other-step`, `new-warning`, `not-editable`, `too-tangled`: no rule was found
    /// that can be written and passes the proof above.
    ///
    /// `no-gain`: no conversations would be joined.
    ///
    /// `set --help` says how files and Kandevs are changed.
    Migrate(Migrate),
    /// Put back what a command changed on a Kandev's server
    ///
    /// This also cleans up after a change that broke off. A step stays as it is if somebody has edited it since, or if
    /// its old profile is gone. The default profile that such a step runs on stays too, and so do the rules that
    /// return to that default. The command names what it has left, and exits 1.
    Undo(Undo),
    /// Be a profile's command prefix, and let no prompt through that breaks the policy
    ///
    /// Before each prompt, the guard reads the policy and the task's step anew. It gives the session what Kandev has
    /// skipped: the rule and mode of the step that the task was created in or was moved to during a turn, the
    /// profile's model and options at a restore, and any option that a change of model has reset. A person's later
    /// pick stands if the policy permits it, also after a restart or a context reset. Then the guard enforces the
    /// policy.
    ///
    /// If Kandev can't be reached or wants a login, or the policy has a mistake, the prompt is held. Without any
    /// policy, the chat only warns and the prompt is sent. Where there is no task or no step, as in a quick chat,
    /// messages are only passed on. A prompt that is cancelled while the guard checks it never reaches the agent. The
    /// guard exits with the agent's status, passes signals on, and ends the agent when it ends itself.
    ///
    /// Kandev's home folder is `KANDEV_HOME_DIR`, or else `~/.kandev`. The guard never looks for a policy in the
    /// task's folder, which the agent can write. If Kandev has logins, put a token in `WORKFLOW_GUARD_TOKEN` among the
    /// profile's environment variables. The agent doesn't inherit it.
    ///
    /// Limits: Kandev doesn't say how a card came to a step, so the guard also applies a rule after a move that should
    /// run none, such as one by `on_turn_start`. A pick that is made while no agent runs can be replaced in a restore
    /// step, if some rule names the same model. A line of over 4 MB from the agent passes unread, so a list of options
    /// in it goes unnoticed. A JSON-RPC batch that holds a prompt or a setting is refused.
    Guard(Guard),
    /// Show what tasks really ran on, what that cost, and what was not as intended
    ///
    /// By default this reads the local Kandev's SQLite file, where Kandev's variables or its `config.yaml` put that.
    /// The command also reads the engine's history.
    ///
    /// What ran: a turn's model is taken from its usage rows, or else from its answer or the guard's line, and only
    /// then from what Kandev intended. If the model is unexpected, the turn's options are unknown. A held prompt is no
    /// turn. Each token is counted once, thinking included. Costs are Kandev's own list prices, and `~` marks its
    /// estimates. Turns without tokens or a cost are counted apart. Deleted steps and sessions still add up, but
    /// deleted tasks don't.
    ///
    /// What is judged: a turn is compared with a rule or a pin only if it is newer than the last edit of the step and
    /// of the pinned profile. A task's original model is that of its first session's profile. If the profile has been
    /// edited since, it is the model of a first turn that no rule came before. A turn can't be judged if the original
    /// model is needed and unknown, if its step is deleted, or if a required option or mode wasn't recorded. `sees`
    /// and `fresh_context` are not audited.
    ///
    /// Savings are the turns' cost, scaled by the rates of the model that their task started on. They are left out
    /// unless Kandev's usage rows have both models' rates. Switching names a model if a turn after a change of model
    /// has a fifth more cost or cache writes than its other turns.
    ///
    /// JSON has `scope`, `total`, `usage`, `groups`, `surprises` (the latest 1,000), `surprises_left_out`, `patterns`
    /// (all surprises, grouped), `days`, `dearest_tasks`, `savings`, `loops`, `switching`, `turns_judged`,
    /// `turns_not_checked`, `turns_before_edits`, `idle_requirements` and `notes`. Each of `usage` has `workspace`,
    /// `workflow`, `step`, `step_id`, `family`, `model`, `tasks`, `turns`, `tokens`, `cost`, `turns_without_tokens`,
    /// `turns_without_cost` and `turns_with_estimated_cost`. `tokens` has `input`, `output`, `thought`, `cache_read`
    /// and `cache_write`, and `cost` has `amount` and `currency`. CSV has the rows of `usage`, or with `--by` those of
    /// `groups`, each with its first and last day.
    ///
    /// A surprise has `code` (`unmet-requirement` or `not-as-configured`), `cause`, `task_id`, `task_title`, `at`,
    /// `workflow`, `step`, `model`, `cost`, `message` and `advice`. These are the causes:
    ///
    /// `drag`, `carried`: an earlier rule set the model, and the card was then dragged, or moved by the board.
    ///
    /// `creation`, `moved_during_turn`, `other_profile`: Kandev applied no rule, since the task was created in the
    /// step, was moved there during a turn, or had left its original session.
    ///
    /// `rule_failed`, `late_snapshot`: Kandev warned that the rule failed, or restored the wrong model.
    ///
    /// `chat`: a person picked the model.
    ///
    /// `other_workflow`, `task_override`, `subtask`: the task came from another workflow, replaced a pin, or was
    /// created by an agent on that model.
    ///
    /// `fallback`: the profile's model wasn't offered, or the agent left it.
    ///
    /// `profile`, `board`, `policy`: the model is that of the session's profile, of the step's rule or pin, or of the
    /// policy's `fallback`.
    ///
    /// `unknown`: the records don't show it. Kandev keeps only a session's last pick, and no old version of a step.
    ///
    /// Exit status: 1 if a turn broke a requirement, if a turn under a requirement can't be judged, or if a
    /// requirement names no step.
    Audit(Audit),
    /// Write a short policy for a folder or a Kandev, and print the guard's line
    ///
    /// A policy that exists is left as it is. For a Kandev, the command also names the profiles that lack the guard.
    Init {
        /// Where to look, and to write kandev-workflow.toml; for a Kandev, it goes into the current folder
        #[arg(default_value = ".", value_name = "FOLDER|URL")]
        folder: PathBuf,
    },
    /// Be a language server on standard input and output
    ///
    /// A file shows its 500 most severe findings. A changed policy shows within a second, and a broken one as an
    /// error. A requirement that matches no step shows on the first line. Only `check` reports `unused-allow` and
    /// `encoding`. Other files count as they are saved on disk. Quick fixes need an editor that takes code action
    /// literals.
    Lsp {
        #[command(flatten)]
        checks: Checks,
        /// Changes nothing; some editors pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Take one task through a workflow and show its settings at each step
    ///
    /// Each step is entered as by a move by hand, so each runs `on_enter`. Simulated agents offer every value that the
    /// workflow names or the task has stored, and start each field at `default`. A real agent's permission requests
    /// are declined. `--agent` without `FAMILY=` is for `--family`, or else for the first session. Other families stay
    /// simulated, except under `--db`. An agent's start may take 60 seconds, or as long as `--timeout` but at least 15
    /// seconds. `--prompt` is sent in each step that has `auto_start_agent`, or that has a `prompt` and has switched
    /// the session.
    ///
    /// With `--db`, the command writes to the task's rows, so use `session` to only look. Entering the step that a
    /// task is in applies its rule again, but makes no session and repeats no context reset. A stored task's agents
    /// are all real or all simulated, and `simulate` counts as real when `--agent` names it. So the command refuses to
    /// simulate in Kandev's database or on a task that a real agent has served. It also refuses `--agent` on a task
    /// that a simulated agent started, or if a step's family has no agent.
    ///
    /// JSON has `family` and `original` (the original session's agent and first settings), `steps` and `totals`. A
    /// step has `step`, `session` (numbered from 1), `arrival` (`created`, `kept` or `reused`), `is_context_fresh`,
    /// `runs_with`, `in_original_session`, `effect`, `fields`, `effective`, `overrides`, `warnings` and `warning`
    /// (those joined). If a prompt was sent, `prompt` has `stop_reason`, `text` and `model`, or `error`. If the agent
    /// reported it, `usage` has `used`, `size` and `cost`, which is null if unknown. A held step has `held`.
    /// `on_kandev` says what the released Kandev may run the step with instead, except for a resumed task. Each of
    /// `totals` has `family`, `model`, `turns`, `cost` and `turns_without_cost`. Ctrl-C cancels the turn and still
    /// ends the JSON, and that turn's cost is only in the history.
    ///
    /// Exit status: 1 for a failed turn or a held prompt. It is also 1, before any agent starts, for an
    /// `unused-requirement` or a missing step that `in_every_workflow` demands. Under `--deny-warnings` it is 1 for a
    /// turn on another model, a turn that is cut short, and an overflowing context. A change of model that the agent
    /// announces only after the prompt has gone can't be held, so that turn warns too. The status is 2 for the
    /// refusals above, and if the last writes to the database fail.
    Run(Run),
    /// Print what a real agent, or each of a Kandev's, offers, for --capabilities
    ///
    /// The output maps each family to its ACP `configOptions` under the default model. The command then switches its
    /// session to each other model. If a model has other options, they stand in that choice's `_meta` under
    /// `kandev-workflow/configOptions`. For a model that the command says it missed, `check` goes by the default
    /// model's options.
    ///
    /// No prompt is sent. The older call `session/set_model` is never used, since it may rewrite your settings, so an
    /// agent with only that call has one list. Options other than the model are not tried, so `check` warns of the
    /// models of another `provider`.
    Probe(Probe),
    /// Show a stored task's sessions, their settings and their history
    ///
    /// The command works on any Kandev database, and only reads. SQLite may leave its `-wal` and `-shm` files behind.
    ///
    /// A session has five sets of settings. `snapshot` is what it started with, and what a restore returns to.
    /// `profile` is what launched it. `reported` is what the agent last reported. `overrides` is what rules, or a
    /// person in the chat, have set. `effective` merges those last three, and the later ones win. Reported options
    /// replace all of the profile's.
    ///
    /// JSON has `task_id`, `why`, `original` (with `session_id`, `basis` and `reason`), `sessions`, `history`, and
    /// `totals` as in `run`. A session has `id`, `agent_name`, `state`, `mode`, `is_passthrough` and the five sets,
    /// each with `model` and `config_options`. `snapshot` is null if there is none. `state` is `active`, `parked` or
    /// `finished`. A session that Kandev has completed is parked, since Kandev revives it.
    ///
    /// Each of `history` has `at`, `session_id`, `cause`, `step`, `changes` (each with `field`, `from` and `to`) and
    /// `warning`. `cause` is `start`, `rule`, `choice`, `replay`, `switch`, `drift`, `prompt`, `enforce`, `held` or
    /// Kandev's `move`. A prompt has its `model`, and what was reported of `usage`, `tokens` and `cost`. A start has
    /// the `occasion` `first`, `resume` or `context_reset`; a switch `created` or `reused`; and a move `created`,
    /// `dragged` or `automatic`.
    Session(Session),
    /// Be a simulated ACP agent on standard input and output, to test a host
    ///
    /// The agent answers each prompt with its settings. To try a board on it:
    /// `run board.yml --prompt Go --agent 'kandev-workflow simulate --capabilities codex.json --family codex'`.
    ///
    /// A habit is a name, such as `has_legacy_models`, or JSON, such as `{"costs_cents": 5}`. A wrong name lists them all.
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
    ///
    /// An error for which Kandev would reject the whole file is reported too, wherever it is.
    #[arg(long, value_name = "NAME")]
    pub workflow: Option<String>,
    /// Exit with 1 on a warning too; notes never fail
    ///
    /// Some errors are only warnings in some documents. A broken link between steps is a warning in stored steps, and
    /// under a trigger that Kandev lacks. `version-rule` is a warning in version 3, and for a field that Kandev 0.95.1
    /// ignores.
    #[arg(long)]
    pub deny_warnings: bool,
    #[command(flatten)]
    pub checks: Checks,
    /// Pass over named files that are not Kandev workflows, as in a folder
    ///
    /// With this flag, it is no failure if the files and folders hold no workflow at all.
    #[arg(long)]
    pub only_workflows: bool,
}

/// The flags that make a file's `Checker`, with its policy.
#[derive(Debug, Clone, Default, Args)]
pub struct Checks {
    /// Use this policy [default: the nearest kandev-workflow.toml at or above each file]
    ///
    /// For a Kandev, the default is the nearest policy at or above the current folder, or else, for this machine's
    /// Kandev, the one in its home folder.
    ///
    /// A requirement's `files` need the workflow's path from the policy's folder. Links are followed, and of a file's
    /// several paths the one that most requirements name counts. A file outside that folder has a path only if each
    /// requirement's `files` has a pattern that goes as far up, such as `../boards/*.yml`. For a workflow without a
    /// path, `check` and `lsp` report `unchecked-requirement`, and other commands exit 2. To leave those requirements
    /// out on purpose, turn that code off with `--allow` or in the policy. `run` refuses even then.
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
    ///
    /// A file that can't be read, lists no agent or lists one twice gives exit 2. An option whose `type` is not
    /// `select` is passed over, unless it is the model. A rule without a model may use any model's options.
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
    /// A single page to send on, with no script and nothing to fetch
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
    /// The rule to add; a restore is written as a `set` where the original settings are known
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
    /// A single configure_session action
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
