//! `kandev-workflow set --default`.

use std::slice;

use kandev_acp_model::Configuration;
use kandev_rules::{Document, Operation, Shape};

use super::apply::apply;
use super::edit::{Edit, NewText, Reach, Source};
use super::remarks;
use crate::args::Set;
use crate::error::{Error, Exit, tell};
use crate::output::Output;
use crate::select;

struct SettingDefault<'a> {
    workflow: Option<&'a str>,
    /// The family and its settings; none to take the default away.
    profile: Option<(&'a str, &'a Configuration)>,
}

pub fn set(
    arguments: &Set,
    operation: Option<Operation>,
    output: &mut Output,
) -> Result<Exit, Error> {
    let values = operation.as_ref().and_then(Operation::values);
    let setting = SettingDefault {
        workflow: arguments.workflow.as_deref(),
        profile: arguments.family.as_deref().zip(values),
    };
    let outcome = apply(&setting, slice::from_ref(&arguments.file), &arguments.editing, output)?;
    if !outcome.has_changed {
        tell(match setting.profile {
            Some(_) => "the workflow has that default profile already",
            None => "the workflow has no default profile",
        });
    }
    Ok(Exit::Success)
}

impl Edit for SettingDefault<'_> {
    fn workflow(&self) -> Option<&str> {
        self.workflow
    }

    fn reach(&self) -> Reach {
        Reach::OneWorkflow
    }

    fn find_names(
        &self,
        document: &Document,
        workflow: Option<&str>,
    ) -> Result<Option<usize>, Error> {
        if let Some((family, _)) = self.profile {
            select::new_family(family, document)?;
        }
        select::workflow_index(document, workflow)
    }

    fn make(&self, source: &Source<'_>) -> Result<NewText, Error> {
        let Source { checker, text, workflow, .. } = source;
        let edited = match self.profile {
            Some((family, values)) => checker.set_default(text, *workflow, family, values),
            None => checker.remove_default(text, *workflow),
        };
        let document = edited.map_err(|why| source.declined(why))?.document;
        let mut remarks = remarks::effects(checker, text, &document);
        let is_export = text.parse::<Document>().is_ok_and(|read| read.shape() == Shape::Export);
        if is_export && self.profile.is_some() && document != *text {
            remarks.push(
                "note: an import keeps the default only if Kandev has a profile with that agent, model and mode".to_owned(),
            );
        }
        Ok(NewText::new(document, remarks))
    }
}
