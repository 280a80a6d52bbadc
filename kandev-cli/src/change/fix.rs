//! `kandev-workflow fix`.

use kandev_acp_model::Quoted;
use kandev_lint::{FixScope, Remedy};
use kandev_rules::Document;

use super::apply::apply;
use super::edit::{Edit, NewText, Source};
use crate::args::{Fix, With};
use crate::error::{Error, Exit, tell};
use crate::output::Output;
use crate::select;

struct Fixing<'a> {
    arguments: &'a Fix,
}

pub fn fix(arguments: &Fix, output: &mut Output) -> Result<Exit, Error> {
    let outcome = apply(&Fixing { arguments }, &arguments.paths, &arguments.editing, output)?;
    if outcome.has_changed {
        return Ok(Exit::Success);
    } else if !outcome.is_whole {
        return Ok(Exit::Findings);
    }
    tell(&match &arguments.step {
        Some(step) => format!(
            "`check` reports no changed settings that reach {} without a rule",
            Quoted(step)
        ),
        None => "there is nothing that `fix` can resolve".to_owned(),
    });
    Ok(Exit::Success)
}

impl Edit for Fixing<'_> {
    fn workflow(&self) -> Option<&str> {
        self.arguments.workflow.as_deref()
    }

    fn find_names(
        &self,
        document: &Document,
        workflow: Option<&str>,
    ) -> Result<Option<usize>, Error> {
        let index =
            select::workflow_with_steps(document, workflow, self.arguments.step.as_slice())?;
        if let Some(name) = &self.arguments.family {
            select::family(name, document)?;
        }
        Ok(index)
    }

    fn make(&self, source: &Source<'_>) -> Result<NewText, Error> {
        let mut scope = FixScope::default();
        scope.step.clone_from(&self.arguments.step);
        scope.family.clone_from(&self.arguments.family);
        if let Some(index) = source.workflow {
            let document = Document::read(source.text).into_document();
            scope.workflow = document.map(|document| document.workflows()[index].name().to_owned());
        }
        let remedy = match self.arguments.with {
            With::Keep => Remedy::Keep,
            With::Restore => Remedy::Restore,
        };
        let fixed = source.checker.fix(source.text, remedy, &scope);
        let fixed = fixed.map_err(|why| source.declined(why))?;
        let is_written_at_once = !self.arguments.editing.diff && source.kandev.is_none();
        let verb = if is_written_at_once { "added" } else { "would add" };
        let mut remarks = Vec::new();
        for addition in &fixed.added {
            let mut remark = format!("{verb} to {}: {}", Quoted(&addition.step), addition.rule);
            if let Some(old_rule) = &addition.replaces {
                remark += &format!(", in place of {old_rule}");
            }
            remarks.push(remark);
        }
        for left in &fixed.left {
            let (step, family) = (Quoted(&left.step), Quoted(&left.family));
            remarks.push(format!("warning: {step} gets no rule for {family}: {}", left.reason));
        }
        for unmended in &fixed.unmended {
            let (step, family) = (Quoted(&unmended.step), Quoted(&unmended.family));
            remarks.push(format!(
                "warning: the rule for {family} in {step} needs you: {}",
                unmended.reason
            ));
        }
        if source.checker.has_requirements_for(None) {
            let findings = source.checker.check(&Document::read(&fixed.document));
            if findings.iter().any(|finding| finding.code == "unmet-requirement") {
                remarks
                    .push("warning: a requirement is still unmet; `check` says where".to_owned());
            }
        }
        Ok(NewText { document: fixed.document, remarks, is_whole: fixed.left.is_empty() })
    }
}
