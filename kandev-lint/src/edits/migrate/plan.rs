//! Finds the pins that can become rules: it tries all, and gives up those that the analysis blames.

use std::cell::OnceCell;

use kandev_pathflow::{Analysis, Host, Moves, Runs, TooLarge};
use kandev_rules::{Severity, Workflow};

use super::MigrateOptions;
use super::draft::{self, Draft};
use super::pins::{Base, Pin, Pins};
use super::promise::{Exceptions, Promise};
use super::reason::{Breach, Reason, Stays};
use crate::answers::conversations::{count, numbers};
use crate::{Checker, Finding};

const MOST_ATTEMPTS: usize = 24;
/// Over all attempts, so that a huge board gets only a few.
const MOST_STEPS_TRIED: usize = 30_000;

pub(super) struct Plan<'a> {
    pub(super) base: Base,
    /// The pins that go.
    pub(super) converted: Vec<&'a Pin>,
    /// Each step's conversation on the way forward.
    pub(super) conversations: Vec<Option<usize>>,
    pub(super) exceptions: Exceptions,
    pub(super) stays: Stays,
    pub(super) draft: Draft,
}

/// Whose requirements a plan must keep.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Concern {
    ThisWorkflow,
    AllWorkflows,
}

pub(super) struct Planner<'a> {
    pub(super) checker: &'a Checker<'a>,
    /// All workflows between which cards can be sent.
    pub(super) workflows: &'a [Workflow],
    /// The index of the workflow to migrate.
    index: usize,
    pub(super) analysis: &'a Analysis<'a>,
    /// How many conversations a task has before the migration.
    pub(super) conversations: usize,
    options: &'a MigrateOptions,
    concern: Concern,
    pins: Pins<'a>,
    /// Worked out only once there is a pin to try.
    before: OnceCell<Result<Before<'a>, TooLarge>>,
}

/// The old workflow's answers.
struct Before<'a> {
    /// In the engine, on the board's moves.
    ordinary: Runs<'a>,
    /// On every host that the checker covers, with drags too.
    all: Runs<'a>,
    findings: OnceCell<Vec<Finding>>,
}

/// Why no attempt with one default has held.
enum Failure {
    NoGain,
    /// No other default will fare better.
    Hopeless(Reason),
}

impl From<TooLarge> for Failure {
    fn from(refusal: TooLarge) -> Self {
        let message = format!("the workflow is too large to be sure of a rule: {refusal}");
        Self::Hopeless(Reason::new("too-tangled", message, "split the workflow"))
    }
}

impl<'a> Planner<'a> {
    /// `analysis` is that of the workflow with this index, among the others.
    pub(super) fn new(
        checker: &'a Checker<'a>,
        workflows: &'a [Workflow],
        index: usize,
        analysis: &'a Analysis<'a>,
        options: &'a MigrateOptions,
        concern: Concern,
    ) -> Self {
        Self {
            checker,
            workflows,
            index,
            analysis,
            conversations: count(&numbers(analysis, analysis.workflow().start_step())),
            options,
            concern,
            pins: Pins::new(checker, analysis, &options.keep_pins),
            before: OnceCell::new(),
        }
    }

    fn before(&self) -> Result<&Before<'a>, TooLarge> {
        let search = || {
            let ordinary = self.checker.clone().with_host(Host::Engine).with_moves(Moves::Board);
            let all = self.checker.clone().with_moves(Moves::Any);
            Ok(Before {
                ordinary: Runs::new(self.analysis, ordinary.assumptions())?,
                all: Runs::new(self.analysis, all.assumptions())?,
                findings: OnceCell::new(),
            })
        };
        self.before.get_or_init(search).as_ref().map_err(|refusal| *refusal)
    }

    /// The plan with the fewest conversations; or, if none has fewer than now, why each pin stays.
    pub(super) fn plan(&self) -> Result<Plan<'_>, Stays> {
        let mut best: Option<Plan<'_>> = None;
        let mut first_stays = None;
        let mut otherwise = Reason::new(
            "no-gain",
            "a rule in its place would join no conversations",
            "it can go once another pin of its agent can",
        );
        // A budget that all defaults share: each attempt uses up as many steps as the board has.
        let mut attempts = (0..MOST_STEPS_TRIED).step_by(self.analysis.board_order().len().max(1));
        for base in self.pins.bases() {
            let mut stays = self.pins.obvious_stays(&base);
            let to_beat = best.as_ref().map_or(self.conversations, Plan::conversation_count);
            let attempts = attempts.by_ref().take(MOST_ATTEMPTS);
            let result = self.attempt(base, &mut stays, to_beat, attempts);
            first_stays.get_or_insert(stays);
            match result {
                Ok(plan) => best = Some(plan),
                Err(Failure::NoGain) => {}
                Err(Failure::Hopeless(reason)) => {
                    otherwise = reason;
                    break;
                }
            }
        }
        if let Some(plan) = best {
            return Ok(plan);
        }
        let mut stays = first_stays.unwrap_or_default();
        for pin in &self.pins.all {
            stays.entry(pin.step).or_insert_with(|| {
                self.pins.reason_under_any_default(pin).unwrap_or_else(|| otherwise.clone())
            });
        }
        Err(stays)
    }

    /// A plan with this default, and with fewer conversations than `to_beat`. Each failed attempt adds the pins that it
    /// blames to `stays`, and the next attempt leaves those.
    fn attempt(
        &self,
        base: Base,
        stays: &mut Stays,
        to_beat: usize,
        attempts: impl Iterator,
    ) -> Result<Plan<'_>, Failure> {
        for _ in attempts {
            let converted =
                Vec::from_iter(self.pins.all.iter().filter(|pin| !stays.contains_key(&pin.step)));
            // Pins of the default's profile share its session as they are.
            let suspects = converted.iter().filter(|pin| pin.profile != base.profile);
            let suspects = Vec::from_iter(suspects.map(|pin| pin.step));
            if suspects.is_empty() {
                return Err(Failure::NoGain);
            }
            let before = self.before()?;
            let draft =
                draft::write(self, &before.ordinary, &base, &converted).map_err(|error| {
                    Failure::Hopeless(Reason::new(
                        "not-editable",
                        error.to_string(),
                        "correct that step",
                    ))
                })?;
            let mut workflows = self.workflows.to_vec();
            workflows[self.index] = draft.workflow.clone();
            let analysis =
                Analysis::new(&workflows[self.index], self.checker.catalogue).among(&workflows);
            let conversations = numbers(&analysis, self.analysis.workflow().start_step());
            if count(&conversations) >= to_beat {
                return Err(Failure::NoGain);
            }
            let promise = Promise {
                checker: self.checker,
                before: &before.all,
                default: base.effective(self.checker),
                accepted_modes: &self.options.accepted_modes,
            };
            let breaches = match promise.judge(&analysis)? {
                Ok(exceptions) => {
                    let breaches = self.new_findings(before, &analysis, &workflows);
                    if breaches.is_empty() {
                        let stays = stays.clone();
                        return Ok(Plan {
                            base,
                            converted,
                            conversations,
                            exceptions,
                            stays,
                            draft,
                        });
                    }
                    breaches
                }
                Err(breaches) => breaches,
            };
            for (step, reason) in blame(breaches, &suspects) {
                stays.entry(step).or_insert(reason);
            }
        }
        let message = "the board has too many paths to be sure of a rule";
        Err(Failure::Hopeless(Reason::new(
            "too-tangled",
            message,
            "name pins to keep with `--keep-pin`",
        )))
    }

    /// A workflow's warnings and errors, and the unmet requirements of those that its cards can be sent to.
    fn findings(&self, analysis: &Analysis<'_>, workflows: &[Workflow]) -> Vec<Finding> {
        let mut findings = self.checker.check_steps(analysis, analysis.board_order(), None);
        findings.retain(|finding| finding.severity >= Severity::Warning);
        if self.concern == Concern::AllWorkflows {
            findings.extend(self.checker.unmet_requirements(workflows, Some(self.index)));
        }
        findings
    }

    fn new_findings(
        &self,
        before: &Before<'_>,
        draft: &Analysis<'_>,
        workflows: &[Workflow],
    ) -> Vec<Breach> {
        let known = before.findings.get_or_init(|| self.findings(self.analysis, self.workflows));
        let findings = Finding::only_new(self.findings(draft, workflows), known);
        findings.iter().map(|finding| self.breach_of(finding)).collect()
    }

    fn breach_of(&self, finding: &Finding) -> Breach {
        const STEPS_BLAMED: usize = 64;
        let workflow = self.analysis.workflow();
        let order = self.analysis.board_order();
        let help = finding.help.as_deref().unwrap_or("see what `check` says of that finding");
        let mut reason = Reason::new(
            "new-warning",
            format!("a rule in its place would cause `{}`: {}", finding.code, finding.message),
            help,
        );
        reason.path.clone_from(&finding.way_by_name);
        let is_of_this_workflow =
            finding.workflow.as_deref().unwrap_or_default() == workflow.name();
        let steps = match finding.step_index {
            Some(step) if is_of_this_workflow => {
                let end =
                    order.iter().position(|&other| other == step).map_or(0, |index| index + 1);
                order[end.saturating_sub(STEPS_BLAMED)..end].to_vec()
            }
            None if is_of_this_workflow => Vec::new(),
            _ => {
                reason.help = "migrate the workflows together, without `--workflow`".to_owned();
                Vec::new()
            }
        };
        Breach { steps, reason }
    }
}

impl Plan<'_> {
    pub(super) fn conversation_count(&self) -> usize {
        count(&self.conversations)
    }
}

/// Chooses the pins to put back: for each breach, the last suspect on its way, or else the last suspect of all.
fn blame(breaches: Vec<Breach>, suspects: &[usize]) -> Vec<(usize, Reason)> {
    let mut in_suspect_step = Vec::new();
    let mut in_later_step = Vec::new();
    for Breach { steps, reason } in breaches {
        match steps.iter().rfind(|step| suspects.contains(step)).or(suspects.last()) {
            Some(suspect) if Some(suspect) == steps.last() => {
                in_suspect_step.push((*suspect, reason))
            }
            Some(suspect) => in_later_step.push((*suspect, reason)),
            None => {}
        }
    }
    // A breach in a suspect's step may be the cause of the breaches in later steps, so put those pins back first.
    if in_suspect_step.is_empty() { in_later_step } else { in_suspect_step }
}
