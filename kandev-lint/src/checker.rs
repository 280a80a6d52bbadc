//! Runs every check.

use std::collections::BTreeMap;

use kandev_acp_model::{Capabilities, Catalogue};
use kandev_pathflow::{Analysis, Assumptions, Policy};
use kandev_rules::{Descriptor, Document, Reading};

use crate::checks::{self, Findings, Subject, carry_forward, partial_carry, problems, unknown_key};
use crate::lint::UNKNOWN_AGENT;
use crate::{Finding, Lint};

/// Checks documents. The default knows Kandev's built-in agents, and not what they offer.
#[derive(Debug, Clone)]
pub struct Checker<'a> {
    pub(crate) catalogue: &'a Catalogue,
    /// By family id.
    pub(crate) offered: BTreeMap<String, Capabilities>,
    pub(crate) allowed: Vec<Lint>,
    pub(crate) assumptions: Assumptions,
}

impl Default for Checker<'_> {
    fn default() -> Self {
        Self::new(Catalogue::builtin())
    }
}

impl<'a> Checker<'a> {
    /// A checker that resolves agent names through the host's catalogue.
    pub fn new(catalogue: &'a Catalogue) -> Self {
        Self {
            catalogue,
            offered: BTreeMap::new(),
            allowed: Vec::new(),
            assumptions: Assumptions::default(),
        }
    }

    /// This checker, also holding one family's rules and profiles to what its agent offers.
    #[must_use]
    pub fn with_capabilities(mut self, agent_name: &str, capabilities: Capabilities) -> Self {
        self.offered.insert(self.catalogue.family_id(agent_name).to_owned(), capabilities);
        self
    }

    /// This checker, knowing what a profile id of stored steps stands for.
    #[must_use]
    pub fn with_profile(mut self, id: impl Into<String>, profile: Descriptor) -> Self {
        self.assumptions.profiles.insert(id.into(), profile);
        self
    }

    /// This checker, silent about one kind of warning or note.
    #[must_use]
    pub fn allowing(mut self, lint: Lint) -> Self {
        self.allowed.push(lint);
        self
    }

    /// Every finding, in the order of the text. Analysis goes on despite errors.
    ///
    /// After 100,000 findings, or 64 MiB of names in them, one `too-many-findings` stands for the
    /// rest. Notes are the first to be left out.
    pub fn check(&self, reading: &Reading<'_>) -> Vec<Finding> {
        let mut findings = Findings::new(&self.allowed);
        problems::check(reading, &mut findings);
        unknown_key::check_envelope(reading, &mut findings);
        checks::import::check_size(reading, &mut findings);
        let workflows = reading.document().map_or(&[][..], Document::workflows);
        for check in [warnings, notes] {
            for workflow in workflows {
                let analysis = Analysis::new(workflow, self.catalogue);
                check(
                    &Subject::new(self, Some(reading), &analysis, analysis.board_order()),
                    &mut findings,
                );
            }
        }
        checks::split_conversation::check(self, reading, &mut findings);
        findings.finish(Some(reading))
    }

    /// The warnings and notes of some steps of an analysed workflow, for an editor. They have no lines.
    pub fn check_steps(&self, analysis: &Analysis<'_>, steps: &[usize]) -> Vec<Finding> {
        let steps: Vec<usize> = steps
            .iter()
            .copied()
            .filter(|&step| step < analysis.workflow().steps().len())
            .collect();
        let subject = Subject::new(self, None, analysis, &steps);
        let mut findings = Findings::new(&self.allowed);
        warnings(&subject, &mut findings);
        notes(&subject, &mut findings);
        findings.finish(None)
    }

    /// Whether the author has said that a name which no known agent has is meant as it is.
    pub(crate) fn is_custom(&self, family: &str) -> bool {
        self.allowed.contains(&UNKNOWN_AGENT) || self.offered.contains_key(family)
    }
}

fn warnings(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    unknown_key::check(subject, findings);
    checks::agent_names::check(subject, findings);
    checks::offered::check(subject, findings);
    checks::agent_names::check_profiles(subject, findings);
    checks::rule_skipped::check(subject, findings);
    checks::rule_reach::check(subject, findings);
    checks::targets::check(subject, findings);
    carry_forward::check(subject, Policy::Configured, findings);
}

fn notes(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    carry_forward::check(subject, Policy::Board, findings);
    partial_carry::check(subject, findings);
    checks::import::check_step_names(subject, findings);
}
