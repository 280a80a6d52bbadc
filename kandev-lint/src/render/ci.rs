//! Findings for CI systems: GitHub's workflow commands, and SARIF 2.1.0.

use kandev_acp_model::Printable;
use kandev_rules::{Location, Severity};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::Finding;

const IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

fn full_message(finding: &Finding) -> String {
    let lines = [&finding.message]
        .into_iter()
        .chain(&finding.notes)
        .chain(&finding.help)
        .chain(&finding.suggestion);
    lines.map(String::as_str).collect::<Vec<_>>().join("\n")
}

fn relative(file: &str) -> &str {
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

/// One entry for [`sarif_log`].
pub fn sarif_result(finding: &Finding, file: &str) -> Value {
    let uri = utf8_percent_encode(&relative(file).replace(std::path::MAIN_SEPARATOR, "/"), IN_PATH)
        .to_string();
    let place = |at: Option<&Location>| {
        let (line, column) = at.map_or((1, 1), |at| (at.line, at.column));
        json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line, "startColumn": column}})
    };
    // In a message, brackets make links and braces placeholders.
    let message = |text: &str| json!({"text": text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}")});
    let related = finding.labels.iter().enumerate();
    let related = related.map(|(id, label)| json!({"id": id, "physicalLocation": place(Some(&label.location)), "message": message(&label.message)}));
    json!({
        "ruleId": finding.code,
        "level": finding.severity,
        "message": message(&full_message(finding)),
        "locations": [{"physicalLocation": place(finding.location.as_ref())}],
        "relatedLocations": related.collect::<Value>(),
    })
}

/// A whole SARIF log of one run.
pub fn sarif_log(results: Vec<Value>) -> Value {
    let codes: std::collections::BTreeSet<&str> =
        results.iter().filter_map(|result| result["ruleId"].as_str()).collect();
    let rules: Value = codes.into_iter().map(|code| json!({"id": code})).collect();
    let driver =
        json!({"name": "kandev-workflow", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    let mut log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "columnKind": "unicodeCodePoints"}],
    });
    log["runs"][0]["results"] = results.into();
    log
}
