//! What is in effect in a step, after its own rule.

use kandev_acp_model::Field;
use kandev_rules::{Operation, State};

use crate::analysis::bits;
use crate::graph::{MASK_BITS, Mask, Transfer};
use crate::reach::{Assignments, Moment};
use crate::witness::Witnesses;
use crate::{Analysis, Arrival, Policy};

impl<'a> Analysis<'a> {
    /// For each of `steps`, the first `most` values that may arrive and that its rule leaves in force.
    pub fn inherited(
        &self,
        steps: &[usize],
        family: &str,
        policy: Policy,
        most: usize,
    ) -> Vec<Vec<Arrival<'a>>> {
        let mut values = vec![Vec::new(); steps.len()];
        let may_inherit = |step: usize| self.incoming(step, family, policy) == State::Changed;
        let open: Vec<_> =
            steps.iter().copied().zip(&mut values).filter(|&(step, _)| may_inherit(step)).collect();
        if let Some(family) = self.family(family).filter(|_| most > 0 && !open.is_empty()) {
            let assignments = Assignments::new(&self.graph, family, policy).thinned(most);
            assignments.flood(Moment::AfterRule, open, |values, assignment| {
                values.push(assignment.arrival());
                values.len() < most
            });
        }
        values
    }

    /// For each step, the indices of those `fields` that may have their original value there. Tasks
    /// are taken to begin in the start step, and in steps that no edge leads to.
    pub fn originals(&self, fields: &[Field], family: &str, policy: Policy) -> Vec<Vec<usize>> {
        let mut begins = vec![true; self.graph.steps()];
        for step in (0..self.graph.steps()).flat_map(|step| self.graph.successors(step, policy)) {
            begins[step] = false;
        }
        self.workflow.start_step().into_iter().for_each(|step| begins[step] = true);
        let mut originals = vec![Vec::new(); self.graph.steps()];
        for (batch, fields) in fields.chunks(MASK_BITS).enumerate() {
            let all = Mask::MAX >> (MASK_BITS - fields.len());
            let transfer = |(step, &begins): (usize, &bool)| {
                let operation = self.rule(step, family).map(|rule| rule.operation());
                let names = |field: &Field| {
                    operation
                        .and_then(Operation::values)
                        .is_some_and(|values| values.get(field).is_some())
                };
                let ends =
                    fields.iter().rev().fold(0, |mask, field| mask << 1 | Mask::from(names(field)));
                let starts = if begins || operation == Some(&Operation::RestoreOriginal) {
                    all & !ends
                } else {
                    0
                };
                Transfer { starts, ends }
            };
            let transfers: Vec<Transfer> = begins.iter().enumerate().map(transfer).collect();
            let arriving = self.graph.flood(policy, &transfers);
            for ((originals, arriving), Transfer { starts, ends }) in
                originals.iter_mut().zip(arriving).zip(transfers)
            {
                originals
                    .extend(bits(starts | arriving & !ends).map(|bit| batch * MASK_BITS + bit));
            }
        }
        originals
    }

    /// A shortest way by which changed settings reach a step, from the `set` on; empty if none do.
    pub fn path(&self, step: usize, family: &str, policy: Policy) -> Vec<usize> {
        let witnesses =
            self.family(family).map(|family| Witnesses::new(&self.graph, family, policy));
        witnesses
            .filter(|witnesses| witnesses.get(step).is_some())
            .map_or_else(Vec::new, |witnesses| witnesses.path(step))
    }
}
