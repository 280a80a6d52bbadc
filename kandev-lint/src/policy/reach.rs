//! Which files, workflows and steps an entry of the policy is for.

use kandev_rules::{Step, Workflow};

use super::Globs;
use crate::finding::listed;

/// The files, workflows and steps that an entry is for. An absent list stands for all of them.
pub(crate) struct Reach<'a> {
    pub(super) files: Option<&'a Globs>,
    pub(super) workflows: Option<&'a Globs>,
    pub(super) steps: Option<&'a Globs>,
}

impl Reach<'_> {
    pub(crate) fn covers(
        &self,
        file: &str,
        workflow: Option<&Workflow>,
        step: Option<&Step>,
    ) -> bool {
        self.covers_names(file, workflow.map(Workflow::name), step.map(Step::name))
    }

    pub(super) fn covers_names(
        &self,
        file: &str,
        workflow: Option<&str>,
        step: Option<&str>,
    ) -> bool {
        admits(self.workflows, workflow)
            && admits(self.steps, step)
            && self.files.is_none_or(|globs| globs.has_file(file))
    }

    /// Whether the entry is for this workflow, whatever its steps are named.
    pub(crate) fn covers_workflow(&self, file: &str, workflow: &Workflow) -> bool {
        Reach { steps: None, ..*self }.covers(file, Some(workflow), None)
    }

    /// Words such as " for steps `Review*` in workflows `Ship`". With `step_pattern`, only the pattern for steps
    /// that has this index is named.
    pub(crate) fn describe(&self, step_pattern: Option<usize>) -> String {
        let mut parts = Vec::new();
        if let Some(steps) = self.steps {
            let patterns = match step_pattern {
                Some(index) => listed(steps.patterns().nth(index)),
                None => listed(steps.patterns()),
            };
            parts.push(format!("steps {patterns}"));
        }
        if let Some(workflows) = self.workflows {
            parts.push(format!("workflows {}", listed(workflows.patterns())));
        }
        if let Some(files) = self.files {
            parts.push(format!("files {}", listed(files.patterns())));
        }
        if parts.is_empty() { String::new() } else { format!(" for {}", parts.join(" in ")) }
    }
}

/// A list of patterns admits only a name that is known, and that matches. No list admits everything.
fn admits(globs: Option<&Globs>, name: Option<&str>) -> bool {
    match (globs, name) {
        (None, _) => true,
        (Some(globs), Some(name)) => globs.has(name),
        (Some(_), None) => false,
    }
}
