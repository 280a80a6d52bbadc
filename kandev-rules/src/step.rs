//! A step of a workflow.

use std::collections::BTreeMap;

use kandev_acp_model::{Catalogue, Configuration, Field};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use smol_str::SmolStr;

use crate::syntax::{self, Node};
use crate::{Invalid, Rule, Rules, Shape, Via, format, read};

/// How one step names another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum StepRef<'a> {
    /// By position, in an export.
    Position(i64),
    /// By id, in stored steps and templates.
    Id(&'a str),
}

/// An owned [`StepRef`].
#[derive(Debug, Clone)]
pub(crate) enum Link {
    Position(i64),
    Id(SmolStr),
}

impl Link {
    pub(crate) fn as_ref(&self) -> StepRef<'_> {
        match self {
            Self::Position(position) => StepRef::Position(*position),
            Self::Id(id) => StepRef::Id(id),
        }
    }
}

/// Where a move leads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target<'a> {
    /// To the nearest higher position.
    Next,
    /// To the nearest lower position.
    Previous,
    /// To a named step.
    Step(StepRef<'a>),
}

/// An owned [`Target`].
#[derive(Debug, Clone)]
pub(crate) enum Destination {
    Next,
    Previous,
    Step(Link),
}

/// An action that may take a task to another step. [`Workflow::next_step`](crate::Workflow::next_step) says which one does.
#[derive(Debug, Clone)]
pub struct Move {
    pub(crate) trigger: SmolStr,
    /// The index in the trigger's list.
    pub(crate) action: usize,
    pub(crate) destination: Destination,
    via: Via,
}

impl Move {
    pub(crate) fn new(trigger: &str, action: usize, destination: Destination) -> Self {
        let via = match trigger {
            "on_turn_start" => Via::TurnStart,
            "on_turn_complete" | "on_children_completed" => Via::Move,
            other if format::type_of(format::EVENTS, other).is_some() => Via::Event,
            _ => Via::Move,
        };
        Self { trigger: trigger.into(), action, destination, via }
    }

    /// The trigger that the move is listed under, such as `on_turn_complete`.
    pub fn trigger(&self) -> &str {
        &self.trigger
    }

    /// How a task arrives after this move. A trigger that this version doesn't know is taken to run `on_enter`.
    pub fn via(&self) -> Via {
        self.via
    }

    /// Where the move leads.
    pub fn target(&self) -> Target<'_> {
        match &self.destination {
            Destination::Next => Target::Next,
            Destination::Previous => Target::Previous,
            Destination::Step(link) => Target::Step(link.as_ref()),
        }
    }
}

/// An agent profile as an export describes it, without workspace ids.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Descriptor {
    /// The agent's display name, such as `Codex`.
    pub agent_name: String,
    /// The model, or empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub model: String,
    /// The permission mode, or empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub mode: String,
    /// The profile's options, which only version 3 carries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_options: Option<BTreeMap<String, String>>,
}

impl Descriptor {
    /// A descriptor with this display name and nothing else.
    pub fn new(agent_name: impl Into<String>) -> Self {
        Self { agent_name: agent_name.into(), ..Self::default() }
    }

    /// Whether an import would take `profile` for this one. Options count only where this has them.
    #[doc(hidden)]
    pub fn matches(&self, profile: &Self) -> bool {
        let has_options = |options| profile.config_options.iter().flatten().eq(options);
        self.agent_name == profile.agent_name
            && self.model == profile.model
            && self.mode == profile.mode
            && self.config_options.as_ref().is_none_or(has_options)
    }

    /// The model and options, trimmed and without blanks.
    pub fn values(&self) -> Configuration {
        let options = self.config_options.iter().flatten();
        let options = options.map(|(id, value)| (Field::option(id.trim()), value.trim()));
        let fields = [(Field::Model, self.model.trim())].into_iter().chain(options);
        fields.filter(|(field, value)| !field.name().is_empty() && !value.is_empty()).collect()
    }

    pub(crate) fn to_node(&self) -> Node {
        let mut entries = vec![("agent_name", Node::new_text(&self.agent_name))];
        if !self.model.is_empty() {
            entries.push(("model", Node::new_text(&self.model)));
        }
        if !self.mode.is_empty() {
            entries.push(("mode", Node::new_text(&self.mode)));
        }
        if let Some(options) = &self.config_options {
            entries.push(("config_options", Node::new_text_map(options)));
        }
        Node::new_map(entries)
    }

    pub(crate) fn read(node: &Node) -> Self {
        let options = |map: &Node| {
            let mut options = BTreeMap::new();
            for (id, value) in map.entries() {
                options.insert(id.written().to_owned(), value.written().to_owned());
            }
            options
        };
        Self {
            agent_name: node.text("agent_name").to_owned(),
            model: node.text("model").to_owned(),
            mode: node.text("mode").to_owned(),
            config_options: node.get("config_options").map(options),
        }
    }
}

/// The agent profile that a step pins, or that a workflow uses by default.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Profile {
    /// A workspace's profile id.
    Id(String),
    /// An export's description of a profile.
    Descriptor(Descriptor),
}

impl Profile {
    /// This profile with its agent named by family id, and without blanks, so that equal profiles compare equal.
    #[must_use]
    pub fn resolved(mut self, catalogue: &Catalogue) -> Self {
        if let Self::Descriptor(descriptor) = &mut self {
            let values = descriptor.values();
            descriptor.agent_name = catalogue.family_id(&descriptor.agent_name).to_owned();
            descriptor.mode = descriptor.mode.trim().to_owned();
            descriptor.model = values.model.unwrap_or_default();
            descriptor.config_options =
                if values.config_options.is_empty() { None } else { Some(values.config_options) };
        }
        self
    }

    /// The profile that a step, a workflow or a code review's `config` names. An export's ids are ignored.
    pub(crate) fn read(owner: &Node, shape: Shape) -> Option<Self> {
        match owner.text("agent_profile_id") {
            id if !id.is_empty() && shape != Shape::Export => Some(Self::Id(id.to_owned())),
            _ => owner.get("agent_profile").map(|node| Self::Descriptor(Descriptor::read(node))),
        }
    }
}

/// The session that a step sends its task back to (export version 2).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SessionTarget<'a> {
    /// The task's original session.
    Initial,
    /// The session that an earlier step pinned.
    Step(StepRef<'a>),
}

/// A step, with everything that was written in it.
///
/// [`Step::from_value`] validates one before it is saved. Deserializing instead accepts any map, so
/// that a step which is already stored can always be loaded; an invalid action then gives no rules.
#[derive(Debug, Clone)]
pub struct Step {
    pub(crate) node: Node,
    pub(crate) shape: Shape,
    /// The index in the list that the step was read from, which may also hold nulls and wrong types.
    pub(crate) item: usize,
    pub(crate) position: i64,
    pub(crate) is_pinned: bool,
    pub(crate) feeder: Option<Link>,
    pub(crate) moves: Vec<Move>,
    pub(crate) configure: Option<Configure>,
}

/// A step's first `configure_session` action.
#[derive(Debug, Clone)]
pub(crate) struct Configure {
    /// The index in `on_enter`.
    pub(crate) action: usize,
    /// `None` if the action is invalid.
    pub(crate) rules: Option<Rules>,
}

impl Step {
    /// Validates a stored or portable step, as Kandev does before saving one. Whether its targets
    /// exist is a question for the whole [`Document`](crate::Document).
    pub fn from_value(step: &Value) -> Result<Self, Invalid> {
        let (step, problems) = match syntax::from_value(step) {
            Ok(tree) => read::lone_step(&tree.root),
            Err(problem) => (None, vec![*problem]),
        };
        Invalid::or(step, problems)
    }

    /// The name; empty if it has none.
    pub fn name(&self) -> &str {
        self.node.text("name")
    }

    /// The id of a stored or template step.
    pub fn id(&self) -> Option<&str> {
        let id = self.node.text("id");
        if id.is_empty() { None } else { Some(id) }
    }

    /// Whether `name` is the step's name or its id.
    #[doc(hidden)]
    pub fn is_named(&self, name: &str) -> bool {
        self.name().trim() == name.trim() || self.id() == Some(name)
    }

    /// The place on the board. Positions may be unsorted, negative or have gaps.
    pub fn position(&self) -> i64 {
        self.position
    }

    /// The rules that apply on entry; none if the step has no valid `configure_session` action.
    pub fn rules(&self) -> Option<&Rules> {
        self.configure.as_ref()?.rules.as_ref()
    }

    /// The step's [rules](Self::rules) as a list, which may be empty.
    pub(crate) fn rule_list(&self) -> &[Rule] {
        self.rules().map_or(&[], Rules::as_slice)
    }

    /// Whether the step has a `configure_session` action that Kandev would reject.
    #[doc(hidden)]
    pub fn has_invalid_rules(&self) -> bool {
        self.configure.as_ref().is_some_and(|configure| configure.rules.is_none())
    }

    /// Whether the step pins a profile, and so cannot hold rules.
    pub fn is_pinned(&self) -> bool {
        self.is_pinned
    }

    /// The pinned profile.
    pub fn profile(&self) -> Option<Profile> {
        Profile::read(&self.node, self.shape)
    }

    /// The moves under every trigger except `on_enter` and `on_exit`.
    #[doc(hidden)]
    pub fn moves(&self) -> &[Move] {
        &self.moves
    }

    /// The step that this one pulls tasks from.
    #[doc(hidden)]
    pub fn feeder(&self) -> Option<StepRef<'_>> {
        self.feeder.as_ref().map(Link::as_ref)
    }

    /// Whether `on_enter` has an action of this type, such as `auto_start_agent`.
    pub(crate) fn has_entry_action(&self, action_type: &str) -> bool {
        self.entry_actions().iter().any(|action| action.text("type") == action_type)
    }

    /// Whether `on_enter` opens a new conversation before the rule.
    pub fn resets_context(&self) -> bool {
        self.has_entry_action("reset_agent_context")
    }

    /// The permission mode that `on_enter` sets; of several, the last.
    pub fn session_mode(&self) -> Option<&str> {
        let actions = self.entry_actions().iter().rev();
        let modes = actions.filter(|action| action.text("type") == "set_session_mode");
        modes
            .filter_map(|action| Some(action.get("config")?.text("mode").trim()))
            .find(|mode| !mode.is_empty())
    }

    /// The step's own prompt; empty if it has none.
    pub fn prompt(&self) -> &str {
        self.node.text("prompt")
    }

    /// Whether Kandev prompts the agent after `on_enter`. After a switch of session, having a
    /// prompt is enough.
    pub fn starts_prompt(&self, has_switched: bool) -> bool {
        self.has_entry_action("auto_start_agent") || (has_switched && !self.prompt().is_empty())
    }

    /// Whether the step is only a place to wait, such as a backlog: it starts no agent, chooses no session
    /// and has no `set` rule.
    #[doc(hidden)]
    pub fn is_idle(&self) -> bool {
        !self.starts_prompt(false)
            && !self.is_pinned
            && !self.has_session_target()
            && self.rule_list().iter().all(|rule| rule.operation().values().is_none())
    }

    /// Whether an agent is meant to work in the step. Otherwise it is an idle column with no prompt, such as Done.
    #[doc(hidden)]
    pub fn has_work(&self) -> bool {
        !self.is_idle() || !self.prompt().is_empty()
    }

    /// Whether the step has a `session_target`, and so cannot hold rules.
    #[doc(hidden)]
    pub fn has_session_target(&self) -> bool {
        self.node.get("session_target").is_some()
    }

    /// The session that the step sends its task back to.
    pub(crate) fn session_target(&self) -> Option<SessionTarget<'_>> {
        let target = self.node.get("session_target")?;
        match target.text("kind") {
            "initial" => Some(SessionTarget::Initial),
            "step" => read::reference(target, self.shape).map(SessionTarget::Step),
            _ => None,
        }
    }

    /// Whether switching to this step's profile always opens a new session (start policy `new`).
    pub(crate) fn starts_new_session(&self) -> bool {
        self.node.text("profile_session_start_policy") == "new"
    }

    /// Whether a switch away from this step ends its session for good (end policy `complete`).
    #[doc(hidden)]
    pub fn completes_session(&self) -> bool {
        self.node.text("profile_session_end_policy") == "complete"
    }

    pub(crate) fn entry_actions(&self) -> &[Node] {
        self.node.get("events").map_or(&[], |events| events.list("on_enter"))
    }
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (step, _) = read::lone_step(&Node::deserialize(deserializer)?);
        step.ok_or_else(|| serde::de::Error::custom("a step must be a map"))
    }
}
