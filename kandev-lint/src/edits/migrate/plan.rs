//! Finds the pins that can become rules: it tries all, and gives up those that the analysis blames.

use std::collections::BTreeSet;

use kandev_acp_model::Quoted;
use kandev_pathflow::{Analysis, Departure, Difference, Host, Runs};
use kandev_rules::{Descriptor, Profile, Severity};

use super::draft::{self, Draft};
use crate::Checker;
use crate::answers::overview::{conversations, count};
use crate::answers::pins::{Base, Pins, Reason, Stays, unknown_profile};

const MOST_ATTEMPTS: usize = 24;
/// Over all attempts, so that a huge board gets only a few.
const MOST_STEPS_TRIED: usize = 30_000;

/// A warning's code, step and family.
type Warning = (&'static str, Option<usize>, Option<String>);

pub(crate) struct Plan<'a> {
    pub(crate) base: Base,
    pub(crate) converted: Vec<(usize, &'a Descriptor)>,
    pub(crate) conversations: usize,
    pub(super) stays: Stays,
    pub(super) draft: Draft,
}

pub(crate) struct Planner<'a> {
    pub(super) checker: &'a Checker<'a>,
    pub(super) analysis: &'a Analysis<'a>,
    pub(super) runs: Runs<'a>,
    pub(crate) conversations: usize,
    pins: Pins<'a>,
    warnings: BTreeSet<Warning>,
}

fn warnings(checker: &Checker<'_>, analysis: &Analysis<'_>) -> BTreeSet<Warning> {
    let mut warnings = BTreeSet::new();
    for finding in checker.check_steps(analysis, analysis.board_order()) {
        if finding.severity >= Severity::Warning {
            warnings.insert((finding.code, finding.step_index, finding.family));
        }
    }
    warnings
}

impl<'a> Planner<'a> {
    pub(crate) fn new(checker: &'a Checker<'a>, analysis: &'a Analysis<'a>) -> Self {
        Self {
            checker,
            analysis,
            runs: Runs::new(analysis, checker.clone().with_host(Host::Engine).assumptions()),
            conversations: count(&conversations(analysis, analysis.workflow().start_step())),
            pins: Pins::new(checker, analysis),
            warnings: warnings(checker, analysis),
        }
    }

    /// The plan with the fewest conversations; or, if none has fewer than now, why each pin stays.
    pub(crate) fn plan(&self) -> Result<Plan<'_>, Stays> {
        let (mut best, mut first_stays) = (None::<Plan<'_>>, None);
        let mut attempts = (0..MOST_STEPS_TRIED).step_by(self.analysis.board_order().len().max(1));
        for base in self.pins.bases() {
            let mut stays = self.pins.obvious_stays(&base);
            let plan = self.attempt(base, &mut stays, attempts.by_ref().take(MOST_ATTEMPTS));
            first_stays.get_or_insert(stays);
            let fewest = best.as_ref().map_or(self.conversations, |best| best.conversations);
            best = plan.filter(|plan| plan.conversations < fewest).or(best);
        }
        best.ok_or_else(|| {
            let mut stays = first_stays.unwrap_or_default();
            for (step, pin) in &self.pins.all {
                stays.entry(*step).or_insert_with(|| match pin {
                    Profile::Id(_) => unknown_profile(),
                    Profile::Descriptor(_) => {
                        ("no-gain", "a rule in its place would join no conversations".to_owned())
                    }
                });
            }
            stays
        })
    }

    fn attempt(&self, base: Base, stays: &mut Stays, attempts: impl Iterator) -> Option<Plan<'_>> {
        for _ in attempts {
            let converted: Vec<_> =
                self.pins.described().filter(|(step, _)| !stays.contains_key(step)).collect();
            let last = converted.last()?.0;
            let draft = draft::write(self.checker, &self.runs, &base, &converted).ok()?;
            let analysis = Analysis::new(&draft.workflow, self.checker.catalogue);
            let Some(departures) = self.analysis.departures(&analysis) else { break };
            let is_converted = |step: usize| {
                !stays.contains_key(&step) && self.analysis.workflow().steps()[step].is_pinned()
            };
            let mut blamed = Vec::new();
            for departure in &departures {
                let culprit = departure.steps.iter().copied().find(|&step| is_converted(step));
                blamed.push((culprit.unwrap_or(last), self.reason(departure, culprit)));
            }
            if departures.is_empty() {
                for (code, step, _) in warnings(self.checker, &analysis).difference(&self.warnings)
                {
                    let steps = self.analysis.workflow().steps();
                    let is_before = |own: &usize| {
                        step.is_some_and(|step| steps[*own].position() <= steps[step].position())
                    };
                    let culprit = converted.iter().map(|(own, _)| *own).rfind(is_before);
                    blamed.push((
                        culprit.unwrap_or(last),
                        (
                            "new-warning",
                            format!("a rule in its place would cause a `{code}` warning"),
                        ),
                    ));
                }
            }
            if blamed.is_empty() {
                let conversations = count(&conversations(&analysis, self.runs.start_step()));
                return Some(Plan { base, converted, conversations, stays: stays.clone(), draft });
            }
            for (step, reason) in blamed {
                stays.entry(step).or_insert(reason);
            }
        }
        for (step, _) in &self.pins.all {
            stays.entry(*step).or_insert_with(|| {
                ("too-tangled", "the board has too many paths to be sure of a rule".to_owned())
            });
        }
        None
    }

    fn reason(&self, departure: &Departure, culprit: Option<usize>) -> Reason {
        let name = |back: usize| {
            Quoted(
                departure
                    .steps
                    .get(back)
                    .map_or("", |&step| self.analysis.workflow().steps()[step].name()),
            )
        };
        match departure.difference {
            _ if culprit != departure.steps.first().copied() => (
                "changes-other-step",
                format!(
                    "without it, {} would run with other settings or prompt otherwise",
                    name(0)
                ),
            ),
            Difference::Arrival => (
                "skipped-arrival",
                format!("the move from {} switches to a pin, but would skip a rule", name(1)),
            ),
            Difference::Session => (
                "not-original",
                "a task may have left its original session for good by then".to_owned(),
            ),
            Difference::Prompt => (
                "prompt",
                "only some arrivals start its prompt, by switching the session".to_owned(),
            ),
            _ => (
                "settings",
                "no rule gives it the same model, options and mode on every path".to_owned(),
            ),
        }
    }
}
