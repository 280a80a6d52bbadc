//! Makes a provider's error fit for a conversation.

use std::sync::LazyLock;

use kandev_acp_model::Printable;
use regex_lite::Regex;
use serde_json::Value;

const MOST_CHARACTERS: usize = 300;
/// Far more than can be shown, so that a secret cut in two here is out of sight.
const MOST_BYTES_READ: usize = 16 << 10;

/// Patterns and their replacements, applied in order.
const REDACTIONS: [(&str, &str); 9] = [
    (r"-----BEGIN [A-Z ]*KEY-----.*?(-----END [A-Z ]*KEY-----|$)", "[secret]"),
    (r"(?i)\b([a-z][a-z0-9+.-]*://)[^\s/]*@", "${1}[secret]@"),
    (r"(?i)\b(bearer|basic) +[\w.~+/=-]{6,}", "${1} [secret]"),
    (
        r#"(?i)((?:key|token|secret|passw(?:or)?d|pwd|credentials?|authorization|cookie|signature)\\?["']? *[:=] *)(?:\\?"(?:[^"\\]|\\[^"])*\\?"?|'[^']*'?|[^\s,;&]+)"#,
        "${1}[secret]",
    ),
    (
        r"\b(?:(?:sk|pk|rk|xai|gsk|glpat|gh[pousr]|github_pat|xox[a-z]|hf|npm)[-_]|AKIA|ASIA|AIza|eyJ)[\w.*-]{8,}",
        "[secret]",
    ),
    (r#"(["'`])(?:~?/|[A-Za-z]:[\\/]|\\\\)[^"'`]+["'`]"#, "${1}[path]${1}"),
    (
        r#"(?:file://|\b[A-Za-z]:[\\/]|\\\\)[^\s"'`,;)]*(?: [^\s"'`,;)\\]*\\[^\s"'`,;)]*)*"#,
        "[path]",
    ),
    (r#"(^|[\s"'`=(\[{,<]|\w:)(?:~\w*|\.\.?)?/[^\s"'`,;)/][^\s"'`,;)]*"#, "${1}[path]"),
    (r"[A-Za-z0-9+_]{32,}=*", "[secret]"),
];

/// Agents pass on their providers' errors as JSON, often inside more JSON. Only the messages are for people.
fn unwrapped(text: &str) -> String {
    with_messages_for_json(text).unwrap_or_else(|| text.to_owned())
}

/// The text with the JSON object at its first `{` replaced by that object's messages; `None` if there are none.
fn with_messages_for_json(text: &str) -> Option<String> {
    let start = text.find('{')?;
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
    let mut messages = messages_in(&values.next()?.ok()?);
    if messages.is_empty() {
        return None;
    }
    messages.dedup();
    let before = &text[..start];
    let after = &text[start + values.byte_offset()..];
    Some(format!("{before}{}{after}", messages.join(": ")))
}

fn messages_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![unwrapped(text)],
        Value::Object(map) => {
            let parts = ["message", "error", "data", "detail", "details"].map(|key| map.get(key));
            parts.into_iter().flatten().flat_map(messages_in).collect()
        }
        _ => Vec::new(),
    }
}

/// Takes the messages out of any JSON in an error's text, removes secrets, file paths and control characters, and cuts it to 300
/// characters. It goes by patterns, so a short secret with no label can pass.
pub fn sanitize(text: &str) -> String {
    static PATTERNS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let escapes = (r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*)", "");
        #[expect(
            clippy::expect_used,
            reason = "the patterns are constant, and any test compiles them all"
        )]
        let compile =
            |(pattern, replacement)| (Regex::new(pattern).expect("a valid pattern"), replacement);
        [escapes].into_iter().chain(REDACTIONS).map(compile).collect()
    });
    let mut text = unwrapped(&text[..text.floor_char_boundary(MOST_BYTES_READ)]);
    for (index, (pattern, replacement)) in PATTERNS.iter().enumerate() {
        text = pattern.replace_all(&text, *replacement).into_owned();
        // Escape sequences go whole first; what remains of control characters then separates words.
        if index == 0 {
            let words = text.split(|c: char| c.is_whitespace() || Printable::is_control(c));
            text = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        }
    }
    if text.chars().count() > MOST_CHARACTERS {
        text = text.chars().take(MOST_CHARACTERS - 1).chain(['…']).collect();
    }
    text
}
