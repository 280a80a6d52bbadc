//! Byte offsets, and LSP's positions in UTF-16.

use std::ops;

use gen_lsp_types::{Position, Range};
use line_index::{LineIndex, TextSize, WideEncoding};

/// A range of byte offsets.
pub(crate) type Span = ops::Range<usize>;

pub(crate) fn share_a_line(a: Range, b: Range) -> bool {
    a.start.line <= b.end.line && b.start.line <= a.end.line
}

/// A value in double quotes, escaped so that both JSON and YAML read it.
pub(crate) fn double_quoted(value: &str) -> String {
    serde_json::Value::from(value).to_string()
}

/// A document's text, with an index of its lines.
pub(crate) struct Text<'a> {
    pub(crate) source: &'a str,
    lines: LineIndex,
}

impl<'a> Text<'a> {
    /// `source` must be under 4 GiB, which is the index's limit. An open document always is.
    pub(crate) fn new(source: &'a str) -> Self {
        let lines = if source.contains('\r') {
            // LSP also ends a line at a lone `\r`, and the index doesn't. Both replacements keep every offset.
            LineIndex::new(&source.replace("\r\n", " \n").replace('\r', "\n"))
        } else {
            LineIndex::new(source)
        };
        Self { source, lines }
    }

    pub(crate) fn position(&self, offset: usize) -> Position {
        let offset = TextSize::new(self.source.floor_char_boundary(offset) as u32);
        let in_bytes = self.lines.try_line_col(offset);
        match in_bytes.and_then(|in_bytes| self.lines.to_wide(WideEncoding::Utf16, in_bytes)) {
            Some(in_utf16) => Position { line: in_utf16.line, character: in_utf16.col },
            None => Position::default(),
        }
    }

    /// A position past the end of its line counts as that end.
    pub(crate) fn offset(&self, position: Position) -> usize {
        let Some(line) = self.lines.line(position.line) else { return self.source.len() };
        let start = usize::from(line.start());
        let end = self.line_end(start);
        let mut utf16_units = 0;
        for (offset, character) in self.source[start..end].char_indices() {
            utf16_units += character.len_utf16();
            if utf16_units > position.character as usize {
                return start + offset;
            }
        }
        end
    }

    pub(crate) fn line_end(&self, offset: usize) -> usize {
        let offset = self.source.floor_char_boundary(offset);
        self.source[offset..].find(['\n', '\r']).map_or(self.source.len(), |end| offset + end)
    }

    pub(crate) fn range(&self, span: Span) -> Range {
        Range { start: self.position(span.start), end: self.position(span.end) }
    }

    /// What to underline for a span. A list or a map has an empty span, so the start of its first line is marked.
    pub(crate) fn range_to_mark(&self, span: Span) -> Range {
        const MOST_BYTES_MARKED: usize = 200;
        let start = self.source.floor_char_boundary(span.start);
        if !span.is_empty() {
            return self.range(start..span.end);
        }
        let rest = &self.source[start..self.source.floor_char_boundary(start + MOST_BYTES_MARKED)];
        let length = rest.find(['\n', '\r']).unwrap_or(rest.len());
        self.range(start..start + length)
    }
}
