//! The built binary, run as users run it.
#![cfg(test)]

mod agent;
mod audit;
mod authoring;
mod catalogue;
mod changes;
mod check;
mod database;
mod default_profile;
mod docs;
#[cfg(unix)]
mod guard;
mod habits;
mod hosting;
mod kandev;
#[cfg(feature = "lsp")]
mod lsp;
mod nothing_checked;
mod policy;
mod reaching;
mod run;
mod secrets;
mod stand_in;
mod support;
#[cfg(unix)]
mod team;
mod turns;
mod workflows;
