//! A step's rules, and which of them applies to a family.

use std::sync::Arc;

use kandev_acp_model::{Catalogue, Family, Resolution};

use crate::Rule;

/// The rules of a valid `configure_session` action: at least one, each with its own agent name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rules(pub(crate) Arc<[Rule]>);

/// What a step's rules decide for one family.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Selection<'a> {
    /// This rule applies.
    Rule(&'a Rule),
    /// No rule names the family.
    NoRule,
    /// The session's or a rule's agent name, given here, could mean several families, so nothing applies.
    Ambiguous(String),
    /// This many rules name the family in different spellings, so none applies.
    Conflict(usize),
}

impl Rule {
    /// Whether this rule's name stands, or could stand, for the family with this id.
    pub(crate) fn concerns(&self, catalogue: &Catalogue, family: &str) -> bool {
        match catalogue.resolve(self.agent_name()) {
            Resolution::Ambiguous(candidates) => candidates.iter().any(|known| known.id == family),
            resolution => resolution.id() == Some(family),
        }
    }
}

impl Rules {
    /// The rules in the order written.
    pub fn as_slice(&self) -> &[Rule] {
        &self.0
    }

    /// The rule for a session of the agent with this name.
    pub fn select(&self, catalogue: &Catalogue, agent_name: &str) -> Selection<'_> {
        let Some(family) = catalogue.resolve(agent_name).id() else {
            return Selection::Ambiguous(agent_name.trim().to_owned());
        };
        if !Family::takes_rules(family) {
            return Selection::NoRule;
        }
        let mut selection = Selection::NoRule;
        for rule in self.0.iter().filter(|rule| rule.concerns(catalogue, family)) {
            if catalogue.resolve(rule.agent_name()).id().is_none() {
                return Selection::Ambiguous(rule.agent_name().to_owned());
            }
            selection = match selection {
                Selection::NoRule => Selection::Rule(rule),
                Selection::Conflict(count) => Selection::Conflict(count + 1),
                _ => Selection::Conflict(2),
            };
        }
        selection
    }
}
