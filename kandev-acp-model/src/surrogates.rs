//! Mends JSON text that only JavaScript can read.

use std::borrow::Cow;

/// JavaScript writes half of a character that it has cut in two, which no Rust string can hold.
pub fn without_lone_surrogates(line: &str) -> Cow<'_, str> {
    let unit = |at: usize| u16::from_str_radix(line.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut repaired, mut next) = (Cow::Borrowed(line), 0);
    for (at, _) in line.match_indices('\\') {
        if at >= next {
            next = at + 2;
            match (unit(at), unit(at + 6)) {
                (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => next = at + 12,
                (Some(0xd800..0xe000), _) => repaired.to_mut().replace_range(at..at + 6, "\\ufffd"),
                _ => {}
            }
        }
    }
    repaired
}
