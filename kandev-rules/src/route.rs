//! Which session runs a step. The [`Ledger`](crate::Ledger) asks [`Demand::route`].

use std::cell::OnceCell;

use serde::{Deserialize, Serialize};

use crate::step::SessionTarget;
use crate::{Profile, Step, StepIndex, Workflow};

/// How a task came to a step, which decides how much of the entry happens. Later cases do more.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Via {
    /// An event trigger such as `on_comment` moved it. It only changes column.
    Event,
    /// `on_turn_start` moved it. The session may switch, but `on_enter` doesn't run.
    TurnStart,
    /// The task is new, or was moved by hand, an approval, a feeder, `on_turn_complete` or
    /// `on_children_completed`.
    #[default]
    Move,
}

impl Via {
    /// Whether the step's profile or target can switch the session.
    #[doc(hidden)]
    pub fn may_switch(self) -> bool {
        self >= Self::TurnStart
    }

    /// Whether the step's context reset, rule, mode and prompt follow.
    pub fn runs_on_enter(self) -> bool {
        self == Self::Move
    }
}

/// The session that a step's `session_target` names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Earlier {
    /// The task's original.
    Initial,
    /// The session that the step with this index last ran in.
    Step(usize),
}

/// What a step asks of a task's sessions. `P` is whatever the caller tells profiles apart by.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Demand<P = Profile> {
    /// The step's pin, or the pin of the step that it targets; else the workflow's default.
    pub profile: Option<P>,
    /// The step's `session_target`.
    pub target: Option<Earlier>,
    /// Whether the step's start policy is `new`.
    pub is_fresh: bool,
}

/// What routing needs to know of one session.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate<P = Profile> {
    /// The profile that launched the session. `None` matches no step's profile.
    pub profile: Option<P>,
    /// Whether the task is in this session.
    pub is_active: bool,
    /// Whether this is the task's original session.
    pub is_original: bool,
    /// Whether the session has ended for good.
    pub is_finished: bool,
    /// Whether the step that [`Earlier::Step`] names last ran in this session.
    pub is_target: bool,
    /// Whether the session is a terminal that a person drives. No step takes the task out of one.
    pub is_passthrough: bool,
}

impl<P> Candidate<P> {
    /// A parked session with this profile, and every flag off.
    pub fn new(profile: Option<P>) -> Self {
        Self {
            profile,
            is_active: false,
            is_original: false,
            is_finished: false,
            is_target: false,
            is_passthrough: false,
        }
    }
}

/// Where a step runs. A number is an index into the sessions that were given.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// In the active session.
    Keep(usize),
    /// In a parked session.
    Reuse(usize),
    /// In a new session with the demand's profile, or else the profile that the person chose.
    Create,
    /// In a new session with this session's profile.
    CreateLike(usize),
}

/// The demand of a step that leaves the task in whichever session it is in.
impl<P> Default for Demand<P> {
    fn default() -> Self {
        Self { profile: None, target: None, is_fresh: false }
    }
}

impl<P> Demand<P> {
    /// This demand with its profile converted to another type.
    #[doc(hidden)]
    pub fn map<Q>(self, convert: impl FnOnce(P) -> Q) -> Demand<Q> {
        Demand { profile: self.profile.map(convert), target: self.target, is_fresh: self.is_fresh }
    }

    /// The demand for a task that is in the step already, as after a crash. It asks for no second
    /// session, unless the step's profile has been edited since.
    #[must_use]
    pub(crate) fn again(self) -> Self {
        let profile = if self.target.is_none() { self.profile } else { None };
        Self { profile, target: None, is_fresh: false }
    }

    /// Decides among a task's sessions, oldest first. Without an active one, the oldest counts.
    pub fn route(&self, via: Via, sessions: &[Candidate<P>]) -> Route
    where
        P: PartialEq,
    {
        if sessions.is_empty() {
            return Route::Create;
        }
        let newest =
            |is_wanted: &dyn Fn(&Candidate<P>) -> bool| sessions.iter().rposition(is_wanted);
        let active = newest(&|session| session.is_active).unwrap_or(0);
        if !via.may_switch() || sessions[active].is_passthrough {
            return Route::Keep(active);
        }
        let has_profile = |session: &Candidate<P>| session.profile == self.profile;
        let (reusable, otherwise) = match self.target {
            None if self.profile.is_none() => return Route::Keep(active),
            None if has_profile(&sessions[active]) => (Some(active), Route::Create),
            None => {
                (newest(&|session| has_profile(session) && !session.is_finished), Route::Create)
            }
            Some(Earlier::Initial) => (
                newest(&|session| session.is_original && !session.is_finished),
                Route::CreateLike(newest(&|session| session.is_original).unwrap_or(0)),
            ),
            Some(Earlier::Step(_)) => {
                (newest(&|session| session.is_target && !session.is_finished), Route::Create)
            }
        };
        if self.is_fresh {
            return otherwise;
        }
        match reusable {
            Some(session) if session == active => Route::Keep(active),
            Some(session) => Route::Reuse(session),
            None => otherwise,
        }
    }
}

impl Workflow {
    /// What the step with this index asks for. A `session_target` is ignored if the step that it names is missing,
    /// or has neither a pin nor a default profile.
    pub fn demand(&self, step: usize) -> Demand {
        self.demand_by(step, &OnceCell::new())
    }

    /// Every step's demand, in the order written.
    #[doc(hidden)]
    pub fn demands(&self) -> impl Iterator<Item = Demand> {
        let index = OnceCell::new();
        (0..self.steps.len()).map(move |step| self.demand_by(step, &index))
    }

    /// `index` is built only if the step targets another step.
    fn demand_by<'a>(&'a self, step: usize, index: &OnceCell<StepIndex<'a>>) -> Demand {
        let Some(step) = self.steps.get(step) else {
            return Demand::default();
        };
        let (target, profile) = match step.session_target() {
            None => (None, self.pin_or_default(step)),
            Some(SessionTarget::Initial) => (Some(Earlier::Initial), self.pin_or_default(step)),
            Some(SessionTarget::Step(reference)) => {
                if let Some(source) = index.get_or_init(|| self.index()).find(reference)
                    && let Some(profile) = self.pin_or_default(&self.steps[source])
                {
                    (Some(Earlier::Step(source)), Some(profile))
                } else {
                    (None, self.pin_or_default(step))
                }
            }
        };
        let is_fresh = (profile.is_some() || target.is_some()) && step.starts_new_session();
        Demand { profile, target, is_fresh }
    }

    fn pin_or_default(&self, step: &Step) -> Option<Profile> {
        let pin = if step.is_pinned() { step.profile() } else { None };
        pin.or_else(|| self.default_profile())
    }
}
