//! The engine, through its public API.
#![cfg(test)]

mod analysis;
mod board;
mod entering;
mod model;
mod rig;
mod server;
mod trouble;
mod turns;
