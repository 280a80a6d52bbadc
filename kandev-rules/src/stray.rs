//! Finds the keys, triggers and action types that Kandev silently ignores, such as misspelt ones.

use crate::format::{self, CONFIGURE_SESSION, Fields};
use crate::syntax::Node;
use crate::{Document, Path, Shape, Workflow, nearest};

/// Keys that later versions add, which are read untyped.
const LATER_STEP_KEYS: [&str; 5] = [
    "complete_task_on_enter",
    "session_target",
    "profile_session_start_policy",
    "profile_session_end_policy",
    "disable_unclassified_fallback",
];
const LATER_TRIGGERS: [&str; 2] = ["on_pr_merged", "on_pr_closed"];
const RULE_KEYS: [&str; 4] = ["agent_name", "operation", "model", "config_options"];
const MOVE_KEYS: [&str; 5] =
    ["step_id", "step_position", "requires_approval", "if", "wait_for_quorum"];

/// A name that has no effect where it stands, and may have been meant to have one.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stray<'a> {
    /// The key, or the action's `type`.
    pub path: Path,
    /// What is written there.
    pub name: &'a str,
    /// Why the name has no effect.
    pub kind: StrayKind,
}

/// Why a name is a [`Stray`]. A near miss holds the name that was probably meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum StrayKind {
    /// A near miss of a key.
    Key(&'static str),
    /// A near miss of a trigger.
    Trigger(&'static str),
    /// A near miss of an action type.
    Action(&'static str),
    /// A `configure_session` under another trigger than `on_enter`.
    MisplacedRules,
    /// A key that belongs one level down, in the map with this name.
    Shallow(&'static str),
    /// Any other unknown key in a rule: a comment, or an option that belongs in `config_options`.
    InRule,
}

fn names(fields: Fields) -> impl Iterator<Item = &'static str> + Clone {
    fields.iter().map(|&(name, _)| name)
}

/// The known name that `name` is probably a misspelling of. `None` if `name` is itself known.
fn near_miss(
    name: &str,
    known: impl IntoIterator<Item = &'static str, IntoIter: Clone>,
) -> Option<&'static str> {
    let known = known.into_iter();
    if known.clone().any(|known| known == name) { None } else { nearest(name, known) }
}

/// The strays found so far. The methods take each path as a closure, so that only a stray pays for building one.
#[derive(Default)]
struct Search<'a>(Vec<Stray<'a>>);

impl<'a> Search<'a> {
    /// Records each key of `map` that `judge` finds fault with.
    fn each_key(
        &mut self,
        map: &'a Node,
        path: &impl Fn() -> Path,
        judge: impl Fn(&str) -> Option<StrayKind>,
    ) {
        for (key, _) in map.entries() {
            let name = key.written();
            if let Some(kind) = judge(name) {
                self.0.push(Stray { path: path().key(name), name, kind });
            }
        }
    }

    /// Records each key of `map` that is a near miss of a known key.
    fn misspelt_keys(
        &mut self,
        map: &'a Node,
        path: &impl Fn() -> Path,
        known: impl IntoIterator<Item = &'static str, IntoIter: Clone> + Clone,
    ) {
        self.each_key(map, path, |name| near_miss(name, known.clone()).map(StrayKind::Key));
    }

    fn action(&mut self, trigger: &str, action: &'a Node, path: &impl Fn() -> Path) {
        self.misspelt_keys(action, path, names(format::ACTION));
        let name = action.text("type");
        let kind = match name {
            CONFIGURE_SESSION if trigger != "on_enter" => Some(StrayKind::MisplacedRules),
            _ => near_miss(name, format::ACTION_TYPES).map(StrayKind::Action),
        };
        if let Some(kind) = kind {
            self.0.push(Stray { path: path().key("type"), name, kind });
        }
        let Some(config) = action.get("config") else { return };
        let path = || path().key("config");
        if name.starts_with("move_to_") {
            self.misspelt_keys(config, &path, MOVE_KEYS);
        } else if name == CONFIGURE_SESSION {
            self.misspelt_keys(config, &path, ["rules"]);
            for (index, rule) in config.list("rules").iter().enumerate() {
                self.each_key(rule, &|| path().key("rules").index(index), |key| match key {
                    "options" => Some(StrayKind::Key("config_options")),
                    _ if RULE_KEYS.contains(&key) => None,
                    _ => Some(near_miss(key, RULE_KEYS).map_or(StrayKind::InRule, StrayKind::Key)),
                });
            }
        }
    }
}

impl Document {
    /// The strays outside the steps.
    #[doc(hidden)]
    pub fn strays(&self) -> Vec<Stray<'_>> {
        let mut search = Search::default();
        if self.shape == Shape::Export || format::is_workspace(&self.root) {
            search.misspelt_keys(&self.root, &Path::default, names(format::EXPORT));
            for (index, workflow) in self.root.list("workflows").iter().enumerate() {
                search.misspelt_keys(
                    workflow,
                    &|| Path::default().key("workflows").index(index),
                    names(self.shape.workflow_fields()),
                );
            }
        } else if self.shape != Shape::Events {
            search.misspelt_keys(&self.root, &Path::default, names(self.shape.workflow_fields()));
        }
        search.0
    }
}

impl Workflow {
    /// The strays in one step. Outside rules, a name that resembles no known name is not a stray, since a newer
    /// Kandev may know it.
    #[doc(hidden)]
    pub fn strays(&self, step: usize) -> Vec<Stray<'_>> {
        let mut search = Search::default();
        let Some(node) = self.steps.get(step).map(|step| &step.node) else { return search.0 };
        let triggers = names(format::EVENTS).chain(LATER_TRIGGERS);
        search.each_key(node, &|| self.step_path(step), |key| {
            if triggers.clone().any(|trigger| trigger == key) {
                return Some(StrayKind::Shallow("events"));
            }
            let step_keys = names(self.shape.step_fields()).chain(LATER_STEP_KEYS);
            near_miss(key, step_keys).map(StrayKind::Key)
        });
        if let Some(profile) = node.get("agent_profile") {
            search.misspelt_keys(
                profile,
                &|| self.step_path(step).key("agent_profile"),
                ["agent_name", "model", "mode", "config_options"],
            );
        }
        let Some(events) = node.get("events") else { return search.0 };
        search.each_key(events, &|| self.events_path(step), |key| {
            near_miss(key, triggers.clone()).map(StrayKind::Trigger)
        });
        for (trigger, actions) in events.entries() {
            let trigger = trigger.written();
            // Judge the actions by the trigger that was meant, so that a misspelt trigger is reported only once.
            let meant = near_miss(trigger, triggers.clone()).unwrap_or(trigger);
            for (index, action) in actions.items().iter().enumerate() {
                search.action(meant, action, &|| self.events_path(step).key(trigger).index(index));
            }
        }
        search.0
    }
}
