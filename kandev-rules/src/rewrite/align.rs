//! Matches an edited tree with the old one, so that a comment stays with its list item.

use kandev_acp_model::Catalogue;

use crate::syntax::Node;

/// A rule is known by its family, and an action by its type.
fn identity(item: &Node) -> (&str, &str) {
    (Catalogue::builtin().family_id(item.text("agent_name")), item.text("type"))
}

/// Whether two rules differ in nothing but their agent name.
fn is_renamed(old: &Node, new: &Node) -> bool {
    old.get("agent_name").is_some()
        && same(&old.without(&["agent_name"]), &new.without(&["agent_name"]))
}

/// For each new item, the index of the old item that it came from, or `None` if it was added. The indices rise.
pub(super) fn origins(old: &[Node], new: &[Node]) -> Vec<Option<usize>> {
    // `head` and `tail` count the unchanged items at either end. Only those between them need matching.
    let head = old.iter().zip(new).take_while(|(old, new)| same(old, new)).count();
    let ends = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = ends.take_while(|(old, new)| same(old, new)).count();
    let old_end = old.len() - tail;
    let new_end = new.len() - tail;
    let is_one_changed = old_end == head + 1 && new_end == head + 1;
    let is_one_renamed = is_one_changed && is_renamed(&old[head], &new[head]);

    let mut origins = Vec::with_capacity(new.len());
    origins.extend((0..head).map(Some));
    let mut first_unmatched = head;
    for item in &new[head..new_end] {
        let origin = (first_unmatched..old_end)
            .find(|&index| is_one_renamed || identity(&old[index]) == identity(item));
        if let Some(origin) = origin {
            first_unmatched = origin + 1;
        }
        origins.push(origin);
    }
    origins.extend((old_end..old.len()).map(Some));
    origins
}

/// Whether two trees mean the same, in whatever order their keys stand.
pub(super) fn same(a: &Node, b: &Node) -> bool {
    match (a, b) {
        (Node::Scalar(_, a_kind, a_text), Node::Scalar(_, b_kind, b_text)) => {
            a_kind == b_kind && (a_text == b_text || a.is_null())
        }
        (Node::List(_, a), Node::List(_, b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| same(a, b))
        }
        (Node::Map(_, entries), Node::Map(_, others)) => {
            if entries.len() != others.len() {
                return false;
            }
            entries.iter().zip(others.iter()).all(|((key, value), (other_key, other_value))| {
                // The keys are mostly in the same order, which saves a search.
                if other_key.written() == key.written() {
                    same(value, other_value)
                } else {
                    b.entry(key.written()).is_some_and(|(_, other_value)| same(value, other_value))
                }
            })
        }
        _ => false,
    }
}
