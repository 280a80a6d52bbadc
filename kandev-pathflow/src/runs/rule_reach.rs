//! Whether each step's rules run.

use kandev_rules::Step;

use super::detail::Detail;
use super::machine::Creation;
use super::search::{Plan, Search, Visit, beginnings, budget};
use super::{Assumptions, Id, Moves, NONE, Table, index};
use crate::{Analysis, Edge};

/// A check runs on every edit, and on every workflow of a file.
const LEAST_WORK: usize = 5_000;

/// How a task comes to be in a session that isn't its original.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Switch {
    /// The step that takes it there.
    pub step: usize,
    /// The step in which it began.
    pub beginning: usize,
    /// The later step that opened its original session, if it had waited without one.
    pub first_session: Option<usize>,
}

/// Why a rule never runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle<'a> {
    /// The task has always left its original session.
    Switched(Switch),
    /// The original session is always of another family, such as this one.
    OtherFamily {
        /// Its id.
        family: &'a str,
        /// The step whose profile launched it.
        beginning: usize,
    },
    /// No move that leads here runs `on_enter`.
    Skipped,
}

#[derive(Debug, Clone, Default)]
struct Facts {
    /// The families of the original sessions that enter, each with where it began. [`NONE`] is any.
    families: Vec<(Id, Id)>,
    /// Whether the first of them is that of a task with nothing unusual about it.
    is_first_plain: bool,
    takes_any_family: bool,
    switch: Option<Switch>,
    skipping: Vec<Edge>,
    /// Where the first task that met the targeted session began, and whether it was always finished.
    target: Option<(Id, bool)>,
}

/// Where rules run, for the same tasks as [`Runs`](crate::Runs) and at a fraction of its cost.
#[derive(Debug, Clone)]
pub struct RuleReach {
    facts: Vec<Facts>,
    families: Table<String>,
    /// Without it, nothing is known never to happen.
    is_complete: bool,
}

impl RuleReach {
    /// Works it out for all steps.
    pub fn new(analysis: &Analysis<'_>, assumptions: &Assumptions) -> Self {
        let workflow = analysis.workflow;
        let is_plain = |step: &Step| !step.is_pinned() && !step.has_session_target();
        if assumptions.pickable().len() != 1
            && workflow.default_profile().is_none()
            && workflow.steps().iter().all(is_plain)
        {
            return Self::of_one_session(analysis, assumptions.moves);
        }
        // Only the settings tell whether a skipped rule would have changed any.
        let skips_rules = |edge: Edge| {
            !edge.via(workflow).runs_on_enter() && workflow.steps()[edge.to].rules().is_some()
        };
        let work = budget(analysis, LEAST_WORK);
        let exact =
            analysis.edges().any(skips_rules).then_some((Detail::All, work.min(4 * LEAST_WORK)));
        let mut finer = exact
            .into_iter()
            .chain([(Detail::Sessions, work)])
            .map(|plan| Self::search(analysis, assumptions, plan));
        finer
            .find(|reach| reach.is_complete)
            .unwrap_or_else(|| Self::search(analysis, assumptions, (Detail::Original, work)))
    }

    /// Where nothing names an agent, only a move that skips `on_enter` can hinder a rule. An editor asks
    /// at each edit, and needs no search for that.
    fn of_one_session(analysis: &Analysis<'_>, moves: Moves) -> Self {
        let own = Facts { takes_any_family: moves == Moves::Any, ..Facts::default() };
        let mut facts = vec![own; analysis.graph.steps()];
        beginnings(analysis)
            .concat()
            .into_iter()
            .for_each(|step| facts[step].takes_any_family = true);
        for edge in analysis.edges() {
            let own = &mut facts[edge.to];
            if edge.via(analysis.workflow).runs_on_enter() {
                own.takes_any_family = true;
            } else if own.skipping.len() < Facts::MOST_SKIPPING {
                own.skipping.push(edge);
            }
        }
        Self { facts, families: Table::default(), is_complete: true }
    }

    fn search(
        analysis: &Analysis<'_>,
        assumptions: &Assumptions,
        (detail, budget): (Detail, usize),
    ) -> Self {
        let mut facts = vec![Facts::default(); analysis.graph.steps()];
        let plan = Plan { detail, budget, shares_nodes: false };
        let search = Search::run(analysis, assumptions, plan, &mut |visit| {
            facts[visit.node as usize].note(visit)
        });
        if !detail.remembers_sessions() {
            facts.iter_mut().for_each(|facts| facts.target = None);
        }
        Self { facts, families: search.machine.tables.families, is_complete: search.is_complete }
    }

    /// Why a step's rule for the family with this id never runs, or would never; `None` if it may.
    pub fn obstacle(&self, step: usize, family: &str) -> Option<Obstacle<'_>> {
        let facts = self.facts.get(step).filter(|_| self.is_complete)?;
        let name = |id: Id| self.families.get_index(id as usize);
        if facts.takes_any_family
            || facts.families.iter().any(|&(id, _)| name(id).is_none_or(|name| name == family))
        {
            return None;
        }
        // The reason that is given is the one that holds for an ordinary task.
        let first =
            facts.families.first().filter(|_| facts.is_first_plain || facts.switch.is_none());
        Some(match (first, facts.switch) {
            (Some(&(id, beginning)), _) => {
                Obstacle::OtherFamily { family: name(id)?, beginning: beginning as usize }
            }
            (None, Some(switch)) => Obstacle::Switched(switch),
            (None, None) => Obstacle::Skipped,
        })
    }

    /// One way in which a task may be out of its original session in a step.
    pub fn switch(&self, step: usize) -> Option<Switch> {
        self.facts.get(step)?.switch
    }

    /// The moves into a step that don't run its rule where it would have changed something. On a
    /// board without profiles, or of more than about a hundred steps, that is taken of every `set` and restore.
    pub fn skipping(&self, step: usize) -> &[Edge] {
        self.facts.get(step).map_or(&[], |facts| &facts.skipping)
    }

    /// Whether the session that a step targets is always finished by then, for a task that has had a
    /// session from its creation on. Tasks that begin in the start step decide, if any get there.
    pub fn is_target_finished(&self, step: usize) -> bool {
        let target = self.facts.get(step).and_then(|facts| facts.target);
        self.is_complete && target.is_some_and(|(_, is_finished)| is_finished)
    }
}

impl Facts {
    /// A step that thousands of moves lead to is shown with a few.
    const MOST_SKIPPING: usize = 8;
    /// Past this many, any family is taken to come.
    const MOST_FAMILIES: usize = 64;

    fn note(&mut self, visit: &Visit<'_>) {
        let (&Visit { edge, entered, machine, .. }, trace) = (visit, visit.trace());
        let (turn, via) = (entered.turn, entered.via);
        if !turn.is_in_original {
            self.switch.get_or_insert(Switch {
                step: trace.switch as usize,
                beginning: trace.beginning as usize,
                first_session: index(trace.first_session),
            });
        } else if via.runs_on_enter() {
            let launch = machine.tables.launch_of(machine.router.original(turn.sessions).launch);
            let family =
                if self.families.len() < Self::MOST_FAMILIES { launch.family } else { NONE };
            if self.families.iter().all(|&(known, _)| known != family) {
                self.is_first_plain |=
                    self.families.is_empty() && trace.creation == Creation::Plain;
                self.families.push((family, trace.beginning));
            }
        }
        if entered.has_missed_rule && self.skipping.len() < Self::MOST_SKIPPING {
            self.skipping.extend(edge.filter(|edge| !self.skipping.contains(edge)));
        }
        if let Some(is_open) = turn.is_target_open.filter(|_| trace.creation == Creation::Plain) {
            let (first, is_finished) = self.target.get_or_insert((trace.beginning, true));
            let is_overruled = *first != trace.beginning && machine.start == Some(*first as usize);
            *is_finished &= !is_open || is_overruled;
        }
    }
}
