//! The commands that change files, or a Kandev's boards.
//!
//! Each command is an [`edit::Edit`], which turns one text into another. `apply` runs it on `files` or on a `server`.

// The commands.
mod default_profile;
mod fix;
mod migrate;
mod replace;
mod set;

// What they share.
mod apply;
mod edit;
mod files;
mod locked;
mod patch;
mod remarks;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod writing;

pub use fix::fix;
pub use migrate::migrate;
pub use replace::replace;
pub use set::set;
#[cfg(feature = "server")]
pub use writing::undo;
