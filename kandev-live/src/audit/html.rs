//! An audit as one page, with no script and nothing to fetch. The template escapes all that it is given.

use std::collections::BTreeMap;
use std::io;

use askama::Template;
use jiff::ToSpan;
use jiff::civil::Date;

use super::words::{Measure, counted};
use super::{Audit, Group, GroupBy};

/// The page has a colour for each of so many models, and one for all others.
const COLOURS: usize = 7;
const MOST_COLUMNS: i32 = 92;
const MOST_ROWS: usize = 25;

#[derive(Template)]
#[template(path = "audit.html")]
struct Page<'a> {
    audit: &'a Audit,
    chart: Chart,
    /// Each table's title, its first column's heading, and its rows.
    tables: Vec<(String, &'static str, Vec<Bar>)>,
}

struct Chart {
    title: String,
    /// Each model's name, its colour and its sum.
    legend: Vec<(String, usize, String)>,
    columns: Vec<Column>,
    /// What the tallest column stands for.
    top: String,
}

struct Column {
    first_day: Date,
    sum: String,
    /// Each colour in the column, and its height in percent.
    parts: Vec<(usize, String)>,
}

struct Bar {
    group: Group,
    /// In percent of the dearest row's width.
    width: String,
}

fn percent(part: f64, whole: f64) -> String {
    format!("{:.2}", if whole > 0.0 { 100.0 * part / whole } else { 0.0 })
}

/// A bar for each of the first groups, and one for all the rest.
fn bars(mut groups: Vec<Group>, measure: Measure<'_>) -> Vec<Bar> {
    let rest = groups.split_off(groups.len().min(MOST_ROWS));
    if let Some((first, further)) = rest.split_first() {
        let mut others = Group { name: format!("{} more", rest.len()), ..first.clone() };
        for group in further {
            others.tally.merge(&group.tally);
        }
        groups.push(others);
    }
    let most = groups.iter().map(|group| measure.of(&group.tally)).fold(0.0, f64::max);
    groups
        .into_iter()
        .map(|group| Bar { width: percent(measure.of(&group.tally), most), group })
        .collect()
}

/// The entries of [`Chart::legend`], for models that are sorted with the dearest first.
fn legend(models: &[Group], measure: Measure<'_>) -> Vec<(String, usize, String)> {
    let mut legend = Vec::new();
    for (colour, model) in models.iter().take(COLOURS).enumerate() {
        legend.push((model.name.clone(), colour, measure.words(measure.of(&model.tally))));
    }
    if models.len() > COLOURS {
        let others = &models[COLOURS..];
        let sum = others.iter().map(|model| measure.of(&model.tally)).sum();
        legend.push((counted(others.len(), "other model"), COLOURS, measure.words(sum)));
    }
    legend
}

impl Audit {
    /// Writes the report as one HTML file.
    pub fn write_html(&self, mut output: impl io::Write) -> io::Result<()> {
        let measure = self.measure();
        let table =
            |title: &str, heading, groups| (title.to_owned(), heading, bars(groups, measure));
        let mut tables = vec![table("By step", "Step", self.grouped(GroupBy::Step))];
        match self.scope.by {
            GroupBy::Workflow => tables.push(table("By workflow", "Workflow", self.groups.clone())),
            GroupBy::Day => tables.push(table("The dearest days", "Day", self.groups.clone())),
            GroupBy::Step | GroupBy::Task | GroupBy::Model => {}
        }
        tables.push(table("The dearest tasks", "Task", self.dearest_tasks.clone()));
        Page { audit: self, chart: self.chart(measure), tables }.write_into(&mut output)
    }

    /// A column for each day; in a long period, for as many days as keep the columns apart.
    fn chart(&self, measure: Measure<'_>) -> Chart {
        let models = self.grouped(GroupBy::Model);
        let first_day = self.total.first_day.unwrap_or_default();
        let days_from_first = |day: Option<Date>| day.map_or(0, |day| (day - first_day).get_days());
        let days_in_column = days_from_first(self.total.last_day) / MOST_COLUMNS + 1;
        let column_of = |day| (days_from_first(day) / days_in_column) as usize;
        // For each column, the amount of each colour.
        let mut amounts = vec![BTreeMap::<usize, f64>::new(); column_of(self.total.last_day) + 1];
        for usage in &self.days {
            let name = usage.model.as_deref().unwrap_or("unknown");
            let rank = models.iter().position(|model| model.name == name);
            let colour = rank.unwrap_or(COLOURS).min(COLOURS);
            let column = &mut amounts[column_of(usage.tally.first_day)];
            *column.entry(colour).or_default() += measure.of(&usage.tally);
        }
        let top = amounts.iter().map(|column| column.values().sum()).fold(0.0, f64::max);
        let column = |(day, amounts): (Date, BTreeMap<usize, f64>)| Column {
            first_day: day,
            sum: measure.words(amounts.values().fold(0.0, |sum, amount| sum + amount)),
            parts: amounts
                .into_iter()
                .map(|(colour, amount)| (colour, percent(amount, top)))
                .collect(),
        };
        let unit =
            if days_in_column == 1 { "day".to_owned() } else { format!("{days_in_column} days") };
        Chart {
            title: format!("The {} by {unit} and model", measure.name()),
            legend: legend(&models, measure),
            columns: first_day.series(days_in_column.days()).zip(amounts).map(column).collect(),
            top: measure.words(top),
        }
    }
}
