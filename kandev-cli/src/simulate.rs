//! `kandev-workflow simulate`.

use std::io;

use kandev_testkit::SimulatedAgent;

use crate::args::Simulate;
use crate::error::{Error, Exit};
use crate::input;
use crate::output::Output;

pub fn execute(arguments: Simulate, output: &mut Output) -> Result<Exit, Error> {
    let offered = input::capabilities(&arguments.capabilities)?;
    let agent = SimulatedAgent::new(input::offered_by(&offered, &arguments.family)?.clone());
    arguments
        .habits
        .into_iter()
        .fold(agent, SimulatedAgent::with)
        .serve(io::stdin().lock(), output)?;
    Ok(Exit::Success)
}
