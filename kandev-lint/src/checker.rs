//! Runs every check.

use std::collections::BTreeMap;
use std::sync::Arc;

use kandev_acp_model::{Capabilities, Catalogue, Resolution};
use kandev_pathflow::{Analysis, Assumptions, Host, Moves, Policy as Edges};
use kandev_rules::{Descriptor, Document, Reading, Severity};

use crate::checks::{
    self, Allowances, Findings, Subject, carry_forward, partial_carry, problems, unknown_key,
};
use crate::lint::{
    KANDEV_ONLY, RESTORE_IF_UNPROMPTED, STALE_OPTION, UNKNOWN_AGENT, UNKNOWN_MODEL, UNKNOWN_OPTION,
    UNKNOWN_VALUE, UNUSED_ALLOW,
};
use crate::{Finding, Lint, Policy, Usage};

/// Checks documents. The default knows Kandev's built-in agents, and not what they offer.
#[derive(Debug, Clone)]
pub struct Checker<'a> {
    pub(crate) catalogue: &'a Catalogue,
    /// By family id.
    pub(crate) offered: BTreeMap<String, Capabilities>,
    allowed: Vec<Lint>,
    pub(crate) policy: Arc<Policy>,
    /// The document's path, for the policy's `files`.
    pub(crate) file: String,
    pub(crate) assumptions: Assumptions,
    /// What the caller has chosen, whatever the policy says.
    host: Option<Host>,
    moves: Option<Moves>,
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
            policy: Arc::default(),
            file: String::new(),
            assumptions: Assumptions::default(),
            host: None,
            moves: None,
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

    /// This checker under a team's policy, for the document at `file`: a path with slashes, relative to
    /// the policy's folder. It is empty for a document that has no name.
    #[must_use]
    pub fn with_policy(self, policy: impl Into<Arc<Policy>>, file: &str) -> Self {
        Self { policy: policy.into(), file: file.trim_start_matches("./").to_owned(), ..self }
            .settled()
    }

    /// This checker for one host or both, whatever its policy says.
    #[must_use]
    pub fn with_host(self, host: Host) -> Self {
        Self { host: Some(host), ..self }.settled()
    }

    /// This checker for these moves, whatever its policy says.
    #[must_use]
    pub fn with_moves(self, moves: Moves) -> Self {
        Self { moves: Some(moves), ..self }.settled()
    }

    fn settled(mut self) -> Self {
        self.assumptions.agents.clone_from(&self.policy.agents);
        self.assumptions.host = self.host.unwrap_or(self.policy.host);
        self.assumptions.moves = self.moves.unwrap_or(self.policy.moves);
        self
    }

    /// The catalogue that it resolves names through.
    pub fn catalogue(&self) -> &'a Catalogue {
        self.catalogue
    }

    /// What it takes as given: the profiles, agents, host and moves.
    pub fn assumptions(&self) -> &Assumptions {
        &self.assumptions
    }

    /// What it knows a family's agent to offer.
    pub fn capabilities(&self, agent_name: &str) -> Option<&Capabilities> {
        self.offered.get(self.catalogue.family_id(agent_name))
    }

    /// The families outside the catalogue that its policy or capabilities name.
    pub fn custom_families(&self) -> impl Iterator<Item = &str> {
        let names = self.policy.families.iter().chain(self.offered.keys()).map(String::as_str);
        names.filter(|name| matches!(self.catalogue.resolve(name), Resolution::Unknown(_)))
    }

    /// This checker, silent about one kind of warning or note, whatever its policy says.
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
        self.check_noting(reading, &mut Usage::default())
    }

    /// As [`Self::check`], noting which entries of the policy have mattered.
    pub fn check_noting(&self, reading: &Reading<'_>, usage: &mut Usage) -> Vec<Finding> {
        let mut findings =
            Findings::new(self, Allowances::new(self, reading.text(), reading.document()));
        findings.allowances.usage = std::mem::take(usage);
        problems::check(reading, &mut findings);
        unknown_key::check_envelope(reading, &mut findings);
        checks::import::check_size(reading, &mut findings);
        checks::import::check_version(reading, &mut findings);
        checks::agent_names::check_policy(self, reading, &mut findings);
        checks::requirements::check_unnamed(self, reading, &mut findings);
        // It may hold any step.
        findings.allowances.usage.has_unread_file |= reading.document().is_none();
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
        for unused in findings.allowances.unused() {
            findings.add(UNUSED_ALLOW, || unused);
        }
        *usage = std::mem::take(&mut findings.allowances.usage);
        findings.finish(Some(reading))
    }

    /// The policy's requirements that have matched no step, and its allowances that have silenced
    /// nothing, once all its files are checked. Their locations are in the policy's text.
    pub fn check_policy(&self, usage: &Usage) -> Vec<Finding> {
        let mut usage = usage.clone();
        let idle =
            self.policy.allow.iter().enumerate().filter(|(_, own)| !self.may_report(own.code));
        usage.allowances.extend(idle.map(|(index, _)| index));
        let rated = |(lint, finding)| Some(Finding { severity: self.severity(lint)?, ..finding });
        self.policy.unused(&usage).filter(|_| !usage.has_unread_file).filter_map(rated).collect()
    }

    /// The warnings and notes of some steps of an analysed workflow, for an editor. They have no lines.
    pub fn check_steps(&self, analysis: &Analysis<'_>, steps: &[usize]) -> Vec<Finding> {
        let steps: Vec<usize> = steps
            .iter()
            .copied()
            .filter(|&step| step < analysis.workflow().steps().len())
            .collect();
        let subject = Subject::new(self, None, analysis, &steps);
        let mut findings = Findings::new(self, Allowances::of_workflow(self, analysis.workflow()));
        warnings(&subject, &mut findings);
        notes(&subject, &mut findings);
        findings.finish(None)
    }

    /// `None` for a kind that is never reported.
    pub(crate) fn severity(&self, lint: Lint) -> Option<Severity> {
        let is_moot = self.assumptions.host == Host::Engine && KANDEV_ONLY.contains(&lint);
        self.policy.severity(lint).filter(|_| !self.allowed.contains(&lint) && !is_moot)
    }

    /// Whether it could report this kind at all. If not, an allowance of it may well be for another run.
    pub(crate) fn may_report(&self, lint: Lint) -> bool {
        let needs_capabilities =
            [UNKNOWN_MODEL, UNKNOWN_OPTION, UNKNOWN_VALUE, STALE_OPTION].contains(&lint);
        self.severity(lint).is_some()
            && !(needs_capabilities && self.offered.is_empty())
            && (lint != RESTORE_IF_UNPROMPTED || self.assumptions.moves == Moves::Any)
    }

    /// Whether the author has said that a name which no known agent has is meant as it is.
    pub(crate) fn is_custom(&self, family: &str) -> bool {
        self.severity(UNKNOWN_AGENT).is_none()
            || self.offered.contains_key(family)
            || self.policy.families.iter().any(|own| own == family)
    }
}

fn warnings(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    checks::requirements::check(subject, findings);
    unknown_key::check(subject, findings);
    checks::agent_names::check(subject, findings);
    checks::offered::check(subject, findings);
    checks::agent_names::check_profiles(subject, findings);
    checks::rule_skipped::check(subject, findings);
    checks::rule_reach::check(subject, findings);
    checks::targets::check(subject, findings);
    checks::creation::check(subject, findings);
    checks::restores::check(subject, findings);
    checks::stale_option::check(subject, findings);
    carry_forward::check(subject, Edges::Configured, findings);
}

fn notes(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    carry_forward::check(subject, Edges::Board, findings);
    carry_forward::check(subject, Edges::Any, findings);
    partial_carry::check(subject, findings);
    checks::import::check_step_names(subject, findings);
}
