//! Rows of text in aligned columns, for a terminal.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use comfy_table::{CellAlignment, ColumnConstraint, Width, presets};
use kandev_acp_model::Printable;

/// A longer cell is wrapped, so that one very long name doesn't widen the whole table.
const WIDEST_COLUMN: u16 = 80;
/// The last column pushes no other aside, so it has room for a whole sentence.
const WIDEST_LAST_COLUMN: u16 = 1_000;
const GAP: u16 = 2;

/// A table without borders. It displays with a line feed after each row.
#[derive(Debug, Default)]
pub struct TextTable {
    rows: Vec<Vec<String>>,
    right_aligned: Range<usize>,
}

impl TextTable {
    /// A table that aligns the columns with these indices to the right.
    pub fn with_numbers_in(right_aligned: Range<usize>) -> Self {
        Self { rows: Vec::new(), right_aligned }
    }

    /// Adds a row, which may have fewer cells than others. Control characters are escaped.
    pub fn add_row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let printable = cells.into_iter().map(|cell| Printable(cell.as_ref()).to_string());
        self.rows.push(printable.collect());
    }

    /// Adds a line under the last cell of the last row.
    pub fn add_remark(&mut self, remark: &str) {
        if let Some(cell) = self.rows.last_mut().and_then(|row| row.last_mut()) {
            *cell += &format!("\n  {}", Printable(remark));
        }
    }
}

impl Display for TextTable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).add_rows(&self.rows);
        let count = table.column_count();
        for (index, column) in table.column_iter_mut().enumerate() {
            let widest = if index + 1 == count { WIDEST_LAST_COLUMN } else { WIDEST_COLUMN };
            column.set_padding((0, GAP));
            column.set_constraint(ColumnConstraint::UpperBoundary(Width::Fixed(widest + GAP)));
            if self.right_aligned.contains(&index) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        for line in table.lines() {
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
