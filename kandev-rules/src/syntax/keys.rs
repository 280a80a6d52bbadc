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
    // Keys of different lengths differ, and most maps have no two keys of one length. So compare the keys only
    // once a length repeats. Each bit stands for a length, modulo 64.
    let mut seen_lengths = 0_u64;
    for (key, _) in entries {
        let length_bit = 1_u64 << (key.written().len() % 64);
        if seen_lengths & length_bit != 0 {
            return repeated(entries).next().is_some();
        }
        seen_lengths |= length_bit;
    }
    false
}
