//! Matches an edited tree with the old one, so that a comment stays with its list item.

use kandev_acp_model::Catalogue;

use crate::syntax::Node;

/// A rule is known by its family, and an action by its type.
fn identity(item: &Node) -> (&str, &str) {
    (Catalogue::builtin().family_id(item.text("agent_name")), item.text("type"))
}

fn is_renamed(old: &Node, new: &Node) -> bool {
    old.get("agent_name").is_some()
        && same(&old.without(&["agent_name"]), &new.without(&["agent_name"]))
}

/// For each new item, the index of the old one that it is. The indices rise.
pub(super) fn origins(old: &[Node], new: &[Node]) -> Vec<Option<usize>> {
    let head = old.iter().zip(new).take_while(|(old, new)| same(old, new)).count();
    let ends = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = ends.take_while(|(old, new)| same(old, new)).count();
    let (old_end, new_end) = (old.len() - tail, new.len() - tail);
    let is_one_renamed =
        (old_end, new_end) == (head + 1, head + 1) && is_renamed(&old[head], &new[head]);
    let mut next = head;
    let middle = new[head..new_end].iter().map(|item| {
        let origin = (next..old_end)
            .find(|&index| is_one_renamed || identity(&old[index]) == identity(item))?;
        next = origin + 1;
        Some(origin)
    });
    (0..head).map(Some).chain(middle).chain((old_end..old.len()).map(Some)).collect()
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
            let agrees = |((key, value), beside): (&(Node, Node), &(Node, Node))| {
                let other = if beside.0.written() == key.written() {
                    Some(beside)
                } else {
                    b.entry(key.written())
                };
                other.is_some_and(|(_, other)| same(value, other))
            };
            entries.len() == others.len() && entries.iter().zip(others.iter()).all(agrees)
        }
        _ => false,
    }
}
