//! Runs every check.

use kandev_acp_model::Catalogue;
use kandev_pathflow::{Analysis, Policy};
use kandev_rules::{Document, Reading};

use crate::Finding;
use crate::checks::{Findings, Subject, carry_forward, problems};

/// Checks documents. The default knows Kandev's built-in agents.
#[derive(Debug, Clone)]
pub struct Checker<'a> {
    catalogue: &'a Catalogue,
}

impl Default for Checker<'_> {
    fn default() -> Self {
        Self::new(Catalogue::builtin())
    }
}

impl<'a> Checker<'a> {
    /// A checker that resolves agent names through the host's catalogue.
    pub fn new(catalogue: &'a Catalogue) -> Self {
        Self { catalogue }
    }

    /// Every finding, in the order of the text. Analysis goes on despite errors.
    ///
    /// After 100,000 findings, or 64 MiB of names in them, one `too-many-findings` stands for the
    /// rest. The least severe are the ones left out.
    pub fn check(&self, reading: &Reading<'_>) -> Vec<Finding> {
        let mut findings = Findings::default();
        problems::check(reading, &mut findings);
        let workflows = reading.document().map_or(&[][..], Document::workflows);
        for policy in [Policy::Configured, Policy::Board] {
            for workflow in workflows {
                let analysis = Analysis::new(workflow, self.catalogue);
                let subject =
                    Subject { reading, workflow, catalogue: self.catalogue, analysis: &analysis };
                carry_forward::check(&subject, policy, &mut findings);
            }
        }
        findings.finish(reading)
    }
}
