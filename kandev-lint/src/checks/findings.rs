//! Gathers findings up to the limits.

use kandev_rules::{Path, Reading, Severity};

use crate::allowances::Allowances;
use crate::{Checker, Finding, Lint};

// Steps times families times workflows would otherwise make a small file yield gigabytes.
const MOST_FINDINGS: usize = 100_000;
const MOST_NAME_BYTES: usize = 64 << 20;

#[derive(Default)]
struct List {
    findings: Vec<Finding>,
    /// The size of the names, suggestions and notes in `findings`.
    name_bytes: usize,
}

pub(crate) struct Findings<'a> {
    checker: &'a Checker<'a>,
    pub(crate) allowances: Allowances<'a>,
    kept: List,
    /// The findings that are listed only if `kept` leaves room.
    lesser: List,
    worst_left_out: Option<Severity>,
}

impl<'a> Findings<'a> {
    pub(crate) fn new(checker: &'a Checker<'a>, allowances: Allowances<'a>) -> Self {
        Self {
            checker,
            allowances,
            kept: List::default(),
            lesser: List::default(),
            worst_left_out: None,
        }
    }

    pub(super) fn is_allowed(&self, lint: Lint) -> bool {
        self.checker.severity(lint).is_none()
    }

    /// How many more there is room for.
    pub(super) fn room(&self) -> usize {
        let name_bytes = self.kept.name_bytes;
        if name_bytes < MOST_NAME_BYTES { MOST_FINDINGS - self.kept.findings.len() } else { 0 }
    }

    /// What `check` adds is the first to be left out.
    pub(super) fn of_lesser_rank(&mut self, check: impl FnOnce(&mut Self)) {
        std::mem::swap(&mut self.kept, &mut self.lesser);
        check(self);
        std::mem::swap(&mut self.kept, &mut self.lesser);
    }

    /// `make` runs only if the lint is on and there is room.
    pub(crate) fn add(&mut self, lint: Lint, make: impl FnOnce() -> Finding) {
        let Some(severity) = self.checker.severity(lint) else { return };
        if self.room() == 0 {
            return self.leave_out(lint);
        }
        let finding = Finding { severity, ..make() };
        if self.allowances.cover(lint, &finding.path, finding.step_index) {
            return;
        }
        let names = [&finding.workflow, &finding.step, &finding.family, &finding.suggestion];
        let texts = names.into_iter().flatten().chain(&finding.sources).chain(&finding.notes);
        self.kept.name_bytes += texts.map(String::len).sum::<usize>();
        self.kept.findings.push(finding);
    }

    /// Notes that there was no room for a finding of this kind.
    pub(super) fn leave_out(&mut self, lint: Lint) {
        self.worst_left_out = self.worst_left_out.max(self.checker.severity(lint));
    }

    pub(crate) fn finish(self, reading: Option<&Reading<'_>>) -> Vec<Finding> {
        let room = self.room();
        let mut findings = self.kept.findings;
        let mut lesser = self.lesser.findings.into_iter();
        findings.extend(lesser.by_ref().take(room));
        findings.sort_by_key(|finding| {
            finding.location.as_ref().map_or(0, |location| location.span.start)
        });
        let worst_lesser_left_out = lesser.map(|finding| finding.severity).max();
        if let Some(severity) = self.worst_left_out.max(worst_lesser_left_out) {
            let message = format!("only the first {} findings are listed", findings.len());
            let location = reading.and_then(|reading| reading.locate(&Path::default()));
            findings
                .push(Finding { location, ..Finding::new("too-many-findings", severity, message) });
        }
        findings
    }
}
