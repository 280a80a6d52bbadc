//! An audit for a terminal.

use std::fmt::{self, Display, Formatter};

use kandev_acp_model::{Catalogue, Printable, Resolution};
use kandev_lint::render::TextTable;

use super::{Audit, GroupBy, StepUsage, Tally};

/// The length of the longest bar, in characters.
const LONGEST_BAR: f64 = 16.0;
const SUM_HEADINGS: [&str; 3] = ["Turns", "Tokens", "Cost"];
const MOST_PATTERNS: usize = 20;
const MOST_LOOPS: usize = 5;

fn write_line(f: &mut Formatter<'_>, line: &str) -> fmt::Result {
    writeln!(f, "{}", Printable(line))
}

fn agent_name(family: Option<&str>) -> String {
    match family.map(|id| Catalogue::builtin().resolve(id)) {
        Some(Resolution::Known(family)) => family.display_name.clone(),
        _ => family.unwrap_or("unknown").to_owned(),
    }
}

impl Audit {
    /// A table of `headings` and the sums. A row without sums is a title.
    fn write_sums(
        &self,
        f: &mut Formatter<'_>,
        headings: &[&str],
        rows: Vec<(Vec<String>, Option<&Tally>)>,
    ) -> fmt::Result {
        let measure = self.measure();
        let tallies = rows.iter().filter_map(|(_, tally)| *tally);
        let largest = tallies.map(|tally| measure.of(tally)).fold(0.0, f64::max);
        let sums =
            |tally: &Tally| [tally.turns.to_string(), tally.token_words(), tally.cost_words()];

        let first_number =
            headings.iter().position(|heading| *heading == "Tasks").unwrap_or(headings.len());
        let mut table =
            TextTable::with_numbers_in(first_number..headings.len() + SUM_HEADINGS.len());
        let share_heading = format!("Share of {}", measure.name());
        table.add_row([headings, &SUM_HEADINGS, &[&share_heading]].concat());
        for (mut cells, tally) in rows {
            if let Some(tally) = tally {
                let percent = 100.0 * (measure.of(tally) / measure.of(&self.total));
                let bar_length = (LONGEST_BAR * measure.of(tally) / largest).ceil() as usize;
                cells.extend(sums(tally));
                cells.push(format!("{percent:3.0}% {}", "█".repeat(bar_length)));
            }
            table.add_row(cells);
        }
        let mut total = vec!["Total".to_owned()];
        total.resize(headings.len(), String::new());
        total.extend(sums(&self.total));
        table.add_row(total);
        table.fmt(f)
    }

    /// In board order, under each workflow's name.
    fn write_steps(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let names_workspace = self.has_several_workspaces();
        let mut rows = Vec::new();
        let mut previous: Option<&StepUsage> = None;
        for row in &self.usage {
            let is_same_workflow = previous.is_some_and(|previous| {
                previous.workspace == row.workspace && previous.workflow == row.workflow
            });
            let is_same_step = is_same_workflow
                && previous.is_some_and(|previous| {
                    previous.step == row.step && previous.step_id == row.step_id
                });
            previous = Some(row);
            if !is_same_workflow {
                let workflow = row.workflow.as_deref().unwrap_or("No known workflow");
                let title = match &row.workspace {
                    Some(workspace) if names_workspace => format!("{workspace} / {workflow}"),
                    _ => workflow.to_owned(),
                };
                rows.push((vec![title], None));
            }
            let step = if is_same_step { String::new() } else { format!("  {}", row.step_label()) };
            let model = row.model.clone().unwrap_or_else(|| "unknown".to_owned());
            let cells = vec![step, agent_name(row.family.as_deref()), model, row.tasks.to_string()];
            rows.push((cells, Some(&row.tally)));
        }
        self.write_sums(f, &["Step", "Agent", "Model", "Tasks"], rows)
    }

    fn write_groups(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let heading = match self.scope.by {
            GroupBy::Step => return self.write_steps(f),
            GroupBy::Day => "Day",
            GroupBy::Task => "Task",
            GroupBy::Workflow => "Workflow",
            GroupBy::Model => "Model",
        };
        let rows = self.groups.iter().map(|group| (vec![group.name.clone()], Some(&group.tally)));
        self.write_sums(f, &[heading], rows.collect())
    }

    fn write_surprises(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "\n{}", self.verdict())?;
        for pattern in self.patterns.iter().take(MOST_PATTERNS) {
            write_line(f, &format!("  {}", pattern.headline()))?;
            write_line(f, &format!("    {}: {}", pattern.code, pattern.extent()))?;
            writeln!(f, "    {}", pattern.advice)?;
        }
        if self.patterns.len() > MOST_PATTERNS {
            writeln!(
                f,
                "  and {} more kinds, which --format json lists",
                self.patterns.len() - MOST_PATTERNS
            )?;
        }
        Ok(())
    }

    fn write_loops(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(words) = self.loops_words() else { return Ok(()) };
        writeln!(f, "\n{}", Printable(&words))?;
        let mut table = TextTable::with_numbers_in(1..2);
        for task in self.loops.dearest.iter().take(MOST_LOOPS) {
            table.add_row([
                format!("  {}", task.title()),
                task.tally.cost_words(),
                task.return_words(),
            ]);
        }
        table.fmt(f)
    }
}

impl Display for Audit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (label, value) in self.heading() {
            writeln!(f, "{label:8}  {}", Printable(&value))?;
        }
        writeln!(f)?;
        if self.usage.is_empty() {
            writeln!(f, "There are no turns to audit.")?;
        } else {
            self.write_groups(f)?;
            for line in self.legend() {
                write_line(f, &line)?;
            }
            self.write_surprises(f)?;
        }
        for line in self.doubts() {
            write_line(f, &line)?;
        }
        if let Some(words) = self.savings_words() {
            writeln!(f, "\n{words}")?;
        }
        self.write_loops(f)?;
        if !self.switching.dearer_on.is_empty() {
            writeln!(f, "\nWhat switching costs")?;
        }
        for model in &self.switching.dearer_on {
            write_line(f, &format!("  {}", model.words()))?;
        }
        Ok(())
    }
}
