//! Finds the keys that a map has twice.

use foldhash::HashSet;

use super::{Entry, Node};

/// Up to this many names, comparing each pair is faster than hashing.
const FEW: usize = 16;

/// A set of names that allocates nothing while it is small.
#[derive(Default)]
pub(crate) struct Seen<'a> {
    few: [Option<&'a str>; FEW],
    rest: Option<HashSet<&'a str>>,
}

impl<'a> Seen<'a> {
    /// Adds a name, and says whether it was there already.
    #[inline]
    pub(crate) fn repeats(&mut self, name: &'a str) -> bool {
        for slot in &mut self.few {
            match *slot {
                Some(earlier) if earlier == name => return true,
                Some(_) => {}
                None => {
                    *slot = Some(name);
                    return false;
                }
            }
        }
        !self.rest.get_or_insert_default().insert(name)
    }
}

/// Each key that an earlier one equals.
pub(crate) fn repeated(entries: &[Entry]) -> impl Iterator<Item = &Node> {
    let mut seen = Seen::default();
    entries.iter().map(|(key, _)| key).filter(move |key| seen.repeats(key.written()))
}

pub(super) fn any_repeated(entries: &[Entry]) -> bool {
    // Most maps have no two keys of one length.
    let length = |(key, _): &Entry| 1_u64 << (key.written().len() % 64);
    let lengths =
        entries.iter().map(length).try_fold(0, |all, one| (all & one == 0).then_some(all | one));
    lengths.is_none() && repeated(entries).next().is_some()
}
