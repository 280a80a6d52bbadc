//! Prints a run, each step as it happens.

use std::io::{self, Write};

use kandev_acp_model::{Configuration, Printable, Quoted};
use kandev_host::acp::{ProcessError, Turn};
use kandev_session::{Effect, SessionRecord, Start};
use kandev_testkit::Visit;
use serde_json::{Value, json};

use super::plan::Plan;
use crate::args::Format;
use crate::output::{Output, column_width, configuration_json, configuration_text};

pub struct Report<'a> {
    plan: &'a Plan<'a>,
    start: Start,
    format: Format,
    output: &'a mut Output,
    name_width: usize,
    has_steps: bool,
}

impl<'a> Report<'a> {
    pub fn new(plan: &'a Plan<'a>, start: Start, format: Format, output: &'a mut Output) -> Self {
        let name_width =
            column_width(plan.path.iter().map(|&step| plan.workflow.steps()[step].name()));
        Self { plan, start, format, output, name_width, has_steps: false }
    }

    pub fn step(&mut self, step: usize, visit: &Visit) -> io::Result<()> {
        let name = self.plan.workflow.steps()[step].name();
        let is_first = !std::mem::replace(&mut self.has_steps, true);
        if is_first {
            self.begin(visit.record.as_ref().and_then(SessionRecord::snapshot))?;
        }
        match self.format {
            Format::Text => self.text(name, visit)?,
            Format::Json => {
                // The object stays open for the prompt's result.
                let step = step_json(name, visit).to_string();
                let open = step.strip_suffix('}').unwrap_or(&step);
                write!(self.output, "{}\n  {open}", if is_first { "" } else { "}," })?;
            }
        }
        self.output.flush()
    }

    /// Adds a prompt's result to the last step.
    pub fn prompt(&mut self, turn: &Result<Turn, ProcessError>) -> io::Result<()> {
        match (self.format, turn) {
            (Format::Json, Ok(turn)) => write!(self.output, r#","prompt":{}"#, json!(turn))?,
            (Format::Json, Err(error)) => {
                write!(self.output, r#","prompt":{}"#, json!({"error": error.to_string()}))?
            }
            (Format::Text, Ok(turn)) => {
                writeln!(self.output, "  prompt ended with {}", Quoted(&turn.stop_reason))?;
                turn.text
                    .lines()
                    .try_for_each(|line| writeln!(self.output, "  | {}", Printable(line)))?;
            }
            (Format::Text, Err(error)) => writeln!(self.output, "  warning: {error}")?,
        }
        self.output.flush()
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.has_steps {
            self.begin(None)?;
        }
        match self.format {
            Format::Text if !self.plan.path.is_empty() => Ok(()),
            Format::Text => writeln!(self.output, "The workflow has no steps."),
            Format::Json => writeln!(self.output, "{}\n]}}", if self.has_steps { "}" } else { "" }),
        }
    }

    fn begin(&mut self, original: Option<&Configuration>) -> io::Result<()> {
        let family = &self.plan.family;
        if self.format == Format::Json {
            let original = json!(original.map(configuration_json));
            return write!(
                self.output,
                r#"{{"family": {}, "original": {original}, "steps": ["#,
                json!(family)
            );
        }
        let original =
            original.map_or("settings that were not captured".to_owned(), configuration_text);
        let resumed = if self.start == Start::First {
            ""
        } else {
            "\nIt is resumed with its stored settings."
        };
        writeln!(self.output, "One {} session, started with {original}{resumed}\n", Quoted(family))
    }

    fn text(&mut self, name: &str, visit: &Visit) -> io::Result<()> {
        let (effect, values) = match visit.entry.effect {
            _ if !visit.is_in_original => {
                ("-", "(a profile has switched the task to another session)".to_owned())
            }
            Effect::Set => ("set", configuration_text(&visit.effective)),
            Effect::Kept => ("keep", configuration_text(&visit.effective)),
            Effect::Restored => ("restore", configuration_text(&visit.effective)),
            Effect::Skipped => ("skipped", configuration_text(&visit.effective)),
            _ => ("-", configuration_text(&visit.effective)),
        };
        writeln!(
            self.output,
            "{:width$}  {effect:7}  {values}",
            Printable(name).to_string(),
            width = self.name_width
        )?;
        visit.warnings().try_for_each(|warning| writeln!(self.output, "  warning: {warning}"))
    }
}

fn step_json(name: &str, visit: &Visit) -> Value {
    json!({
        "step": name,
        "in_original_session": visit.is_in_original,
        "effect": visit.entry.effect,
        "fields": visit.entry.fields,
        "effective": configuration_json(&visit.effective),
        "overrides": visit.record.as_ref().map(|record| configuration_json(&record.layers().overrides)),
        "warning": visit.warnings().last(),
        "warnings": visit.warnings().collect::<Vec<_>>(),
    })
}
