//! Runs every check.

use kandev_pathflow::{Analysis, EdgePolicy};
use kandev_rules::{Document, Reading, Step, Workflow};

use super::{
    Findings, Subject, agent_names, carry_forward, creation, import, offered, overridden_pin,
    partial_carry, problems, requirements, restores, rule_reach, rule_skipped, sights,
    split_conversation, stale_option, targets, too_large, unguarded, unknown_key, unusable_profile,
};
use crate::allowances::Allowances;
use crate::lint::{UNMET_REQUIREMENT, UNUSED_ALLOW};
use crate::{Checker, Finding, PolicyUsage};

impl Checker<'_> {
    /// Every finding, in the order of the text. Analysis goes on despite errors.
    ///
    /// After 100,000 findings, or 64 MiB of names in them, one `too-many-findings` stands for the
    /// rest. Notes are the first to be left out.
    pub fn check(&self, reading: &Reading<'_>) -> Vec<Finding> {
        self.check_noting(reading, &mut PolicyUsage::default())
    }

    /// As [`Self::check`], noting which entries of the policy have mattered.
    pub fn check_noting(&self, reading: &Reading<'_>, usage: &mut PolicyUsage) -> Vec<Finding> {
        let mut findings =
            Findings::new(self, Allowances::new(self, reading.text(), reading.document()));
        findings.allowances.usage = std::mem::take(usage);
        problems::check(reading, &mut findings);
        unknown_key::check_envelope(reading, &mut findings);
        import::check_size(reading, &mut findings);
        import::check_version(reading, &mut findings);
        agent_names::check_policy(self, reading, &mut findings);
        requirements::check_file(self, reading, &mut findings);
        // A file that can't be parsed may hold the step that a requirement names.
        findings.allowances.usage.has_unread_file |= reading.document().is_none();
        let workflows = reading.document().map_or(&[][..], Document::workflows);
        for analysis in self.analyses(workflows) {
            check(
                &Subject::new(self, Some(reading), &analysis, analysis.board_order()),
                &mut findings,
            );
        }
        for unused in findings.allowances.unused() {
            findings.add(UNUSED_ALLOW, || unused);
        }
        *usage = std::mem::take(&mut findings.allowances.usage);
        findings.finish(Some(reading))
    }

    /// Notes only which steps of a document the requirements name, for [`Self::check_policy`]. That is far quicker than a check.
    #[doc(hidden)]
    pub fn note_required_steps(&self, reading: &Reading<'_>, usage: &mut PolicyUsage) {
        let checker = self.clone().allowing(UNMET_REQUIREMENT);
        for workflow in reading.document().map_or(&[][..], Document::workflows) {
            let analysis = Analysis::new(workflow, self.catalogue);
            *usage = checker.check_requirements(&analysis, std::mem::take(usage)).allowances.usage;
        }
    }

    fn check_requirements<'c>(
        &'c self,
        analysis: &Analysis<'c>,
        usage: PolicyUsage,
    ) -> Findings<'c> {
        let subject = Subject::new(self, None, analysis, analysis.board_order());
        let mut findings = Findings::new(self, Allowances::of_workflow(self, analysis.workflow()));
        findings.allowances.usage = usage;
        policy_checks(&subject, &mut findings);
        too_large::check(&subject, &mut findings);
        findings
    }

    /// Each workflow's analysis. Following cards from the others takes long, and matters only where a step has a requirement.
    fn analyses<'w>(&'w self, workflows: &'w [Workflow]) -> impl Iterator<Item = Analysis<'w>> {
        let has_requirement = |workflow: &Workflow| {
            workflow.steps().iter().any(|step| self.is_required(workflow, step))
        };
        let is_any_required = workflows.iter().any(has_requirement);
        // Cards are followed only between the workflows of one chunk.
        let workspace_size = if is_any_required { workflows.len() } else { 1 };
        let analyses = workflows
            .chunks(workspace_size)
            .flat_map(|workflows| Analysis::of_each(workflows, self.catalogue));
        analyses.map(move |analysis| {
            if has_requirement(analysis.workflow()) { analysis } else { analysis.among(&[]) }
        })
    }

    /// Whether a requirement of the policy is about a step.
    pub(super) fn is_required(&self, workflow: &Workflow, step: &Step) -> bool {
        let mut reaches = self.policy.require.iter().map(|requirement| requirement.reach());
        reaches.any(|reach| reach.covers(&self.file, Some(workflow), Some(step)))
    }

    /// The policy's requirements that have matched no step, and its allowances that have silenced
    /// nothing, once all its files are checked. Their locations are in the policy's text.
    pub fn check_policy(&self, usage: &PolicyUsage) -> Vec<Finding> {
        // A file that could not be read might have used any entry.
        if usage.has_unread_file {
            return Vec::new();
        }
        let mut usage = usage.clone();
        for (index, allowance) in self.policy.allow.iter().enumerate() {
            if !self.may_report(allowance.code) {
                usage.allowances.insert(index);
            }
        }
        let rated = |(lint, finding)| Some(Finding { severity: self.severity(lint)?, ..finding });
        self.policy.unused(&usage).into_iter().filter_map(rated).collect()
    }

    /// The warnings and notes of some steps of an analysed workflow, for an editor. They have no lines.
    ///
    /// `source` is the text that the workflow came from, with its document as it was read. Its comments can allow findings.
    #[doc(hidden)]
    pub fn check_steps(
        &self,
        analysis: &Analysis<'_>,
        steps: &[usize],
        source: Option<(&str, &Document)>,
    ) -> Vec<Finding> {
        let steps: Vec<usize> = steps
            .iter()
            .copied()
            .filter(|&step| step < analysis.workflow().steps().len())
            .collect();
        let subject = Subject::new(self, None, analysis, &steps);
        let allowances = match source {
            Some((text, document)) => Allowances::new(self, text, Some(document)),
            None => Allowances::of_workflow(self, analysis.workflow()),
        };
        let mut findings = Findings::new(self, allowances);
        check(&subject, &mut findings);
        findings.finish(None)
    }

    /// The requirements that these workflows break as cards are sent between them. The workflow with the index `except` is
    /// not checked.
    pub(crate) fn unmet_requirements(
        &self,
        workflows: &[Workflow],
        except: Option<usize>,
    ) -> Vec<Finding> {
        let mut unmet = Vec::new();
        if self.policy.require.is_empty() {
            return unmet;
        }
        for (index, analysis) in self.analyses(workflows).enumerate() {
            if Some(index) != except {
                unmet.extend(
                    self.check_requirements(&analysis, PolicyUsage::default()).finish(None),
                );
            }
        }
        unmet
    }
}

fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    warnings(subject, findings);
    findings.of_lesser_rank(|findings| notes(subject, findings));
    too_large::check(subject, findings);
}

/// The checks of the policy's requirements, which an edit must also pass.
fn policy_checks(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    requirements::check(subject, findings);
    sights::check(subject, findings);
}

fn warnings(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    policy_checks(subject, findings);
    unknown_key::check(subject, findings);
    agent_names::check(subject, findings);
    offered::check(subject, findings);
    agent_names::check_profiles(subject, findings);
    unusable_profile::check(subject, findings);
    rule_skipped::check(subject, findings);
    rule_reach::check(subject, findings);
    overridden_pin::check(subject, findings);
    targets::check(subject, findings);
    creation::check(subject, findings);
    restores::check(subject, findings);
    stale_option::check(subject, findings);
    carry_forward::check(subject, EdgePolicy::Configured, findings);
}

fn notes(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    carry_forward::check(subject, EdgePolicy::Board, findings);
    carry_forward::check(subject, EdgePolicy::Any, findings);
    partial_carry::check(subject, findings);
    import::check_step_names(subject, findings);
    split_conversation::check(subject, findings);
    unguarded::check(subject, findings);
}
