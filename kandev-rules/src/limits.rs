//! Bounds on a document. Past one, reading stops with [`Code::LimitExceeded`](crate::Code).

/// Bytes of text.
pub const DOCUMENT_BYTES: usize = 16 << 20;
/// Steps in one workflow.
pub const STEPS: usize = 10_000;
/// Agent families that one workflow's rules name.
pub const FAMILIES: usize = 256;
/// Options in one rule.
pub const OPTIONS: usize = 256;
/// Lists and maps inside each other.
pub const NESTING: usize = 64;
/// Bytes that YAML aliases expand to, counting 32 for each value on top of its text.
pub(crate) const ALIAS_BYTES: usize = 64 << 20;
/// Errors reported for one document. As many warnings are listed; further ones are left out.
pub(crate) const PROBLEMS: usize = 50_000;
