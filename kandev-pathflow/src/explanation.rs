//! What arrives at a step, from where, and what the author can do about it.

use std::collections::BTreeMap;

use kandev_rules::{Operation, Rule};
use serde::Serialize;

use crate::decisions::FamilyRules;
use crate::reach::{Assignments, CarriedValue};
use crate::witness::Witnesses;
use crate::{Analysis, Carry, EdgePolicy};

/// The three rules that settle a carry, for [`Step::set_rule`](kandev_rules::Step::set_rule). They
/// spell the family as the nearest source does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Resolutions {
    /// Accept what arrives.
    pub keep: Rule,
    /// Return to the original settings.
    pub restore: Rule,
    /// Choose new values. It holds the nearest source's, as a starting point.
    pub set: Rule,
}

impl Resolutions {
    fn like(nearest: &Rule) -> Self {
        Self {
            keep: nearest.with_operation(Operation::Keep),
            restore: nearest.with_operation(Operation::RestoreOriginal),
            set: nearest.clone(),
        }
    }
}

/// Everything about one [`Carry`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Explanation<'a> {
    /// Every value that may arrive, by field and then by step.
    pub values: Vec<CarriedValue<'a>>,
    /// Every step that sets one of them, ascending.
    pub sources: Vec<usize>,
    /// A shortest way from a source to the step, both included.
    pub path: Vec<usize>,
    /// What the author can do.
    pub resolutions: Resolutions,
}

/// An [`Explanation`] cut to a size that stays cheap for thousands of carries at once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Summary<'a> {
    /// The carry.
    #[serde(flatten)]
    pub carry: Carry<'a>,
    /// The first [`Summary::MOST`] values that may arrive.
    pub values: Vec<CarriedValue<'a>>,
    /// The nearest source, then others: all of them, or [`Summary::MOST`] where there are more.
    pub sources: Vec<usize>,
    /// The number of moves from the nearest source.
    pub moves: usize,
    /// The way from there, if it has at most [`Summary::MOST`] moves.
    pub path: Option<Vec<usize>>,
    #[serde(skip)]
    nearest: &'a Rule,
}

impl Summary<'_> {
    /// How long a summary's lists get.
    pub const MOST: usize = 10;

    /// What the author can do.
    pub fn resolutions(&self) -> Resolutions {
        Resolutions::like(self.nearest)
    }
}

impl<'a> Analysis<'a> {
    /// Every value that may arrive at a step, whether or not it has a rule for the family.
    pub fn arrivals(&self, step: usize, family: &str, policy: EdgePolicy) -> Vec<CarriedValue<'a>> {
        let mut values = Vec::new();
        if step < self.graph.steps()
            && let Some(family) = self.family(family)
        {
            let assignments = Assignments::new(&self.graph, family, policy);
            assignments.flood(vec![(step, &mut values)], |values, assignment| {
                values.push(assignment.arrival());
                true
            });
        }
        values
    }

    /// A shortest way by which changed settings reach a step, from the `set` on; empty if none do.
    #[doc(hidden)]
    pub fn path(&self, step: usize, family: &str, policy: EdgePolicy) -> Vec<usize> {
        let Some(family) = self.family(family) else { return Vec::new() };
        let witnesses = Witnesses::new(&self.graph, family, policy);
        if witnesses.get(step).is_some() { witnesses.path(step) } else { Vec::new() }
    }

    /// Explains a carry in full; `None` if nothing arrives there in this analysis.
    pub fn explain(&self, carry: Carry<'_>) -> Option<Explanation<'a>> {
        let witnesses = Witnesses::new(&self.graph, self.family(carry.family)?, carry.policy);
        let nearest = witnesses.get(carry.step)?.source.rule;
        let values = self.arrivals(carry.step, carry.family, carry.policy);
        let mut sources: Vec<usize> = values.iter().map(|value| value.source).collect();
        sources.sort_unstable();
        sources.dedup();
        let resolutions = Resolutions::like(nearest);
        Some(Explanation { values, sources, path: witnesses.path(carry.step), resolutions })
    }

    /// Summarizes many carries, with one pass over the graph for each family. The result is by
    /// family and policy, and otherwise in the order given.
    #[doc(hidden)]
    pub fn summarize(&self, carries: impl IntoIterator<Item = Carry<'a>>) -> Vec<Summary<'a>> {
        let mut groups: BTreeMap<(&str, EdgePolicy), Vec<Carry<'a>>> = BTreeMap::new();
        for carry in carries {
            groups.entry((carry.family, carry.policy)).or_default().push(carry);
        }
        let mut summaries = Vec::new();
        for ((id, policy), carries) in groups {
            if let Some(family) = self.family(id) {
                summaries.extend(self.summarize_family(family, policy, &carries));
            }
        }
        summaries
    }

    fn summarize_family(
        &self,
        family: &FamilyRules<'a>,
        policy: EdgePolicy,
        carries: &[Carry<'a>],
    ) -> Vec<Summary<'a>> {
        let witnesses = Witnesses::new(&self.graph, family, policy);
        let mut summaries = Vec::new();
        for &carry in carries {
            let Some(witness) = witnesses.get(carry.step) else { continue };
            let path = (witness.moves <= Summary::MOST).then(|| witnesses.path(carry.step));
            summaries.push(Summary {
                carry,
                values: Vec::new(),
                sources: vec![witness.source.step],
                moves: witness.moves,
                path,
                nearest: witness.source.rule,
            });
        }
        let open = summaries.iter_mut().map(|summary| (summary.carry.step, summary)).collect();
        let assignments = Assignments::new(&self.graph, family, policy).thinned(Summary::MOST);
        assignments.flood(open, |Summary { values, sources, .. }, assignment| {
            if values.len() < Summary::MOST {
                values.push(assignment.arrival());
            }
            if sources.len() < Summary::MOST && !sources.contains(&assignment.step) {
                sources.push(assignment.step);
            }
            values.len() < Summary::MOST || sources.len() < Summary::MOST
        });
        summaries
    }
}
