//! Makes a provider's error fit for a conversation.

use std::sync::LazyLock;

use kandev_acp_model::Printable;
use regex_lite::Regex;

const MOST_CHARACTERS: usize = 300;
/// Far more than can be shown, so that a secret cut in two here is out of sight.
const MOST_BYTES_READ: usize = 16 << 10;

/// Applied in order.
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

/// Removes secrets, file paths and control characters from an error's text, and cuts it to 300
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
    let mut text = text[..text.floor_char_boundary(MOST_BYTES_READ)].to_owned();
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
