//! The rule for an agent family. These types cannot hold what Kandev would reject.

use kandev_acp_model::{Configuration, Quoted};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;

use crate::syntax::Node;
use crate::{limits, read};

/// Why values don't make a rule.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RuleError {
    /// The agent name is empty or only spaces.
    #[error("`agent_name` is blank")]
    BlankAgentName,
    /// There is neither a model nor an option.
    #[error("`set` names neither a model nor an option")]
    NothingToSet,
    /// An option's id is empty or only spaces.
    #[error("an option has a blank name")]
    BlankOptionId,
    /// The value of the option with this id is empty or only spaces.
    #[error("option {} has a blank value", Quoted(.0))]
    BlankOptionValue(String),
    /// There are more options than [`limits::OPTIONS`].
    #[error("the rule has more than {} options", limits::OPTIONS)]
    TooManyOptions,
}

/// What a `set` applies: at least one value, none blank, all trimmed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings(Configuration);

impl Settings {
    /// Trims and checks the values. A blank model counts as none.
    pub fn new(values: &Configuration) -> Result<Self, RuleError> {
        let options = values.config_options.iter();
        Self::from_parts(values.model.as_deref(), options.map(|(id, value)| (&**id, &**value)))
    }

    pub(crate) fn from_parts<'a>(
        model: Option<&str>,
        options: impl ExactSizeIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, RuleError> {
        if options.len() > limits::OPTIONS {
            return Err(RuleError::TooManyOptions);
        }
        let mut values = Configuration::new();
        values.model = model.map(str::trim).filter(|model| !model.is_empty()).map(str::to_owned);
        for (id, value) in options {
            let (id, value) = Self::trim_option(id, value)?;
            values.config_options.insert(id.to_owned(), value.to_owned());
        }
        if values.is_empty() {
            return Err(RuleError::NothingToSet);
        }
        Ok(Self(values))
    }

    pub(crate) fn trim_option<'a>(
        id: &'a str,
        value: &'a str,
    ) -> Result<(&'a str, &'a str), RuleError> {
        match (id.trim(), value.trim()) {
            ("", _) => Err(RuleError::BlankOptionId),
            (id, "") => Err(RuleError::BlankOptionValue(id.to_owned())),
            trimmed => Ok(trimmed),
        }
    }

    /// The values.
    pub fn values(&self) -> &Configuration {
        &self.0
    }
}

/// What a rule does when a task enters its step.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Operation {
    /// Replace the named fields and leave the others.
    Set(Settings),
    /// Change nothing, on purpose.
    Keep,
    /// Return to the configuration that the session started with.
    RestoreOriginal,
}

impl Operation {
    /// The name in a workflow file.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Set(_) => "set",
            Self::Keep => "keep",
            Self::RestoreOriginal => "restore_original",
        }
    }

    /// The values, if this is a `set`.
    pub fn values(&self) -> Option<&Configuration> {
        match self {
            Self::Set(settings) => Some(settings.values()),
            Self::Keep | Self::RestoreOriginal => None,
        }
    }
}

/// Whether a family's session still has the settings that it started with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The session still has the settings that it started with.
    Original,
    /// A rule may have changed them.
    Changed,
}

impl State {
    /// The state after a step with this operation for the family, or with none.
    #[must_use]
    pub fn after(self, operation: Option<&Operation>) -> Self {
        match operation {
            Some(Operation::Set(_)) => Self::Changed,
            Some(Operation::RestoreOriginal) => Self::Original,
            Some(Operation::Keep) | None => self,
        }
    }
}

/// An operation for the tasks that one agent family started. Its JSON is Kandev's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule {
    agent_name: SmolStr,
    operation: Operation,
}

impl Rule {
    /// A rule for the family that `agent_name` resolves to.
    pub fn new(agent_name: &str, operation: Operation) -> Result<Self, RuleError> {
        match agent_name.trim() {
            "" => Err(RuleError::BlankAgentName),
            name => Ok(Self { agent_name: name.into(), operation }),
        }
    }

    /// A `set` rule.
    pub fn set(agent_name: &str, values: &Configuration) -> Result<Self, RuleError> {
        Self::new(agent_name, Operation::Set(Settings::new(values)?))
    }

    /// A rule for the same agent name with another operation.
    #[must_use]
    #[doc(hidden)]
    pub fn with_operation(&self, operation: Operation) -> Self {
        Self { agent_name: self.agent_name.clone(), operation }
    }

    /// The agent's name as typed, trimmed.
    pub fn agent_name(&self) -> &str {
        &self.agent_name
    }

    /// What the rule does.
    pub fn operation(&self) -> &Operation {
        &self.operation
    }

    /// This rule written over `old`, whose unknown keys stay.
    pub(crate) fn written_over(&self, old: &Node) -> Node {
        let values = self.operation.values();
        let model = values.and_then(|values| values.model.as_deref());
        let node = old
            .with("agent_name", Node::new_text(&self.agent_name))
            .with("operation", Node::new_text(self.operation.name()));
        let node = match model {
            Some(model) => node.with("model", Node::new_text(model)),
            None => node.without(&["model"]),
        };
        match values {
            Some(values) if !values.config_options.is_empty() => {
                node.with("config_options", Node::new_text_map(&values.config_options))
            }
            _ => node.without(&["config_options"]),
        }
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written_over(&Node::new_map([])).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read::lone_rule(&Node::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
