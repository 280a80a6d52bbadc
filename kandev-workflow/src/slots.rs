//! The lock of each task and each helper, and what it guards.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use kandev_session::{Occasion, Patch, Warning};
use tokio::sync::{OwnedMutexGuard, watch};

use crate::live_agent::Live;

/// Who has a lock and an agent of its own: a task, or one of its helpers.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Owner {
    pub(crate) task_id: Arc<str>,
    /// The helper's session id.
    pub(crate) helper: Option<Arc<str>>,
}

/// The turn that is under way.
pub(crate) struct OpenTurn {
    pub(crate) token: u64,
    /// Sending a value cancels the turn, and gives the reason. The channel closes when the turn is booked.
    pub(crate) cancel: watch::Sender<Option<Occasion>>,
}

/// A write that has failed, or waits behind one that has.
pub(crate) struct Unsaved {
    pub(crate) session_id: String,
    pub(crate) patch: Patch,
    /// The token of the turn that the patch books, if any. A store may report a failure for a write that it has made,
    /// so a retry first checks that this turn is still open.
    pub(crate) turn: Option<u64>,
}

/// What an owner's lock guards.
#[derive(Default)]
pub(crate) struct Slot {
    pub(crate) live: Option<Box<Live>>,
    /// The warning of a call that failed or was held, until a later call can return it.
    pub(crate) pending_warning: Option<Box<Warning>>,
    /// The writes that the next operation makes first, in order.
    pub(crate) unsaved: Vec<Unsaved>,
    pub(crate) turn: Option<OpenTurn>,
}

impl Slot {
    /// Whether the slot can be removed.
    fn is_idle(&self) -> bool {
        self.live.is_none()
            && self.turn.is_none()
            && self.unsaved.is_empty()
            && self.pending_warning.is_none()
    }

    pub(crate) fn is_in_turn(&self, token: u64) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.token == token)
    }
}

/// An owner's entry in [`Slots`].
#[derive(Default)]
struct Shared {
    lock: Arc<tokio::sync::Mutex<Slot>>,
    /// How many callers hold the lock or wait for it.
    users: usize,
}

/// An owner has an entry only while it has an operation, an agent, a turn, an unsaved write or a pending warning.
#[derive(Default)]
pub(crate) struct Slots(Mutex<HashMap<Owner, Shared>>);

impl Slots {
    fn map(&self) -> MutexGuard<'_, HashMap<Owner, Shared>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn owners(&self) -> Vec<Owner> {
        self.map().keys().cloned().collect()
    }

    pub(crate) fn helpers_of(&self, task_id: &str) -> Vec<Owner> {
        let is_helper = |owner: &&Owner| owner.helper.is_some() && &*owner.task_id == task_id;
        self.map().keys().filter(is_helper).cloned().collect()
    }

    /// Callers get the lock in the order in which they ask.
    pub(crate) async fn lock<'a>(&'a self, owner: &'a Owner) -> Locked<'a> {
        let lock = {
            let mut map = self.map();
            let shared = map.entry(owner.clone()).or_default();
            shared.users += 1;
            Arc::clone(&shared.lock)
        };
        let user = User { slots: self, owner };
        Locked { guard: lock.lock_owned().await, _user: user }
    }
}

/// A locked task. Fields drop in order: the lock is free before `User` checks whether the slot can be removed.
pub(crate) struct Locked<'a> {
    guard: OwnedMutexGuard<Slot>,
    _user: User<'a>,
}

impl Deref for Locked<'_> {
    type Target = Slot;

    fn deref(&self) -> &Slot {
        &self.guard
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Slot {
        &mut self.guard
    }
}

/// A caller that holds a lock or waits for it. The last to be dropped removes the slot, if that is empty.
struct User<'a> {
    slots: &'a Slots,
    owner: &'a Owner,
}

impl Drop for User<'_> {
    fn drop(&mut self) {
        let mut map = self.slots.map();
        let Some(shared) = map.get_mut(self.owner) else { return };
        shared.users -= 1;
        if shared.users == 0 && shared.lock.try_lock().is_ok_and(|slot| slot.is_idle()) {
            map.remove(self.owner);
            if map.len() * 4 < map.capacity() {
                map.shrink_to_fit();
            }
        }
    }
}
