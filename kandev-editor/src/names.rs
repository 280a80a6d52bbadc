//! Agents, models and options by the names that the lists show.

use kandev_acp_model::{Capabilities, Configuration, Field, Quoted};
use kandev_lint::Finding;

use crate::Context;
use crate::context::Options;

fn name_of<'a>(list: Option<&'a Capabilities>, field: &Field, value: &str) -> Option<&'a str> {
    let choice = list?.get(field)?.choices.iter().find(|choice| choice.value == value)?;
    Some(&*choice.name).filter(|name| !name.is_empty())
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
        let value = |(field, value): (Field, &str)| {
            if field == Field::Model {
                return name_of(self.offered(family).ok(), &field, value)
                    .unwrap_or(value)
                    .to_owned();
            }
            let option = options.and_then(|list| list.get(&field));
            let name = name_of(options, &field, value).unwrap_or(value);
            // An effort speaks for itself, but "On" doesn't.
            if option.is_some_and(|option| option.category.as_deref() == Some("thought_level")) {
                return name.to_owned();
            }
            format!("{} {name}", option.map_or(field.name(), |option| &option.name))
        };
        let mode = mode.map(|mode| format!("mode {}", mode.rsplit('#').next().unwrap_or(mode)));
        let mut fields = Vec::from_iter(values.fields());
        // The effort is what a reader looks for after the model, and a short label is cut at its end.
        fields.sort_by_key(|(field, _)| *field != Field::Model && !field.name().contains("effort"));
        let parts =
            [self.label(family).to_owned()].into_iter().chain(fields.into_iter().map(value));
        Vec::from_iter(parts.chain(mode)).join(" · ")
    }

    /// A finding's message in those names. What a policy requires is a pattern for ids, and stays as it is.
    pub(crate) fn message_of(&self, finding: &Finding) -> String {
        let required = finding.required.as_deref().unwrap_or_default();
        match finding.message.strip_suffix(required) {
            Some(said) => self.reworded(said, finding.family.as_deref()) + required,
            None => finding.message.clone(),
        }
    }

    /// A text with those names in place of the ids of a family, its models and its options.
    pub(crate) fn reworded(&self, text: &str, family: Option<&str>) -> String {
        let Some(family) = family else { return text.to_owned() };
        let list = self.offered(family).ok();
        let quoted = |id: &str, name: &str| (Quoted(id).to_string(), Quoted(name).to_string());
        let models = list
            .and_then(Capabilities::model)
            .into_iter()
            .flat_map(|option| option.choices.iter())
            .map(|choice| quoted(&choice.value, &choice.name));
        let values = list.into_iter().flat_map(Capabilities::other_options).flat_map(|option| {
            option.choices.iter().map(|choice| {
                let (option, value) =
                    (quoted(&option.id, &option.name), quoted(&choice.value, &choice.name));
                (format!("{} = {}", option.0, value.0), format!("{} = {}", option.1, value.1))
            })
        });
        let names = values.chain(models).chain([quoted(family, self.label(family))]);
        names.fold(text.to_owned(), |text, (id, name)| text.replace(&id, &name))
    }
}
