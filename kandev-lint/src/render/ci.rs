//! Findings as GitHub's workflow commands.

use kandev_acp_model::Printable;
use kandev_rules::Severity;

use crate::Finding;

pub(super) fn full_message(finding: &Finding) -> String {
    let lines = [&finding.message]
        .into_iter()
        .chain(&finding.notes)
        .chain(&finding.help)
        .chain(&finding.suggestion);
    lines.map(String::as_str).collect::<Vec<_>>().join("\n")
}

pub(super) fn relative(file: &str) -> &str {
    file.strip_prefix("./").unwrap_or(file)
}

/// One line that GitHub Actions shows as an annotation on the file.
pub fn github(finding: &Finding, file: &str) -> String {
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let file = data(&Printable(relative(file)).to_string()).replace(':', "%3A").replace(',', "%2C");
    let place = finding.location.as_ref().map(|at| format!(",line={},col={}", at.line, at.column));
    format!(
        "::{level} file={file}{},title={}::{}",
        place.unwrap_or_default(),
        finding.code,
        data(&full_message(finding))
    )
}
