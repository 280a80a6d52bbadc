//! Agents, models and options by the names that the lists show.

use kandev_acp_model::{Capabilities, Configuration, Field, Quoted};
use kandev_lint::Finding;

use crate::Context;
use crate::context::Options;

/// What a list calls a field's value, or else the value itself.
fn name_of<'a>(list: Option<&'a Capabilities>, field: &Field, value: &'a str) -> &'a str {
    let option = list.and_then(|list| list.get(field));
    match option.and_then(|option| option.choices.iter().find(|choice| choice.value == value)) {
        Some(choice) if !choice.name.is_empty() => &choice.name,
        _ => value,
    }
}

/// Such as "High" or "Fast mode On".
fn describe_option(list: Option<&Capabilities>, field: &Field, value: &str) -> String {
    let name = name_of(list, field, value);
    match list.and_then(|list| list.get(field)) {
        // An effort speaks for itself, but "On" doesn't.
        Some(option) if option.category.as_deref() == Some("thought_level") => name.to_owned(),
        Some(option) => format!("{} {name}", option.name),
        None => format!("{} {name}", field.name()),
    }
}

impl Context {
    /// Such as "Codex · 6 Luna · High".
    pub(crate) fn describe(
        &self,
        family: &str,
        values: &Configuration,
        mode: Option<&str>,
    ) -> String {
        let options = match self.options(family, values.model.as_deref()) {
            Options::Known(list) => Some(list),
            Options::Pending | Options::Failed(_) => None,
        };
        let mut fields = Vec::from_iter(values.fields());
        // The effort is what a reader looks for after the model, and a short label is cut at its end.
        fields.sort_by_key(|(field, _)| *field != Field::Model && !field.name().contains("effort"));
        let mut parts = vec![self.label(family).to_owned()];
        for (field, value) in fields {
            if field == Field::Model {
                parts.push(name_of(self.offered(family).ok(), &field, value).to_owned());
            } else {
                parts.push(describe_option(options, &field, value));
            }
        }
        if let Some(mode) = mode {
            // If the mode's id is a URL, only the part after the `#` is shown.
            parts.push(format!("mode {}", mode.rsplit('#').next().unwrap_or(mode)));
        }
        parts.join(" · ")
    }

    /// A finding's message, [reworded](Self::reworded). What a policy requires is a pattern for ids, and stays as it is.
    pub(crate) fn message_of(&self, finding: &Finding) -> String {
        let required = finding.required.as_deref().unwrap_or_default();
        match finding.message.strip_suffix(required) {
            Some(said) => self.reworded(said, finding.family.as_deref()) + required,
            None => finding.message.clone(),
        }
    }

    /// A text with the names that people see in place of the ids of a family, its models and its options.
    pub(crate) fn reworded(&self, text: &str, family: Option<&str>) -> String {
        let Some(family) = family else { return text.to_owned() };
        let mut text = text.to_owned();
        if let Ok(list) = self.offered(family) {
            for option in list.other_options() {
                for choice in option.choices.iter() {
                    let ids = format!("{} = {}", Quoted(&option.id), Quoted(&choice.value));
                    let names = format!("{} = {}", Quoted(&option.name), Quoted(&choice.name));
                    text = text.replace(&ids, &names);
                }
            }
            if let Some(models) = list.model() {
                for model in models.choices.iter() {
                    text = replace_quoted(&text, &model.value, &model.name);
                }
            }
        }
        replace_quoted(&text, family, self.label(family))
    }
}

fn replace_quoted(text: &str, id: &str, name: &str) -> String {
    text.replace(&Quoted(id).to_string(), &Quoted(name).to_string())
}
