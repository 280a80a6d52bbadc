//! Changes to a file's text. The edits use the checks and the answers. Only the check `split-conversation` calls an edit.

mod default_profile;
pub(crate) mod fix;
pub(crate) mod migrate;
mod pin;
pub(crate) mod rule;
