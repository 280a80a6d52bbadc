//! The engine, through its public API.
#![cfg(test)]

mod analysis;
mod enforcing;
mod entering;
mod model;
mod plain_kandev;
mod recovery;
mod requirements;
mod rig;
mod server;
mod spawning;
mod stopping;
mod trouble;
mod turns;
mod versions;
mod walks;
