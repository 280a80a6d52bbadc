//! Whether each step's rules run, and why not.
//!
//! A rule applies only to the task's original session, only if that is of the rule's family and no terminal, and only on
//! an arrival that runs `on_enter`. For each step, this file reads from the search's record which original sessions
//! arrive in that way, how a task comes to be in another session (a [`Departure`]), and which moves skip the rule.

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
        /// The other family's id.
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
    /// The step in which the task began.
    beginning: usize,
    cause: RunCause,
}

/// What the record shows of one step. See the methods of [`RuleReach`].
#[derive(Debug, Clone, Default)]
struct StepReach {
    /// The original sessions, one for each launch, the commonest first.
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
        let search = &runs.search;
        let columns = &search.machine.columns;
        let mut reach = Self::default();
        let mut launches = Vec::new();
        for (number, entry) in runs.entries(step) {
            let is_covered = search.ways.moves == Moves::Board || entry.cause.is_from_dialog();
            if !is_covered {
                continue;
            }
            let [task] = search.node(entry).tasks;
            let [effect] = entry.effects;
            if task.followed().is_some_and(|followed| !followed.is_original) {
                if reach.switch.is_none() {
                    reach.switch = departure(runs, number);
                }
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
                reach.add_skipping_moves(runs, step, entry);
            }
        }
        Self { is_target_finished: is_target_finished(runs, step), ..reach }
    }

    /// Adds the board's moves by which this entry, which has skipped the step's rule, can have come.
    fn add_skipping_moves(&mut self, runs: &Runs<'_>, step: usize, entry: &Entry<1>) {
        let Some(previous) = runs.search.previous(entry) else { return };
        let Some(from) = step_of(runs, previous) else { return };
        let analysis = runs.analysis();
        for edge in analysis.graph.edges_from(from) {
            let fits_entry =
                edge.to == step && Some(edge.via(analysis.workflow)) == entry.effects[0].via;
            if fits_entry && !self.skipping.contains(&edge) {
                self.skipping.push(edge);
            }
        }
    }
}

/// The step that an entry leads to; `None` for a lifted card, or a step of another workflow.
fn step_of(runs: &Runs<'_>, entry: &Entry<1>) -> Option<usize> {
    runs.search.column(runs.search.node(entry).stop[0])?.named.index
}

/// The last change of session on the way to the entry with this number.
fn departure(runs: &Runs<'_>, last: u32) -> Option<Departure> {
    let way = runs.search.way(last);
    let opening = way.iter().skip(1).find(|entry| entry.effects[0].opens_task);
    Some(Departure {
        step: step_of(runs, way.iter().rfind(|entry| entry.effects[0].has_switched)?)?,
        beginning: step_of(runs, way[0])?,
        first_session: opening.and_then(|entry| step_of(runs, entry)),
        cause: way[way.len() - 1].cause,
    })
}

/// See [`RuleReach::is_target_finished`]. An arrival that gets a new session shows that the target was finished.
fn is_target_finished(runs: &Runs<'_>, step: usize) -> bool {
    let search = &runs.search;
    let Some(target) = search.machine.columns.all[step].on_engine.demand.target else {
        return false;
    };
    // Whether the targeted session existed before the entry with this number.
    let has_had_session = |number: u32| {
        search.way(number).iter().rev().skip(1).any(|entry| match target {
            Earlier::Step(source) => {
                step_of(runs, entry) == Some(source)
                    && search.node(entry).tasks[0].started().is_some()
            }
            _ => entry.effects[0].opens_task,
        })
    };
    // Only the engine counts. Kandev may miss the session for another reason: see `Quirk::Creation`.
    let mut switches = runs.entries(step).filter(|&(number, entry)| {
        let [task] = search.node(entry).tasks;
        let [effect] = entry.effects;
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
