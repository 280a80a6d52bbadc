//! New values as text, in the manner of what is around them.

use std::fmt::{self, Display, Formatter};

use kandev_acp_model::Printable;

use crate::Rule;
use crate::syntax::{FALSE_WORDS, Kind, Node, TRUE_WORDS};

/// A value on one line, in YAML's flow style or as JSON.
pub(super) fn flow(node: &Node, is_json: bool) -> String {
    let join = |parts: Vec<String>| parts.join(", ");
    match node {
        Node::List(_, items) => {
            format!("[{}]", join(items.iter().map(|item| flow(item, is_json)).collect()))
        }
        Node::Map(_, entries) => {
            format!(
                "{{{}}}",
                join(
                    entries
                        .iter()
                        .map(|(key, value)| format!(
                            "{}: {}",
                            flow(key, is_json),
                            flow(value, is_json)
                        ))
                        .collect()
                )
            )
        }
        Node::Scalar(_, Kind::Null, _) => "null".to_owned(),
        Node::Scalar(_, Kind::Text, text) if is_json || !is_word(text) => quoted(text),
        Node::Scalar(_, _, text) => text.to_string(),
    }
}

/// A value as lines of block YAML, without their ends.
pub(super) fn block(node: &Node) -> Vec<String> {
    let mut lines = Vec::new();
    for item in node.items() {
        let marked = |(index, line): (usize, String)| {
            format!("{} {line}", if index == 0 { '-' } else { ' ' })
        };
        lines.extend(block(item).into_iter().enumerate().map(marked));
    }
    for (key, value) in node.entries() {
        if is_filled(value) {
            lines.push(format!("{}:", flow(key, false)));
            lines.extend(block(value).into_iter().map(|line| format!("  {line}")));
        } else {
            lines.push(format!("{}: {}", flow(key, false), flow(value, false)));
        }
    }
    if lines.is_empty() { vec![flow(node, false)] } else { lines }
}

pub(super) fn is_filled(node: &Node) -> bool {
    !node.items().is_empty() || !node.entries().is_empty()
}

/// Whether every YAML reader takes it for text without quotes.
fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
        && !["true", "false", "null"]
            .iter()
            .chain(&TRUE_WORDS)
            .chain(&FALSE_WORDS)
            .any(|word| word.eq_ignore_ascii_case(text))
}

/// A string that means the same in YAML and JSON, and is safe to print.
fn quoted(text: &str) -> String {
    let is_unsafe =
        |c: char| Printable::is_control(c) || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    let escape =
        |c: char| if is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    serde_json::Value::from(text).to_string().chars().map(escape).collect()
}

/// The rule on one line, safe to print and to paste: YAML, or with `{:#}` JSON.
impl Display for Rule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&flow(&self.written_over(&Node::new_map([])), f.alternate()))
    }
}
