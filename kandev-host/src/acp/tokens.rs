//! The tokens that agents report, each in its own way.

use kandev_session::Tokens;
use serde_json::Value;

/// Reads ACP's `usage` object, from an agent of this family.
pub(super) fn read(usage: &Value, family: Option<&str>) -> Option<Tokens> {
    let count = |key: &str| usage[key].as_u64();
    let input = count("inputTokens")?;
    let output = count("outputTokens")?;
    let thought = count("thoughtTokens").unwrap_or(0);
    let read = count("cachedReadTokens").unwrap_or(0);
    let written = count("cachedWriteTokens").unwrap_or(0);
    Some(Tokens::reported([input, output, thought, read, written], count("totalTokens"), family))
}

/// A turn's share, for an agent that reports the session's total.
pub(super) fn since(last: Tokens, total: Tokens) -> Tokens {
    Tokens::new(std::array::from_fn(|kind| {
        total.counts()[kind].saturating_sub(last.counts()[kind])
    }))
}
