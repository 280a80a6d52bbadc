//! Finds the entries of a policy that match nothing, as one with a misspelt step does.

use std::collections::BTreeSet;

use kandev_rules::Location;

use super::{Globs, Policy};
use crate::finding::listed;
use crate::lint::{UNUSED_ALLOW, UNUSED_REQUIREMENT};
use crate::{Finding, Lint};

/// Which of a [`Policy`]'s entries have mattered so far. Use the same value for all the files under that policy.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct PolicyUsage {
    pub(crate) allowances: BTreeSet<usize>,
    /// The index of a requirement, and of each of its `steps` patterns that has matched.
    pub(crate) requirements: BTreeSet<(usize, usize)>,
    /// The same for its `sees` patterns.
    pub(crate) sights: BTreeSet<(usize, usize)>,
    pub(crate) has_unread_file: bool,
}

/// Where each entry stands in the policy's text. The lists are empty for a policy that came from JSON.
#[derive(Debug, Clone, Default)]
pub(super) struct EntryLocations {
    pub(super) allowances: Vec<Location>,
    pub(super) requirements: Vec<Location>,
}

impl Policy {
    /// A finding for each allowance that has silenced nothing, and for each pattern of a requirement that has matched no step.
    pub(crate) fn unused(&self, usage: &PolicyUsage) -> Vec<(Lint, Finding)> {
        let mut findings = Vec::new();
        for (index, allowance) in self.allow.iter().enumerate() {
            if !usage.allowances.contains(&index) {
                let (code, reach) = (allowance.code.code, allowance.reach().describe(None));
                let message = format!("the allowance of `{code}`{reach} silences nothing");
                findings.push(finding(UNUSED_ALLOW, self.locations.allowances.get(index), message));
            }
        }
        for (index, requirement) in self.require.iter().enumerate() {
            let location = self.locations.requirements.get(index);
            for pattern in requirement.step_patterns(None) {
                if !usage.requirements.contains(&(index, pattern)) {
                    let reach = requirement.reach().describe(Some(pattern));
                    let message = format!("the requirement{reach} matches no step");
                    findings.push(finding(UNUSED_REQUIREMENT, location, message));
                }
            }
            for (pattern, text) in requirement.sees.iter().flat_map(Globs::patterns).enumerate() {
                if !usage.sights.contains(&(index, pattern)) {
                    let message =
                        format!("the requirement's {} in `sees` matches no step", listed([text]));
                    findings.push(finding(UNUSED_REQUIREMENT, location, message));
                }
            }
        }
        findings
    }
}

fn finding(lint: Lint, location: Option<&Location>, message: String) -> (Lint, Finding) {
    let mut finding = Finding::new(lint.code, lint.severity, message);
    finding.location = location.cloned();
    finding.help = Some("correct its names, or remove it".to_owned());
    (lint, finding)
}
