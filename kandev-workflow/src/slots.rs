//! Each task's lock, and what it guards.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use kandev_acp_model::{Capabilities, Configuration, Field};
use kandev_session::{Patch, SessionRecord, Warning};
use tokio::sync::OwnedMutexGuard;

use crate::erased::Running;
use crate::meter::Meter;

/// The agent of a task's active session.
pub(crate) struct Live {
    pub(crate) agent: Running,
    /// Stored with the session. Another value there means that another backend has served it since.
    pub(crate) token: u64,
    /// The session as it was at the agent's start, for when the store can't be read.
    pub(crate) record: SessionRecord,
    pub(crate) number: usize,
    pub(crate) is_original: Option<bool>,
    /// The permission mode that we last set.
    pub(crate) mode: Option<String>,
    /// The agent's list at the end of the last operation.
    pub(crate) seen: Option<Capabilities>,
    /// A turn holds it until its usage is stored, so turns queue.
    pub(crate) meter: Arc<tokio::sync::Mutex<Meter>>,
    /// Whether a call has found it gone.
    pub(crate) is_gone: bool,
}

impl Live {
    /// Remembers the agent's present settings, so that a later change can be reported as drift.
    pub(crate) async fn look(&mut self) {
        self.seen = self.agent.0.options().await.ok().flatten();
    }

    /// The values before and now, if the agent has announced others since the last look.
    pub(crate) async fn news(&mut self) -> Option<[Configuration; 2]> {
        let seen = self.seen.take();
        self.look().await;
        let announced = self.mode.as_ref().and_then(|_| self.agent.0.unlisted_mode());
        let modes = announced.and_then(|now| Some([self.mode.replace(now.clone())?, now]));
        let modes = modes.filter(|[before, now]| before != now);
        if seen == self.seen && modes.is_none() {
            return None;
        }
        let mut values = [&seen, &self.seen]
            .map(|list| list.as_ref().map(Capabilities::current).unwrap_or_default());
        for (values, mode) in values.iter_mut().zip(modes.into_iter().flatten()) {
            values.set(Field::option("mode"), mode);
        }
        Some(values)
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.is_gone && self.agent.0.is_alive()
    }

    pub(crate) fn serves(&self, record: &SessionRecord) -> bool {
        record.progress.agent == Some(self.token) && record.id == self.record.id && self.is_alive()
    }
}

#[derive(Default)]
pub(crate) struct Slot {
    pub(crate) live: Option<Box<Live>>,
    /// What an agent changed by itself, until a call can return it.
    pub(crate) drift: Option<Box<Warning>>,
    /// A session's id and a write that failed, which the next operation makes first.
    pub(crate) unsaved: Option<Box<(String, Patch)>>,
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
    pub(crate) async fn lock<'a>(&'a self, task_id: &'a Arc<str>) -> Held<'a> {
        let lock = {
            let mut map = self.map();
            let shared = map.entry(Arc::clone(task_id)).or_default();
            shared.users += 1;
            Arc::clone(&shared.lock)
        };
        let user = User { slots: self, task_id };
        Held { guard: lock.lock_owned().await, _user: user }
    }
}

/// A locked task. Fields drop in order: the lock is free before `User` checks whether the slot can be removed.
pub(crate) struct Held<'a> {
    guard: OwnedMutexGuard<Slot>,
    _user: User<'a>,
}

impl Deref for Held<'_> {
    type Target = Slot;

    fn deref(&self) -> &Slot {
        &self.guard
    }
}

impl DerefMut for Held<'_> {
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
        let is_empty = |slot: &Slot| slot.live.is_none() && slot.unsaved.is_none();
        if shared.users == 0 && shared.lock.try_lock().is_ok_and(|slot| is_empty(&slot)) {
            map.remove(self.task_id);
            if map.len() * 4 < map.capacity() {
                map.shrink_to_fit();
            }
        }
    }
}
