//! Whether another model than the selected one has answered a turn.
//!
//! Agents name that model by their provider's id, such as `claude-sonnet-5-5`, and list it by an alias, such as `sonnet`.
//!
//! The id counts as the selected model if either name holds the other, and no other listed model has exactly that id.
//! If `default` or `auto…` is selected, any id counts.

use kandev_acp_model::SelectOption;
use serde_json::Value;

/// The models in a prompt's reply. Claude also counts there the one that wrote a title.
pub(super) fn in_reply(reply: &Value) -> Vec<String> {
    let usage = reply["_meta"]["quota"]["model_usage"].as_array().into_iter().flatten();
    usage.filter_map(|entry| Some(entry["model"].as_str()?.to_owned())).collect()
}

/// The other model, by its name in the list if it has one.
pub(super) fn other(models: &SelectOption, served: &[String]) -> Option<String> {
    let selected = models.current_value.as_str();
    // Such a selection leaves the choice to the agent, so no model is wrong.
    let is_automatic = selected == "default" || selected.starts_with("auto");
    if is_automatic || served.iter().any(|id| listed_as(models, id) == Some(selected)) {
        return None;
    }
    served.first().map(|id| listed_as(models, id).unwrap_or(id).to_owned())
}

/// The listed value that stands for this id. An exact match comes first, then a value that holds the id or is a part
/// of it. Among equal matches, the selected value wins.
fn listed_as<'a>(models: &'a SelectOption, id: &str) -> Option<&'a str> {
    // A suffix such as `[1m]` names a variant.
    let stem = |name: &str| name.split('[').next().unwrap_or_default().to_lowercase();
    let values = || {
        [models.current_value.as_str()]
            .into_iter()
            .chain(models.choices.iter().map(|choice| choice.value.as_str()))
    };
    let id = stem(id);
    values()
        .find(|value| stem(value) == id)
        .or_else(|| values().find(|value| id.contains(&stem(value)) || stem(value).contains(&id)))
}
