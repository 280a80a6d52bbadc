//! Our answers, held to the released Kandev. `scripts/test kandev` runs these.
#![cfg(all(test, target_os = "linux"))]

mod board;
mod differences;
mod examples;
mod imports;
mod random;
mod server;
mod task;
