//! Completes agents, operations, models, modes, options and their values.

use kandev_acp_model::{Capabilities, Field, Printable, SelectOption};
use kandev_lint::Checker;
use kandev_rules::{Outline, Path};
use serde_json::{Value, json};

use crate::text::Text;

/// What a half-typed line may lack.
const ENDINGS: [&str; 9] = ["", "\"", "'", "}", "\"}", "}}", "}]}", "}}]}", "\"}}"];

/// A value, and what people call it.
type Item = (String, String);

pub(crate) fn at(checker: &Checker<'_>, text: &Text<'_>, cursor: usize) -> Option<Value> {
    let (source, line_end) = (text.source, text.line_end(cursor));
    // With a letter at the cursor, there is a value even where nothing is typed yet.
    let repaired = |ending: &&str| {
        Outline::of(
            &[&source[..cursor], "x", &source[cursor..line_end], ending, &source[line_end..]]
                .concat(),
        )
    };
    let outline = ENDINGS.iter().find_map(repaired)?;
    let path = outline.path_at(cursor);
    let span = outline.scalar(&path).and(outline.span(&path))?;
    let quote =
        source.get(span.start..cursor)?.chars().next().filter(|first| matches!(first, '"' | '\''));
    let start = span.start + usize::from(quote.is_some());
    let rest = source.get(cursor..(span.end - 1).clamp(cursor, line_end))?;
    let end = cursor + rest.find(|character| Some(character) == quote).unwrap_or(rest.len());
    let item = |(value, name): Item| {
        let quoted = json!(value).to_string();
        let written = match quote {
            Some('"') => quoted[1..quoted.len() - 1].to_owned(),
            Some(_) => value.replace('\'', "''"),
            None if is_plain(&value) && !source.trim_start().starts_with(['{', '[']) => {
                value.clone()
            }
            None => quoted,
        };
        let edit = json!({"range": text.extent(start..end), "newText": written});
        json!({"label": Printable(&value).to_string(), "detail": Printable(&name).to_string(), "kind": 12, "textEdit": edit})
    };
    Some(items(checker, &outline, &path)?.into_iter().map(item).collect())
}

/// Whether YAML, of either version, reads it as this text without quotes.
fn is_plain(value: &str) -> bool {
    let words = ["true", "false", "null", "on", "off", "yes", "no", "y", "n"];
    value.starts_with(|first: char| first.is_ascii_alphabetic())
        && value
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "-_./".contains(character))
        && !words.iter().any(|word| word.eq_ignore_ascii_case(value))
}

fn items(checker: &Checker<'_>, outline: &Outline, path: &Path) -> Option<Vec<Item>> {
    let (parent, key) = path.split_key()?;
    let in_options =
        parent.split_key().filter(|(_, key)| *key == "config_options").map(|(owner, _)| owner);
    let owner = in_options.as_ref().unwrap_or(&parent);
    let is_profile = owner.split_key().is_some_and(|(_, key)| key == "agent_profile");
    let sibling = |key: &str| outline.scalar(&owner.clone().key(key));
    let offered = || checker.capabilities(sibling("agent_name")?);
    let options = || {
        offered().map(|list| sibling("model").and_then(|model| list.under(model)).unwrap_or(list))
    };
    let values = |option: &SelectOption| {
        option.choices.iter().map(|choice| (choice.value.clone(), choice.name.clone())).collect()
    };
    let is_settable =
        |option: &&SelectOption| !option.is_mode() && (is_profile || !option.is_permission());
    match key {
        _ if in_options.is_some() => {
            options()?.get(&Field::option(key)).filter(is_settable).map(values)
        }
        "agent_name" => Some(families(checker, is_profile)),
        "operation" => Some(
            ["set", "keep", "restore_original"]
                .map(|operation| (operation.to_owned(), String::new()))
                .into(),
        ),
        "model" => offered().and_then(Capabilities::model).map(values),
        "mode" if is_profile => {
            offered()?.options().iter().find(|option| option.is_mode()).map(values)
        }
        "config_options" => Some(
            options()?
                .other_options()
                .filter(is_settable)
                .map(|option| (option.id.clone(), option.name.clone()))
                .collect(),
        ),
        _ => None,
    }
}

/// An import matches a profile by display name. A rule takes any name, so it gets the shortest.
fn families(checker: &Checker<'_>, is_profile: bool) -> Vec<Item> {
    let known = checker.catalogue().families().iter().map(|family| {
        let name = match family.display_name.to_lowercase() {
            _ if is_profile => family.display_name.clone(),
            short if is_plain(&short) => short,
            _ => family.id.clone(),
        };
        (name, family.long_name.clone())
    });
    known
        .chain(checker.custom_families().map(|name| (name.to_owned(), "A custom agent".to_owned())))
        .collect()
}
