//! `kandev-workflow migrate`.

use std::slice;

use kandev_lint::{MigrateOptions, render};
use kandev_rules::Document;

use super::apply::apply;
use super::edit::{Edit, NewText, Reach, Source};
use crate::args::Migrate;
use crate::error::{Error, Exit};
use crate::output::Output;
use crate::select;

struct Migrating<'a> {
    arguments: &'a Migrate,
}

pub fn migrate(arguments: &Migrate, output: &mut Output) -> Result<Exit, Error> {
    let migrating = Migrating { arguments };
    apply(&migrating, slice::from_ref(&arguments.file), &arguments.editing, output)?;
    Ok(Exit::Success)
}

impl Edit for Migrating<'_> {
    fn reach(&self) -> Reach {
        Reach::AllWorkflowsAtOnce
    }

    fn names_its_workflows(&self) -> bool {
        true
    }

    fn workflow(&self) -> Option<&str> {
        self.arguments.workflow.as_deref()
    }

    fn find_names(
        &self,
        document: &Document,
        workflow: Option<&str>,
    ) -> Result<Option<usize>, Error> {
        select::workflow_with_steps(document, workflow, &self.arguments.keep_pin)
    }

    fn make(&self, source: &Source<'_>) -> Result<NewText, Error> {
        let mut options = MigrateOptions::default();
        options.workflow = source.workflow;
        options.keep_pins.clone_from(&self.arguments.keep_pin);
        options.accepted_modes.clone_from(&self.arguments.accept_mode);
        let migrated = source.checker.migrate_with(source.text, &options);
        let migrated = migrated.map_err(|why| source.declined(why))?;
        Ok(NewText::new(migrated.document, render::migrations(&migrated.workflows)))
    }
}
