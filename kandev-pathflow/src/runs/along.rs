//! Takes one task along one path, on both hosts.

use indexmap::IndexMap;
use kandev_acp_model::RunsWith;
use kandev_rules::Via;
use serde::Serialize;

use super::columns::{Columns, Runner};
use super::machine::Machine;
use super::task::{Action, Creation, Effect, Outcome, Progress, Task};
use super::{Assumptions, Quirk};
use crate::Analysis;

/// A path on which a task can be in more states than this at one step is followed with the first of them.
const MOST_TASKS: usize = 1_024;

/// Something that a step may run with on the released Kandev, and not on the engine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KandevRun {
    /// The agent and its settings. What is absent is the agent's or the profile's own.
    #[serde(flatten)]
    pub runs_with: RunsWith,
    /// Why the hosts differ.
    pub quirk: Quirk,
}

impl Analysis<'_> {
    /// For each step of a path, what only Kandev may run it with. A person creates the task in the first
    /// step, and moves it by hand through the others. The path ends early at an index that is no step's.
    #[doc(hidden)]
    pub fn kandev_runs(&self, assumptions: &Assumptions, path: &[usize]) -> Vec<Vec<KandevRun>> {
        let mut machine = Machine::new(Columns::new(&[self], &[], assumptions));
        let path = &path[..path.iter().take_while(|&&step| step < self.graph.steps()).count()];
        let Some(first) = path.first().map(|&step| &machine.columns.all[step]) else {
            return Vec::new();
        };
        let creations = [
            (Creation::Started, true),
            (Creation::Prepared, !first.starts_agent),
            (Creation::WithoutSession, first.is_idle),
        ];
        let mut tasks = Vec::new();
        for watched in machine.columns.launches.ids() {
            for (creation, _) in creations.into_iter().filter(|&(_, is_usual)| is_usual) {
                let progress = Progress::Planned { creation, pick: None };
                tasks.extend(
                    [Runner::Engine, Runner::Kandev]
                        .map(|runner| (Task { runner, watched, progress }, Effect::default())),
                );
            }
        }
        let mut runs = Vec::new();
        for (number, &column) in path.iter().enumerate() {
            if number == 0 || path[number - 1] != column {
                tasks = after(&mut machine, &tasks, Action::Move { column, via: Via::Move });
                let started = after(&mut machine, &tasks, Action::Start { column });
                let may_wait = machine.columns.all[column].is_idle;
                tasks.retain(|(task, _)| may_wait || !task.is_waiting());
                tasks.extend(started);
            }
            runs.push(only_on_kandev(&machine, &tasks));
        }
        runs
    }
}

/// The different outcomes of one action on these tasks. Each has the last quirk of its way.
fn after(machine: &mut Machine<'_>, tasks: &[Outcome], action: Action) -> Vec<Outcome> {
    let (mut different, mut outcomes) =
        (IndexMap::<_, _, foldhash::fast::RandomState>::default(), Vec::new());
    for &(task, earlier) in tasks {
        machine.act(task, action, &mut outcomes);
        for (task, effect) in outcomes.drain(..) {
            different
                .entry(task)
                .or_insert(Effect { quirk: effect.quirk.or(earlier.quirk), ..effect });
        }
    }
    different.into_iter().take(MOST_TASKS).collect()
}

fn only_on_kandev(machine: &Machine<'_>, tasks: &[Outcome]) -> Vec<KandevRun> {
    let setups = |runner: Runner| {
        let listed =
            tasks.iter().filter(move |(task, effect)| task.runner == runner && effect.is_listed);
        listed.filter_map(|&(task, effect)| Some((machine.setup(task)?, effect.quirk)))
    };
    let mut known = foldhash::HashSet::from_iter(setups(Runner::Engine).map(|(setup, _)| setup));
    let mut runs = Vec::new();
    for (setup, quirk) in setups(Runner::Kandev).filter(|&(setup, _)| known.insert(setup)) {
        let quirk = quirk.unwrap_or(Quirk::LastUsed);
        runs.push(KandevRun { runs_with: setup.into(), quirk });
    }
    runs
}
