//! Our answers, held to the released Kandev. `scripts/test kandev` runs these.
#![cfg(test)]
#![cfg(target_os = "linux")]

mod board;
mod differences;
mod examples;
mod imports;
mod live;
mod migrations;
mod page;
mod random;
mod server;
mod task;
