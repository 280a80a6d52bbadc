//! Standard output.

use std::io::{self, BufWriter, ErrorKind, IsTerminal, Stdout, Write};

use anstream::{AutoStream, ColorChoice};
use kandev_acp_model::{Configuration, Printable};
use kandev_lint::render::{Style, TextTable};
use kandev_session::Totals;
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

    /// Writes a document or a patch: byte for byte to a pipe or a file, and with control characters escaped to a terminal.
    pub fn document(&mut self, text: &str) -> io::Result<()> {
        if !io::stdout().is_terminal() {
            return self.write_all(text.as_bytes());
        }
        for line in text.lines() {
            writeln!(self, "{}", Printable(line))?;
        }
        Ok(())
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

/// A table after a blank line, or nothing if no agent reported a cost or tokens.
pub fn write_totals(totals: &Totals, output: &mut Output) -> io::Result<()> {
    if totals.as_slice().iter().all(|total| total.cost.is_none() && total.tokens.is_none()) {
        return Ok(());
    }
    let mut table = TextTable::default();
    table.add_row(["Agent", "Model", "Turns", "Cost"]);
    for total in totals.as_slice() {
        let cost = match (&total.cost, total.turns_without_cost) {
            (None, _) => "unknown".to_owned(),
            (Some(cost), 0) => cost.to_string(),
            (Some(cost), unknown) => format!("{cost}, and unknown for {unknown}"),
        };
        let family = total.family.as_deref().unwrap_or("unknown");
        let model = total.model.as_deref().unwrap_or("unknown");
        table.add_row([family, model, &total.turns.to_string(), &cost]);
    }
    write!(output, "\n{table}")
}
