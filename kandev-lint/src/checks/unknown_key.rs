//! `unknown-key`: a name that Kandev ignores, where the author meant one that it knows.

use kandev_acp_model::{Field, Quoted};
use kandev_rules::{Document, Reading, Stray, StrayKind};

use super::{Findings, Subject};
use crate::Finding;
use crate::finding::did_you_mean;
use crate::lint::UNKNOWN_KEY;

pub(crate) fn check_envelope(reading: &Reading<'_>, findings: &mut Findings<'_>) {
    for stray in reading.document().into_iter().flat_map(Document::strays) {
        findings.add(UNKNOWN_KEY, || finding(Some(reading), stray));
    }
}

pub(crate) fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    for &step in subject.steps {
        let is_option = |name: &str| {
            subject.checker.offered.values().any(|list| list.get(&Field::option(name)).is_some())
        };
        for stray in subject.workflow().strays(step) {
            // An unknown key in a rule is reported only if some agent has an option of that name.
            if stray.kind == StrayKind::InRule && !is_option(stray.name) {
                continue;
            }
            findings.add(UNKNOWN_KEY, || {
                finding(subject.reading, stray).within(Some(subject.workflow()), Some(step))
            });
        }
    }
}

fn finding(reading: Option<&Reading<'_>>, Stray { path, name, kind, .. }: Stray<'_>) -> Finding {
    let name = Quoted(name);
    let near_miss = |what: &str, meant: &str| {
        (format!("Kandev ignores the {what} {name}"), did_you_mean(meant))
    };
    let (message, help) = match kind {
        StrayKind::Key(meant) => near_miss("key", meant),
        StrayKind::Trigger(meant) => near_miss("trigger", meant),
        StrayKind::Action(meant) => near_miss("action", meant),
        StrayKind::InRule => {
            (format!("Kandev ignores {name} here"), "put it under `config_options`".to_owned())
        }
        StrayKind::Shallow(parent) => {
            (format!("Kandev ignores {name} here"), format!("put it under `{parent}`"))
        }
        _ => (
            format!("Kandev ignores {name} under this trigger"),
            "move it to `on_enter`".to_owned(),
        ),
    };
    let is_type = matches!(kind, StrayKind::Action(_) | StrayKind::MisplacedRules);
    let location = match reading {
        Some(reading) if is_type => reading.locate(&path),
        Some(reading) => reading.locate_key(&path),
        None => None,
    };
    let correction = match kind {
        StrayKind::Key(meant) | StrayKind::Trigger(meant) | StrayKind::Action(meant) => {
            Some(meant.to_owned())
        }
        _ => None,
    };
    Finding {
        location,
        path,
        correction,
        help: Some(help),
        ..Finding::new(UNKNOWN_KEY.code, UNKNOWN_KEY.severity, message)
    }
}
