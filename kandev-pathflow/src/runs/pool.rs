//! Stores each different value once, and hands out a small id for it.
//!
//! The search copies, compares and hashes a task at every action. A task therefore holds an [`Id`] in place of each
//! list or string, and the value itself stays in a [`Pool`].

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::num::NonZeroU32;

use indexmap::IndexSet;

/// Two ids of one [`Pool`] are equal exactly if their values are.
#[derive(Debug)]
pub(super) struct Id<T>(NonZeroU32, PhantomData<fn() -> T>);

// A derive would demand each of these traits of `T` too.
impl<T> Copy for Id<T> {}
impl<T> Eq for Id<T> {}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Hash for Id<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

#[derive(Debug)]
pub(super) struct Pool<T>(IndexSet<T, foldhash::fast::RandomState>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(IndexSet::default())
    }
}

impl<T: Hash + Eq> Pool<T> {
    /// The id of a value, which is added if it is new.
    pub(super) fn id(&mut self, value: T) -> Id<T> {
        Self::id_of_index(self.0.insert_full(value).0)
    }

    /// Every id, in the order in which the values were added.
    pub(super) fn ids(&self) -> impl Iterator<Item = Id<T>> + use<T> {
        (0..self.0.len()).map(Self::id_of_index)
    }

    fn id_of_index(index: usize) -> Id<T> {
        Id(NonZeroU32::MIN.saturating_add(index as u32), PhantomData)
    }
}

impl<T> std::ops::Index<Id<T>> for Pool<T> {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        &self.0[id.0.get() as usize - 1]
    }
}
