//! Takes one task along one given path on both hosts, to find what only the released Kandev runs with.
//!
//! No search is needed. The file keeps every state that the task may be in, for each launch, host and usual way to create
//! it, and has the [`Machine`] move them all one step at a time.

use indexmap::IndexMap;
use kandev_acp_model::RunsWith;
use kandev_rules::Via;
use serde::Serialize;

use super::columns::{Columns, Runner};
use super::machine::Machine;
use super::task::{Action, Creation, Effect, Outcome, Progress, Task};
use super::{Assumptions, Quirk};
use crate::Analysis;

/// How many states of the task are kept after an action. Any further ones are dropped.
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
        let valid_steps = path.iter().take_while(|&&step| step < self.graph.steps()).count();
        let path = &path[..valid_steps];
        let Some(&first) = path.first() else { return Vec::new() };
        let mut tasks = planned_tasks(&machine.columns, first);
        let mut runs = Vec::new();
        for (number, &column) in path.iter().enumerate() {
            let has_moved = number == 0 || path[number - 1] != column;
            if has_moved {
                tasks = after(&mut machine, &tasks, Action::Move { column, via: Via::Move });
                let started = after(&mut machine, &tasks, Action::Start { column });
                // A task goes on without a session only from an idle step.
                if !machine.columns.all[column].is_idle {
                    tasks.retain(|(task, _)| !task.is_waiting());
                }
                tasks.extend(started);
            }
            runs.push(only_on_kandev(&machine, &tasks));
        }
        runs
    }
}

/// A task for each launch, host and usual way to create one in this column.
fn planned_tasks(columns: &Columns<'_>, column: usize) -> Vec<Outcome> {
    let mut creations = vec![Creation::Started];
    if !columns.all[column].starts_agent {
        creations.push(Creation::Prepared);
    }
    if columns.all[column].is_idle {
        creations.push(Creation::WithoutSession);
    }
    let mut tasks = Vec::new();
    for watched in columns.launches.ids() {
        for &creation in &creations {
            let progress = Progress::Planned { creation, pick: None };
            for runner in [Runner::Engine, Runner::Kandev] {
                tasks.push((Task { runner, watched, progress }, Effect::default()));
            }
        }
    }
    tasks
}

/// The different outcomes of one action on these tasks. Each has the last quirk of its way.
fn after(machine: &mut Machine<'_>, tasks: &[Outcome], action: Action) -> Vec<Outcome> {
    let mut different = IndexMap::<_, _, foldhash::fast::RandomState>::default();
    let mut outcomes = Vec::new();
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

/// The setups that some of these tasks have on Kandev, and none has on the engine.
fn only_on_kandev(machine: &Machine<'_>, tasks: &[Outcome]) -> Vec<KandevRun> {
    let setups = |runner: Runner| {
        let listed =
            tasks.iter().filter(move |(task, effect)| task.runner == runner && effect.is_listed);
        listed.filter_map(|&(task, effect)| Some((machine.setup(task)?, effect.quirk)))
    };
    let mut known = foldhash::HashSet::from_iter(setups(Runner::Engine).map(|(setup, _)| setup));
    let mut runs = Vec::new();
    for (setup, quirk) in setups(Runner::Kandev) {
        if known.insert(setup) {
            // `LastUsed` is the only quirk that no single action shows.
            let quirk = quirk.unwrap_or(Quirk::LastUsed);
            runs.push(KandevRun { runs_with: setup.into(), quirk });
        }
    }
    runs
}
