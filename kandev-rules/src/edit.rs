//! Changes a step's rules, profile or entry actions, and nothing else.

use kandev_acp_model::{Catalogue, Quoted};

use crate::format::CONFIGURE_SESSION;
use crate::syntax::Node;
use crate::{Profile, Rule, Shape, Step, Workflow, read};

/// Why a step's rules can't be edited. The `String` in a variant is the step's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EditError {
    /// The step pins a profile.
    #[error("step {} pins a profile, so it cannot hold rules", Quoted(.0))]
    Pinned(String),
    /// The step's `events` have an error, and an edit would lose what is written there.
    #[error("step {} has invalid events; correct them first", Quoted(.0))]
    InvalidEvents(String),
    /// The step has rules.
    #[error("step {} has session rules, so it cannot pin a profile", Quoted(.0))]
    HasRules(String),
    /// An export names profiles by descriptor, stored steps by id, and a bare `events` not at all.
    #[error("step {} cannot name a profile in that way", Quoted(.0))]
    WrongProfileKind(String),
    /// Another of the step's rules has the same agent name.
    #[error("step {} already has a rule for that agent", Quoted(.0))]
    DuplicateAgent(String),
    /// A bare list of steps has no default profile, and an export's is a descriptor.
    #[error(
        "the workflow cannot name a default profile in that way; a bare list of steps has no place for one"
    )]
    NoDefaultProfile,
}

impl Step {
    /// Makes `rule` the step's one rule for its family, however the others spell that family.
    pub fn set_rule(&mut self, catalogue: &Catalogue, rule: &Rule) -> Result<(), EditError> {
        self.replace_rules(catalogue, rule.agent_name(), Some(rule))
    }

    /// Removes the rules for the family with this name. The action goes with its last rule.
    pub fn remove_rule(
        &mut self,
        catalogue: &Catalogue,
        agent_name: &str,
    ) -> Result<(), EditError> {
        self.replace_rules(catalogue, agent_name, None)
    }

    /// Puts `rule` in the place of the one with exactly this agent name, or after the others.
    #[doc(hidden)]
    pub fn replace_rule(&mut self, agent_name: &str, rule: &Rule) -> Result<(), EditError> {
        let mut names = self.rule_list().iter().map(Rule::agent_name);
        if rule.agent_name() != agent_name && names.any(|name| name == rule.agent_name()) {
            return Err(EditError::DuplicateAgent(self.name().to_owned()));
        }
        self.replace_rules(&Catalogue::from_iter([]), agent_name, Some(rule))
    }

    /// Gives the step the `configure_session` action of `source` just as it is written, or none.
    #[doc(hidden)]
    pub fn copy_rules(&mut self, source: Option<&Self>) -> Result<(), EditError> {
        self.replace_action(|_, _| {
            let source = source?;
            let index = source.configure.as_ref()?.action;
            Some((index, source.entry_actions()[index].clone()))
        })
    }

    /// Pins a profile, or none.
    pub fn set_profile(&mut self, profile: Option<&Profile>) -> Result<(), EditError> {
        if profile.is_some() && self.configure.is_some() {
            return Err(EditError::HasRules(self.name().to_owned()));
        }
        let node = with_profile(&self.node, self.shape, profile)
            .ok_or_else(|| EditError::WrongProfileKind(self.name().to_owned()))?;
        *self = read::edited_step(self, &node);
        Ok(())
    }

    /// This step as Kandev's `PUT` needs it. A `PUT` keeps any field that is left out, so a stored step without a pin
    /// gets `"agent_profile_id": ""`, and a stored step without events gets `"events": {}`.
    #[must_use]
    #[doc(hidden)]
    pub fn for_update(&self) -> Self {
        let mut step = self.clone();
        for (key, empty) in
            [("agent_profile_id", Node::new_text("")), ("events", Node::new_map([]))]
        {
            if self.shape == Shape::StoredSteps && step.node.get(key).is_none() {
                step.node = step.node.with(key, empty);
            }
        }
        step
    }

    /// Adds a `set_session_mode` action, before any that prompts.
    #[doc(hidden)]
    pub fn add_session_mode(&mut self, mode: &str) -> Result<(), EditError> {
        let config = Node::new_map([("mode", Node::new_text(mode))]);
        let mut actions = self.entry_actions().to_vec();
        let prompt = actions.iter().position(|action| action.text("type") == "auto_start_agent");
        actions.insert(
            prompt.unwrap_or(actions.len()),
            action("set_session_mode").with("config", config),
        );
        self.set_entry_actions(actions)
    }

    /// Adds an `auto_start_agent` action.
    #[doc(hidden)]
    pub fn add_auto_start(&mut self) -> Result<(), EditError> {
        self.set_entry_actions([self.entry_actions(), &[action("auto_start_agent")]].concat())
    }

    /// Removes every rule for this agent's family, and puts `replacement` where the first was, or else last.
    fn replace_rules(
        &mut self,
        catalogue: &Catalogue,
        agent_name: &str,
        mut replacement: Option<&Rule>,
    ) -> Result<(), EditError> {
        let family = catalogue.resolve(agent_name).id();
        let is_replaced = |old: &Rule| {
            old.agent_name() == agent_name.trim()
                || family.is_some_and(|id| old.concerns(catalogue, id))
        };
        self.replace_action(|step, old| {
            let (index, action) = old.unwrap_or_else(|| (0, action(CONFIGURE_SESSION)));
            let empty = Node::new_map([]);
            let config = action.get("config").unwrap_or(&empty);
            let mut rules = Vec::new();
            for (old_rule, node) in step.rule_list().iter().zip(config.list("rules")) {
                if !is_replaced(old_rule) {
                    rules.push(node.clone());
                } else if let Some(rule) = replacement.take() {
                    rules.push(rule.written_over(node));
                }
            }
            if let Some(rule) = replacement {
                rules.push(rule.written_over(&empty));
            }
            if rules.is_empty() {
                return None;
            }
            let config = config.with("rules", Node::new_list(rules));
            Some((index, action.with("config", config)))
        })
    }

    /// `change` gets and gives the `configure_session` action, if any, with its index in `on_enter`.
    fn replace_action(
        &mut self,
        change: impl FnOnce(&Self, Option<(usize, Node)>) -> Option<(usize, Node)>,
    ) -> Result<(), EditError> {
        self.editable_events()?;
        let mut actions = self.entry_actions().to_vec();
        let mut old = None;
        if let Some(configure) = &self.configure {
            old = Some((configure.action, actions.remove(configure.action)));
        }
        match change(self, old) {
            Some(_) if self.is_pinned => return Err(EditError::Pinned(self.name().to_owned())),
            Some((index, action)) => actions.insert(index.min(actions.len()), action),
            None if self.configure.is_none() => return Ok(()),
            None => {}
        }
        self.set_entry_actions(actions)
    }

    /// The step's `events`, unless they are so broken that an edit would lose what is written there.
    fn editable_events(&self) -> Result<Node, EditError> {
        let events = self.node.get("events").cloned().unwrap_or_else(|| Node::new_map([]));
        let is_readable = events.is_map() && events.get("on_enter").is_none_or(Node::is_list);
        if !is_readable || self.has_invalid_rules() {
            return Err(EditError::InvalidEvents(self.name().to_owned()));
        }
        Ok(events)
    }

    pub(crate) fn set_entry_actions(&mut self, actions: Vec<Node>) -> Result<(), EditError> {
        let events = self.editable_events()?;
        let events = if actions.is_empty() {
            events.without(&["on_enter"])
        } else {
            events.with("on_enter", Node::new_list(actions))
        };
        *self = read::edited_step(self, &self.node.with("events", events));
        Ok(())
    }
}

impl Workflow {
    /// Sets the profile for steps that pin none. Only a workflow with a name has a place for it.
    #[doc(hidden)]
    pub fn set_default_profile(&mut self, profile: Option<&Profile>) -> Result<(), EditError> {
        if self.name().is_empty() {
            return Err(EditError::NoDefaultProfile);
        }
        let node =
            with_profile(&self.node, self.shape, profile).ok_or(EditError::NoDefaultProfile)?;
        // Move `steps` to the end, so that the profile stands above them, as in an export.
        self.node = match node.get("steps") {
            Some(steps) => node.without(&["steps"]).with("steps", steps.clone()),
            None => node,
        };
        Ok(())
    }

    /// Changes the model of a step's pin, or with `None` of the default profile. A profile id is left as it is.
    #[doc(hidden)]
    pub fn set_profile_model(&mut self, step: Option<usize>, model: &str) {
        match step {
            Some(index) => {
                if let Some(step) = self.steps.get_mut(index)
                    && let Some(node) = with_profile_model(&step.node, model)
                {
                    *step = read::edited_step(step, &node);
                }
            }
            None => {
                if let Some(node) = with_profile_model(&self.node, model) {
                    self.node = node;
                }
            }
        }
    }
}

/// `owner` with another model in its `agent_profile`. `None` if it has no `agent_profile`.
pub(crate) fn with_profile_model(owner: &Node, model: &str) -> Option<Node> {
    let profile = owner.get("agent_profile")?.with("model", Node::new_text(model));
    Some(owner.with("agent_profile", profile))
}

fn action(action_type: &str) -> Node {
    Node::new_map([("type", Node::new_text(action_type))])
}

/// A step or workflow with this profile, or with none. `None` if its shape can't name a profile in that way.
fn with_profile(owner: &Node, shape: Shape, profile: Option<&Profile>) -> Option<Node> {
    Some(match (profile, shape) {
        (None, Shape::Export) => owner.without(&["agent_profile"]),
        (None, _) => owner.without(&["agent_profile", "agent_profile_id"]),
        (Some(Profile::Descriptor(descriptor)), Shape::Export) => {
            owner.with("agent_profile", descriptor.to_node())
        }
        (Some(Profile::Id(id)), Shape::StoredSteps | Shape::Template) => {
            owner.with("agent_profile_id", Node::new_text(id))
        }
        _ => return None,
    })
}
