//! `export-too-large` and `repeated-step-name`: a valid document that won't get into Kandev.

use std::collections::HashMap;

use kandev_rules::{Path, Reading, Shape};

use super::{Findings, Subject};
use crate::Finding;
use crate::lint::{EXPORT_TOO_LARGE, REPEATED_STEP_NAME};

const IMPORT_BYTES: usize = 1 << 20;

pub(crate) fn check_size(reading: &Reading<'_>, findings: &mut Findings<'_>) {
    let bytes = reading.text().len();
    if bytes > IMPORT_BYTES
        && reading.document().is_some_and(|document| document.shape() == Shape::Export)
    {
        let message = format!("the export has {bytes} bytes, and Kandev imports at most 1 MiB");
        findings.add(EXPORT_TOO_LARGE, || Finding {
            location: reading.locate(&Path::default()),
            help: Some(
                "put its workflows in files of their own, or shorten their prompts".to_owned(),
            ),
            ..Finding::new(EXPORT_TOO_LARGE.code, EXPORT_TOO_LARGE.severity, message)
        });
    }
}

pub(crate) fn check_step_names(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let mut first_of = HashMap::new();
    let name_path = |step: usize| subject.workflow().step_path(step).key("name");
    for &step in subject.steps.iter().filter(|_| subject.reading.is_some()) {
        let name = subject.step(step).name();
        let first = *first_of.entry(name).or_insert(step);
        if first != step && !name.is_empty() {
            findings.add(REPEATED_STEP_NAME, || {
                let message = format!(
                    "another step is named {}, so Kandev's Git sync skips this workflow",
                    subject.name(step)
                );
                Finding {
                    labels: Vec::from_iter(
                        subject.label(&name_path(first), "the other step".to_owned()),
                    ),
                    help: Some("give each step a name of its own".to_owned()),
                    cause: subject.cause(&(REPEATED_STEP_NAME, first)),
                    ..subject.finding(REPEATED_STEP_NAME, step, name_path(step), message)
                }
            });
        }
    }
}
