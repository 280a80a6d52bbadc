//! Findings as SARIF 2.1.0, as GitHub's code scanning takes it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hasher;

use kandev_rules::{Location, Severity};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::ci::{full_message, relative};
use super::codes::describe;
use crate::{Finding, Lint};

const IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
/// GitHub takes no larger run.
const MOST_RESULTS: usize = 25_000;
/// How much of a line is marked where a list or a map is meant.
const MOST_MARKED: usize = 200;

/// The results of a SARIF run. If there are more than 25,000, the most severe are kept.
#[derive(Debug, Default)]
pub struct Sarif {
    /// The results by severity, each with its number in the order of adding.
    kept: BTreeMap<Severity, Vec<(usize, Value)>>,
    added: usize,
}

impl Sarif {
    /// Adds all of a file's findings. `file` is relative to the repository, and `source` is the
    /// [`Reading::text`](kandev_rules::Reading::text) that they were found in.
    pub fn add(&mut self, findings: &[Finding], file: &str, source: &str) {
        let mut occurrences = HashMap::new();
        for finding in findings {
            let identity = identity(finding, file);
            let occurrence =
                *occurrences.entry(identity).and_modify(|count| *count += 1).or_insert(1);
            self.added += 1;
            if self.added > MOST_RESULTS && !self.drop_less_severe(finding.severity) {
                continue;
            }
            let result = result(finding, file, source, &format!("{identity:016x}:{occurrence}"));
            self.kept.entry(finding.severity).or_default().push((self.added, result));
        }
    }

    /// Makes room by dropping the latest of the least severe results. False if none is less severe than this.
    fn drop_less_severe(&mut self, severity: Severity) -> bool {
        for (_, results) in self.kept.range_mut(..severity) {
            if results.pop().is_some() {
                return true;
            }
        }
        false
    }

    /// How many findings there is no room for.
    pub fn left_out(&self) -> usize {
        self.added.saturating_sub(MOST_RESULTS)
    }

    /// The whole log.
    pub fn finish(self) -> Value {
        let left_out = self.left_out();
        let mut results = Vec::from_iter(self.kept.into_values().flatten());
        results.sort_unstable_by_key(|(number, _)| *number);
        let mut log = sarif_log(results.into_iter().map(|(_, result)| result).collect());
        if left_out > 0 {
            let text = format!(
                "Only the {MOST_RESULTS} most severe findings are listed; {left_out} more are left out."
            );
            let notification = json!({"level": "warning", "message": {"text": text}});
            log["runs"][0]["invocations"] = json!([{"executionSuccessful": true, "toolExecutionNotifications": [notification]}]);
        }
        log
    }
}

/// A finding's fingerprint. It has no line or index in it, so that an alert outlives edits around it.
fn identity(finding: &Finding, file: &str) -> u64 {
    let names = [&finding.workflow, &finding.step, &finding.family]
        .map(|name| name.as_deref().unwrap_or_default());
    let key = finding.path.split_key().map_or("", |(_, key)| key);
    let mut hasher = fnv::FnvHasher::default();
    for part in [relative(file), finding.code, key].into_iter().chain(names) {
        hasher.write(part.as_bytes());
        hasher.write(&[0]);
    }
    hasher.finish()
}

fn region(location: Option<&Location>, source: &str) -> Value {
    let (line, column, span) = match location {
        Some(location) => (location.line, location.column, location.span.clone()),
        None => (1, 1, 0..0),
    };
    let rest = source.get(span.start..).unwrap_or_default();
    let first_line = || {
        rest[..rest.floor_char_boundary(MOST_MARKED)].split(['\n', '\r']).next().unwrap_or_default()
    };
    let marked =
        source.get(span).filter(|text| !text.is_empty()).unwrap_or_else(first_line).trim_end();
    let breaks = marked.matches('\n').count();
    let last_line = marked.rsplit('\n').next().unwrap_or_default();
    let last_line_column = if breaks == 0 { column } else { 1 };
    let end = last_line_column + last_line.chars().count();
    json!({"startLine": line, "startColumn": column, "endLine": line + breaks, "endColumn": end})
}

fn result(finding: &Finding, file: &str, source: &str, fingerprint: &str) -> Value {
    let uri = utf8_percent_encode(&relative(file).replace(std::path::MAIN_SEPARATOR, "/"), IN_PATH)
        .to_string();
    let place = |location: Option<&Location>| json!({"artifactLocation": {"uri": uri}, "region": region(location, source)});
    // In a message, brackets make links and braces placeholders.
    let message = |text: &str| {
        let text = text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
        json!({"text": text.replace('{', "{{").replace('}', "}}")})
    };
    let related = finding.labels.iter().enumerate().map(|(id, label)| {
        json!({"id": id, "physicalLocation": place(Some(&label.location)), "message": message(&label.message)})
    });
    json!({
        "ruleId": finding.code,
        "level": finding.severity,
        "message": message(&full_message(finding)),
        "locations": [{"physicalLocation": place(finding.location.as_ref())}],
        "relatedLocations": related.collect::<Value>(),
        // Code scanning reads no other kind.
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},
    })
}

/// A whole SARIF log of one run.
fn sarif_log(results: Vec<Value>) -> Value {
    let codes: BTreeSet<&str> =
        results.iter().filter_map(|result| result["ruleId"].as_str()).collect();
    let rule = |code: &str| {
        let (meaning, help) = describe(code);
        let level = code.parse::<Lint>().map_or(Severity::Error, |lint| lint.severity);
        json!({
            "id": code,
            "shortDescription": {"text": meaning},
            "fullDescription": {"text": format!("{meaning} {help}")},
            "help": {"text": help},
            "defaultConfiguration": {"level": level},
        })
    };
    let rules: Value = codes.into_iter().map(rule).collect();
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
