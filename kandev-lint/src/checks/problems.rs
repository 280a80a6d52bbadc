//! What reading the document found.

use kandev_rules::{Problem, Reading, Severity};

use super::Findings;
use crate::{Finding, Lint};

pub(crate) fn check(reading: &Reading<'_>, findings: &mut Findings<'_>) {
    let (errors, warnings): (Vec<&Problem>, Vec<&Problem>) =
        reading.problems().iter().partition(|problem| problem.severity == Severity::Error);
    for problem in errors.into_iter().chain(warnings) {
        let workflow =
            reading.document().and_then(|document| document.workflows().get(problem.workflow?));

        findings.add(Lint { code: problem.code.as_str(), severity: problem.severity }, || {
            Finding {
                location: problem.location.clone(),
                path: problem.path.clone(),
                help: problem.help.clone(),
                correction: problem.correction.map(str::to_owned),
                is_rejection: problem.severity == Severity::Error,
                ..Finding::new(problem.code.as_str(), problem.severity, problem.message.clone())
                    .within(workflow, problem.step)
            }
        });
    }
}
