//! Whether each step's rules run.

use kandev_rules::{Earlier, Via};

use super::columns::Runner;
use super::search::Entry;
use super::task::RuleFate;
use super::{Moves, RunCause, Runs};
use crate::Edge;

/// How a task comes to be in a session that isn't its original.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Departure {
    /// The step that takes it there.
    pub step: usize,
    /// The step in which it began.
    pub beginning: usize,
    /// The later step that opened its original session, if it had waited without one.
    pub first_session: Option<usize>,
    /// The commonest thing that leads to it.
    pub cause: RunCause,
}

/// Why a rule never runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle<'a> {
    /// The task has always left its original session.
    Switched(Departure),
    /// The original session is always of another family, such as this one.
    OtherFamily {
        /// Its id.
        family: &'a str,
        /// The step whose profile launched it.
        beginning: usize,
    },
    /// The original session is always a terminal.
    Terminal,
}

/// An original session that gets a step's `on_enter`.
#[derive(Debug, Clone)]
struct Original {
    /// `None` for any.
    family: Option<String>,
    is_terminal: bool,
    beginning: usize,
    cause: RunCause,
}

#[derive(Debug, Clone, Default)]
struct StepReach {
    /// The commonest first.
    originals: Vec<Original>,
    switch: Option<Departure>,
    skipping: Vec<Edge>,
    is_target_finished: bool,
}

/// Where rules run. Some unusual task skips any rule, so this is only of the tasks that Kandev's dialog creates, and of
/// their drags. Under [`Moves::Board`] it is of all tasks. [`Runs::reach`] gives it.
#[derive(Debug, Clone)]
pub struct RuleReach(Vec<StepReach>);

impl RuleReach {
    pub(super) fn new(runs: &Runs<'_>) -> Self {
        Self((0..runs.analysis().graph.steps()).map(|step| StepReach::new(runs, step)).collect())
    }

    /// Why a step's rule for the family with this id never runs, or would never; `None` if it may.
    pub fn obstacle(&self, step: usize, family: &str) -> Option<Obstacle<'_>> {
        let StepReach { originals, switch, .. } = self.0.get(step)?;
        let gets_rule = |original: &Original| {
            !original.is_terminal && original.family.as_ref().is_none_or(|id| id == family)
        };
        if originals.iter().any(gets_rule) {
            return None;
        }
        // The reason that is given is that of the commonest task.
        let original = originals
            .first()
            .filter(|original| switch.is_none_or(|switch| original.cause <= switch.cause));
        Some(match (original, switch) {
            (Some(Original { is_terminal: true, .. }), _) => Obstacle::Terminal,
            (Some(original), _) => Obstacle::OtherFamily {
                family: original.family.as_deref()?,
                beginning: original.beginning,
            },
            (None, Some(switch)) => Obstacle::Switched(*switch),
            (None, None) => return None,
        })
    }

    /// The commonest way in which a task is out of its original session in a step.
    pub fn switch(&self, step: usize) -> Option<Departure> {
        self.0.get(step)?.switch
    }

    /// The moves into a step that don't run its rule where it would have changed something.
    pub fn skipping(&self, step: usize) -> &[Edge] {
        self.0.get(step).map_or(&[], |reach| &reach.skipping)
    }

    /// Whether the session that a step targets is always finished by then, for the commonest tasks that have had one.
    pub fn is_target_finished(&self, step: usize) -> bool {
        self.0.get(step).is_some_and(|reach| reach.is_target_finished)
    }
}

impl StepReach {
    fn new(runs: &Runs<'_>, step: usize) -> Self {
        let (search, mut reach) = (&runs.search, Self::default());
        let columns = &search.machine.columns;
        let counts =
            |entry: &Entry<1>| search.ways.moves == Moves::Board || entry.cause.is_from_dialog();
        let mut launches = Vec::new();
        for (number, entry) in runs.entries(step).filter(|(_, entry)| counts(entry)) {
            let ([task], [effect]) = (search.node(entry).tasks, entry.effects);
            if task.followed().is_some_and(|followed| !followed.is_original) {
                reach.switch = reach.switch.or_else(|| switch(runs, number));
            } else if effect.via == Some(Via::Move) && !launches.contains(&task.watched) {
                launches.push(task.watched);
                let launch = columns.launches[task.watched];
                reach.originals.push(Original {
                    family: launch.family.map(|family| columns.names[family].clone()),
                    is_terminal: launch.is_terminal,
                    beginning: step_of(runs, search.way(number)[0]).unwrap_or(step),
                    cause: entry.cause,
                });
            }
            if effect.rule == RuleFate::Skipped && effect.quirk.is_none() {
                let from = search.previous(entry).and_then(|previous| step_of(runs, previous));
                for edge in from.into_iter().flat_map(|from| runs.analysis().graph.edges_from(from))
                {
                    if edge.to == step
                        && Some(edge.via(runs.analysis().workflow)) == effect.via
                        && !reach.skipping.contains(&edge)
                    {
                        reach.skipping.push(edge);
                    }
                }
            }
        }
        Self { is_target_finished: is_target_finished(runs, step), ..reach }
    }
}

fn step_of(runs: &Runs<'_>, entry: &Entry<1>) -> Option<usize> {
    runs.search.column(runs.search.node(entry).at[0])?.named.index
}

fn switch(runs: &Runs<'_>, last: u32) -> Option<Departure> {
    let way = runs.search.way(last);
    let opening = way.iter().skip(1).find(|entry| entry.effects[0].opens_task);
    Some(Departure {
        step: step_of(runs, way.iter().rfind(|entry| entry.effects[0].has_switched)?)?,
        beginning: step_of(runs, way[0])?,
        first_session: opening.and_then(|entry| step_of(runs, entry)),
        cause: way[way.len() - 1].cause,
    })
}

fn is_target_finished(runs: &Runs<'_>, step: usize) -> bool {
    let search = &runs.search;
    let Some(target) = search.machine.columns.all[step].on_engine.demand.target else {
        return false;
    };
    let has_had_session = |number: u32| {
        search.way(number).iter().rev().skip(1).any(|entry| match target {
            Earlier::Step(source) => {
                step_of(runs, entry) == Some(source)
                    && search.node(entry).tasks[0].started().is_some()
            }
            _ => entry.effects[0].opens_task,
        })
    };
    // Kandev has a reason of its own not to find the session.
    let mut switches = runs.entries(step).filter(|&(number, entry)| {
        let ([task], [effect]) = (search.node(entry).tasks, entry.effects);
        task.runner == Runner::Engine
            && effect.via.is_some_and(Via::may_switch)
            && has_had_session(number)
    });
    let Some((_, first)) = switches.next() else { return false };
    let rarest = first.cause.max(RunCause::BoardMove);
    first.effects[0].is_session_new
        && switches
            .take_while(|(_, entry)| entry.cause <= rarest)
            .all(|(_, entry)| entry.effects[0].is_session_new)
}
