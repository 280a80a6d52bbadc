//! The tokens that agents report, each in its own way.

use kandev_session::Tokens;
use serde_json::Value;

/// Reads ACP's `usage` object.
pub(super) fn read(usage: &Value) -> Option<Tokens> {
    let count = |key: &str| usage[key].as_u64();
    let (input, output) = (count("inputTokens")?, count("outputTokens")?);
    let [read, written] =
        ["cachedReadTokens", "cachedWriteTokens"].map(|key| count(key).unwrap_or(0));
    // Copilot, Gemini and Qwen count cached tokens as input too. The total shows that.
    let has_cached =
        count("totalTokens").is_some_and(|total| input.saturating_add(output) >= total);
    let cached = if has_cached { read.saturating_add(written) } else { 0 };
    Some(Tokens::new([input.saturating_sub(cached), output, read, written]))
}

/// A turn's share, for an agent that reports the session's total.
pub(super) fn since(last: Tokens, total: Tokens) -> Tokens {
    Tokens::new(std::array::from_fn(|at| total.counts()[at].saturating_sub(last.counts()[at])))
}
