//! Our answers, held to the released Kandev. `scripts/test kandev` runs these.
#![cfg(test)]
#![cfg(target_os = "linux")]

// The driver.
mod agents;
mod board;
mod command;
mod generator;
mod policy;
mod requests;
mod server;
mod task;
mod turn;
mod walk;
mod words;

// The tests.
mod audits;
mod browser;
mod differences;
mod examples;
mod guard;
mod imports;
mod live;
mod manual;
mod migrations;
mod page;
mod random;
mod requirements;
mod under_way;
