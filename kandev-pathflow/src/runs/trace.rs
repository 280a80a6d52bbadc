//! The first way by which a search came to a state, and what was decided along it.

use kandev_rules::Operation;

use super::machine::{Creation, Entered, Machine};
use super::run::Way;
use super::{Basis, Id, NONE, Quirk};

/// What decided a model, and in which step.
pub(super) type Decision = (Basis, Id);

#[derive(Debug, Clone, Copy)]
pub(super) struct Trace {
    pub(super) way: Way,
    pub(super) creation: Creation,
    /// The step in which the task began.
    pub(super) beginning: Id,
    /// The later step that opened its first session.
    pub(super) first_session: Id,
    pub(super) has_picked_pin: bool,
    /// The last thing that Kandev did and the engine wouldn't.
    pub(super) quirk: Option<Quirk>,
    /// The step that last took the task out of its original session.
    pub(super) switch: Id,
    pub(super) original: Decision,
    /// What had decided the original session's model when Kandev took the snapshot.
    snapshot: Decision,
    /// The step that last set options of the original session.
    pub(super) options: Id,
    /// Of the active session, if that is another.
    pub(super) other: Decision,
}

impl Trace {
    /// Of a task that is about to be created in a step.
    pub(super) fn new(step: usize, creation: Creation) -> Self {
        let unknown = (Basis::Picked, NONE);
        Self {
            way: Way { previous: NONE, from: NONE, to: step as Id, stand_in: step as Id },
            creation,
            beginning: step as Id,
            first_session: NONE,
            has_picked_pin: false,
            quirk: None,
            switch: NONE,
            original: unknown,
            snapshot: unknown,
            options: NONE,
            other: unknown,
        }
    }

    /// This trace for another step that behaves like the one that it ends in.
    pub(super) fn ending_in(mut self, step: Id) -> Self {
        let end = std::mem::replace(&mut self.way.to, step);
        let Self { first_session, switch, original, snapshot, options, other, .. } = &mut self;
        for decided in
            [first_session, switch, &mut original.1, &mut snapshot.1, options, &mut other.1]
        {
            if *decided == end {
                *decided = step;
            }
        }
        self
    }

    /// This trace, one move on.
    pub(super) fn after(mut self, machine: &Machine<'_>, way: Way, entered: &Entered<'_>) -> Self {
        let (here, is_in_original) = (way.to, entered.turn.is_in_original);
        let is_creation = way.previous == NONE;
        self.way = way;
        self.quirk = entered.quirk.or(self.quirk);
        let basis = machine.tables.steps[here as usize].basis.filter(|_| entered.via.may_switch());
        let decision =
            basis.map(|basis| (basis, if basis == Basis::Default { NONE } else { here }));
        if entered.state.waiting_pick().is_some() {
            self.original = decision.filter(|_| is_creation).unwrap_or(self.original);
            return self;
        }
        if entered.is_first_session {
            self.first_session = if is_creation { NONE } else { here };
            self.has_picked_pin = machine.router.original(entered.state.sessions).is_unnoticed_pick;
        }
        if is_in_original {
            self.switch = NONE;
        } else if self.switch == NONE {
            self.switch = here;
        }
        match (decision, self.original.0) {
            (None, _) => {}
            (Some(decision), _) if !is_in_original => self.other = decision,
            // A session that is reused keeps its overrides.
            (_, Basis::Set) | (Some((Basis::Default, _)), Basis::Restore) => {}
            (Some(decision), _) => self.original = decision,
        }
        match entered.operation.map(Operation::values) {
            None => {}
            Some(Some(values)) => {
                self.original =
                    if values.model.is_some() { (Basis::Set, here) } else { self.original };
                self.options = if values.config_options.is_empty() { self.options } else { here };
            }
            Some(None) if !entered.has_missed_restore => {
                (self.original, self.options) = ((Basis::Restore, here), NONE);
            }
            // Without a snapshot, a restore changes nothing.
            Some(None) if entered.takes_snapshot || entered.state.snapshot == NONE => {}
            Some(None) => (self.original, self.options) = (self.snapshot, NONE),
        }
        if entered.takes_snapshot {
            self.snapshot = self.original;
        }
        self
    }
}
