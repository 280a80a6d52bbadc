//! `export-too-large`, `later-version` and `repeated-step-name`: a valid document that won't get into Kandev.

use std::collections::HashMap;

use kandev_rules::{Document, Path, Reading, Shape};

use super::{Findings, Subject};
use crate::Finding;
use crate::lint::{EXPORT_TOO_LARGE, LATER_VERSION, REPEATED_STEP_NAME};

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

pub(crate) fn check_version(reading: &Reading<'_>, findings: &mut Findings<'_>) {
    if reading.document().and_then(Document::version) == Some(3) {
        let path = Path::default().key("version");
        let message =
            "version 3 needs a later Kandev: 0.95.1 imports only versions 1 and 2".to_owned();
        findings.add(LATER_VERSION, || Finding {
            location: reading.locate(&path),
            path,
            help: Some("for that release, write `version: 2` and leave out each profile's `config_options`".to_owned()),
            ..Finding::new(LATER_VERSION.code, LATER_VERSION.severity, message)
        });
    }
}

pub(crate) fn check_step_names(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    // Git sync reads whole documents, so this doesn't concern an editor's single steps.
    if subject.reading.is_none() {
        return;
    }
    let mut first_of = HashMap::new();
    let name_path = |step: usize| subject.workflow().step_path(step).key("name");
    for &step in subject.steps {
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
