//! Prints a run, each step as it happens.

use std::io::{self, Write};

use kandev_acp_model::{Configuration, Printable, Quoted};
use kandev_pathflow::KandevRun;
use kandev_session::{Effect, SessionRecord, Status, Totals, Warning, find_original};
use kandev_workflow::{Arrival, Entry, Error, Held, RunsWith, Turn};
use serde_json::{Value, json};

use super::kandev::remark;
use super::plan::Plan;
use crate::args::Format;
use crate::output::{Output, column_width, configuration_json, configuration_text, write_totals};

pub struct Report<'a> {
    family: String,
    is_resumed: bool,
    format: Format,
    output: &'a mut Output,
    name_width: usize,
    has_steps: bool,
    has_trouble: bool,
    is_finished: bool,
    totals: Totals,
}

impl<'a> Report<'a> {
    /// `family` is the original session's.
    pub fn new(
        plan: &Plan<'_>,
        family: String,
        is_resumed: bool,
        format: Format,
        output: &'a mut Output,
    ) -> Self {
        let names = plan.path.iter().map(|&step| plan.workflow.steps()[step].name());
        let name_width = column_width(names.chain(["Step"]));
        Self {
            family,
            is_resumed,
            format,
            output,
            name_width,
            has_steps: false,
            has_trouble: false,
            is_finished: false,
            totals: Totals::default(),
        }
    }

    pub fn step(
        &mut self,
        entry: &Entry,
        sessions: &[SessionRecord],
        on_kandev: &[KandevRun],
    ) -> io::Result<()> {
        let is_first = !std::mem::replace(&mut self.has_steps, true);
        if is_first {
            self.begin(find_original(sessions).session().and_then(SessionRecord::snapshot))?;
        }
        self.has_trouble |= entry.warning.is_some();
        match self.format {
            Format::Text => {
                self.text(entry)?;
                on_kandev
                    .iter()
                    .try_for_each(|run| writeln!(self.output, "  note: {}", remark(run)))?;
            }
            Format::Json => {
                // The object stays open for the prompt's result.
                let mut step = step_json(entry, sessions);
                step["on_kandev"] = json!(on_kandev);
                let step = step.to_string();
                let open = step.strip_suffix('}').unwrap_or(&step);
                write!(self.output, "{}\n  {open}", if is_first { "" } else { "}," })?;
            }
        }
        self.output.flush()
    }

    /// Says of the last step that the policy has held its prompt.
    pub fn held(&mut self, held: &Held) -> io::Result<()> {
        match self.format {
            Format::Json => write!(self.output, r#","held":{}"#, json!(held)),
            Format::Text => writeln!(self.output, "  error: {held}"),
        }
    }

    /// Adds a prompt's result to the last step.
    pub fn prompt(&mut self, runs_with: &RunsWith, turn: &Result<Turn, Error>) -> io::Result<()> {
        let ended = match turn {
            Ok(turn) => Some(turn),
            Err(Error::Prompt { turn, .. }) => Some(&**turn),
            Err(_) => None,
        };
        let (usage, warning) = ended.map_or((&None, &None), |turn| (&turn.usage, &turn.warning));
        let model = ended.and_then(|turn| turn.model.as_deref());
        for turn in ended.iter().flat_map(|last| last.failed_before.iter().chain([*last])) {
            let cost = turn.usage.as_ref().and_then(|usage| usage.cost.as_ref());
            self.totals.add_turn(
                runs_with.family.as_deref(),
                turn.model.as_deref(),
                turn.tokens,
                cost,
            );
        }
        self.has_trouble |= turn.is_err() || warning.is_some();
        if self.format == Format::Json {
            usage
                .iter()
                .try_for_each(|usage| write!(self.output, r#","usage":{}"#, json!(usage)))?;
            let prompt = match (turn, warning) {
                (Ok(turn), _) => json!(turn),
                (Err(error), None) => json!({"error": error.to_string()}),
                (Err(error), Some(warning)) => {
                    json!({"error": error.to_string(), "warning": warning})
                }
            };
            write!(self.output, r#","prompt":{prompt}"#)?;
            return self.output.flush();
        }
        warning.iter().try_for_each(|warning| writeln!(self.output, "  warning: {warning}"))?;
        match turn {
            Ok(turn) => {
                let other = model.filter(|&model| Some(model) != runs_with.model.as_deref());
                let other =
                    other.map(|model| format!(", on {}", Quoted(model))).unwrap_or_default();
                writeln!(self.output, "  prompt ended with {}{other}", Quoted(&turn.stop_reason))?;
                turn.text
                    .lines()
                    .try_for_each(|line| writeln!(self.output, "  | {}", Printable(line)))?;
            }
            Err(error) => writeln!(self.output, "  warning: {error}")?,
        }
        usage.iter().try_for_each(|usage| writeln!(self.output, "  usage: {usage}"))?;
        ended
            .and_then(|turn| turn.tokens)
            .iter()
            .try_for_each(|tokens| writeln!(self.output, "  tokens: {tokens}"))?;
        self.output.flush()
    }

    /// Returns whether there was a warning or a failed prompt.
    pub fn finish(&mut self, is_complete: bool) -> io::Result<bool> {
        self.is_finished = true;
        match (self.format, self.has_steps) {
            (Format::Json, true) => {
                writeln!(self.output, "}}\n], \"totals\": {}}}", json!(self.totals))?
            }
            (Format::Json, false) if is_complete => {
                self.begin(None)?;
                writeln!(self.output, "], \"totals\": []}}")?;
            }
            (Format::Text, true) => write_totals(&self.totals, self.output)?,
            (Format::Text, false) if is_complete => writeln!(self.output, "No step was entered.")?,
            _ => {}
        }
        self.output.flush().map(|()| self.has_trouble)
    }

    fn begin(&mut self, original: Option<&Configuration>) -> io::Result<()> {
        if self.format == Format::Json {
            let (family, original) = (json!(self.family), json!(original.map(configuration_json)));
            return write!(
                self.output,
                r#"{{"family": {family}, "original": {original}, "steps": ["#
            );
        }
        let original =
            original.map_or("settings that were not captured".to_owned(), configuration_text);
        let resumed =
            if self.is_resumed { "\nThe task is resumed with its stored settings." } else { "" };
        writeln!(
            self.output,
            "The original {} session started with {original}{resumed}\n",
            Quoted(&self.family)
        )?;
        self.row(["Step", "Session", "Context", "Rule", "Runs with"])
    }

    fn row(&mut self, [step, session, context, rule, runs_with]: [&str; 5]) -> io::Result<()> {
        let (step, width) = (Printable(step).to_string(), self.name_width);
        writeln!(self.output, "{step:width$}  {session:9}  {context:7}  {rule:7}  {runs_with}")
    }

    fn text(&mut self, entry: &Entry) -> io::Result<()> {
        let arrival = match entry.arrival {
            Arrival::Created => " created",
            Arrival::Reused => " reused",
            _ => "",
        };
        let rule = match entry.outcome.effect {
            Effect::Set => "set",
            Effect::Kept => "keep",
            Effect::Restored => "restore",
            Effect::Skipped => "skipped",
            _ => "-",
        };
        self.row([
            entry.outcome.step.as_deref().unwrap_or_default(),
            &format!("{}{arrival}", entry.session),
            if entry.is_context_fresh { "fresh" } else { "kept" },
            rule,
            &entry.runs_with().to_string(),
        ])?;
        if entry.outcome.fields.iter().any(|field| field.status == Status::Unconfirmed) {
            writeln!(
                self.output,
                "  note: the agent acknowledged these settings, and has not confirmed them"
            )?;
        }
        warnings(entry).try_for_each(|warning| writeln!(self.output, "  warning: {warning}"))
    }
}

/// A run that Ctrl-C drops still ends its JSON.
impl Drop for Report<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            let _ = self.finish(true);
        }
    }
}

fn warnings(entry: &Entry) -> impl Iterator<Item = &Warning> {
    entry
        .initialization
        .iter()
        .chain([&entry.outcome])
        .filter_map(|outcome| outcome.warning.as_ref())
}

fn step_json(entry: &Entry, sessions: &[SessionRecord]) -> Value {
    let record = sessions.iter().find(|record| record.id == entry.outcome.session_id);
    json!({
        "step": entry.outcome.step,
        "session": entry.session,
        "arrival": entry.arrival,
        "is_context_fresh": entry.is_context_fresh,
        "runs_with": entry.runs_with(),
        "in_original_session": entry.is_original,
        "effect": entry.outcome.effect,
        "fields": entry.outcome.fields,
        "effective": configuration_json(&entry.reported()),
        "overrides": record.map(|record| configuration_json(&record.layers().overrides)),
        "warning": entry.warning,
        "warnings": warnings(entry).collect::<Vec<_>>(),
    })
}
