//! The model-and-options selector, which a chat input can share.

use kandev_acp_model::{Capabilities, Configuration, Field};
use serde::Serialize;

/// An entry of a drop-down list.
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

/// A drop-down list for each field that is on offer or has a value. Where `models` or `options` is `None`, nothing is
/// known, so saved values are shown without being marked as missing.
pub(crate) fn fields(
    models: Option<&Capabilities>,
    options: Option<&Capabilities>,
    values: &Configuration,
    is_rule: bool,
) -> Vec<FieldView> {
    let mut fields = Vec::new();
    if models.and_then(Capabilities::model).is_some() {
        fields.push(Field::Model);
    }
    if let Some(list) = options {
        for option in list.other_options() {
            if !option.choices.is_empty() && !option.is_permission() {
                fields.push(Field::option(&option.id));
            }
        }
    }
    for (field, _) in values.fields() {
        if !fields.contains(&field) {
            let place = if field == Field::Model { 0 } else { fields.len() };
            fields.insert(place, field);
        }
    }

    let has_values_to_spare = is_rule && values.fields().nth(1).is_some();
    let views = fields.into_iter().map(|field| {
        let list = if field == Field::Model { models } else { options };
        let value = values.get(&field);
        field_view(field, list, value, has_values_to_spare)
    });
    views.collect()
}

fn field_view(
    field: Field,
    list: Option<&Capabilities>,
    value: Option<&str>,
    has_values_to_spare: bool,
) -> FieldView {
    let option = match list {
        Some(list) if !list.is_reserved(&field) => list.get(&field),
        _ => None,
    };
    let mut choices = Vec::new();
    if let Some(saved) = value
        && !option.is_some_and(|option| option.offers(saved))
    {
        choices.push(ChoiceView { is_missing: list.is_some(), ..ChoiceView::new(saved, saved) });
    }
    if let Some(option) = option {
        for choice in option.choices.iter().filter(|choice| !choice.value.trim().is_empty()) {
            let group = choice.group.clone();
            choices.push(ChoiceView { group, ..ChoiceView::new(&choice.value, &choice.name) });
        }
    }
    let label = if field == Field::Model {
        "Model"
    } else {
        option.map_or(field.name(), |option| &option.name)
    };
    FieldView {
        label: label.to_owned(),
        value: value.map(str::to_owned),
        choices,
        can_clear: value.is_none() || has_values_to_spare,
        field,
    }
}
