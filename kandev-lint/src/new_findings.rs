//! What an edit would bring.

use kandev_rules::{Document, Severity};

use crate::{Checker, Finding};

impl Checker<'_> {
    /// The findings of at least this severity that a document's new text has, and its old text doesn't. Ask before
    /// saving an edit: the command line declines one that brings an error.
    pub fn new_findings(&self, old_text: &str, new_text: &str, least: Severity) -> Vec<Finding> {
        let mut findings = self.check(&Document::read(new_text));
        findings.retain(|finding| finding.severity >= least);
        if findings.is_empty() {
            return findings;
        }
        Finding::only_new(findings, &self.check(&Document::read(old_text)))
    }
}
