//! An audit for people, and for spreadsheets.

use std::fmt::{self, Display, Formatter};
use std::io;

use kandev_acp_model::{Catalogue, Printable, Resolution};
use kandev_session::{Cost, Tokens};
use unicode_width::UnicodeWidthStr;

use super::{Audit, StepUsage, Tally};

const BAR: f64 = 16.0;
const MOST_PATTERNS: usize = 20;

/// Such as `950`, `12.4k` or `3.1M`.
fn short(count: f64) -> String {
    match count {
        ..1e3 => format!("{count:.0}"),
        ..999_950.0 => format!("{:.1}k", count / 1e3),
        _ => format!("{:.1}M", count / 1e6),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn all_tokens(tally: &Tally) -> Option<f64> {
    Some(tally.tokens?.counts().map(|count| count as f64).iter().sum())
}

/// A sum's marks: `~` if part of it is an estimate, and `+` if turns are missing from it.
fn marked(sum: Option<String>, estimates: usize, missing: usize) -> String {
    let mark = |count: usize, mark: &'static str| if count > 0 { mark } else { "" };
    sum.map_or("unknown".to_owned(), |sum| {
        format!("{}{sum}{}", mark(estimates, "~"), mark(missing, "+"))
    })
}

fn money(amount: f64, cost: &Cost) -> String {
    let digits = if amount > 0.0 && amount < 0.01 { 4 } else { 2 };
    format!("{amount:.digits$} {}", Printable(cost.currency()))
}

/// Columns from the first in `numbers` to the last are aligned right.
fn table<const N: usize>(
    f: &mut Formatter<'_>,
    rows: &[[String; N]],
    numbers: std::ops::Range<usize>,
) -> fmt::Result {
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0).min(48));
    for row in rows {
        let cell = |at: usize| {
            let gap = " ".repeat(widths[at].saturating_sub(row[at].width()));
            if numbers.contains(&at) {
                format!("{gap}{}", row[at])
            } else {
                format!("{}{gap}", row[at])
            }
        };
        writeln!(f, "{}", Vec::from_iter((0..N).map(cell)).join("  ").trim_end())?;
    }
    Ok(())
}

impl Audit {
    /// The rows' shares are of the first of these that every row has: cost in one currency, tokens, or turns.
    fn weights(&self) -> (&'static str, Vec<f64>) {
        let tallies = || self.usage.iter().map(|row| &row.tally);
        let currency = tallies().find_map(|own| own.cost.as_ref()).map(Cost::currency);
        let cost = |own: &Tally| {
            own.cost.as_ref().filter(|cost| Some(cost.currency()) == currency).map(Cost::amount)
        };
        let measures = [
            ("cost", tallies().map(cost).collect()),
            ("tokens", tallies().map(all_tokens).collect::<Option<Vec<f64>>>()),
        ];
        let measured = measures.into_iter().find_map(|(name, weights)| {
            Some((name, weights.filter(|own| own.iter().sum::<f64>() > 0.0)?))
        });
        measured.unwrap_or_else(|| ("turns", tallies().map(|own| own.turns as f64).collect()))
    }

    fn write_usage(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (measure, weights) = self.weights();
        let (sum, most) =
            (weights.iter().sum::<f64>(), weights.iter().copied().fold(0.0, f64::max));
        let heading = [
            "Step",
            "Agent",
            "Model",
            "Tasks",
            "Turns",
            "Tokens",
            "Cost",
            &format!("Share of {measure}"),
        ];
        let (mut rows, mut last) = (vec![heading.map(str::to_owned)], None::<&StepUsage>);
        let has_workspaces = self
            .usage
            .iter()
            .filter_map(|row| row.workspace.as_ref())
            .collect::<Vec<_>>()
            .windows(2)
            .any(|two| two[0] != two[1]);
        for (row, weight) in self.usage.iter().zip(weights) {
            let shown =
                |name: &Option<String>| Printable(name.as_deref().unwrap_or("unknown")).to_string();
            let last = last.replace(row).filter(|last| {
                (&last.workspace, &last.workflow) == (&row.workspace, &row.workflow)
            });
            if last.is_none() {
                let workspace = row
                    .workspace
                    .as_ref()
                    .filter(|_| has_workspaces)
                    .map(|name| format!("{} / ", Printable(name)));
                let workflow = row
                    .workflow
                    .as_ref()
                    .map_or("No known workflow".to_owned(), |name| Printable(name).to_string());
                rows.push(std::array::from_fn(|at| {
                    if at == 0 {
                        format!("{}{workflow}", workspace.as_deref().unwrap_or_default())
                    } else {
                        String::new()
                    }
                }));
            }
            let step = match (&row.step, &row.step_id) {
                _ if last.is_some_and(|last| {
                    (&last.step, &last.step_id) == (&row.step, &row.step_id)
                }) =>
                {
                    String::new()
                }
                (None, Some(_)) => "  (deleted)".to_owned(),
                (name, _) => format!("  {}", shown(name)),
            };
            let agent = match row.family.as_deref().map(|id| Catalogue::builtin().resolve(id)) {
                Some(Resolution::Known(family)) => family.display_name.clone(),
                _ => shown(&row.family),
            };
            let tally = &row.tally;
            rows.push([
                step,
                agent,
                shown(&row.model),
                row.tasks.to_string(),
                tally.turns.to_string(),
                marked(all_tokens(tally).map(short), 0, tally.turns_without_tokens),
                marked(
                    tally.cost.as_ref().map(|own| money(own.amount(), own)),
                    tally.turns_with_estimated_cost,
                    tally.turns_without_cost,
                ),
                format!(
                    "{:3.0}% {}",
                    100.0 * weight / sum,
                    "█".repeat((BAR * weight / most).ceil() as usize)
                ),
            ]);
        }
        table(f, &rows, 3..7)?;
        let count =
            |of: fn(&Tally) -> usize| self.usage.iter().map(|row| of(&row.tally)).sum::<usize>();
        let legend = [
            (count(|own| own.turns_with_estimated_cost), "~ Kandev estimated the cost of"),
            (count(|own| own.turns_without_cost), "+ No cost was reported for"),
            (count(|own| own.turns_without_tokens), "+ No tokens were reported for"),
        ];
        legend
            .iter()
            .filter(|(turns, _)| *turns > 0)
            .try_for_each(|(turns, text)| writeln!(f, "{text} {}.", counted(*turns, "turn")))
    }

    fn write_surprises(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", if self.patterns.is_empty() { "No surprises." } else { "Surprises" })?;
        for pattern in self.patterns.iter().take(MOST_PATTERNS) {
            let workflow =
                pattern.workflow.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
            writeln!(f, "  {}", Printable(&format!("{workflow}{}", pattern.message)))?;
            let such_as = if pattern.tasks > 1 { "such as in" } else { "in" };
            writeln!(
                f,
                "    {}, {}, {such_as} task {}",
                pattern.code,
                counted(pattern.turns, "turn"),
                Printable(&pattern.examples[0])
            )?;
        }
        if self.patterns.len() > MOST_PATTERNS {
            writeln!(
                f,
                "  and {} more, which --format json lists",
                self.patterns.len() - MOST_PATTERNS
            )?;
        }
        if self.turns_before_edits > 0 {
            writeln!(
                f,
                "Steps were edited after {}, so those are not held to a rule or a pin.",
                counted(self.turns_before_edits, "turn")
            )?;
        }
        if self.turns_not_checked > 0 {
            writeln!(
                f,
                "Too little was recorded to hold {} to the policy.",
                counted(self.turns_not_checked, "turn")
            )?;
        }
        Ok(())
    }

    fn write_switching(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.switching.after_change.turns == 0 {
            return writeln!(f, "No session changed its model between two turns.");
        }
        let row = |name: &str, tally: &Tally| {
            let each = |sum: f64, missing: usize| sum / (tally.turns - missing) as f64;
            let writes = tally
                .tokens
                .map(|own| short(each(own.cache_write as f64, tally.turns_without_tokens)));
            let cost = tally
                .cost
                .as_ref()
                .map(|own| money(each(own.amount(), tally.turns_without_cost), own));
            [
                name.to_owned(),
                tally.turns.to_string(),
                marked(writes, 0, 0),
                marked(cost, tally.turns_with_estimated_cost, 0),
            ]
        };
        let heading = ["What switching costs", "Turns", "Cache writes a turn", "Cost a turn"]
            .map(str::to_owned);
        table(
            f,
            &[
                heading,
                row("  After a change of model", &self.switching.after_change),
                row("  Other turns", &self.switching.others),
            ],
            1..4,
        )
    }

    /// Writes [`Self::usage`] as CSV. An unknown value is empty, and a name that a spreadsheet would run gets a `'` before it.
    pub fn write_csv(&self, output: impl io::Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(output);
        let headings = "workspace,workflow,step,family,model,tasks,turns,input_tokens,output_tokens,cache_read_tokens,cache_write_tokens,cost,currency,turns_without_cost,turns_with_estimated_cost";
        csv.write_record(headings.split(','))?;
        let text = |name: Option<&str>| {
            let name = Printable(name.unwrap_or_default()).to_string();
            if name.trim_start().starts_with(['=', '+', '-', '@']) {
                format!("'{name}")
            } else {
                name
            }
        };
        for StepUsage { workspace, workflow, step, family, model, tasks, tally, .. } in &self.usage
        {
            let names =
                [workspace, workflow, step, family, model].map(|name| text(name.as_deref()));
            let tokens = tally
                .tokens
                .map(Tokens::counts)
                .map(|own| own.map(|count| count.to_string()))
                .unwrap_or_default();
            let cost = tally
                .cost
                .as_ref()
                .map(|own| [own.amount().to_string(), text(Some(own.currency()))])
                .unwrap_or_default();
            let [turns, marks] = [
                [*tasks, tally.turns],
                [tally.turns_without_cost, tally.turns_with_estimated_cost],
            ]
            .map(|own| own.map(|count| count.to_string()));
            csv.write_record([&names[..], &turns, &tokens, &cost, &marks].concat())?;
        }
        csv.flush()
    }
}

impl Display for Audit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.usage.is_empty() {
            return writeln!(f, "There are no turns to audit.");
        }
        self.write_usage(f)?;
        writeln!(f)?;
        self.write_surprises(f)?;
        writeln!(f)?;
        self.write_switching(f)
    }
}
