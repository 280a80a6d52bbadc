//! What reading the document found.

use std::cmp::Reverse;

use kandev_rules::{Problem, Reading};

use super::Findings;
use crate::{Finding, Lint};

pub(crate) fn check(reading: &Reading<'_>, findings: &mut Findings<'_>) {
    let mut problems: Vec<&Problem> = reading.problems().iter().collect();
    problems.sort_by_key(|problem| Reverse(problem.severity));
    for problem in problems {
        let workflow =
            reading.document().and_then(|document| document.workflows().get(problem.workflow?));
        let step = workflow.and_then(|workflow| workflow.steps().get(problem.step?));
        findings.add(Lint { code: problem.code.as_str(), severity: problem.severity }, || {
            Finding {
                location: problem.location.clone(),
                path: problem.path.clone(),
                help: problem.help.clone(),
                ..Finding::new(problem.code.as_str(), problem.severity, problem.message.clone())
                    .within(workflow, step)
            }
        });
    }
}
