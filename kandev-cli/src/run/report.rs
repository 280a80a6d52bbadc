//! Prints a run, each step as it happens.

use std::io::{self, Write};

use kandev_acp_model::{Configuration, Printable, Quoted};
use kandev_session::{Effect, SessionRecord, Totals, Warning, find_original};
use kandev_workflow::{Arrival, Entry, Error, Turn};
use serde_json::{Value, json};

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

    pub fn step(&mut self, entry: &Entry, sessions: &[SessionRecord]) -> io::Result<()> {
        let is_first = !std::mem::replace(&mut self.has_steps, true);
        if is_first {
            self.begin(find_original(sessions).session().and_then(SessionRecord::snapshot))?;
        }
        self.has_trouble |= entry.warning.is_some();
        match self.format {
            Format::Text => self.text(entry)?,
            Format::Json => {
                // The object stays open for the prompt's result.
                let step = step_json(entry, sessions).to_string();
                let open = step.strip_suffix('}').unwrap_or(&step);
                write!(self.output, "{}\n  {open}", if is_first { "" } else { "}," })?;
            }
        }
        self.output.flush()
    }

    /// Adds a prompt's result to the last step.
    pub fn prompt(&mut self, family: &str, turn: &Result<Turn, Error>) -> io::Result<()> {
        if let Ok(Turn { model, usage: Some(usage), .. }) = turn {
            self.totals.add(Some(family), model.as_deref(), usage);
            if self.format == Format::Json {
                write!(self.output, r#","usage":{}"#, json!(usage))?;
            }
        }
        self.has_trouble |= !turn.as_ref().is_ok_and(|turn| turn.warning.is_none());
        match (self.format, turn) {
            (Format::Json, Ok(turn)) => write!(self.output, r#","prompt":{}"#, json!(turn))?,
            (Format::Json, Err(error)) => {
                write!(self.output, r#","prompt":{}"#, json!({"error": error.to_string()}))?
            }
            (Format::Text, Ok(turn)) => {
                turn.warning
                    .iter()
                    .try_for_each(|warning| writeln!(self.output, "  warning: {warning}"))?;
                writeln!(self.output, "  prompt ended with {}", Quoted(&turn.stop_reason))?;
                turn.text
                    .lines()
                    .try_for_each(|line| writeln!(self.output, "  | {}", Printable(line)))?;
                turn.usage
                    .iter()
                    .try_for_each(|usage| writeln!(self.output, "  usage: {usage}"))?;
            }
            (Format::Text, Err(error)) => writeln!(self.output, "  warning: {error}")?,
        }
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
