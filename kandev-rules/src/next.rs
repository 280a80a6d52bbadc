//! Which step comes next, as Kandev chooses it.

use kandev_acp_model::Quoted;

use crate::syntax::Node;
use crate::{Move, Step, Target, Via, Workflow};

const TURN_COMPLETE: &str = "on_turn_complete";

/// Something that must hold before a move is made, and that only the host can know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum MoveGuard<'a> {
    /// `wait_for_quorum`: the decisions of the task's participants reach a threshold.
    Quorum {
        /// Whose decisions count, such as `reviewer`.
        role: &'a str,
        /// `all_approve`, `all_decide`, `any_reject`, `majority_approve` or `n_approve:N`.
        threshold: &'a str,
    },
    /// `auto_advance_requires_signal`: the agent has signalled that the step is complete.
    Signal,
}

/// Where a task goes, and how it arrives there.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Next {
    /// The index in [`Workflow::steps`].
    pub step: usize,
    /// How the task arrives in that step.
    pub via: Via,
}

/// The move that is due names no step of its workflow, so the task stays where it is.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "step {}: action {number} of {} names no step of the workflow",
    Quoted(step),
    Quoted(trigger)
)]
#[non_exhaustive]
pub struct BrokenMove {
    /// The name of the step that has the move.
    pub step: String,
    /// The trigger that the move is listed under.
    pub trigger: String,
    /// The move's place in the trigger's list, from 1.
    pub number: usize,
}

impl Workflow {
    /// Where a trigger, such as `on_turn_complete`, takes a task from the step with index `from`. `None` if it stays.
    ///
    /// The first move whose guard `holds` wins, even if it leads to `from` itself or past the board's end. A move with
    /// `requires_approval` is left to [`Self::step_after_approval`].
    ///
    /// ```
    /// use kandev_rules::{Document, MoveGuard};
    ///
    /// let document: Document = "
    /// - {id: review, name: Review, position: 0, events: {on_turn_complete: [
    ///     {type: move_to_step, config: {step_id: done, if: {wait_for_quorum: {role: reviewer, threshold: all_approve}}}},
    ///     {type: move_to_next}]}}
    /// - {id: rework, name: Rework, position: 1}
    /// - {id: done, name: Done, position: 2}
    /// ".parse()?;
    /// let workflow = &document.workflows()[0];
    ///
    /// let approved = |guard: MoveGuard| matches!(guard, MoveGuard::Quorum { threshold: "all_approve", .. });
    /// assert_eq!(workflow.next_step(0, "on_turn_complete", approved)?.map(|next| next.step), Some(2));
    /// assert_eq!(workflow.next_step(0, "on_turn_complete", |_| false)?.map(|next| next.step), Some(1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn next_step(
        &self,
        from: usize,
        trigger: &str,
        mut holds: impl FnMut(MoveGuard<'_>) -> bool,
    ) -> Result<Option<Next>, BrokenMove> {
        let Some(step) = self.steps().get(from) else { return Ok(None) };
        if matches!(trigger, "on_enter" | "on_exit") {
            return Ok(None);
        }
        let awaits_signal = trigger == TURN_COMPLETE
            && step.node.get("auto_advance_requires_signal").and_then(Node::as_flag) == Some(true);
        if awaits_signal && !holds(MoveGuard::Signal) {
            return Ok(None);
        }
        for (index, action) in actions(step, trigger).iter().enumerate() {
            let config = action.get("config");
            let is_move =
                matches!(action.text("type"), "move_to_next" | "move_to_previous" | "move_to_step");
            if is_move
                && !config.is_some_and(requires_approval)
                && config.and_then(quorum).is_none_or(&mut holds)
            {
                return self.make_move(from, trigger, index);
            }
        }
        Ok(None)
    }

    /// Where a person's approval takes a task from the step with index `from`. `None` if it stays.
    ///
    /// An approval follows the first move of `on_turn_complete` other than `move_to_previous`, whatever its guard.
    /// A step with no action there is followed by the next on the board.
    pub fn step_after_approval(&self, from: usize) -> Result<Option<Next>, BrokenMove> {
        let Some(step) = self.steps().get(from) else { return Ok(None) };
        let neighbour = self.index().follow(from, Target::Next);
        if actions(step, TURN_COMPLETE).is_empty() {
            return Ok(neighbour.map(|step| Next { step, via: Via::Move }));
        }
        let leads_on = |action: &&Move| match action.target() {
            Target::Next => neighbour.is_some(),
            Target::Previous => false,
            Target::Step(_) => true,
        };
        let mut moves = step.moves().iter().filter(|action| action.trigger() == TURN_COMPLETE);
        match moves.find(leads_on) {
            Some(action) => self.make_move(from, TURN_COMPLETE, action.action),
            None => Ok(None),
        }
    }

    /// Follows the action with this index in a trigger's list.
    fn make_move(
        &self,
        from: usize,
        trigger: &str,
        index: usize,
    ) -> Result<Option<Next>, BrokenMove> {
        let step = &self.steps()[from];
        let broken = || BrokenMove {
            step: step.name().to_owned(),
            trigger: trigger.to_owned(),
            number: index + 1,
        };
        // A `move_to_step` without a target is not among the step's moves.
        let action = step
            .moves()
            .iter()
            .find(|action| action.trigger() == trigger && action.action == index);
        let action = action.ok_or_else(broken)?;
        match self.index().follow(from, action.target()) {
            Some(to) if to != from => Ok(Some(Next { step: to, via: action.via() })),
            None if matches!(action.target(), Target::Step(_)) => Err(broken()),
            _ => Ok(None),
        }
    }
}

fn actions<'a>(step: &'a Step, trigger: &str) -> &'a [Node] {
    step.node.get("events").map_or(&[], |events| events.list(trigger))
}

/// A move's `wait_for_quorum` guard. The older form, directly in `config`, wins over the form under `if`.
/// A quorum without a role or a threshold is no guard.
fn quorum(config: &Node) -> Option<MoveGuard<'_>> {
    let quorum = match config.get("wait_for_quorum") {
        Some(older) => older,
        None => config.get("if")?.get("wait_for_quorum")?,
    };
    let part = |key: &str| quorum.get(key)?.as_string().filter(|text| !text.is_empty());
    Some(MoveGuard::Quorum { role: part("role")?, threshold: part("threshold")? })
}

/// Only a real boolean counts here, and not a word such as `yes`.
fn requires_approval(config: &Node) -> bool {
    let Some(flag) = config.get("requires_approval") else { return false };
    flag.as_string().is_none() && flag.as_flag() == Some(true)
}
