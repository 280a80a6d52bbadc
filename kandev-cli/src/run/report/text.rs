//! A run as text. Each row is printed as its step is entered, so the columns have widths that are known beforehand.

use std::io::{self, Write};

use kandev_acp_model::{Printable, Quoted, RunsWith};
use kandev_pathflow::KandevRun;
use kandev_session::{Effect, SessionRecord, Status, Totals, find_original};
use kandev_workflow::{Arrival, Entry, Error, Held, Turn};
use unicode_width::UnicodeWidthStr;

use super::{turn_of, warnings};
use crate::output::{Output, configuration_text, write_totals};
use crate::run::kandev::remark;
use crate::run::plan::Plan;

/// The limit on the width of a name's column, so that one very long name doesn't widen every row.
const WIDEST_NAME: usize = 32;

pub struct TextRun {
    family: String,
    is_resumed: bool,
    name_width: usize,
}

impl TextRun {
    pub fn new(plan: &Plan<'_>, family: String, is_resumed: bool) -> Self {
        let lengths = plan.path.iter().map(|&step| plan.workflow.steps()[step].name().width());
        let name_width = lengths.max().unwrap_or(0).clamp("Step".len(), WIDEST_NAME);
        Self { family, is_resumed, name_width }
    }

    pub fn write_heading(&self, sessions: &[SessionRecord], output: &mut Output) -> io::Result<()> {
        let original = match find_original(sessions).session().and_then(SessionRecord::snapshot) {
            Some(snapshot) => configuration_text(snapshot),
            None => "settings that were not captured".to_owned(),
        };
        writeln!(output, "The original {} session started with {original}", Quoted(&self.family))?;
        if self.is_resumed {
            writeln!(output, "The task is resumed with its stored settings.")?;
        }
        writeln!(output)?;
        self.write_row(["Step", "Session", "Context", "Rule", "Runs with"], output)
    }

    fn write_row(
        &self,
        [step, session, context, rule, runs_with]: [&str; 5],
        output: &mut Output,
    ) -> io::Result<()> {
        let step = Printable(step).to_string();
        let padding = " ".repeat(self.name_width.saturating_sub(step.width()));
        writeln!(output, "{step}{padding}  {session:9}  {context:7}  {rule:7}  {runs_with}")
    }

    pub fn write_step(
        &self,
        entry: &Entry,
        on_kandev: &[KandevRun],
        output: &mut Output,
    ) -> io::Result<()> {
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
        self.write_row(
            [
                entry.outcome.step.as_deref().unwrap_or_default(),
                &format!("{}{arrival}", entry.session),
                if entry.is_context_fresh { "fresh" } else { "kept" },
                rule,
                &entry.runs_with().to_string(),
            ],
            output,
        )?;
        if entry.outcome.fields.iter().any(|field| field.status == Status::Unconfirmed) {
            writeln!(
                output,
                "  note: the agent acknowledged these settings, and has not confirmed them"
            )?;
        }
        for warning in warnings(entry) {
            writeln!(output, "  warning: {warning}")?;
        }
        for run in on_kandev {
            writeln!(output, "  note: {}", remark(run))?;
        }
        Ok(())
    }
}

pub fn write_held(held: &Held, output: &mut Output) -> io::Result<()> {
    writeln!(output, "  error: {held}")
}

pub fn write_prompt(
    runs_with: &RunsWith,
    result: &Result<Turn, Error>,
    output: &mut Output,
) -> io::Result<()> {
    let turn = turn_of(result);
    if let Some(warning) = turn.and_then(|turn| turn.warning.as_ref()) {
        writeln!(output, "  warning: {warning}")?;
    }
    match result {
        Ok(turn) => {
            write!(output, "  prompt ended with {}", Quoted(&turn.stop_reason))?;
            if let Some(model) = &turn.model
                && turn.model != runs_with.model
            {
                write!(output, ", on {}", Quoted(model))?;
            }
            writeln!(output)?;
            for line in turn.text.lines() {
                writeln!(output, "  | {}", Printable(line))?;
            }
        }
        Err(error) => writeln!(output, "  warning: {error}")?,
    }
    if let Some(usage) = turn.and_then(|turn| turn.usage.as_ref()) {
        writeln!(output, "  usage: {usage}")?;
    }
    if let Some(tokens) = turn.and_then(|turn| turn.tokens) {
        writeln!(output, "  tokens: {tokens}")?;
    }
    Ok(())
}

pub fn write_end(has_steps: bool, totals: &Totals, output: &mut Output) -> io::Result<()> {
    if has_steps { write_totals(totals, output) } else { writeln!(output, "No step was entered.") }
}
