//! Completes agents, operations, models, modes, options and their values.

use gen_lsp_types::{CompletionItem, CompletionItemKind, TextEdit};
use kandev_acp_model::{Capabilities, Field, Printable, SelectOption};
use kandev_lint::Checker;
use kandev_rules::{Outline, Path};

use crate::text::{Text, double_quoted};

/// The closing quotes and brackets that a half-typed line may lack.
const ENDINGS: [&str; 9] = ["", "\"", "'", "}", "\"}", "}}", "}]}", "}}]}", "\"}}"];

/// A value that can be written at the cursor.
struct Candidate {
    value: String,
    /// What people call the value.
    name: String,
}

impl Candidate {
    fn new(value: &str, name: &str) -> Self {
        Self { value: value.to_owned(), name: name.to_owned() }
    }
}

/// The completions for the value at the byte offset `cursor`. Each replaces that value, inside its quotes.
pub(crate) fn items(
    checker: &Checker<'_>,
    text: &Text<'_>,
    cursor: usize,
) -> Option<Vec<CompletionItem>> {
    let source = text.source;
    let line_end = text.line_end(cursor);
    let outline = repaired_outline(source, cursor, line_end)?;
    let path = outline.path_at(cursor);
    // Only a scalar can be completed.
    outline.scalar(&path)?;
    let span = outline.span(&path)?;

    let first_typed = source.get(span.start..cursor)?.chars().next();
    let quote = first_typed.filter(|first| matches!(first, '"' | '\''));
    let start = if quote.is_some() { span.start + 1 } else { span.start };
    // The span counts the letter that the repair put in.
    let value_end = (span.end - 1).clamp(cursor, line_end);
    let after_cursor = source.get(cursor..value_end)?;
    let closing_quote = quote.and_then(|quote| after_cursor.find(quote));
    let end = cursor + closing_quote.unwrap_or(after_cursor.len());

    let range = text.range(start..end);
    let is_json = source.trim_start().starts_with(['{', '[']);
    let items = candidates(checker, &outline, &path)?.into_iter().map(|candidate| {
        let edit = TextEdit { range, new_text: written(&candidate.value, quote, is_json) };
        CompletionItem {
            label: Printable(&candidate.value).to_string(),
            detail: Some(Printable(&candidate.name).to_string()),
            kind: Some(CompletionItemKind::Value),
            text_edit: Some(edit.into()),
            ..Default::default()
        }
    });
    Some(items.collect())
}

/// Parses the text with the cursor's line closed. A letter is put in at the cursor, so that there is a value even
/// where nothing is typed yet.
fn repaired_outline(source: &str, cursor: usize, line_end: usize) -> Option<Outline> {
    let before_cursor = &source[..cursor];
    let rest_of_line = &source[cursor..line_end];
    let later_lines = &source[line_end..];
    ENDINGS.iter().find_map(|ending| {
        Outline::of(&[before_cursor, "x", rest_of_line, ending, later_lines].concat())
    })
}

/// The text to insert for a value. `quote` is the opening quote, if that is typed already.
fn written(value: &str, quote: Option<char>, is_json: bool) -> String {
    match quote {
        Some('"') => {
            let quoted = double_quoted(value);
            quoted[1..quoted.len() - 1].to_owned()
        }
        Some(_) => value.replace('\'', "''"),
        None if is_plain(value) && !is_json => value.to_owned(),
        None => double_quoted(value),
    }
}

/// Whether YAML 1.1 and 1.2 both read the value as text when it has no quotes.
fn is_plain(value: &str) -> bool {
    let keywords = ["true", "false", "null", "on", "off", "yes", "no", "y", "n"];
    value.starts_with(|first: char| first.is_ascii_alphabetic())
        && value
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "-_./".contains(character))
        && !keywords.iter().any(|keyword| keyword.eq_ignore_ascii_case(value))
}

fn candidates(checker: &Checker<'_>, outline: &Outline, path: &Path) -> Option<Vec<Candidate>> {
    let (parent, key) = path.split_key()?;
    // The owner is the rule or profile that the value belongs to.
    let (owner, is_option) = match parent.split_key() {
        Some((grandparent, "config_options")) => (grandparent, true),
        _ => (parent.clone(), false),
    };
    let is_profile = owner.split_key().is_some_and(|(_, key)| key == "agent_profile");
    let owner_value = |key: &str| outline.scalar(&owner.clone().key(key));
    let agent_list = || checker.capabilities(owner_value("agent_name")?);
    let model_list = || {
        let list = agent_list()?;
        Some(owner_value("model").and_then(|model| list.under(model)).unwrap_or(list))
    };
    let is_settable =
        |option: &&SelectOption| !option.is_mode() && (is_profile || !option.is_permission());

    if is_option {
        return model_list()?.get(&Field::option(key)).filter(is_settable).map(choices);
    }
    match key {
        "agent_name" => Some(families(checker, is_profile)),
        "operation" => {
            let operations = ["set", "keep", "restore_original"];
            Some(operations.map(|operation| Candidate::new(operation, "")).into())
        }
        "model" => agent_list().and_then(Capabilities::model).map(choices),
        "mode" if is_profile => {
            agent_list()?.options().iter().find(|option| option.is_mode()).map(choices)
        }
        "config_options" => {
            let options = model_list()?.other_options().filter(is_settable);
            Some(options.map(|option| Candidate::new(&option.id, &option.name)).collect())
        }
        _ => None,
    }
}

fn choices(option: &SelectOption) -> Vec<Candidate> {
    option.choices.iter().map(|choice| Candidate::new(&choice.value, &choice.name)).collect()
}

/// An import matches a profile by display name. A rule takes any name, so it gets the shortest.
fn families(checker: &Checker<'_>, is_profile: bool) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for family in checker.catalogue().families() {
        let lowercase = family.display_name.to_lowercase();
        let value = if is_profile {
            &family.display_name
        } else if is_plain(&lowercase) {
            &lowercase
        } else {
            &family.id
        };
        candidates.push(Candidate::new(value, &family.long_name));
    }
    candidates.extend(checker.custom_families().map(|name| Candidate::new(name, "A custom agent")));
    candidates
}
