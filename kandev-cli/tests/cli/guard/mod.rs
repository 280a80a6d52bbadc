//! `guard`, between a client and an agent process, with a stand-in for Kandev's API.

mod interleaving;
mod kandev;
mod passing;
mod peer;
mod process;
mod prompts;
mod rig;
mod timing;
