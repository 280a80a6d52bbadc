//! Reports a run: as text, each step as it happens, or as one JSON document at the end.

mod json;
mod text;

use std::io;

use kandev_acp_model::RunsWith;
use kandev_pathflow::KandevRun;
use kandev_session::{SessionRecord, Totals, Warning};
use kandev_workflow::{Entry, Error, Held, Turn};

use super::plan::Plan;
use crate::args::Format;
use crate::output::Output;
use json::JsonRun;
use text::TextRun;

enum Form {
    Text(TextRun),
    Json(JsonRun),
}

pub struct Report<'a> {
    form: Form,
    output: &'a mut Output,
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
        let form = match format {
            Format::Text => Form::Text(TextRun::new(plan, family, is_resumed)),
            Format::Json => Form::Json(JsonRun::new(family)),
        };
        Self {
            form,
            output,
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
        let is_first = !self.has_steps;
        self.has_steps = true;
        self.has_trouble |= entry.warning.is_some();
        match &mut self.form {
            Form::Text(text) => {
                if is_first {
                    text.write_heading(sessions, self.output)?;
                }
                text.write_step(entry, on_kandev, self.output)?;
            }
            Form::Json(json) => json.add_step(entry, sessions, on_kandev),
        }
        self.output.flush()
    }

    /// Says of the last step that the policy has held its prompt.
    pub fn held(&mut self, held: &Held) -> io::Result<()> {
        match &mut self.form {
            Form::Text(_) => text::write_held(held, self.output)?,
            Form::Json(json) => json.add_held(held),
        }
        Ok(())
    }

    /// Adds a prompt's result to the last step.
    pub fn prompt(&mut self, runs_with: &RunsWith, result: &Result<Turn, Error>) -> io::Result<()> {
        self.has_trouble |= result.is_err();
        if let Some(last_turn) = turn_of(result) {
            self.has_trouble |= last_turn.warning.is_some();
            for turn in last_turn.failed_before.iter().chain([last_turn]) {
                let cost = turn.usage.as_ref().and_then(|usage| usage.cost.as_ref());
                self.totals.add_turn(
                    runs_with.family.as_deref(),
                    turn.model.as_deref(),
                    turn.tokens,
                    cost,
                );
            }
        }
        match &mut self.form {
            Form::Text(_) => text::write_prompt(runs_with, result, self.output)?,
            Form::Json(json) => json.add_prompt(result),
        }
        self.output.flush()
    }

    /// Returns whether there was a warning or a failed prompt. A run that has failed before its first step prints nothing.
    pub fn finish(&mut self, is_complete: bool) -> io::Result<bool> {
        self.is_finished = true;
        if self.has_steps || is_complete {
            match &self.form {
                Form::Text(_) => text::write_end(self.has_steps, &self.totals, self.output)?,
                Form::Json(json) => self.output.json(&json.with_totals(&self.totals))?,
            }
        }
        self.output.flush()?;
        Ok(self.has_trouble)
    }
}

/// A run that Ctrl-C drops still prints its JSON.
impl Drop for Report<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            let _ = self.finish(true);
        }
    }
}

/// The turn that a prompt has made, also if that failed.
fn turn_of(result: &Result<Turn, Error>) -> Option<&Turn> {
    match result {
        Ok(turn) => Some(turn),
        Err(Error::Prompt { turn, .. }) => Some(turn),
        Err(_) => None,
    }
}

fn warnings(entry: &Entry) -> impl Iterator<Item = &Warning> {
    entry
        .initialization
        .iter()
        .chain([&entry.outcome])
        .filter_map(|outcome| outcome.warning.as_ref())
}
