//! Findings as LSP's diagnostics.

use std::cmp::Reverse;

use kandev_lint::{Finding, Label};
use kandev_rules::Severity;
use serde::Serialize;

use crate::text::{Extent, Text};

/// Editors slow down under more, and nobody reads them.
const MOST: usize = 500;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Diagnostic<'a> {
    pub(crate) range: Extent,
    severity: u8,
    code: &'a str,
    source: &'static str,
    message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    related_information: Vec<Related<'a>>,
}

#[derive(Serialize)]
struct Related<'a> {
    location: Place<'a>,
    message: &'a str,
}

#[derive(Serialize)]
struct Place<'a> {
    uri: &'a str,
    range: Extent,
}

impl<'a> Diagnostic<'a> {
    /// About the whole file.
    pub(crate) fn general(
        severity: Severity,
        code: &'a str,
        message: String,
        text: &Text<'_>,
    ) -> Self {
        let severity = match severity {
            Severity::Error => 1,
            Severity::Warning => 2,
            Severity::Note => 3,
        };
        Self {
            range: text.marking(0..0),
            severity,
            code,
            source: "kandev-workflow",
            message,
            related_information: Vec::new(),
        }
    }

    /// Without `uri`, it names no other places.
    pub(crate) fn of(finding: &'a Finding, uri: Option<&'a str>, text: &Text<'_>) -> Self {
        // A quick fix stands in for text to paste.
        let help = finding.help.iter().filter(|_| finding.suggestion.is_none());
        let lines = [&finding.message].into_iter().chain(&finding.notes).chain(help);
        let related = |(label, uri): (&'a Label, _)| Related {
            location: Place { uri, range: text.marking(label.location.span.clone()) },
            message: &label.message,
        };
        let message = Vec::from_iter(lines.map(String::as_str)).join("\n");
        let mut diagnostic = Self::general(finding.severity, finding.code, message, text);
        diagnostic.range =
            finding.location.as_ref().map_or(diagnostic.range, |at| text.marking(at.span.clone()));
        diagnostic.related_information =
            finding.labels.iter().zip(uri.into_iter().cycle()).map(related).collect();
        diagnostic
    }
}

pub(crate) fn most_severe<'a>(
    findings: &'a [Finding],
    uri: Option<&'a str>,
    text: &Text<'_>,
) -> Vec<Diagnostic<'a>> {
    let mut shown = Vec::from_iter(findings);
    let rest = (shown.len() > MOST).then(|| {
        shown.sort_by_key(|finding| Reverse(finding.severity));
        let message = format!(
            "{} more findings are not shown; `kandev-workflow check` lists them",
            shown.len() - MOST
        );
        Diagnostic::general(shown[MOST].severity, "too-many-findings", message, text)
    });
    shown
        .into_iter()
        .take(MOST)
        .map(|finding| Diagnostic::of(finding, uri, text))
        .chain(rest)
        .collect()
}
