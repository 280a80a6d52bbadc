//! An audit for a spreadsheet.

use std::io;

use kandev_acp_model::Printable;

use super::{Audit, GroupBy, StepUsage, Tally};

const SUMS: &str = "turns,input_tokens,output_tokens,cache_read_tokens,cache_write_tokens,cost,currency,\
    turns_without_cost,turns_with_estimated_cost,thought_tokens,first_day,last_day";

/// A name as a cell. If a spreadsheet would run it as a formula, it gets a `'` before it.
fn text(name: Option<&str>) -> String {
    let name = Printable(name.unwrap_or_default()).to_string();
    if name.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name }
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A tally's cells, in the order of [`SUMS`].
fn sums(tally: &Tally) -> [String; 12] {
    let tokens = tally.tokens;
    let cost = tally.cost.as_ref();
    [
        tally.turns.to_string(),
        cell(tokens.map(|tokens| tokens.input)),
        cell(tokens.map(|tokens| tokens.output)),
        cell(tokens.map(|tokens| tokens.cache_read)),
        cell(tokens.map(|tokens| tokens.cache_write)),
        cell(cost.map(|cost| cost.amount())),
        text(cost.map(|cost| cost.currency())),
        tally.turns_without_cost.to_string(),
        tally.turns_with_estimated_cost.to_string(),
        cell(tokens.map(|tokens| tokens.thought)),
        cell(tally.first_day),
        cell(tally.last_day),
    ]
}

impl Audit {
    /// Writes [`Self::usage`] as CSV, or [`Self::groups`] where those aren't steps. An unknown value is empty.
    pub fn write_csv(&self, output: impl io::Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(output);
        if self.scope.by == GroupBy::Step {
            csv.write_record(
                format!("workspace,workflow,step,family,model,tasks,{SUMS}").split(','),
            )?;
            for StepUsage { workspace, workflow, step, family, model, tasks, tally, .. } in
                &self.usage
            {
                let names =
                    [workspace, workflow, step, family, model].map(|name| text(name.as_deref()));
                csv.write_record([&names[..], &[tasks.to_string()], &sums(tally)].concat())?;
            }
        } else {
            csv.write_record(format!("name,id,{SUMS}").split(','))?;
            for group in &self.groups {
                let names = [text(Some(&group.name)), text(group.id.as_deref())];
                csv.write_record([&names[..], &sums(&group.tally)].concat())?;
            }
        }
        csv.flush()
    }
}
