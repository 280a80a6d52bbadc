//! Byte offsets, and LSP's positions in UTF-16.

use std::ops::Range;

use line_index::{LineIndex, TextSize, WideEncoding};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) line: u32,
    pub(crate) character: u32,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub(crate) start: Position,
    pub(crate) end: Position,
}

impl Extent {
    pub(crate) fn shares_a_line(self, other: Self) -> bool {
        self.start.line <= other.end.line && other.start.line <= self.end.line
    }
}

pub(crate) struct Text<'a> {
    pub(crate) source: &'a str,
    lines: LineIndex,
}

impl<'a> Text<'a> {
    /// The server holds no text of 4 GiB, which the index can't take.
    pub(crate) fn new(source: &'a str) -> Self {
        // LSP also ends a line at a lone `\r`, and the index doesn't. Both replacements keep every offset.
        let lines = match source.contains('\r') {
            true => LineIndex::new(&source.replace("\r\n", " \n").replace('\r', "\n")),
            false => LineIndex::new(source),
        };
        Self { source, lines }
    }

    pub(crate) fn position(&self, offset: usize) -> Position {
        let offset = TextSize::new(self.source.floor_char_boundary(offset) as u32);
        let wide = self
            .lines
            .try_line_col(offset)
            .and_then(|narrow| self.lines.to_wide(WideEncoding::Utf16, narrow));
        wide.map(|wide| Position { line: wide.line, character: wide.col }).unwrap_or_default()
    }

    /// A position past the end of its line is that end.
    pub(crate) fn offset(&self, at: Position) -> usize {
        let Some(line) = self.lines.line(at.line) else { return self.source.len() };
        let (start, mut units) = (usize::from(line.start()), 0);
        let end = self.line_end(start);
        let is_past = |(_, character): &(usize, char)| {
            units += character.len_utf16();
            units > at.character as usize
        };
        self.source[start..end]
            .char_indices()
            .find(is_past)
            .map_or(end, |(offset, _)| start + offset)
    }

    pub(crate) fn line_end(&self, offset: usize) -> usize {
        let offset = self.source.floor_char_boundary(offset);
        self.source[offset..].find(['\n', '\r']).map_or(self.source.len(), |end| offset + end)
    }

    pub(crate) fn extent(&self, span: Range<usize>) -> Extent {
        Extent { start: self.position(span.start), end: self.position(span.end) }
    }

    /// A list or a map has an empty span, so the start of its first line stands for it.
    pub(crate) fn marking(&self, span: Range<usize>) -> Extent {
        const MOST_MARKED: usize = 200;
        let start = self.source.floor_char_boundary(span.start);
        let rest = &self.source[start..self.source.floor_char_boundary(start + MOST_MARKED)];
        let end = if span.is_empty() {
            start + rest.find(['\n', '\r']).unwrap_or(rest.len())
        } else {
            span.end
        };
        self.extent(start..end)
    }
}
