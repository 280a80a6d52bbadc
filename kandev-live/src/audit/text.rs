//! An audit for a terminal.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use kandev_acp_model::{Catalogue, Printable, Resolution};
use unicode_width::UnicodeWidthStr;

use super::{Audit, GroupBy, StepUsage, Tally};

const BAR: f64 = 16.0;
const WIDEST_COLUMN: usize = 48;
const MOST_PATTERNS: usize = 20;
const MOST_LOOPS: usize = 5;

/// The columns in `numbers` are aligned right.
fn table(f: &mut Formatter<'_>, rows: &[Vec<String>], numbers: Range<usize>) -> fmt::Result {
    let printable =
        |row: &Vec<String>| Vec::from_iter(row.iter().map(|cell| Printable(cell).to_string()));
    let rows = Vec::from_iter(rows.iter().map(printable));
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.width())).max();
    let widths = Vec::from_iter((0..).map_while(width).map(|width| width.min(WIDEST_COLUMN)));
    for row in &rows {
        let mut line = String::new();
        for (column, cell) in row.iter().enumerate() {
            let gap = " ".repeat(widths[column].saturating_sub(cell.width()));
            line += &if numbers.contains(&column) {
                format!("{gap}{cell}  ")
            } else {
                format!("{cell}{gap}  ")
            };
        }
        writeln!(f, "{}", line.trim_end())?;
    }
    Ok(())
}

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
        let most = rows
            .iter()
            .filter_map(|(_, tally)| *tally)
            .map(|tally| measure.of(tally))
            .fold(0.0, f64::max);
        let sums =
            |tally: &Tally| [tally.turns.to_string(), tally.token_words(), tally.cost_words()];
        let share_heading = format!("Share of {}", measure.name());
        let mut lines = vec![Vec::from_iter(
            [headings, &["Turns", "Tokens", "Cost", &share_heading]]
                .concat()
                .into_iter()
                .map(str::to_owned),
        )];
        for (mut cells, tally) in rows {
            if let Some(tally) = tally {
                let (share, bar) =
                    (measure.of(tally) / measure.of(&self.total), BAR * measure.of(tally) / most);
                cells.extend(sums(tally));
                cells.push(format!("{:3.0}% {}", 100.0 * share, "█".repeat(bar.ceil() as usize)));
            }
            lines.push(cells);
        }
        let mut total = vec!["Total".to_owned()];
        total.resize(headings.len(), String::new());
        total.extend(sums(&self.total));
        lines.push(total);
        let first_number =
            headings.iter().position(|heading| *heading == "Tasks").unwrap_or(headings.len());
        table(f, &lines, first_number..headings.len() + 3)
    }

    /// In board order, under each workflow's name.
    fn write_steps(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (mut rows, mut last, names_workspace) =
            (Vec::new(), None::<&StepUsage>, self.has_several_workspaces());
        for row in &self.usage {
            let last = last.replace(row).filter(|last| {
                (&last.workspace, &last.workflow) == (&row.workspace, &row.workflow)
            });
            if last.is_none() {
                let workflow = row.workflow.as_deref().unwrap_or("No known workflow");
                let title = match row.workspace.as_ref().filter(|_| names_workspace) {
                    Some(workspace) => format!("{workspace} / {workflow}"),
                    None => workflow.to_owned(),
                };
                rows.push((vec![title], None));
            }
            let is_same_step =
                last.is_some_and(|last| (&last.step, &last.step_id) == (&row.step, &row.step_id));
            let step = if is_same_step { String::new() } else { format!("  {}", row.step_label()) };
            let model = row.model.clone().unwrap_or_else(|| "unknown".to_owned());
            rows.push((
                vec![step, agent_name(row.family.as_deref()), model, row.tasks.to_string()],
                Some(&row.tally),
            ));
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
        let dearest = self.loops.dearest.iter().take(MOST_LOOPS);
        let rows = dearest.map(|task| {
            vec![format!("  {}", task.title()), task.tally.cost_words(), task.return_words()]
        });
        table(f, &Vec::from_iter(rows), 1..2)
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
            self.legend().iter().try_for_each(|line| write_line(f, line))?;
            self.write_surprises(f)?;
        }
        self.doubts().iter().try_for_each(|line| write_line(f, line))?;
        if let Some(words) = self.savings_words() {
            writeln!(f, "\n{words}")?;
        }
        self.write_loops(f)?;
        if !self.switching.dearer_on.is_empty() {
            writeln!(f, "\nWhat switching costs")?;
        }
        self.switching
            .dearer_on
            .iter()
            .try_for_each(|model| write_line(f, &format!("  {}", model.words())))
    }
}
