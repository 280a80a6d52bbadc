//! The engine, through its public API.
#![cfg(test)]

mod analysis;
mod board;
mod enforcing;
mod entering;
mod model;
mod plain_kandev;
mod requirements;
mod rig;
mod server;
mod trouble;
mod turns;
mod versions;
mod walks;
