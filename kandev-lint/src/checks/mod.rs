//! One module for each check, and what they share.

pub(crate) mod carry_forward;
pub(crate) mod problems;

use kandev_acp_model::Catalogue;
use kandev_pathflow::Analysis;
use kandev_rules::{Path, Reading, Severity, Step, Workflow};

use crate::Finding;

// Steps times families times workflows would otherwise make a small file yield gigabytes.
const MOST_FINDINGS: usize = 100_000;
const MOST_NAME_BYTES: usize = 64 << 20;

/// One workflow under check.
pub(crate) struct Subject<'a> {
    pub(crate) reading: &'a Reading<'a>,
    pub(crate) workflow: &'a Workflow,
    pub(crate) catalogue: &'a Catalogue,
    pub(crate) analysis: &'a Analysis<'a>,
}

/// Gathers findings up to the limits.
#[derive(Default)]
pub(crate) struct Findings {
    kept: Vec<Finding>,
    name_bytes: usize,
    worst_left_out: Option<Severity>,
}

impl Findings {
    /// How many more there is room for.
    pub(crate) fn room(&self) -> usize {
        if self.name_bytes < MOST_NAME_BYTES { MOST_FINDINGS - self.kept.len() } else { 0 }
    }

    /// `make` runs only if there is room.
    pub(crate) fn add(&mut self, severity: Severity, make: impl FnOnce() -> Finding) {
        if self.room() == 0 {
            return self.leave_out(severity);
        }
        let finding = make();
        let names = [&finding.workflow, &finding.step, &finding.family, &finding.suggestion];
        self.name_bytes +=
            names.into_iter().flatten().chain(&finding.sources).map(String::len).sum::<usize>();
        self.kept.push(finding);
    }

    pub(crate) fn leave_out(&mut self, severity: Severity) {
        self.worst_left_out = self.worst_left_out.max(Some(severity));
    }

    pub(crate) fn finish(mut self, reading: &Reading<'_>) -> Vec<Finding> {
        self.kept.sort_by_cached_key(|finding| finding.location.as_ref().map(|at| at.span.start));
        if let Some(severity) = self.worst_left_out {
            let message = format!("only the first {} findings are listed", self.kept.len());
            let location = reading.locate(&Path::default());
            self.kept
                .push(Finding { location, ..Finding::new("too-many-findings", severity, message) });
        }
        self.kept
    }
}

impl Finding {
    /// This finding with the names of its workflow and step, where they have any.
    fn within(self, workflow: Option<&Workflow>, step: Option<&Step>) -> Self {
        let named = |name: Option<&str>| name.filter(|name| !name.is_empty()).map(str::to_owned);
        Self {
            workflow: named(workflow.map(Workflow::name)),
            step: named(step.map(Step::name)),
            ..self
        }
    }
}
