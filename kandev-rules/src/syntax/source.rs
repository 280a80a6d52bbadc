//! Finds a node's line and column. Nothing is indexed until a problem asks.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use super::Mark;
use crate::Location;

/// Bytes between two checkpoints: the most that one look-up scans, even in a one-line file.
const STRIDE: usize = 256;

#[derive(Debug, Clone, Copy)]
struct Cursor {
    line: usize,
    column: usize,
}

/// A document's text, in which a [`Mark`] can be located.
#[derive(Debug, Clone)]
pub(crate) struct Source<'a> {
    pub(crate) text: Cow<'a, str>,
    /// The bytes of each mark.
    spans: OnceLock<Vec<Range<u32>>>,
    /// The line and column at every [`STRIDE`]th byte.
    checkpoints: OnceLock<Vec<Cursor>>,
}

pub(super) fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

impl<'a> Source<'a> {
    /// Without `spans`, the text must be valid JSON.
    pub(super) fn new(text: Cow<'a, str>, spans: Option<Vec<Range<u32>>>) -> Self {
        Self {
            text,
            spans: spans.map(OnceLock::from).unwrap_or_default(),
            checkpoints: OnceLock::new(),
        }
    }

    /// The line and column of some bytes of any text.
    pub(crate) fn locate_span(text: &'a str, span: Range<usize>) -> Location {
        let start = u32::try_from(span.start).unwrap_or(u32::MAX);
        let end = u32::try_from(span.end).unwrap_or(u32::MAX);
        let span = start..end;
        Self::new(text.into(), Some(vec![span])).locate(Mark(0))
    }

    /// Where a mark is. A mark that has no place in the text is put at the text's start.
    pub(crate) fn locate(&self, mark: Mark) -> Location {
        let bom = self.text.len() - without_bom(&self.text).len();
        let spans = self.spans.get_or_init(|| json_spans(self.text.as_bytes(), bom));
        let Some(span) = spans.get(mark.0 as usize) else {
            return Location { line: 1, column: 1, span: bom..bom };
        };
        let clamp = |offset: u32| self.text.floor_char_boundary(offset as usize).max(bom);
        let span = clamp(span.start)..clamp(span.end);
        let checkpoints = self.checkpoints.get_or_init(|| self.find_checkpoints(bom));
        let block = span.start / STRIDE;
        let Cursor { line, column } =
            self.advance(checkpoints[block], (block * STRIDE).max(bom)..span.start);
        Location { line, column, span }
    }

    fn find_checkpoints(&self, bom: usize) -> Vec<Cursor> {
        let mut checkpoints = vec![Cursor { line: 1, column: 1 }];
        for block in 0..self.text.len() / STRIDE {
            let bytes = (block * STRIDE).max(bom)..(block + 1) * STRIDE;
            checkpoints.push(self.advance(checkpoints[block], bytes));
        }
        checkpoints
    }

    /// Moves a cursor over these bytes of the text.
    fn advance(&self, mut cursor: Cursor, range: Range<usize>) -> Cursor {
        let bytes = self.text.as_bytes();
        for offset in range {
            let is_lone_return = bytes[offset] == b'\r' && bytes.get(offset + 1) != Some(&b'\n');
            if bytes[offset] == b'\n' || is_lone_return {
                cursor = Cursor { line: cursor.line + 1, column: 1 };
            } else if self.text.is_char_boundary(offset) {
                cursor.column += 1;
            }
        }
        cursor
    }
}

/// The span of each key and value of valid JSON, in the order they start.
fn json_spans(json: &[u8], mut offset: usize) -> Vec<Range<u32>> {
    let is_filler =
        |byte: u8| matches!(byte, b',' | b':' | b']' | b'}') || byte.is_ascii_whitespace();
    let mut spans = Vec::new();
    while let Some(&byte) = json.get(offset) {
        let start = offset;
        offset += 1;
        let end = match byte {
            _ if is_filler(byte) => continue,
            b'[' | b'{' => start,
            b'"' => {
                while let Some(&byte) = json.get(offset)
                    && byte != b'"'
                {
                    offset += if byte == b'\\' { 2 } else { 1 };
                }
                offset += 1;
                offset
            }
            _ => {
                offset += json[offset..].iter().take_while(|&&byte| !is_filler(byte)).count();
                offset
            }
        };
        spans.push(start as u32..end as u32);
    }
    spans
}
