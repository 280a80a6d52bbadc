//! New values as text, in the manner of what is around them.

use std::fmt::{self, Display, Formatter};

use kandev_acp_model::Printable;

use crate::Rule;
use crate::syntax::{FALSE_WORDS, Kind, Node, TRUE_WORDS};

/// A value on one line, in YAML's flow style or as JSON.
pub(super) fn flow(node: &Node, is_json: bool) -> String {
    match node {
        Node::List(_, items) => {
            let items: Vec<String> = items.iter().map(|item| flow(item, is_json)).collect();
            format!("[{}]", items.join(", "))
        }
        Node::Map(_, entries) => {
            let entries: Vec<String> =
                entries.iter().map(|(key, value)| flow_entry(key, value, is_json)).collect();
            format!("{{{}}}", entries.join(", "))
        }
        Node::Scalar(_, Kind::Null, _) => "null".to_owned(),
        Node::Scalar(_, Kind::Text, text) if is_json || !is_word(text) => quoted(text),
        Node::Scalar(_, _, text) => text.to_string(),
    }
}

/// A map's entry on one line.
pub(super) fn flow_entry(key: &Node, value: &Node, is_json: bool) -> String {
    format!("{}: {}", flow(key, is_json), flow(value, is_json))
}

/// A value as lines of block YAML, without line breaks.
pub(super) fn block(node: &Node) -> Vec<String> {
    let mut lines = Vec::new();
    for item in node.items() {
        for (index, line) in block(item).into_iter().enumerate() {
            let marker = if index == 0 { '-' } else { ' ' };
            lines.push(format!("{marker} {line}"));
        }
    }
    for (key, value) in node.entries() {
        if is_filled(value) {
            lines.push(format!("{}:", flow(key, false)));
            lines.extend(block(value).into_iter().map(|line| format!("  {line}")));
        } else {
            lines.push(flow_entry(key, value, false));
        }
    }
    if lines.is_empty() { vec![flow(node, false)] } else { lines }
}

/// Whether the node is a list or map with something in it.
pub(super) fn is_filled(node: &Node) -> bool {
    !node.items().is_empty() || !node.entries().is_empty()
}

/// Whether `text` needs no quotes for every YAML reader to take it as text.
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
