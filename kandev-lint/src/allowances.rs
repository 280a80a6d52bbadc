//! What the policy and the comments of one document silence.

use std::collections::HashMap;

use kandev_acp_model::Quoted;
use kandev_rules::{Document, Location, Path, Workflow};

use crate::lint::UNUSED_ALLOW;
use crate::policy::inline::{self, Inline};
use crate::{Checker, Finding, Lint, PolicyUsage};

pub(crate) struct Allowances<'a> {
    checker: &'a Checker<'a>,
    text: &'a str,
    workflows: &'a [Workflow],
    comments: Vec<Comment<'a>>,
    /// The comments' indices, by step.
    by_step: HashMap<Path, Vec<usize>>,
    pub(crate) usage: PolicyUsage,
}

/// A finding code that a comment allows.
struct Comment<'a> {
    inline: Inline<'a>,
    /// Whether it has silenced a finding.
    is_used: bool,
}

impl<'a> Allowances<'a> {
    pub(crate) fn new(
        checker: &'a Checker<'a>,
        text: &'a str,
        document: Option<&'a Document>,
    ) -> Self {
        let comments = document.map(|document| inline::read(text, document)).unwrap_or_default();
        Self::of(checker, text, document.map_or(&[], Document::workflows), comments)
    }

    /// Only the policy's allowances, since a workflow without its text has no comments.
    pub(crate) fn of_workflow(checker: &'a Checker<'a>, workflow: &'a Workflow) -> Self {
        Self::of(checker, "", std::slice::from_ref(workflow), Vec::new())
    }

    fn of(
        checker: &'a Checker<'a>,
        text: &'a str,
        workflows: &'a [Workflow],
        comments: Vec<Inline<'a>>,
    ) -> Self {
        let mut by_step = HashMap::<Path, Vec<usize>>::new();
        for (index, comment) in comments.iter().enumerate() {
            if let Some(step) = &comment.step {
                by_step.entry(step.clone()).or_default().push(index);
            }
        }
        let comments =
            comments.into_iter().map(|inline| Comment { inline, is_used: false }).collect();
        Self { checker, text, workflows, comments, by_step, usage: PolicyUsage::default() }
    }

    /// Whether a kind of finding is allowed at a place. What allows it counts as used.
    pub(crate) fn cover(&mut self, lint: Lint, path: &Path, step: Option<usize>) -> bool {
        let has_allowances = !self.comments.is_empty() || !self.checker.policy.allow.is_empty();
        if !has_allowances || !Lint::ALL.contains(&lint) {
            return false;
        }
        let workflow = self.workflows.iter().find(|workflow| path.starts_with(&workflow.path()));
        let found_step = workflow.and_then(|workflow| workflow.steps().get(step?));
        let mut is_covered = false;
        for (index, entry) in self.checker.policy.allow.iter().enumerate() {
            if entry.code == lint && entry.reach().covers(&self.checker.file, workflow, found_step)
            {
                self.usage.allowances.insert(index);
                is_covered = true;
            }
        }
        if let Some(workflow) = workflow
            && let Some(step) = step
            && let Some(indices) = self.by_step.get(&workflow.step_path(step))
        {
            for &index in indices {
                let comment = &mut self.comments[index];
                if comment.inline.code == Some(lint.code) {
                    comment.is_used = true;
                    is_covered = true;
                }
            }
        }
        is_covered
    }

    /// A finding for each code in a comment that has silenced nothing, and could have.
    pub(crate) fn unused(&self) -> Vec<Finding> {
        const MOST: usize = 1_000;
        let unused = self.comments.iter().filter(|comment| !comment.is_used);
        unused.filter_map(|comment| self.unused_finding(&comment.inline)).take(MOST).collect()
    }

    /// `None` if the comment's code could not have been reported in this check.
    fn unused_finding(&self, comment: &Inline<'_>) -> Option<Finding> {
        let finding = |message: String, help: String| Finding {
            location: Some(Location::of(self.text, comment.span.clone())),
            path: comment.step.clone().unwrap_or_default(),
            help: Some(help),
            ..Finding::new(UNUSED_ALLOW.code, UNUSED_ALLOW.severity, message)
        };
        let Some(code) = comment.code else {
            let help = "write `# kandev-workflow: allow[CODE]`".to_owned();
            return Some(finding("this comment allows nothing".to_owned(), help));
        };
        match code.parse::<Lint>() {
            Err(error) => {
                Some(finding(format!("{} cannot be allowed", Quoted(code)), error.advice()))
            }
            Ok(_) if comment.step.is_none() => {
                let help = "put it on a step's line".to_owned();
                Some(finding("this allowance is in no step".to_owned(), help))
            }
            Ok(lint) if self.checker.may_report(lint) => {
                let help = "remove the allowance".to_owned();
                Some(finding(format!("this step has no `{code}` to allow"), help))
            }
            Ok(_) => None,
        }
    }
}
