//! What an agent offers.

use std::sync::Arc;

use crate::configuration::{names_mode, names_model};
use crate::{Configuration, Field};

/// A value that a select option can take.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// The identifier that is sent and stored.
    pub value: String,
    /// The label that people see.
    pub name: String,
    /// A longer explanation.
    pub description: Option<String>,
    /// The label of the group that holds the choice, in a grouped list.
    pub group: Option<String>,
    /// For a model that was probed: the options that the agent offers with this model, if they differ from the list's.
    pub options: Option<Capabilities>,
}

impl Choice {
    /// An ungrouped choice, labelled with its value.
    pub fn new(value: impl Into<String>) -> Self {
        let value = value.into();
        Self { name: value.clone(), value, description: None, group: None, options: None }
    }
}

/// A setting with a fixed list of values. The model is one of these.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SelectOption {
    /// The identifier that is sent and stored.
    pub id: String,
    /// The label that people see.
    pub name: String,
    /// A longer explanation.
    pub description: Option<String>,
    /// ACP's hint at the option's meaning, such as `model` or `thought_level`.
    pub category: Option<String>,
    /// The value in effect.
    pub current_value: String,
    /// The values on offer; groups are flattened in order.
    pub choices: Arc<[Choice]>,
}

impl SelectOption {
    /// An option without a category, labelled with its id.
    pub fn new(
        id: impl Into<String>,
        current_value: impl Into<String>,
        values: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let id = id.into();
        Self {
            name: id.clone(),
            id,
            description: None,
            category: None,
            current_value: current_value.into(),
            choices: values.into_iter().map(Choice::new).collect(),
        }
    }

    /// This option with a category.
    #[must_use]
    pub fn with_category(mut self, category: impl Into<String>) -> Self {
        self.category = Some(category.into());
        self
    }

    /// Whether exactly this value is among the choices.
    pub fn offers(&self, value: &str) -> bool {
        self.choices.iter().any(|choice| choice.value == value)
    }

    /// Whether the option's id or category says that it selects the permission mode.
    #[doc(hidden)]
    pub fn is_mode(&self) -> bool {
        names_mode(&self.id) || self.category.as_deref().is_some_and(names_mode)
    }

    /// Whether the option decides what the agent may do unasked: the mode, or one of category `permissions`.
    #[doc(hidden)]
    pub fn is_permission(&self) -> bool {
        let names_permissions = |category: &str| category.eq_ignore_ascii_case("permissions");
        self.is_mode() || self.category.as_deref().is_some_and(names_permissions)
    }
}

/// An agent's complete list of select options, with their current values. Cheap to clone.
///
/// Its JSON is ACP's `configOptions` list. Reading also takes Kandev's spelling of it, and passes
/// over options of other kinds. A model of another kind, or a `select` in other letters, is an error.
#[derive(Debug, Clone, Default, Eq)]
pub struct Capabilities {
    options: Arc<[SelectOption]>,
    /// The index in `options` of the option that selects the model.
    model: Option<usize>,
    is_partial: bool,
    is_outdated: bool,
    is_assumed: bool,
}

impl Capabilities {
    /// Every option in the agent's order, the model and the permission mode included.
    pub fn options(&self) -> &[SelectOption] {
        &self.options
    }

    /// Marks the list as only a part of what the agent offers. The agent may then have a field that the list lacks.
    #[must_use]
    pub fn partial(self) -> Self {
        Self { is_partial: true, ..self }
    }

    /// Whether the list is [`partial`](Self::partial).
    #[doc(hidden)]
    pub fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// Marks the list as older than the last switch of model. The agent's other options may have changed since.
    #[must_use]
    #[doc(hidden)]
    pub fn outdated(self) -> Self {
        Self { is_outdated: true, ..self }
    }

    /// Whether the list is [`outdated`](Self::outdated).
    #[doc(hidden)]
    pub fn is_outdated(&self) -> bool {
        self.is_outdated
    }

    /// Marks the list as holding a value that the transport wrote in, because the agent only acknowledged the call.
    /// Such a list confirms no call.
    #[must_use]
    #[doc(hidden)]
    pub fn assumed(self) -> Self {
        Self { is_assumed: true, ..self }
    }

    /// Whether the list is [`assumed`](Self::assumed) or [`outdated`](Self::outdated).
    #[doc(hidden)]
    pub fn is_assumed(&self) -> bool {
        self.is_assumed || self.is_outdated
    }

    /// Whether this list shows that the agent doesn't offer a value. An empty list shows nothing.
    #[doc(hidden)]
    pub fn rules_out(&self, field: &Field, value: &str) -> bool {
        if self.is_outdated && *field != Field::Model {
            return false;
        }
        match self.get(field) {
            Some(option) => !option.offers(value),
            None => !self.is_partial && !self.options.is_empty(),
        }
    }

    /// The options under a model, as far as a probe has found them to differ from this list's.
    pub fn under(&self, model: &str) -> Option<&Self> {
        self.model()?.choices.iter().find(|choice| choice.value == model)?.options.as_ref()
    }

    /// The option that selects the model: the one with id `model`, else the first of that category.
    pub fn model(&self) -> Option<&SelectOption> {
        self.options.get(self.model?)
    }

    /// Every option except the model's.
    #[doc(hidden)]
    pub fn other_options(&self) -> impl Iterator<Item = &SelectOption> {
        let options = self.options.iter().enumerate();
        options.filter(|(index, _)| Some(*index) != self.model).map(|(_, option)| option)
    }

    /// The option behind a field.
    pub fn get(&self, field: &Field) -> Option<&SelectOption> {
        match field {
            Field::Model => self.model(),
            Field::Option(id) => self.options.iter().find(|option| option.id == *id),
        }
    }

    /// A field's current value. An empty model is none.
    pub fn value(&self, field: &Field) -> Option<&str> {
        let value = self.get(field)?.current_value.as_str();
        if *field == Field::Model && value.is_empty() { None } else { Some(value) }
    }

    /// Whether a field is an option that stands for the model or for permissions, by its name or by
    /// what this list says of it.
    #[doc(hidden)]
    pub fn is_reserved(&self, field: &Field) -> bool {
        let Field::Option(id) = field else { return false };
        field.is_reserved()
            || self.model().is_some_and(|model| model.id == *id)
            || self.get(field).is_some_and(SelectOption::is_permission)
    }

    /// The current values, in the form of Kandev's snapshot: the permission mode and empty option
    /// values are included.
    pub fn current(&self) -> Configuration {
        let mut current = Configuration::new();
        if let Some(model) = self.value(&Field::Model) {
            current.set(Field::Model, model);
        }
        for option in self.other_options() {
            current.set(Field::option(&option.id), &option.current_value);
        }
        current
    }

    /// This list with one field's current value replaced, if the list has that field.
    #[must_use]
    #[doc(hidden)]
    pub fn with_value(&self, field: &Field, value: &str) -> Self {
        let id = self.get(field).map(|option| &option.id);
        let replace = |option: &SelectOption| {
            let mut option = option.clone();
            if Some(&option.id) == id {
                value.clone_into(&mut option.current_value);
            }
            option
        };
        Self { options: self.options.iter().map(replace).collect(), ..*self }
    }
}

/// Tries the pointers first, since entering a step mostly compares a list with a clone of itself.
impl PartialEq for Capabilities {
    fn eq(&self, other: &Self) -> bool {
        self.is_partial == other.is_partial
            && self.is_outdated == other.is_outdated
            && (Arc::ptr_eq(&self.options, &other.options) || self.options == other.options)
    }
}

impl FromIterator<SelectOption> for Capabilities {
    fn from_iter<I: IntoIterator<Item = SelectOption>>(options: I) -> Self {
        let options: Arc<[SelectOption]> = options.into_iter().collect();
        let by_category =
            |option: &SelectOption| option.category.as_deref().is_some_and(names_model);
        let by_id = options.iter().position(|option| names_model(&option.id));
        let model = by_id.or_else(|| options.iter().position(by_category));
        Self { options, model, is_partial: false, is_outdated: false, is_assumed: false }
    }
}
