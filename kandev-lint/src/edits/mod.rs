//! Changes to a file's text. They use the checks and the answers. Of those, only `split-conversation` asks one of them.

mod default_profile;
pub(crate) mod fix;
pub(crate) mod migrate;
mod pin;
pub(crate) mod rule;
