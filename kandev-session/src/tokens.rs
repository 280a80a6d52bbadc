//! Tokens, each counted once however an agent reports them.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

/// The families that count cached tokens as input too.
const CACHED_IN_INPUT: [&str; 3] = ["copilot-acp", "gemini", "qwen-acp"];
/// The families that count thinking as output too.
const THOUGHT_IN_OUTPUT: [&str; 3] = ["codex-acp", "copilot-acp", "qwen-acp"];

/// The tokens of one turn, or of several. No token is in two fields. It displays as `100 in, 50 out, 600 cached, 30 to the cache`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Tokens {
    /// Read by the model, apart from the cache.
    pub input: u64,
    /// Written by the model, apart from its thinking.
    pub output: u64,
    /// The model's thinking, where the agent tells that apart.
    pub thought: u64,
    /// Read from the provider's prompt cache.
    pub cache_read: u64,
    /// Written to that cache.
    pub cache_write: u64,
}

impl Tokens {
    /// From the five counts, in the order of the fields.
    pub fn new([input, output, thought, cache_read, cache_write]: [u64; 5]) -> Self {
        Self { input, output, thought, cache_read, cache_write }
    }

    /// From the five counts and the total that an agent of this family reports. Some agents count cached tokens as input too,
    /// or thinking as output. The total shows that, and without one the family does.
    pub fn reported(counts: [u64; 5], total: Option<u64>, family: Option<&str>) -> Self {
        let as_reported = Self::new(counts);
        let Self { input, output, thought, cache_read, cache_write } = as_reported;
        let without_cached = input.checked_sub(cache_read.saturating_add(cache_write));
        // Gemini's total leaves its thinking out, so that looks like a part of its output.
        let without_thought =
            if family == Some("gemini") { None } else { output.checked_sub(thought) };
        let Some(total) = total else {
            let is_among =
                |families: &[&str]| family.is_some_and(|family| families.contains(&family));
            let mut tokens = as_reported;
            if is_among(&CACHED_IN_INPUT) {
                tokens.input = without_cached.unwrap_or(input);
            }
            if is_among(&THOUGHT_IN_OUTPUT) {
                tokens.output = without_thought.unwrap_or(output);
            }
            return tokens;
        };
        // Take the first reading of the counts that adds up to the total.
        for input in [Some(input), without_cached].into_iter().flatten() {
            for output in [Some(output), without_thought].into_iter().flatten() {
                let reading = Self { input, output, ..as_reported };
                if total == reading.total() {
                    return reading;
                }
            }
        }
        let has_no_room_for_cached = total <= input.saturating_add(output);
        if has_no_room_for_cached && let Some(input) = without_cached {
            return Self { input, ..as_reported };
        }
        as_reported
    }

    /// The five counts, in the order of the fields.
    #[doc(hidden)]
    pub fn counts(self) -> [u64; 5] {
        [self.input, self.output, self.thought, self.cache_read, self.cache_write]
    }

    /// All of them.
    pub fn total(self) -> u64 {
        self.counts().into_iter().fold(0, u64::saturating_add)
    }

    /// The sum of two, either of which may be unknown.
    #[doc(hidden)]
    pub fn sum(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        let (Some(a), Some(b)) = (a, b) else { return a.or(b) };
        Some(Self {
            input: a.input.saturating_add(b.input),
            output: a.output.saturating_add(b.output),
            thought: a.thought.saturating_add(b.thought),
            cache_read: a.cache_read.saturating_add(b.cache_read),
            cache_write: a.cache_write.saturating_add(b.cache_write),
        })
    }
}

impl Display for Tokens {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} in, {} out, ", self.input, self.output)?;
        if self.thought > 0 {
            write!(f, "{} thinking, ", self.thought)?;
        }
        write!(f, "{} cached, {} to the cache", self.cache_read, self.cache_write)
    }
}
