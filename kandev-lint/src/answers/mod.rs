//! What steps run with, by name: for one board, or as the difference between two.

pub(crate) mod board;
pub(crate) mod conversations;
pub(crate) mod diff;
pub(crate) mod effective;
pub(crate) mod explain;
pub(crate) mod overview;
pub(crate) mod recommended;
pub(crate) mod tasks;
