//! The built binary, run as users run it.
#![cfg(test)]

mod agent;
mod audit;
mod authoring;
mod catalogue;
mod changes;
mod check;
mod database;
mod docs;
mod habits;
mod hosting;
#[cfg(feature = "lsp")]
mod lsp;
mod policy;
mod run;
mod secrets;
mod support;
#[cfg(unix)]
mod team;
mod turns;
