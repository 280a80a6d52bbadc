//! Finds the keys that a map has twice.

use foldhash::HashSet;

use super::{Entry, Node};

/// Up to this many keys, comparing each pair is faster than hashing.
const SMALL_MAP: usize = 16;

/// Each key that an earlier one equals.
pub(crate) fn repeated(entries: &[Entry]) -> impl Iterator<Item = &Node> {
    let mut seen = (entries.len() > SMALL_MAP).then(HashSet::default);
    let mut lengths = 0_u64;
    entries.iter().enumerate().filter_map(move |(index, (key, _))| {
        let name = key.written();
        let length = 1 << (name.len() % 64);
        let is_repeated = match &mut seen {
            Some(seen) => !seen.insert(name),
            None => {
                lengths & length != 0
                    && entries[..index].iter().any(|(earlier, _)| earlier.written() == name)
            }
        };
        lengths |= length;
        is_repeated.then_some(key)
    })
}
