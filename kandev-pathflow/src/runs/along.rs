//! Takes one task along one path, on both hosts.

use std::collections::BTreeSet;

use kandev_acp_model::Configuration;
use kandev_rules::Via;
use serde::Serialize;

use super::detail::Detail;
use super::machine::{Creation, Machine};
use super::router::Entry;
use super::state::State;
use super::{Assumptions, Quirk};
use crate::Analysis;

/// A path with more states than this at one step is followed with the first of them.
const MOST_STATES: usize = 256;

/// Something that a step may run with on the released Kandev, and not on the engine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KandevRun {
    /// The agent's family, if it is known.
    pub family: Option<String>,
    /// The model and options. What is absent is the agent's or the profile's own.
    #[serde(flatten)]
    pub values: Configuration,
    /// The permission mode.
    pub mode: Option<String>,
    /// Why the hosts differ.
    pub quirk: Quirk,
}

impl Analysis<'_> {
    /// For each step of a path, what only Kandev may run it with. The task is created in the first
    /// step, and moved by hand through the others. The path ends early at an index that is no step's.
    pub fn kandev_runs(&self, assumptions: &Assumptions, path: &[usize]) -> Vec<Vec<KandevRun>> {
        let mut machine = Machine::new(self, assumptions, Detail::All);
        let mut hosts: [Vec<(State, Option<Quirk>)>; 2] = Default::default();
        let (mut runs, mut entered, mut last) = (Vec::new(), Vec::new(), None::<usize>);
        for &step in path.iter().take_while(|&&step| step < self.graph.steps()) {
            for (states, creation) in hosts.iter_mut().zip([Creation::Varied, Creation::Kandev]) {
                let mut next = Vec::new();
                match last {
                    None => {
                        machine.create(step, creation, &mut entered);
                        next.extend(entered.drain(..).map(|own| (own.state, own.quirk)));
                    }
                    Some(from) if from == step => continue,
                    Some(from) => {
                        let completes = self.workflow.steps()[from].completes_session();
                        let is_kandev = creation.is_kandev();
                        for &(state, quirk) in &*states {
                            let entry = Entry { to: step, via: Via::Move, completes, is_kandev };
                            machine.enter(state, entry, &mut entered);
                            next.extend(
                                entered.drain(..).map(|own| (own.state, own.quirk.or(quirk))),
                            );
                        }
                    }
                }
                let mut seen = foldhash::HashSet::default();
                *states =
                    next.into_iter().filter(|own| seen.insert(own.0)).take(MOST_STATES).collect();
            }
            runs.push(only_on_kandev(&machine, &hosts));
            last = Some(step);
        }
        runs
    }
}

fn only_on_kandev(
    machine: &Machine<'_>,
    [engine, kandev]: &[Vec<(State, Option<Quirk>)>; 2],
) -> Vec<KandevRun> {
    let setup = |state: State| machine.listed(state).map(|own| machine.setup(own));
    let mut known: BTreeSet<_> = engine.iter().filter_map(|&(state, _)| setup(state)).collect();
    let run = |&(state, quirk): &(State, Option<Quirk>)| {
        let setup = setup(state).filter(|&setup| known.insert(setup))?;
        let mut values = Configuration::new();
        values.model = setup.model.map(str::to_owned);
        values.config_options = setup.config_options.cloned().unwrap_or_default();
        let [family, mode] = [setup.family, setup.mode].map(|text| text.map(str::to_owned));
        Some(KandevRun { family, values, mode, quirk: quirk? })
    };
    kandev.iter().filter_map(run).collect()
}
