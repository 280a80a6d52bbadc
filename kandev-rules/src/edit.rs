//! Changes one family's rule in a step, and nothing else.

use kandev_acp_model::{Catalogue, Quoted};

use crate::format::CONFIGURE_SESSION;
use crate::syntax::Node;
use crate::{Rule, Rules, Step, read};

/// Why a step's rules can't be edited. Each case holds the step's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EditError {
    /// The step pins a profile.
    #[error("step {} pins a profile, so it cannot hold rules", Quoted(.0))]
    Pinned(String),
    /// The step's `events` have an error, and an edit would lose what is written there.
    #[error("step {} has invalid events; correct them first", Quoted(.0))]
    InvalidEvents(String),
}

impl Step {
    /// Makes `rule` the step's one rule for its family, however the others spell that family.
    pub fn set_rule(&mut self, catalogue: &Catalogue, rule: &Rule) -> Result<(), EditError> {
        if self.is_pinned {
            return Err(EditError::Pinned(self.name().to_owned()));
        }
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

    fn replace_rules(
        &mut self,
        catalogue: &Catalogue,
        agent_name: &str,
        mut replacement: Option<&Rule>,
    ) -> Result<(), EditError> {
        let empty = Node::new_map([]);
        let events = self.node.get("events").unwrap_or(&empty);
        let is_readable = events.is_map() && events.get("on_enter").is_none_or(Node::is_list);
        if self.has_invalid_rules() || !is_readable {
            return Err(EditError::InvalidEvents(self.name().to_owned()));
        }
        let mut actions = self.entry_actions().to_vec();
        let (index, action) = match &self.configure {
            Some(configure) => (configure.action, actions.remove(configure.action)),
            None if replacement.is_none() => return Ok(()),
            None => (0, Node::new_map([("type", Node::new_text(CONFIGURE_SESSION))])),
        };
        let config = action.get("config").unwrap_or(&empty);

        let family = catalogue.resolve(agent_name).id();
        let is_replaced = |old: &Rule| {
            old.agent_name() == agent_name.trim()
                || family.is_some_and(|id| old.concerns(catalogue, id))
        };
        let old_rules = self.rules().map_or(&[][..], Rules::as_slice);
        let mut rules = Vec::new();
        for (old, node) in old_rules.iter().zip(config.list("rules")) {
            if is_replaced(old) {
                rules.extend(replacement.take().map(|rule| rule.written_over(node)));
            } else {
                rules.push(node.clone());
            }
        }
        rules.extend(replacement.map(|rule| rule.written_over(&empty)));

        if !rules.is_empty() {
            actions
                .insert(index, action.with("config", config.with("rules", Node::new_list(rules))));
        }
        let events = if actions.is_empty() {
            events.without(&["on_enter"])
        } else {
            events.with("on_enter", Node::new_list(actions))
        };
        *self = read::edited_step(self, &self.node.with("events", events));
        Ok(())
    }
}
