//! What `check` says of the requirements that would hold no prompt of a run.

use std::io::{self, Write};
use std::path::Path;

use kandev_lint::{Finding, render};
use kandev_rules::{Reading, Severity, Workflow};

use crate::args::Run;
use crate::error::Error;
use crate::input;
use crate::output::style_of;
use crate::policies::Policies;

/// Prints each requirement that matches no step, and each step that the workflow must have and lacks. Gives the worst severity.
pub fn report_unmatched(
    arguments: &Run,
    policies: &mut Policies,
    (name, reading): (&str, &Reading<'_>),
    workflow: &Workflow,
) -> Result<Option<Severity>, Error> {
    let Some(policy) = policies.find(&arguments.file) else { return Ok(None) };
    let loaded = policies.of(&arguments.file)?;
    let mut lacking = loaded.checker(&arguments.file).check_noting(reading, &mut loaded.usage);
    // Only `in_every_workflow` is unmet by a whole workflow, and not by one of its steps.
    lacking.retain(|finding| {
        finding.code == "unmet-requirement"
            && finding.step_index.is_none()
            && finding.path.starts_with(&workflow.path())
    });
    print(&lacking, name, reading.text());

    let (policy_name, policy_text) = (loaded.name.display().to_string(), loaded.text.clone());
    let file = match &arguments.stdin_name {
        Some(named) if input::is_nameless(&arguments.file) => input::placed(named),
        _ => input::placed(&arguments.file),
    };
    let mut unused = policies.unused(&policy, |other: &Path| other == file);
    unused.retain(|finding| finding.code == "unused-requirement");
    print(&unused, &policy_name, &policy_text);
    Ok(lacking.iter().chain(&unused).map(|finding| finding.severity).max())
}

fn print(findings: &[Finding], file: &str, source: &str) {
    let style = style_of(&io::stderr());
    for finding in findings {
        let _ = writeln!(io::stderr(), "{}\n", render::text(finding, file, source, style));
    }
}
