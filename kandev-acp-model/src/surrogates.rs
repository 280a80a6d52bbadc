//! Mends JSON text that only JavaScript can read.

use std::borrow::Cow;

/// The length of `\uXXXX`.
const ESCAPE_BYTES: usize = 6;

/// Replaces each `\uXXXX` escape that is half of a surrogate pair, without its other half, by `\ufffd`.
///
/// JavaScript writes such a half when it has cut a character in two, and no Rust string can hold one.
pub fn without_lone_surrogates(line: &str) -> Cow<'_, str> {
    let mut repaired = Cow::Borrowed(line);
    let mut escape_end = 0;
    for (start, _) in line.match_indices('\\') {
        // This backslash is the second of `\\`, or starts the second half of a whole pair.
        if start < escape_end {
            continue;
        }
        escape_end = start + 2;
        let end = start + ESCAPE_BYTES;
        match (code_unit(line, start), code_unit(line, end)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => escape_end = end + ESCAPE_BYTES,
            (Some(0xd800..0xe000), _) => repaired.to_mut().replace_range(start..end, "\\ufffd"),
            _ => {}
        }
    }
    repaired
}

/// The UTF-16 code unit of the `\uXXXX` escape that starts at this offset, if one does.
fn code_unit(line: &str, offset: usize) -> Option<u16> {
    let digits = line.get(offset..offset + ESCAPE_BYTES)?.strip_prefix("\\u")?;
    u16::from_str_radix(digits, 16).ok()
}
