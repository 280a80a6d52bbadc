//! What the button "Restore original" writes, and where it is offered.

use std::collections::BTreeMap;

use kandev_lint::Finding;
use kandev_pathflow::Analysis;
use kandev_rules::{Operation, Rule, Severity};

use crate::Editor;

/// A trial follows the board's tasks once more, which would slow the editing of a larger board.
const MOST_STEPS_WITH_TRIALS: usize = 100;

/// By family, the operation that brings its original settings back.
pub(crate) type Restores<'a> = BTreeMap<&'a str, Operation>;

impl Editor {
    /// What `fix` writes to bring a family's original settings back: a `set` where it knows them, else a restore.
    pub(crate) fn advised_restore(&self, analysis: &Analysis<'_>, family: &str) -> Operation {
        match self.checker().advised_set(analysis, family) {
            Some(set) => set.operation().clone(),
            None => Operation::RestoreOriginal,
        }
    }

    /// The advised restores of these families, but for those that would give the step a warning that is not among its
    /// `present` findings.
    pub(crate) fn restores_that_hold<'a>(
        &self,
        analysis: &Analysis<'_>,
        step: usize,
        families: impl Iterator<Item = &'a str>,
        present: &[Finding],
    ) -> Restores<'a> {
        let mut restores: Restores<'a> =
            families.map(|family| (family, self.advised_restore(analysis, family))).collect();
        if restores.is_empty() || self.workflow().steps().len() > MOST_STEPS_WITH_TRIALS {
            return restores;
        }
        // One family's rule changes nothing for another's tasks, so one trial usually decides for all.
        if let Some(warnings) = self.new_warnings(step, &restores, present) {
            if warnings.is_empty() {
                return restores;
            }
            for warning in &warnings {
                // A requirement's finding is about all families, and names only the first that breaks it.
                if warning.code != "unmet-requirement"
                    && let Some(family) = &warning.family
                {
                    restores.remove(family.as_str());
                }
            }
        }
        // Any of the rest may have caused a warning that isn't one family's, so each gets a trial of its own.
        restores.retain(|&family, operation| {
            let alone = Restores::from([(family, operation.clone())]);
            self.new_warnings(step, &alone, present).is_some_and(|warnings| warnings.is_empty())
        });
        restores
    }

    /// The warnings that these restores would add to a step's `present` findings; `None` if the step can't hold them.
    fn new_warnings(
        &self,
        step: usize,
        restores: &Restores<'_>,
        present: &[Finding],
    ) -> Option<Vec<Finding>> {
        let mut trial = self.workflow().clone();
        for (&family, operation) in restores {
            let rule = Rule::new(family, operation.clone()).ok()?;
            trial.step_mut(step)?.replace_rule(family, &rule).ok()?;
        }
        let analysis =
            Analysis::new(&trial, &self.context.catalogue).among(self.document.workflows());
        let mut new = Finding::only_new(self.findings(&analysis, &[step]), present);
        new.retain(|finding| finding.severity >= Severity::Warning);
        Some(new)
    }
}
