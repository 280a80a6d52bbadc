//! Takes one task through two versions of a workflow at once.

use indexmap::IndexMap;
use kandev_rules::{Profile, Via};

use super::answer::LEAST_WORK;
use super::detail::Detail;
use super::machine::{Creation, Entered, Machine};
use super::router::Entry;
use super::search::{beginnings, budget};
use super::state::State;
use super::tables::PICKED;
use super::{Assumptions, Host, Id, NONE};
use crate::Analysis;

/// How an edited step is not what it was.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Difference {
    /// The task is out of its original session, where the step's rules can't set it right.
    Session,
    /// The arrival skips `on_enter`, which can't set it right therefore.
    Arrival,
    /// It has another agent, model, option or mode for some other reason.
    Settings,
    /// It starts its prompt where it didn't, or doesn't where it did.
    Prompt,
}

/// The first step on some path that an edit has changed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Departure {
    /// That step, and up to 63 before it, backwards.
    pub steps: Vec<usize>,
    /// What is different.
    pub difference: Difference,
}

type Found = IndexMap<(usize, State, State), Id, foldhash::fast::RandomState>;

impl Analysis<'_> {
    /// Where `edited`, which has the same steps and moves, runs with something else or prompts
    /// otherwise, one departure for each such step. A step that ran on what a person picked is held only
    /// to a model that a rule gave it.
    ///
    /// `None` if the two have other steps, or too many paths to be sure of.
    pub fn departures(&self, edited: &Analysis<'_>) -> Option<Vec<Departure>> {
        if !self.edges().eq(edited.edges()) || self.graph.steps() != edited.graph.steps() {
            return None;
        }
        // The person is taken to pick the agent that is now the default, whose rules then still count.
        let family = match edited.workflow.default_profile() {
            Some(Profile::Descriptor(default)) => default.agent_name,
            _ => String::new(),
        };
        let assumptions =
            Assumptions { family: Some(family), host: Host::Engine, ..Assumptions::default() };
        let mut pair = Pair {
            machines: [self, edited]
                .map(|analysis| Machine::new(analysis, &assumptions, Detail::All)),
            entered: Default::default(),
            found: Found::default(),
            departures: vec![None; self.graph.steps()],
        };
        for step in beginnings(self).concat() {
            pair.machines
                .iter_mut()
                .zip(&mut pair.entered)
                .for_each(|(machine, entered)| machine.create(step, Creation::Plain, entered));
            pair.compare(step, Via::Move, NONE);
        }
        let mut next = 0;
        while let Some((&(from, old, new), _)) = pair.found.get_index(next) {
            for edge in self.graph.edges_from(from) {
                if pair.machines.iter().any(|machine| machine.work() > budget(self, LEAST_WORK)) {
                    return None;
                }
                let via = edge.via(self.workflow);
                for (side, state) in [old, new].into_iter().enumerate() {
                    let completes = pair.machines[side].tables.steps[from].completes;
                    let entry = Entry { to: edge.to, via, completes, is_kandev: false };
                    pair.machines[side].enter(state, entry, &mut pair.entered[side]);
                }
                pair.compare(edge.to, via, next as Id);
            }
            next += 1;
        }
        Some(pair.departures.into_iter().flatten().collect())
    }
}

struct Pair<'a> {
    machines: [Machine<'a>; 2],
    entered: [Vec<Entered<'a>>; 2],
    found: Found,
    departures: Vec<Option<Departure>>,
}

impl Pair<'_> {
    fn compare(&mut self, step: usize, via: Via, previous: Id) {
        let [old, new] = std::mem::take(&mut self.entered);
        for (old, new) in old.iter().flat_map(|old| new.iter().map(move |new| (old, new))) {
            let Some(difference) = self.difference(step, via, [old, new]) else {
                self.found.entry((step, old.state, new.state)).or_insert(previous);
                continue;
            };
            self.departures[step].get_or_insert_with(|| {
                let found = |number: Id| self.found.get_index(number as usize);
                let earlier =
                    std::iter::successors(found(previous), |(_, previous)| found(**previous));
                let steps = [step].into_iter().chain(earlier.map(|(&(step, ..), _)| step));
                Departure { steps: steps.take(64).collect(), difference }
            });
        }
    }

    fn difference(&self, step: usize, via: Via, entered: [&Entered<'_>; 2]) -> Option<Difference> {
        let [old, new] = [0, 1].map(|side| {
            let machine = &self.machines[side];
            let prompts = machine.analysis.workflow.steps()[step]
                .starts_prompt(entered[side].turn.has_switched);
            let listed = machine.listed(entered[side].state)?;
            Some((
                listed.key.launch == PICKED,
                machine.setup(listed),
                prompts && via.runs_on_enter(),
            ))
        });
        let (old, new) = (old?, new?);
        let is_changed = if old.0 {
            old.1.model.is_some() && old.1.model != new.1.model
        } else {
            new.0 || old.1 != new.1
        };
        if is_changed {
            Some(match (via.runs_on_enter(), entered[1].turn.is_in_original && !new.0) {
                (false, _) => Difference::Arrival,
                (true, false) => Difference::Session,
                (true, true) => Difference::Settings,
            })
        } else {
            (old.2 != new.2).then_some(Difference::Prompt)
        }
    }
}
