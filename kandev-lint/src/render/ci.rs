//! Findings as GitHub's workflow commands.

use kandev_acp_model::Printable;
use kandev_rules::Severity;

use crate::Finding;

pub(super) fn full_message(finding: &Finding) -> String {
    let mut lines = vec![finding.message.as_str()];
    lines.extend(finding.notes.iter().map(String::as_str));
    if let Some(help) = &finding.help {
        lines.push(help);
    }
    if let Some(suggestion) = &finding.suggestion {
        lines.push(suggestion);
    }
    lines.join("\n")
}

pub(super) fn relative(file: &str) -> &str {
    file.strip_prefix("./").unwrap_or(file)
}

/// A finding as a line that GitHub Actions shows as an annotation on the file.
pub fn github(finding: &Finding, file: &str) -> String {
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let file = data(&Printable(relative(file)).to_string()).replace(':', "%3A").replace(',', "%2C");
    let place = match &finding.location {
        Some(location) => format!(",line={},col={}", location.line, location.column),
        None => String::new(),
    };
    format!("::{level} file={file}{place},title={}::{}", finding.code, data(&full_message(finding)))
}
