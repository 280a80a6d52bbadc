//! The search of one workflow, which is made only once somebody needs it.

use std::borrow::Cow;
use std::cell::OnceCell;

use kandev_acp_model::Quoted;
use kandev_pathflow::{
    Analysis, Assumptions, Moves, NamedStep, Obstacle, RuleReach, Runs, TooLarge,
};

/// What a workflow's tasks may run with. The search is slow, so it is made at the first question that needs it.
pub(crate) struct Tasks<'a> {
    analysis: &'a Analysis<'a>,
    assumptions: Cow<'a, Assumptions>,
    runs: OnceCell<Result<Runs<'a>, TooLarge>>,
    has_profiles: OnceCell<bool>,
}

impl<'a> Tasks<'a> {
    pub(crate) fn new(analysis: &'a Analysis<'a>, assumptions: &'a Assumptions) -> Self {
        let assumptions = Cow::Borrowed(assumptions);
        Self { analysis, assumptions, runs: OnceCell::new(), has_profiles: OnceCell::new() }
    }

    /// The same workflow's tasks if cards are dragged anywhere; `None` if `self` assumes that already.
    pub(crate) fn dragged(&self) -> Option<Self> {
        if self.assumptions.moves == Moves::Any {
            return None;
        }
        let mut assumptions = self.assumptions.clone();
        assumptions.to_mut().moves = Moves::Any;
        Some(Self { assumptions, runs: OnceCell::new(), has_profiles: OnceCell::new(), ..*self })
    }

    /// `None` for a workflow that is too large.
    pub(crate) fn runs(&self) -> Option<&Runs<'a>> {
        self.runs.get_or_init(|| Runs::new(self.analysis, &self.assumptions)).as_ref().ok()
    }

    /// Why a search that was needed could not be made.
    pub(crate) fn refusal(&self) -> Option<TooLarge> {
        self.runs.get()?.as_ref().err().copied()
    }

    /// Whether anything but a person's free pick decides a task's agent or session.
    pub(crate) fn has_profiles(&self) -> bool {
        *self.has_profiles.get_or_init(|| {
            let mut demands = self.analysis.workflow().demands();
            !self.assumptions.pickable().is_empty()
                || demands.any(|demand| demand.profile.is_some() || demand.target.is_some())
        })
    }

    /// Which sessions get each step's rules. `None` if no session is known to miss any.
    pub(crate) fn reach(&self) -> Option<&RuleReach> {
        if !self.has_profiles() {
            return None;
        }
        self.runs().map(Runs::reach)
    }

    /// Why a step can't have a rule that runs for a family, as a clause.
    pub(crate) fn hindrance(&self, step: usize, family: &str) -> Option<String> {
        let steps = self.analysis.workflow().steps();
        if steps[step].has_session_target() {
            return Some("the step has a `session_target`".to_owned());
        }
        Some(match self.reach()?.obstacle(step, family)? {
            Obstacle::Switched(switch) => {
                format!(
                    "{} has switched the task to another session",
                    Quoted(steps[switch.step].name())
                )
            }
            Obstacle::OtherFamily { family, .. } => {
                format!("the task's original session is {}", Quoted(family))
            }
            _ => "the task's original session is a terminal".to_owned(),
        })
    }
}

/// Such as "`Build`", or for another workflow's step "`Build` of `Chores`".
pub(crate) fn quoted(step: NamedStep<'_>) -> String {
    match step.index {
        Some(_) => Quoted(step.name).to_string(),
        None => format!("{} of {}", Quoted(step.name), Quoted(step.workflow)),
    }
}

/// The same without quotes.
pub(crate) fn named(step: NamedStep<'_>) -> String {
    match step.index {
        Some(_) => step.name.to_owned(),
        None => format!("{} of {}", step.name, step.workflow),
    }
}
