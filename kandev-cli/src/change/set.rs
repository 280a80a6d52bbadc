//! `kandev-workflow set`, for a step.

use std::slice;

use kandev_acp_model::{Configuration, Quoted};
use kandev_lint::{ChangeError, set_rule};
use kandev_rules::{Document, EditError, Operation, Settings};

use super::apply::apply;
use super::edit::{Edit, NewText, Reach, Source};
use super::{default_profile, remarks};
use crate::args::Set;
use crate::error::{Error, Exit, tell};
use crate::output::Output;
use crate::select;

struct Setting<'a> {
    arguments: &'a Set,
    step: &'a str,
    family: &'a str,
    operation: Option<Operation>,
}

pub fn set(arguments: &Set, output: &mut Output) -> Result<Exit, Error> {
    let operation = operation(arguments)?;
    // Only `--default` lets either be left out, and it takes no step.
    let (Some(step), Some(family)) = (&arguments.step, &arguments.family) else {
        return default_profile::set(arguments, operation, output);
    };
    let setting = Setting { arguments, step, family, operation };
    let outcome = apply(&setting, slice::from_ref(&arguments.file), &arguments.editing, output)?;
    if !outcome.has_changed {
        let what = match arguments {
            Set { remove: true, .. } => "no such rule",
            Set { pin: true, .. } => "that pin already",
            _ => "that rule already",
        };
        tell(&format!("{} has {what}", Quoted(step)));
    }
    Ok(Exit::Success)
}

fn operation(arguments: &Set) -> Result<Option<Operation>, Error> {
    if arguments.keep {
        return Ok(Some(Operation::Keep));
    } else if arguments.restore {
        return Ok(Some(Operation::RestoreOriginal));
    } else if arguments.model.is_none() && arguments.option.is_empty() {
        return Ok(None);
    }
    let mut values = Configuration::new();
    values.model.clone_from(&arguments.model);
    for (id, value) in &arguments.option {
        if values.config_options.insert(id.trim().to_owned(), value.clone()).is_some() {
            return Err(Error::RepeatedOption(id.clone()));
        }
    }
    Ok(Some(Operation::Set(Settings::new(&values)?)))
}

impl Edit for Setting<'_> {
    fn workflow(&self) -> Option<&str> {
        self.arguments.workflow.as_deref()
    }

    fn reach(&self) -> Reach {
        Reach::OneWorkflow
    }

    fn find_names(
        &self,
        document: &Document,
        workflow: Option<&str>,
    ) -> Result<Option<usize>, Error> {
        let index = select::workflow_with_steps(document, workflow, &[self.step])?;
        select::new_family(self.family, document)?;
        Ok(index)
    }

    fn make(&self, source: &Source<'_>) -> Result<NewText, Error> {
        let Self { step, family, arguments: Set { pin, unpin, .. }, .. } = self;
        let Source { checker, text, workflow, .. } = source;
        let operation = self.operation.clone();
        let edited = if *pin {
            let values =
                operation.as_ref().and_then(Operation::values).cloned().unwrap_or_default();
            checker.set_pin(text, *workflow, step, family, &values)
        } else if *unpin {
            checker.unpin(text, *workflow, step, family, operation)
        } else {
            set_rule(text, checker.catalogue(), *workflow, step, family, operation)
        };
        let declined = |why| match why {
            ChangeError::Edit(EditError::Pinned(_)) => {
                source.declined(format!("{why}; --pin changes the pin, and --unpin replaces it"))
            }
            why => source.declined(why),
        };
        let document = edited.map_err(declined)?.document;
        let mut remarks = remarks::effects(checker, text, &document);
        if *unpin && document != *text {
            let hides_options = text
                .parse::<Document>()
                .is_ok_and(|original| original.version().is_some_and(|version| version < 3));
            if hides_options {
                remarks.push("warning: this version doesn't show a pin's options, so the rule has only those that --option names".to_owned());
            }
            remarks.push("note: the step now goes on in another session's conversation; `migrate` would say what that changes".to_owned());
        }
        Ok(NewText::new(document, remarks))
    }
}
