//! A task's sessions, with only the detail that decides when the task is in the followed one.
//!
//! Which session runs a step is the [`Ledger`]'s decision, as on a real host. [`Sessions::enter`] fills a ledger, asks it,
//! and reads the result back.
//!
//! The search ends only if a task has finitely many states, and is fast only if they are few. So a session has a [`Kin`]
//! in place of a profile: the watched profile, or any other. And [`Sessions::tidied`] drops each session that can't matter
//! any more.
//!
//! The *active* session is the one that the task is in. A session that the task has left is *parked*, and can be reused,
//! or else *finished*. A column is *targeted* if another step's `session_target` names it.

use std::collections::BTreeSet;

use kandev_rules::{Candidate, Demand, Earlier, Ledger, Route, Via};

use super::columns::{Column, Runner};

/// How a session's profile relates to the watched one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Kin {
    Watched,
    /// The watched profile, where that is a terminal that the host takes no task out of.
    WatchedTerminal,
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Session {
    kin: Kin,
    is_original: bool,
    is_active: bool,
    is_finished: bool,
    is_followed: bool,
    /// The targeted columns that last ran in it.
    ran: BTreeSet<usize>,
}

impl Session {
    fn new(kin: Kin, is_original: bool) -> Self {
        Self {
            kin,
            is_original,
            is_active: true,
            is_finished: false,
            is_followed: false,
            ran: BTreeSet::new(),
        }
    }

    /// Whether the task could come back to this session only as the newest session of its profile.
    fn is_anonymous(&self) -> bool {
        !(self.is_original || self.is_active || self.is_followed) && self.ran.is_empty()
    }
}

/// The original session, the unfinished ones of the watched profile, and one entry for all others.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Sessions {
    /// Of the sessions of one profile, the one that a step would reuse comes last.
    list: Vec<Session>,
    /// Whether the step that the task is in ends its session on a switch.
    completes: bool,
}

/// An entry into a step, as far as sessions go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Request {
    pub(super) runner: Runner,
    pub(super) via: Via,
    /// The profile that the step asks for; for a task without a session, the one to launch.
    pub(super) profile: Option<Kin>,
    /// False where Kandev creates the task, and doesn't note that the step ran.
    pub(super) notes_step: bool,
}

/// Where an entry leaves the task.
#[derive(Debug, Clone, Copy)]
pub(super) struct Routed {
    pub(super) is_in_followed: bool,
    pub(super) is_in_watched: bool,
    pub(super) is_session_new: bool,
    pub(super) has_switched: bool,
    pub(super) resets_context: bool,
    pub(super) starts_prompt: bool,
}

impl Sessions {
    /// The sessions of a task that has run in no step of this board.
    pub(super) fn only(kin: Kin) -> Self {
        Self { list: vec![Session::new(kin, true)], completes: false }
    }

    pub(super) fn completes(&self) -> bool {
        self.completes
    }

    pub(super) fn is_in_followed(&self) -> bool {
        self.list.iter().any(|session| session.is_followed && session.is_active)
    }

    /// The sessions after an entry into the column with this index. `None` if that finishes the followed one.
    pub(super) fn enter(
        &self,
        index: usize,
        column: &Column<'_>,
        request: Request,
    ) -> Option<(Self, Routed)> {
        let mut demand = Demand::default();
        demand.profile = request.profile;
        if !self.list.is_empty() {
            let asked = &column.routing(request.runner).demand;
            demand.target = asked.target;
            demand.is_fresh = asked.is_fresh;
        }
        let mut ledger = self.ledger(demand.target);
        let admission = ledger.admit(index, column.step, demand, request.via);

        let mut list = self.list.clone();
        let active = admission.session;
        if active == list.len() {
            let kin = ledger.sessions[active].profile.unwrap_or(Kin::Other);
            let is_original = active == 0;
            list.push(Session::new(kin, is_original));
        }
        let notes_step =
            column.is_targeted && request.notes_step && admission.stay.via.may_switch();
        for (session, admitted) in list.iter_mut().zip(&ledger.sessions) {
            session.is_active = admitted.is_active;
            session.is_finished = admitted.is_finished;
            if notes_step {
                // The column has now last run in the active session, and in no other.
                if session.is_active {
                    session.ran.insert(index);
                } else {
                    session.ran.remove(&index);
                }
            }
        }
        if list.iter().any(|session| session.is_followed && session.is_finished) {
            return None;
        }
        let routed = Routed {
            is_in_followed: list[active].is_followed,
            is_in_watched: list[active].kin != Kin::Other,
            is_session_new: matches!(admission.route, Route::Create | Route::CreateLike(_)),
            has_switched: admission.stay.has_switched,
            resets_context: admission.resets_context,
            starts_prompt: admission.starts_prompt,
        };
        // Kandev reuses the session that was last used, and the ledger the last in its list. So on Kandev, the active
        // session moves to the end.
        if request.runner == Runner::Kandev && routed.is_in_watched {
            list[active..].rotate_left(1);
        }
        Some((Self { list, completes: admission.stay.completes }, routed))
    }

    /// These sessions as a ledger, for an entry into a step with this `session_target`.
    fn ledger(&self, target: Option<Earlier>) -> Ledger<Kin> {
        let mut ledger = Ledger::default();
        ledger.stay.completes = self.completes;
        for (number, session) in self.list.iter().enumerate() {
            let mut candidate = Candidate::new(Some(session.kin));
            candidate.is_active = session.is_active;
            candidate.is_original = session.is_original;
            candidate.is_finished = session.is_finished;
            candidate.is_passthrough = session.kin == Kin::WatchedTerminal;
            ledger.sessions.push(candidate);
            if let Some(Earlier::Step(source)) = target
                && session.ran.contains(&source)
            {
                ledger.last_ran.insert(source, number);
            }
        }
        ledger
    }

    /// These sessions, with the active one as the followed one.
    pub(super) fn following_active(mut self) -> Self {
        for session in &mut self.list {
            session.is_followed = session.is_active;
        }
        self
    }

    /// Drops what can't matter any more, so that lists which behave alike are equal.
    ///
    /// A loop with the start policy `new` parks sessions without end, so only `most_parked` anonymous ones are kept. A
    /// task gets back to an older session only by finishing the newer ones, so `most_parked` must be more than the
    /// number of steps that finish a session.
    pub(super) fn tidied(mut self, most_parked: usize) -> Self {
        self.forget_finished_and_merge_others();
        self.drop_unreachable(most_parked);
        self
    }

    /// Drops the finished sessions but for the original, and leaves at most one entry for all other profiles.
    fn forget_finished_and_merge_others(&mut self) {
        let is_other = |session: &Session| session.kin == Kin::Other;
        let is_in_other = self.list.iter().any(|session| is_other(session) && session.is_active);
        let has_other_original =
            self.list.iter().any(|session| is_other(session) && session.is_original);
        self.list.retain(|session| {
            if session.is_original {
                true
            } else if is_other(session) {
                session.is_active && !has_other_original
            } else {
                !session.is_finished
            }
        });
        for session in &mut self.list {
            if is_other(session) {
                *session = Session {
                    is_active: is_in_other,
                    ..Session::new(Kin::Other, session.is_original)
                };
            } else if session.is_finished {
                session.ran.clear();
            }
        }
    }

    /// Drops the anonymous sessions before the followed one, which would be reused only once that has finished. Of the
    /// later ones, the last `most_parked` stay.
    fn drop_unreachable(&mut self, most_parked: usize) {
        let count_anonymous =
            |sessions: &[Session]| sessions.iter().filter(|session| session.is_anonymous()).count();
        let followed = self.list.iter().position(|session| session.is_followed).unwrap_or(0);
        let (earlier, later) = self.list.split_at(followed);
        let mut to_drop =
            count_anonymous(earlier) + count_anonymous(later).saturating_sub(most_parked);
        self.list.retain(|session| {
            let is_dropped = to_drop > 0 && session.is_anonymous();
            if is_dropped {
                to_drop -= 1;
            }
            !is_dropped
        });
    }

    /// Whether there are more watched sessions beside the followed one than can matter, if cards are dragged anywhere.
    ///
    /// Such sessions only keep a task out of the followed one, and a drag skips the steps that they ran. Two can still
    /// matter: the original, and one in which the task waits for an `on_turn_start` move.
    pub(super) fn is_crowded(&self) -> bool {
        let beside = || {
            self.list.iter().filter(|session| {
                session.kin != Kin::Other && !session.is_followed && !session.is_finished
            })
        };
        beside().count() > 2 || beside().map(|session| session.ran.len()).sum::<usize>() > 1
    }
}
