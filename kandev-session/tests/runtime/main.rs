//! The runtime's behaviour, a test for each scenario, failure and guarantee.
#![cfg(test)]

mod agent_trouble;
mod gate;
mod host;
mod lag;
mod lists;
mod model;
mod original;
mod permissions;
mod persistence;
mod policy;
mod scenarios;
mod spawn;
mod turns;
mod warnings;
