//! Each task's lock, and what it guards.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use kandev_session::{Patch, Warning};
use tokio::sync::OwnedMutexGuard;

use crate::live_agent::Live;

/// A write that has failed, or waits behind one that has.
pub(crate) struct Unsaved {
    pub(crate) session_id: String,
    pub(crate) patch: Patch,
    /// The token of the turn that it books. A write can be made and still fail, and no turn may be booked twice.
    pub(crate) turn: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Slot {
    pub(crate) live: Option<Box<Live>>,
    /// The warning of a call that failed or was held, until a later call can return it.
    pub(crate) untold: Option<Box<Warning>>,
    /// The next operation makes these first, in order.
    pub(crate) unsaved: Vec<Unsaved>,
    /// The token of the turn that is under way, or 0.
    pub(crate) turn: u64,
}

#[derive(Default)]
struct Shared {
    lock: Arc<tokio::sync::Mutex<Slot>>,
    /// How many callers hold the lock or wait for it.
    users: usize,
}

/// A task has an entry only while it has an operation, an agent or an unsaved write.
#[derive(Default)]
pub(crate) struct Slots(Mutex<HashMap<Arc<str>, Shared>>);

impl Slots {
    fn map(&self) -> MutexGuard<'_, HashMap<Arc<str>, Shared>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn task_ids(&self) -> Vec<Arc<str>> {
        self.map().keys().cloned().collect()
    }

    /// Callers get the lock in the order in which they ask.
    pub(crate) async fn lock<'a>(&'a self, task_id: &'a Arc<str>) -> Locked<'a> {
        let lock = {
            let mut map = self.map();
            let shared = map.entry(Arc::clone(task_id)).or_default();
            shared.users += 1;
            Arc::clone(&shared.lock)
        };
        let user = User { slots: self, task_id };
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

struct User<'a> {
    slots: &'a Slots,
    task_id: &'a str,
}

impl Drop for User<'_> {
    fn drop(&mut self) {
        let mut map = self.slots.map();
        let Some(shared) = map.get_mut(self.task_id) else { return };
        shared.users -= 1;
        let is_empty = |slot: &Slot| slot.live.is_none() && slot.unsaved.is_empty();
        if shared.users == 0 && shared.lock.try_lock().is_ok_and(|slot| is_empty(&slot)) {
            map.remove(self.task_id);
            if map.len() * 4 < map.capacity() {
                map.shrink_to_fit();
            }
        }
    }
}
