//! Lines, columns and comments of a text.
//!
//! A value owns the comment on its last line, the comment lines directly above it, and those below
//! that are indented deeper than it.

/// A text, with look-ups by byte offset.
#[derive(Clone, Copy)]
pub(super) struct Layout<'a>(pub(super) &'a str);

impl<'a> Layout<'a> {
    fn line_start(self, offset: usize) -> usize {
        let bom =
            if self.0.starts_with('\u{feff}') { '\u{feff}'.len_utf8().min(offset) } else { 0 };
        self.0[..offset].rfind(['\n', '\r']).map_or(bom, |end| end + 1)
    }

    pub(super) fn line_end(self, offset: usize) -> usize {
        self.0[offset..].find(['\n', '\r']).map_or(self.0.len(), |end| offset + end)
    }

    /// The end of the line before this one, so that a line is cut together with the break before it.
    pub(super) fn previous_line_end(self, offset: usize) -> usize {
        let before = &self.0[..self.line_start(offset)];
        before
            .strip_suffix("\r\n")
            .or_else(|| before.strip_suffix(['\n', '\r']))
            .unwrap_or(before)
            .len()
    }

    /// The part of the offset's line that comes before it.
    pub(super) fn before(self, offset: usize) -> &'a str {
        &self.0[self.line_start(offset)..offset]
    }

    pub(super) fn column(self, offset: usize) -> usize {
        self.before(offset).chars().count()
    }

    /// Whether only indentation stands between a line break and this offset.
    pub(super) fn is_on_own_line(self, offset: usize) -> bool {
        self.0[..offset].trim_end_matches([' ', '\t']).ends_with(['\n', '\r'])
    }

    /// The `-` of the block list's item that starts here, on its line or above.
    pub(super) fn dash(self, item_start: usize) -> usize {
        let mut end = item_start;
        loop {
            let start = self.line_start(end);
            let line = self.before(end);
            if line.trim_start().starts_with('-') || self.previous_line_end(end) == start {
                return end - line.trim_start().len();
            }
            end = self.previous_line_end(end);
        }
    }

    /// The end of the line above the value that starts here, and above its comments. What comes
    /// before `floor` is another value's, even if it looks like a comment.
    pub(super) fn above(self, start: usize, floor: usize) -> usize {
        let mut end = self.previous_line_end(start);
        let column = self.column(start);
        let is_comment_of_value = |end: usize| {
            comment_column(self.before(end)).is_some_and(|indent| indent <= column || floor == 0)
        };
        while end > floor
            && is_comment_of_value(end)
            && self.previous_line_end(end) < self.line_start(end)
        {
            end = self.previous_line_end(end);
        }
        end
    }

    /// The end of a value's last line, or of the last comment below that belongs to the value. The value starts in
    /// `column` and ends at `end`.
    pub(super) fn below(self, end: usize, column: usize) -> usize {
        let mut end = self.line_end(end);
        loop {
            let rest = &self.0[end..];
            let Some(next) = rest.strip_prefix("\r\n").or_else(|| rest.strip_prefix(['\n', '\r']))
            else {
                return end;
            };
            if comment_column(next).is_none_or(|indent| indent <= column) {
                return end;
            }
            end = self.line_end(self.0.len() - next.len());
        }
    }

    /// The offset past the spaces here, a comma if there is one, and the spaces after it.
    pub(super) fn after_comma(self, offset: usize) -> usize {
        let rest = self.0[offset..].trim_start_matches([' ', '\t']);
        self.0.len() - rest.strip_prefix(',').unwrap_or(rest).trim_start_matches([' ', '\t']).len()
    }

    pub(super) fn is_comment_at(self, offset: usize) -> bool {
        self.0[offset..].starts_with('#')
    }
}

/// The indentation of a line that is only a comment.
fn comment_column(line: &str) -> Option<usize> {
    let text = line.trim_start_matches([' ', '\t']);
    text.starts_with('#').then_some(line.len() - text.len())
}
