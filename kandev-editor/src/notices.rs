//! A step's findings, and the ways to settle those about carried settings.

use kandev_lint::Finding;
use kandev_pathflow::{Analysis, Carry};
use kandev_rules::{Operation, Severity};
use serde::Serialize;

use crate::restores::Restores;
use crate::{Editor, FamilyView};

/// A warning or note about the step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct NoticeView {
    /// The finding's code, as `kandev-workflow check` gives it.
    pub code: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// What is the matter. Names stand in backticks.
    pub message: String,
    /// What to do, unless buttons say so.
    pub help: Option<String>,
    /// For carried settings: the family that [`Edit::Resolve`](crate::Edit::Resolve) can settle.
    pub resolves: Option<FamilyView>,
    /// Whether choosing new values is among the ways to settle it.
    pub can_set: bool,
    /// Whether restoring is. It isn't where that would only bring another warning.
    pub can_restore: bool,
    /// For carried settings or a broken requirement: the indices of the steps on a shortest way here.
    pub path: Vec<usize>,
}

/// The settings of a family that reach a step, by the board's own moves or by a drag.
pub(crate) fn carry_into<'a>(
    analysis: &'a Analysis<'a>,
    step: usize,
    family: &str,
) -> Option<Carry<'a>> {
    let mut carries = analysis.carries_into(step).chain(analysis.drag_carries_into(step));
    carries.find(|carry| carry.family == family)
}

/// The settings that a finding of this step says are carried into it.
fn carry_of<'a>(analysis: &'a Analysis<'a>, step: usize, finding: &Finding) -> Option<Carry<'a>> {
    if !finding.code.starts_with("carry-") {
        return None;
    }
    carry_into(analysis, step, finding.family.as_deref()?)
}

/// The family whose new rule would settle a finding. A carry has a suggestion only where a rule can do that.
fn settled_by<'a>(analysis: &'a Analysis<'a>, step: usize, finding: &Finding) -> Option<&'a str> {
    finding.suggestion.as_ref()?;
    Some(carry_of(analysis, step, finding)?.family)
}

impl Editor {
    /// The steps that have a warning of any kind, for the family with this id or for all, in board order.
    #[doc(hidden)]
    pub fn warned_steps(&self, family: Option<&str>) -> Vec<usize> {
        let analysis = self.analysis();
        let mut is_warned = vec![false; analysis.board_order().len()];
        for finding in self.findings(&analysis, analysis.board_order()) {
            let is_shown =
                family.is_none() || finding.family.is_none() || finding.family.as_deref() == family;
            if let Some(step) = finding.step_index
                && is_shown
                && finding.severity >= Severity::Warning
            {
                is_warned[step] = true;
            }
        }
        analysis.board_order().iter().copied().filter(|&step| is_warned[step]).collect()
    }

    pub(crate) fn notices(&self, step: usize) -> Vec<NoticeView> {
        let analysis = self.analysis();
        let findings = self.findings(&analysis, &[step]);
        let families = findings.iter().filter_map(|finding| settled_by(&analysis, step, finding));
        let restores = self.restores_that_hold(&analysis, step, families, &findings);
        findings.iter().map(|finding| self.notice(&analysis, step, finding, &restores)).collect()
    }

    /// What [`Self::check`] finds in these steps.
    pub(crate) fn findings(&self, analysis: &Analysis<'_>, steps: &[usize]) -> Vec<Finding> {
        let source = self.source.as_ref().map(|(text, document)| (text.as_str(), document));
        self.checker().check_steps(analysis, steps, source)
    }

    fn notice(
        &self,
        analysis: &Analysis<'_>,
        step: usize,
        finding: &Finding,
        restores: &Restores<'_>,
    ) -> NoticeView {
        let context = &self.context;
        let resolves = settled_by(analysis, step, finding);
        let restore = resolves.and_then(|family| restores.get(family));
        NoticeView {
            code: finding.code,
            severity: finding.severity,
            message: context.message_of(finding),
            help: self.help(finding, resolves, restore),
            resolves: resolves.map(|family| context.family_view(family)),
            can_set: resolves.is_some_and(|family| context.first_values(family).is_ok()),
            can_restore: restore.is_some(),
            path: match carry_of(analysis, step, finding) {
                Some(carry) => analysis.path(step, carry.family, carry.policy),
                None => finding.way().to_vec(),
            },
        }
    }

    /// A notice's help text. `resolves` is the family that its buttons settle, and `restore` is what the button
    /// "Restore original" would write.
    fn help(
        &self,
        finding: &Finding,
        resolves: Option<&str>,
        restore: Option<&Operation>,
    ) -> Option<String> {
        let Some(family) = resolves else {
            // Without buttons, the finding's help says what to do.
            let help = self.context.reworded(finding.help.as_deref()?, finding.family.as_deref());
            return Some(match &finding.suggestion {
                Some(rule) => format!("{help}: `{}`", rule.trim_start_matches("- ")),
                None => help,
            });
        };
        match restore {
            Some(Operation::Set(settings)) => {
                let values = self.context.describe(family, settings.values(), None);
                Some(format!(
                    "Kandev's own restore can miss, so `Restore original` sets `{values}`"
                ))
            }
            // A plain restore needs no more words than its button has.
            Some(_) => None,
            None => {
                let advice = "choose the values, or give the workflow a default profile";
                Some(format!("Kandev's own restore would miss here; {advice}"))
            }
        }
    }
}
