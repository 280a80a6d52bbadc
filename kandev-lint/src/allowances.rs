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
    comments: Vec<(Inline<'a>, bool)>,
    /// The comments' indices, by step.
    by_step: HashMap<Path, Vec<usize>>,
    pub(crate) usage: PolicyUsage,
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

    /// Without the text, there are no comments.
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
        for (index, step) in comments
            .iter()
            .enumerate()
            .filter_map(|(index, comment)| Some((index, comment.step.clone()?)))
        {
            by_step.entry(step).or_default().push(index);
        }
        let comments = comments.into_iter().map(|comment| (comment, false)).collect();
        Self { checker, text, workflows, comments, by_step, usage: PolicyUsage::default() }
    }

    /// Whether a kind of finding is allowed at a place. What allows it counts as used.
    pub(crate) fn cover(&mut self, lint: Lint, path: &Path, step: Option<usize>) -> bool {
        if self.comments.is_empty() && self.checker.policy.allow.is_empty()
            || !Lint::ALL.contains(&lint)
        {
            return false;
        }
        let workflow = self.workflows.iter().find(|workflow| path.starts_with(&workflow.path()));
        let (mut is_covered, own_step) =
            (false, workflow.zip(step).and_then(|(workflow, step)| workflow.steps().get(step)));
        for (index, entry) in self.checker.policy.allow.iter().enumerate() {
            if entry.code == lint && entry.reach().covers(&self.checker.file, workflow, own_step) {
                self.usage.allowances.insert(index);
                is_covered = true;
            }
        }
        let step_path = workflow.zip(step).map(|(workflow, step)| workflow.step_path(step));
        for &index in step_path.and_then(|path| self.by_step.get(&path)).into_iter().flatten() {
            let (comment, is_used) = &mut self.comments[index];
            if comment.code == Some(lint.code) {
                (*is_used, is_covered) = (true, true);
            }
        }
        is_covered
    }

    /// A finding for each code in a comment that has silenced nothing, and could have.
    pub(crate) fn unused(&self) -> Vec<Finding> {
        const MOST: usize = 1_000;
        let complaint = |comment: &Inline<'_>| {
            Some(match (comment.code.map(|code| (code, code.parse::<Lint>())), &comment.step) {
                (None, _) => (
                    "this comment allows nothing".to_owned(),
                    "write `# kandev-workflow: allow[CODE]`".to_owned(),
                ),
                (Some((code, Err(error))), _) => {
                    (format!("{} cannot be allowed", Quoted(code)), error.advice())
                }
                (Some(_), None) => (
                    "this allowance is in no step".to_owned(),
                    "put it on a step's line".to_owned(),
                ),
                (Some((_, Ok(lint))), _) if !self.checker.may_report(lint) => return None,
                (Some((code, _)), _) => (
                    format!("this step has no `{code}` to allow"),
                    "remove the allowance".to_owned(),
                ),
            })
        };
        let idle = self.comments.iter().filter(|(_, is_used)| !is_used);
        let finding = |(comment, _): &(Inline<'_>, bool)| {
            let (message, help) = complaint(comment)?;
            Some(Finding {
                location: Some(Location::of(self.text, comment.span.clone())),
                path: comment.step.clone().unwrap_or_default(),
                help: Some(help),
                ..Finding::new(UNUSED_ALLOW.code, UNUSED_ALLOW.severity, message)
            })
        };
        idle.filter_map(finding).take(MOST).collect()
    }
}
