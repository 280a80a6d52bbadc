//! Checks a draft against what `migrate` promises, and says on which ways it fails.

use std::collections::{BTreeMap, BTreeSet};

use kandev_acp_model::Quoted;
use kandev_pathflow::{
    Analysis, Assumptions, Contrast, Moves, NamedStep, RunCause, Runs, Setup, TooLarge, TurnChange,
    Versions,
};
use kandev_rules::Step;

use super::reason::{Breach, Reason};
use crate::Checker;
use crate::answers::effective::Effective;

/// What a draft that keeps the promise changes all the same.
#[derive(Default)]
pub(super) struct Exceptions {
    /// The steps that run on the default for a task that a rule has missed.
    pub(super) on_skipped_rule: BTreeSet<usize>,
    /// The steps that had a person's pick.
    pub(super) were_picked: BTreeSet<usize>,
    /// The idle columns that no longer go on in whichever session a dragged card leaves.
    pub(super) detached: BTreeSet<usize>,
    /// The steps that may get the default's mode, which the author has accepted.
    pub(super) in_accepted_mode: BTreeSet<usize>,
    /// The turns that steps see now, and didn't.
    pub(super) gained_turns: Vec<TurnChange>,
}

pub(super) struct Promise<'a> {
    pub(super) checker: &'a Checker<'a>,
    /// Of the old workflow, for every task that `check` covers by default.
    pub(super) before: &'a Runs<'a>,
    pub(super) default: Effective<'a>,
    pub(super) accepted_modes: &'a [String],
}

/// Settings that a step may have run with before the migration.
struct OldRun<'a> {
    setup: Setup<'a>,
    /// Whether a person had picked the session's profile.
    was_picked: bool,
    settings: Effective<'a>,
}

/// What one draft has shown so far.
struct Trial<'a> {
    promise: &'a Promise<'a>,
    old_steps: &'a [Step],
    draft: &'a Analysis<'a>,
    /// By step, all that it may have run with, the commonest first.
    old_runs: Vec<Vec<OldRun<'a>>>,
    exceptions: Exceptions,
    /// By step, its commonest breach.
    breaches: BTreeMap<usize, Breach>,
}

impl Promise<'_> {
    /// The draft's exceptions if it keeps the promise, or else its breaches. The outer error is a board that is too large.
    pub(super) fn judge(
        &self,
        draft: &Analysis<'_>,
    ) -> Result<Result<Exceptions, Vec<Breach>>, TooLarge> {
        let old = self.before.analysis();
        let old_steps = old.workflow().steps();
        let same = Vec::from_iter((0..old_steps.len()).map(|step| [step; 2]));
        let on_board = self.assumptions_with(Moves::Board);
        let anywhere = self.assumptions_with(Moves::Any);
        let runs_of = |step: usize| {
            let runs = self.before.at(step).into_iter();
            runs.map(|run| OldRun {
                setup: run.setup,
                was_picked: run.is_picked,
                settings: Effective::of_setup(self.checker, run.setup),
            })
            .collect()
        };
        let mut trial = Trial {
            promise: self,
            old_steps,
            draft,
            old_runs: (0..old_steps.len()).map(runs_of).collect(),
            exceptions: Exceptions::default(),
            breaches: BTreeMap::new(),
        };

        // Each search is made only for a draft that has passed the smaller ones.
        let versions = Versions::new([old, draft], &same, &on_board, RunCause::CreatedElsewhere)?;
        trial.compare(&versions, Moves::Board);
        if trial.breaches.is_empty() {
            trial.compare_turns(&versions);
        }
        if trial.breaches.is_empty() {
            let versions = Versions::new([old, draft], &same, &anywhere, RunCause::OtherProfile)?;
            trial.compare(&versions, Moves::Any);
        }
        if trial.breaches.is_empty() {
            trial.compare_possibilities(&Runs::new(draft, &anywhere)?);
        }
        if trial.breaches.is_empty() {
            Ok(Ok(trial.exceptions))
        } else {
            Ok(Err(trial.breaches.into_values().collect()))
        }
    }

    fn assumptions_with(&self, moves: Moves) -> Assumptions {
        let mut assumptions = self.checker.assumptions.clone();
        assumptions.moves = moves;
        assumptions
    }
}

/// Whether a session that a person had picked still has what rules gave it.
fn keeps_rule_values(old: Setup<'_>, new: Setup<'_>) -> bool {
    old.model.is_none_or(|model| new.model == Some(model))
        && old.config_options.iter().all(|(id, value)| new.config_options.get(id) == Some(value))
}

fn mode_words(mode: Option<&str>) -> String {
    match mode {
        Some(mode) => format!("mode {}", Quoted(mode)),
        None => "the agent's own mode".to_owned(),
    }
}

impl<'a> Trial<'a> {
    fn name(&self, step: usize) -> Quoted<'a> {
        Quoted(self.old_steps[step].name())
    }

    fn is_default(&self, settings: &Effective<'_>) -> bool {
        settings.difference_from(&self.promise.default).is_none()
    }

    /// Compares what each task gets with what the same task got in the old version.
    fn compare(&mut self, versions: &Versions<'_>, moves: Moves) {
        for contrast in versions.contrasts() {
            let [_, step] = contrast.steps;
            // Whether one model is offered says nothing of another, so `compare_possibilities` takes those.
            if self.breaches.contains_key(&step) || contrast.cause == RunCause::FallbackModel {
                continue;
            }
            if let Some(reason) = self.fault_of(&contrast, moves) {
                self.breaches.insert(
                    step,
                    Breach::on(&versions.way(&contrast), reason.for_task(contrast.cause)),
                );
            }
        }
    }

    /// How one task breaks the promise in one step, if it does. A difference that the promise allows is noted as an
    /// exception.
    fn fault_of(&mut self, contrast: &Contrast<'_>, moves: Moves) -> Option<Reason> {
        let [_, step] = contrast.steps;
        let [old_setup, new_setup] = contrast.setups;
        let old = Effective::of_setup(self.promise.checker, old_setup);
        let new = Effective::of_setup(self.promise.checker, new_setup);
        let [was_picked, is_picked] = contrast.is_picked;
        let switches_to_pin = |step: &Step| step.is_pinned() && contrast.via.may_switch();
        let is_still_pinned = switches_to_pin(&self.draft.workflow().steps()[step]);
        let had_its_pin = switches_to_pin(&self.old_steps[step]);

        if was_picked && !is_picked && !had_its_pin && !is_still_pinned {
            if contrast.cause == RunCause::StartTask {
                return Some(self.of_replaced_pick(step));
            }
            self.exceptions.were_picked.insert(step);
        }
        let is_kept = was_picked && keeps_rule_values(old_setup, new_setup);
        if !is_kept && let Some(difference) = new.difference_from(&old) {
            if moves == Moves::Any && self.is_default(&new) && !is_still_pinned {
                self.exceptions.on_skipped_rule.insert(step);
            } else if moves == Moves::Any && self.old_steps[step].is_idle() {
                self.exceptions.detached.insert(step);
            } else {
                return Some(self.of_settings(contrast, &difference));
            }
        }
        let had_a_certain_mode = !was_picked && (moves == Moves::Board || had_its_pin);
        let is_new_mode = if had_a_certain_mode {
            new.mode != old.mode
        } else {
            !self.could_have_mode(step, &new)
        };
        if is_new_mode && let Some(reason) = self.fault_of_mode(step, old.mode.as_deref(), &new) {
            return Some(reason);
        }
        self.fault_of_prompt(contrast, moves)
    }

    fn fault_of_prompt(&mut self, contrast: &Contrast<'_>, moves: Moves) -> Option<Reason> {
        let [_, step] = contrast.steps;
        let name = self.name(step);
        // Where a person had to start an unusual task's agent, `auto_start_agent` now may.
        let is_first_prompt = contrast.opens_task && (contrast.has_waited || moves == Moves::Any);
        let [prompted, prompts] = contrast.prompts;
        if prompted == prompts || is_first_prompt {
            return None;
        }
        if moves == Moves::Any && self.old_steps[step].is_idle() {
            self.exceptions.detached.insert(step);
            return None;
        }
        Some(Reason::new(
            "prompt",
            format!("only some arrivals start the prompt of {name}, by switching the session"),
            format!("give {name} an `auto_start_agent`"),
        ))
    }

    /// Compares each step with all that it could have run with before. That covers the tasks that can't be followed
    /// through both versions at once, such as cards from other workflows.
    fn compare_possibilities(&mut self, after: &Runs<'_>) {
        for step in 0..self.old_steps.len() {
            for run in after.at(step) {
                let new = Effective::of_setup(self.promise.checker, run.setup);
                let was_possible = self.old_runs[step].iter().any(|old| {
                    let is_kept = old.was_picked && keeps_rule_values(old.setup, run.setup);
                    is_kept || new.difference_from(&old.settings).is_none()
                });
                let Some(usual) = self.old_runs[step].first() else { break };
                let usual = usual.settings.clone();
                let mut fault = None;
                if !was_possible && self.is_default(&new) {
                    self.exceptions.on_skipped_rule.insert(step);
                } else if !was_possible {
                    fault = new.difference_from(&usual).map(|how| self.of_unnamed(step, &how));
                }
                if fault.is_none() && !self.could_have_mode(step, &new) {
                    fault = self.fault_of_mode(step, usual.mode.as_deref(), &new);
                }
                if let Some(reason) = fault {
                    self.breaches.insert(step, Breach::on(&run.path, reason.for_task(run.cause)));
                    break;
                }
            }
        }
    }

    /// Checks that each step still sees all the turns that it saw.
    fn compare_turns(&mut self, versions: &Versions<'_>) {
        for change in [versions.turn_changes(), versions.own_turns_lost()].concat() {
            if !change.is_lost {
                self.exceptions.gained_turns.push(change);
            } else if !self.breaches.contains_key(&change.step) {
                let breach = self.of_lost_turn(change, &versions.way_of_turn(change));
                self.breaches.insert(change.step, breach);
            }
        }
    }

    fn could_have_mode(&self, step: usize, new: &Effective<'_>) -> bool {
        self.old_runs[step].iter().any(|old| old.settings.mode == new.mode)
    }

    /// Why a step must not get a mode that is new to it; `None` if the author accepts that one.
    fn fault_of_mode(
        &mut self,
        step: usize,
        old_mode: Option<&str>,
        new: &Effective<'_>,
    ) -> Option<Reason> {
        let is_of_default = new.mode == self.promise.default.mode;
        let is_accepted =
            new.mode.as_ref().is_some_and(|mode| self.promise.accepted_modes.contains(mode));
        if is_of_default && is_accepted {
            self.exceptions.in_accepted_mode.insert(step);
            return None;
        }
        let old_words = mode_words(old_mode);
        let new_words = mode_words(new.mode.as_deref());
        let mut message =
            format!("{} would run in {new_words} in place of {old_words}", self.name(step));
        if is_of_default {
            message += ", since a skipped `set_session_mode` leaves the default's";
        }
        let help = match &new.mode {
            Some(mode) if is_of_default => format!(
                "if {} allows no more than the other, accept it with `--accept-mode`; or give the profiles one mode",
                Quoted(mode)
            ),
            _ => "give the profiles one mode, and name it in each".to_owned(),
        };
        Some(Reason::new("mode", message, help))
    }

    fn of_replaced_pick(&self, step: usize) -> Reason {
        let name = self.name(step);
        Reason::new(
            "picked",
            format!(
                "Start task runs {name} on a person's pick, which a default profile would replace"
            ),
            format!("pin {name}, or give the workflow a default profile"),
        )
    }

    fn of_settings(&self, contrast: &Contrast<'_>, difference: &str) -> Reason {
        let [_, step] = contrast.steps;
        let name = self.name(step);
        let would = format!("{name} would run {difference}");
        let has_rule = self.draft.workflow().steps()[step].rules().is_some();
        if contrast.opens_task && !contrast.has_waited {
            let help =
                "give the workflow's first step `auto_start_agent`, so that tasks begin there";
            let message =
                format!("{would}, since Kandev runs no rule in the step that a task is created in");
            Reason::new("starts-task", message, help)
        } else if !contrast.via.runs_on_enter() {
            let message =
                format!("{would}, since the move there switches to a pin but runs no rule");
            Reason::new("skipped-arrival", message, "move tasks there by `on_turn_complete`")
        } else if !self.old_steps[step].is_pinned() {
            let help = format!("pin {name}, so that it doesn't depend on where a card comes from");
            Reason::new("changes-other-step", would, help)
        } else if !has_rule {
            let message = format!("{would}, since its pin shares the session that rules change");
            Reason::new(
                "changes-other-step",
                message,
                format!("pin {name} to a profile of its own"),
            )
        } else if !contrast.is_in_original {
            let message = format!("{would}, in a session that rules don't configure");
            let help =
                "let tasks begin on the default profile, and end no session of it with `complete`";
            Reason::new("not-original", message, help)
        } else {
            self.of_unnamed(step, difference)
        }
    }

    /// The reason for a value that an earlier step sets, and this step's rule doesn't name.
    fn of_unnamed(&self, step: usize, difference: &str) -> Reason {
        Reason::new(
            "settings",
            format!(
                "{} would run {difference}, which an earlier step leaves behind",
                self.name(step)
            ),
            "name the same options in each profile, or give the agent's lists with `--capabilities`",
        )
    }

    /// The way is cut at its last context reset, since that step's pin has kept the turn.
    fn of_lost_turn(&self, change: TurnChange, way: &[NamedStep<'_>]) -> Breach {
        let origin = if change.origin == change.step {
            "its own earlier turns".to_owned()
        } else {
            self.name(change.origin).to_string()
        };
        let lost = format!("{} would no longer see {origin}", self.name(change.step));
        let help = "the two share a session only if both pins go, or neither";
        let mut breach = Breach::on(way, Reason::new("loses-turns", &lost, help));
        let new_steps = self.draft.workflow().steps();
        let resets =
            |&step: &usize| new_steps[step].resets_context() && !new_steps[step].is_pinned();
        if let Some(last_reset) = breach.steps.iter().rposition(resets) {
            let name = self.name(breach.steps[last_reset]);
            breach.steps.truncate(last_reset + 1);
            breach.reason.message = format!(
                "the context reset of {name} would empty the shared conversation, and {lost}"
            );
            breach.reason.help = format!("take the `reset_agent_context` out of {name}");
        }
        breach
    }
}
