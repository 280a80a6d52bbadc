//! The model-and-options selector, which a chat input can share.

use kandev_acp_model::{Capabilities, Configuration, Field, SelectOption};
use serde::Serialize;

/// One entry of a drop-down list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ChoiceView {
    /// The identifier to send back.
    pub value: String,
    /// What people see.
    pub label: String,
    /// The heading that it stands under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Whether it is only here because it is saved: it is no longer offered.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_missing: bool,
}

impl ChoiceView {
    pub(crate) fn new(value: &str, label: &str) -> Self {
        Self { value: value.to_owned(), label: label.to_owned(), group: None, is_missing: false }
    }
}

/// The drop-down list of the model or of one option.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FieldView {
    /// Which it is.
    pub field: Field,
    /// What people see.
    pub label: String,
    /// The chosen value; `None` leaves the field as it is.
    pub value: Option<String>,
    /// The entries, the chosen one always among them.
    pub choices: Vec<ChoiceView>,
    /// Whether "leave it as it is" can be chosen. A `set` can't lose its last value.
    pub can_clear: bool,
}

/// The lists for an agent's model and options, but not its permissions. `values` are chosen in
/// them, or else the agent's current ones.
pub fn selector(list: &Capabilities, values: Option<&Configuration>) -> Vec<FieldView> {
    let current = values.cloned().unwrap_or_else(|| list.current());
    let values =
        current.fields().filter(|(field, value)| !value.is_empty() && !list.is_reserved(field));
    fields(Some(list), Some(list), &values.collect(), false)
}

/// Where a list is `None`, nothing is known: saved values are shown, and not marked.
pub(crate) fn fields(
    models: Option<&Capabilities>,
    options: Option<&Capabilities>,
    values: &Configuration,
    is_rule: bool,
) -> Vec<FieldView> {
    let offered = options
        .into_iter()
        .flat_map(Capabilities::other_options)
        .filter(|option| !option.choices.is_empty() && !option.is_permission());
    let model = models.and_then(Capabilities::model).map(|_| Field::Model);
    let mut fields: Vec<Field> =
        model.into_iter().chain(offered.map(|option| Field::option(&option.id))).collect();
    for (field, _) in values.fields() {
        if !fields.contains(&field) {
            fields.insert(if field == Field::Model { 0 } else { fields.len() }, field);
        }
    }
    let view = |field: Field| {
        let list = if field == Field::Model { models } else { options };
        let option =
            list.filter(|list| !list.is_reserved(&field)).and_then(|list| list.get(&field));
        let value = values.get(&field);
        let listed = option
            .iter()
            .flat_map(|option| option.choices.iter())
            .filter(|choice| !choice.value.trim().is_empty());
        let listed = listed.map(|choice| ChoiceView {
            group: choice.group.clone(),
            ..ChoiceView::new(&choice.value, &choice.name)
        });
        let saved = value.filter(|value| !option.is_some_and(|option| option.offers(value)));
        let saved = saved.map(|value| ChoiceView {
            is_missing: list.is_some(),
            ..ChoiceView::new(value, value)
        });
        FieldView {
            label: if field == Field::Model {
                "Model"
            } else {
                option.map_or(field.name(), |option: &SelectOption| &option.name)
            }
            .to_owned(),
            value: value.map(str::to_owned),
            choices: saved.into_iter().chain(listed).collect(),
            can_clear: value.is_none() || (is_rule && values.fields().nth(1).is_some()),
            field,
        }
    };
    fields.into_iter().map(view).collect()
}
