//! Tells the four shapes apart, and workflows from other YAML.

use crate::format::{self, CONFIGURE_SESSION, EXPORT_TYPE};
use crate::syntax::Node;
use crate::{Code, Problem, Shape, nearest};

fn has_trigger(node: &Node) -> bool {
    format::EVENTS.iter().any(|(trigger, _)| node.entry(trigger).is_some())
}

/// Keys that say little, since much other YAML has them too.
const COMMON_KEYS: [&str; 4] = ["id", "name", "color", "prompt"];

/// Whether only steps have this key. A long key may be misspelt, but a short key must match exactly.
fn is_step_key(key: &str) -> bool {
    if COMMON_KEYS.contains(&key) {
        return false;
    }
    let fields = Shape::StoredSteps.step_fields().iter().map(|(name, _)| *name);
    nearest(key, fields.filter(|name| *name == key || name.len() > 7)).is_some()
}

/// Whether a list looks like steps: some item has a key that only steps have, or no item has a foreign key.
fn may_be_steps(items: &[Node]) -> bool {
    let is_step = |item: &Node| {
        item.get("position").is_some()
            || has_trigger(item)
            || item.entries().iter().any(|(key, _)| is_step_key(key.written()))
    };
    let has_only_common_keys = |item: &Node| {
        item.is_map() && item.entries().iter().all(|(key, _)| COMMON_KEYS.contains(&key.written()))
    };
    items.iter().any(is_step)
        || items.iter().all(|item| item.is_null() || has_only_common_keys(item))
}

pub(super) fn detect(root: &Node) -> Option<Shape> {
    let has = |key: &str| root.entry(key).is_some();
    if root.is_list() {
        may_be_steps(root.items()).then_some(Shape::StoredSteps)
    } else if format::is_workspace(root) {
        Some(Shape::StoredSteps)
    } else if has("workflows") || has("version") || has("type") {
        Some(Shape::Export)
    } else if has("steps") {
        let is_stored = root.list("steps").iter().any(|step| step.get("workflow_id").is_some());
        let is_template = !is_stored && (has("id") || has("name"));
        let shape = if is_template { Shape::Template } else { Shape::StoredSteps };
        may_be_steps(root.list("steps")).then_some(shape)
    } else {
        (has("events") || has_trigger(root)).then_some(Shape::Events)
    }
}

/// The problem for a document that has none of the four shapes.
pub(super) fn unknown(root: &Node) -> Problem {
    let message =
        if root.is_null() { "the document is empty" } else { "this is not a Kandev workflow" };
    let meant = root.entries().iter().find_map(|(key, _)| {
        nearest(key.written(), ["steps", "events"]).filter(|meant| *meant != key.written())
    });
    Problem::new(Code::UnknownShape, message).correcting(
        meant,
        "an export starts with `version: 1`, `type: kandev_workflow` and `workflows:`",
    )
}

/// Whether a tree was meant as a Kandev workflow. This is stricter than [`detect`], since
/// CI systems also have `version`, `workflows` and `steps`.
pub(crate) fn resembles_workflow(root: &Node) -> bool {
    let is_step = |step: &Node| {
        if step.get("events").is_some_and(has_trigger) {
            return true;
        }
        let kandev_keys = ["workflow_id", "is_start_step", "allow_manual_move"];
        step.get("position").is_some() && kandev_keys.iter().any(|key| step.get(key).is_some())
    };
    // Look for steps under any key, so that a misspelt `steps` is reported and not passed over.
    let has_steps =
        |workflow: &Node| workflow.entries().iter().flat_map(|(_, list)| list.items()).any(is_step);
    let has_actions = |events: &Node| {
        let mut actions = format::EVENTS.iter().flat_map(|(trigger, _)| events.list(trigger));
        actions.any(|action| action.get("type").is_some())
    };
    root.text("type") == EXPORT_TYPE
        || root.list("workflows").iter().any(has_steps)
        || has_steps(root)
        || root.items().iter().any(is_step)
        || has_actions(root.get("events").unwrap_or(root))
}

/// Whether a text was meant as a Kandev workflow, for when it has no tree or the tree may hold only a part of it.
pub(crate) fn mentions_workflow(text: &str) -> bool {
    let words = [
        CONFIGURE_SESSION,
        "is_start_step",
        "allow_manual_move",
        "auto_start_agent",
        "on_turn_complete",
    ];
    // `kandev_workflow` counts only after `type`. Alone, it could be the name of a database or a service.
    let is_type = |(offset, _): (usize, &str)| {
        text[..offset].trim_end_matches(['"', '\'', ':', ' ', '\t']).ends_with("type")
    };
    words.iter().any(|word| text.contains(word)) || text.match_indices(EXPORT_TYPE).any(is_type)
}
