//! Standard output.

use std::io::{self, BufWriter, ErrorKind, Stdout, Write};

use anstream::{AutoStream, ColorChoice};
use kandev_acp_model::{Configuration, Printable};
use kandev_lint::render::Style;
use kandev_session::{Total, Totals};
use serde::Serialize;
use serde_json::{Value, json};

/// Buffered, and silent once its reader has gone: `check | head` still exits with its verdict.
pub struct Output {
    stream: BufWriter<Stdout>,
    is_closed: bool,
}

impl Output {
    pub fn new() -> Self {
        Self { stream: BufWriter::new(io::stdout()), is_closed: false }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *self, value)?;
        writeln!(self)
    }

    /// One item of a JSON list that is written as it grows, on a line of its own.
    pub fn json_item(&mut self, index: usize, item: &impl Serialize) -> io::Result<()> {
        write!(self, "{}\n  ", if index == 0 { "" } else { "," })?;
        Ok(serde_json::to_writer(self, item)?)
    }

    /// The same, with a `file` beside the item's own fields.
    pub fn json_item_in(
        &mut self,
        file: &str,
        index: usize,
        item: &impl Serialize,
    ) -> io::Result<()> {
        #[derive(Serialize)]
        struct InFile<'a, T> {
            file: &'a str,
            #[serde(flatten)]
            item: T,
        }
        self.json_item(index, &InFile { file, item })
    }

    pub fn flush(&mut self) -> io::Result<()> {
        Write::flush(self)
    }

    fn attempt(
        &mut self,
        action: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.is_closed {
            return Ok(());
        }
        let result = action(&mut self.stream);
        self.is_closed = result.as_ref().is_err_and(|error| error.kind() == ErrorKind::BrokenPipe);
        if self.is_closed { Ok(()) } else { result }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|stream| stream.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(BufWriter::flush)
    }
}

/// Colour on a terminal, unless `NO_COLOR` is set.
pub fn style_of(stream: &impl anstream::stream::RawStream) -> Style {
    if AutoStream::choice(stream) == ColorChoice::Never { Style::Plain } else { Style::Coloured }
}

/// Both keys are always there, so that scripts need no special case.
pub fn configuration_json(values: &Configuration) -> Value {
    json!({"model": values.model, "config_options": values.config_options})
}

pub fn configuration_text(values: &Configuration) -> String {
    if values.is_empty() { "(none)".to_owned() } else { values.to_string() }
}

/// One very long name doesn't widen the whole table.
pub fn column_width<'a>(names: impl Iterator<Item = &'a str>) -> usize {
    names.map(|name| name.chars().count()).max().unwrap_or(0).min(32)
}

/// A table after a blank line, or nothing if no agent reported a cost or tokens.
pub fn write_totals(totals: &Totals, output: &mut Output) -> io::Result<()> {
    let name = |name: &Option<String>| Printable(name.as_deref().unwrap_or("unknown")).to_string();
    let row = |total: &Total| {
        let cost = match (&total.cost, total.turns_without_cost) {
            (None, _) => "unknown".to_owned(),
            (Some(cost), 0) => cost.to_string(),
            (Some(cost), unknown) => format!("{cost}, and unknown for {unknown}"),
        };
        [name(&total.family), name(&total.model), total.turns.to_string(), cost]
    };
    let mut rows = vec![["Agent", "Model", "Turns", "Cost"].map(str::to_owned)];
    rows.extend(totals.as_slice().iter().map(row));
    if totals.as_slice().iter().all(|total| total.cost.is_none() && total.tokens.is_none()) {
        return Ok(());
    }
    let [agents, models] = [0, 1].map(|at| column_width(rows.iter().map(|row| row[at].as_str())));
    writeln!(output)?;
    rows.iter().try_for_each(|[agent, model, turns, cost]| {
        writeln!(output, "{agent:agents$}  {model:models$}  {turns:5}  {cost}")
    })
}
