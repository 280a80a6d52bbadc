//! Finds the pins that can become rules: it tries all, and gives up those that the analysis blames.

use std::collections::BTreeSet;

use kandev_pathflow::{Analysis, Host, Moves, Runs, TooLarge, TurnChange};
use kandev_rules::{Descriptor, Severity};

use super::draft::{self, Draft};
use super::promise::{Breach, Verdict, judge};
use crate::Checker;
use crate::answers::conversations::{count, numbers};
use crate::answers::pins::{Base, Pins, Reason, Stays};

const MOST_ATTEMPTS: usize = 24;
/// Over all attempts, so that a huge board gets only a few.
const MOST_STEPS_TRIED: usize = 30_000;

/// A warning's code, step and family.
type Warning = (&'static str, Option<usize>, Option<String>);
/// The steps whose pins go, each with its pin's settings.
type Converted<'a> = Vec<(usize, &'a Descriptor)>;

pub(super) struct Plan<'a> {
    pub(super) base: Base,
    pub(super) converted: Converted<'a>,
    /// Each step's conversation on the way forward.
    pub(super) conversations: Vec<Option<usize>>,
    pub(super) gained: Vec<TurnChange>,
    pub(super) stays: Stays,
    pub(super) draft: Draft,
}

pub(super) struct Planner<'a> {
    pub(super) checker: &'a Checker<'a>,
    pub(super) analysis: &'a Analysis<'a>,
    /// In the engine, on the board's moves.
    pub(super) runs: Runs<'a>,
    pub(super) conversations: usize,
    pins: Pins<'a>,
    warnings: BTreeSet<Warning>,
}

/// Why no attempt with one default has held.
enum Failure {
    NoGain,
    /// No other default will fare better.
    Hopeless(Reason),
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
    pub(super) fn new(
        checker: &'a Checker<'a>,
        analysis: &'a Analysis<'a>,
        kept: &[String],
    ) -> Result<Self, TooLarge> {
        let ordinary = checker.clone().with_host(Host::Engine).with_moves(Moves::Board);
        Ok(Self {
            checker,
            analysis,
            runs: Runs::new(analysis, ordinary.assumptions())?,
            conversations: count(&numbers(analysis, analysis.workflow().start_step())),
            pins: Pins::new(checker, analysis, kept),
            warnings: warnings(checker, analysis),
        })
    }

    /// The plan with the fewest conversations; or, if none has fewer than now, why each pin stays.
    pub(super) fn plan(&self) -> Result<Plan<'_>, Stays> {
        let (mut best, mut first_stays) = (None::<Plan<'_>>, None);
        let mut otherwise =
            ("no-gain", "a rule in its place would join no conversations".to_owned());
        let mut attempts = (0..MOST_STEPS_TRIED).step_by(self.analysis.board_order().len().max(1));
        for base in self.pins.bases() {
            let mut stays = self.pins.obvious_stays(&base);
            let result = self.attempt(base, &mut stays, attempts.by_ref().take(MOST_ATTEMPTS));
            first_stays.get_or_insert(stays);
            let fewest =
                best.as_ref().map_or(self.conversations, |best| count(&best.conversations));
            match result {
                Ok(plan) if count(&plan.conversations) < fewest => best = Some(plan),
                Ok(_) | Err(Failure::NoGain) => {}
                Err(Failure::Hopeless(reason)) => {
                    otherwise = reason;
                    break;
                }
            }
        }
        best.ok_or_else(|| {
            let mut stays = first_stays.unwrap_or_default();
            for pin in &self.pins.all {
                stays.entry(pin.step).or_insert_with(|| {
                    self.pins.own_reason(pin).unwrap_or_else(|| otherwise.clone())
                });
            }
            stays
        })
    }

    fn attempt(
        &self,
        base: Base,
        stays: &mut Stays,
        attempts: impl Iterator,
    ) -> Result<Plan<'_>, Failure> {
        for _ in attempts {
            let converted: Converted<'_> =
                self.pins.described().filter(|(step, _)| !stays.contains_key(step)).collect();
            // Pins of the default's profile share its session as they are.
            let last =
                converted.iter().rfind(|(_, pin)| **pin != base.settings).ok_or(Failure::NoGain)?.0;
            let draft = draft::write(self.checker, &self.runs, &base, &converted)
                .map_err(|error| Failure::Hopeless(("not-editable", error.to_string())))?;
            let analysis = Analysis::new(&draft.workflow, self.checker.catalogue);
            let conversations = numbers(&analysis, self.analysis.workflow().start_step());
            let blamed = match judge([self.analysis, &analysis], self.checker.assumptions()) {
                Verdict::Unknown => break,
                Verdict::Broken(breaches) => self.blame(breaches, &base, &converted, last),
                Verdict::Kept(gained) => match self.new_warnings(&analysis) {
                    breaches if breaches.is_empty() => {
                        return Ok(Plan {
                            base,
                            converted,
                            conversations,
                            gained,
                            stays: stays.clone(),
                            draft,
                        });
                    }
                    breaches => self.blame(breaches, &base, &converted, last),
                },
            };
            for (step, reason) in blamed {
                stays.entry(step).or_insert(reason);
            }
        }
        Err(Failure::Hopeless((
            "too-tangled",
            "the board has too many paths to be sure of a rule".to_owned(),
        )))
    }

    fn new_warnings(&self, draft: &Analysis<'_>) -> Vec<Breach> {
        let order = self.analysis.board_order();
        let breach = |(code, step, _): &Warning| {
            let end = order.iter().position(|own| Some(*own) == *step).map_or(0, |at| at + 1);
            let reason =
                ("new-warning", format!("a rule in its place would cause the finding `{code}`"));
            Breach {
                path: order[end.saturating_sub(64)..end].to_vec(),
                own: reason.clone(),
                earlier: reason,
            }
        };
        warnings(self.checker, draft).difference(&self.warnings).map(breach).collect()
    }

    /// For each breach, the nearest pin before it that has gone. One with the default's profile would still share
    /// its session, so keeping that rarely helps.
    fn blame(
        &self,
        breaches: Vec<Breach>,
        base: &Base,
        converted: &Converted<'_>,
        last: usize,
    ) -> Vec<(usize, Reason)> {
        let mut is_suspect = vec![false; self.analysis.board_order().len()];
        converted.iter().for_each(|&(step, pin)| is_suspect[step] = *pin != base.settings);
        let (mut near, mut far) = (Vec::new(), Vec::new());
        for Breach { path, own, earlier } in breaches {
            match path.iter().rev().position(|&step| is_suspect[step]) {
                Some(0) => near.extend(path.last().map(|&step| (step, own))),
                Some(back) => far.push((path[path.len() - 1 - back], earlier)),
                None => far.push((last, earlier)),
            }
        }
        // A step's own fault may be all that is wrong with those after it.
        if near.is_empty() { far } else { near }
    }
}
