//! Findings as LSP's diagnostics.

use std::cmp::Reverse;

use gen_lsp_types::{Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Location, Uri};
use kandev_lint::Finding;
use kandev_rules::Severity;

use crate::text::Text;

/// Editors slow down under more, and nobody reads them.
const MOST_SHOWN: usize = 500;

/// A diagnostic about the whole file, which marks its first line.
pub(crate) fn about_file(
    severity: Severity,
    code: &str,
    message: String,
    text: &Text<'_>,
) -> Diagnostic {
    let severity = match severity {
        Severity::Error => DiagnosticSeverity::Error,
        Severity::Warning => DiagnosticSeverity::Warning,
        Severity::Note => DiagnosticSeverity::Information,
    };
    Diagnostic {
        range: text.range_to_mark(0..0),
        severity: Some(severity),
        code: Some(code.to_owned().into()),
        source: Some("kandev-workflow".to_owned()),
        message: message.into(),
        ..Default::default()
    }
}

/// `related_uri` is the file's URI, if the editor can show a finding's other places.
pub(crate) fn of_finding(
    finding: &Finding,
    related_uri: Option<&Uri>,
    text: &Text<'_>,
) -> Diagnostic {
    let mut diagnostic = about_file(finding.severity, finding.code, message_of(finding), text);
    if let Some(location) = &finding.location {
        diagnostic.range = text.range_to_mark(location.span.clone());
    }
    if let Some(uri) = related_uri
        && !finding.labels.is_empty()
    {
        let places = finding.labels.iter().map(|label| DiagnosticRelatedInformation {
            location: Location {
                uri: uri.clone(),
                range: text.range_to_mark(label.location.span.clone()),
            },
            message: label.message.clone(),
        });
        diagnostic.related_information = Some(places.collect());
    }
    diagnostic
}

fn message_of(finding: &Finding) -> String {
    let mut lines = vec![finding.message.as_str()];
    lines.extend(finding.notes.iter().map(String::as_str));
    // Help that introduces text to paste is left out, since a quick fix writes that text.
    if let Some(help) = &finding.help
        && finding.suggestion.is_none()
    {
        lines.push(help);
    }
    lines.join("\n")
}

/// A diagnostic for each finding. If there are too many, the most severe are kept and a last one counts the rest.
pub(crate) fn most_severe(
    findings: &[Finding],
    related_uri: Option<&Uri>,
    text: &Text<'_>,
) -> Vec<Diagnostic> {
    if findings.len() <= MOST_SHOWN {
        return findings.iter().map(|finding| of_finding(finding, related_uri, text)).collect();
    }
    let mut by_severity = Vec::from_iter(findings);
    by_severity.sort_by_key(|finding| Reverse(finding.severity));
    let (shown, hidden) = by_severity.split_at(MOST_SHOWN);
    let mut diagnostics: Vec<_> =
        shown.iter().map(|finding| of_finding(finding, related_uri, text)).collect();
    let message =
        format!("{} more findings are not shown; `kandev-workflow check` lists them", hidden.len());
    diagnostics.push(about_file(hidden[0].severity, "too-many-findings", message, text));
    diagnostics
}
