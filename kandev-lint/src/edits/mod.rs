//! Changes to a file's text. They use the checks and the answers, and neither of those uses them.

mod default_profile;
pub(crate) mod fix;
pub(crate) mod migrate;
mod pin;
pub(crate) mod rule;
