//! A step's findings, and the ways to settle those about carried settings.

use kandev_lint::Finding;
use kandev_pathflow::{Analysis, Carry};
use kandev_rules::{Operation, Rule, Severity};
use serde::Serialize;

use crate::{Editor, FamilyView};

/// Trying a restore out takes two more analyses, which would slow the editing of a larger board.
const MOST_STEPS_WITH_TRIALS: usize = 100;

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
        findings.iter().map(|finding| self.notice(&analysis, step, finding, &findings)).collect()
    }

    /// What [`Self::check`] finds in these steps.
    fn findings(&self, analysis: &Analysis<'_>, steps: &[usize]) -> Vec<Finding> {
        let source = self.source.as_ref().map(|(text, document)| (text.as_str(), document));
        self.checker().check_steps(analysis, steps, source)
    }

    /// `all` has every finding of the step.
    fn notice(
        &self,
        analysis: &Analysis<'_>,
        step: usize,
        finding: &Finding,
        all: &[Finding],
    ) -> NoticeView {
        let context = &self.context;
        let carry = match &finding.family {
            Some(family) if finding.code.starts_with("carry-") => {
                carry_into(analysis, step, family)
            }
            _ => None,
        };
        // A carry has a suggestion only where a new rule can settle it.
        let resolves = match &carry {
            Some(carry) if finding.suggestion.is_some() => Some(carry.family),
            _ => None,
        };
        let restore = resolves.and_then(|family| self.restore_that_holds(step, family, all));
        NoticeView {
            code: finding.code,
            severity: finding.severity,
            message: context.message_of(finding),
            help: self.help(finding, resolves, restore.as_ref()),
            resolves: resolves.map(|family| context.family_view(family)),
            can_set: resolves.is_some_and(|family| context.first_values(family).is_ok()),
            can_restore: restore.is_some(),
            path: match carry {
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

    /// [`Self::advised_restore`], unless the step would then have a warning that is not among its `present` findings.
    fn restore_that_holds(
        &self,
        step: usize,
        family: &str,
        present: &[Finding],
    ) -> Option<Operation> {
        let operation = self.advised_restore(step, family);
        if self.workflow().steps().len() > MOST_STEPS_WITH_TRIALS {
            return Some(operation);
        }
        let rule = Rule::new(family, operation.clone()).ok()?;
        let mut trial = self.workflow().clone();
        trial.step_mut(step)?.replace_rule(family, &rule).ok()?;
        let analysis =
            Analysis::new(&trial, &self.context.catalogue).among(self.document.workflows());
        let new = Finding::only_new(self.findings(&analysis, &[step]), present);
        new.iter().all(|finding| finding.severity < Severity::Warning).then_some(operation)
    }

    /// What `fix` writes to bring a family's original settings back in a step: a `set` where it knows them, else a
    /// restore.
    pub(crate) fn advised_restore(&self, step: usize, family: &str) -> Operation {
        let set = self.checker().advised_set(self.workflow(), step, family, None);
        set.unwrap_or(Operation::RestoreOriginal)
    }
}
