//! The commands that change files, or a Kandev's boards: `fix`, `set`, `replace` and `migrate`.

mod batch;
mod default_profile;
mod file;
mod patch;
mod remarks;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod writing;

use std::slice;

use kandev_acp_model::{Configuration, Field, Quoted};
use kandev_lint::{ChangeError, FixScope, MigrateOptions, Remedy, replace_model, set_rule};
use kandev_live::Repinned;
use kandev_rules::{Document, EditError, Operation, Settings};

use crate::args::{Fix, Migrate, Replace, Set, With};
use crate::error::{Error, Exit, tell};
use crate::output::Output;
use crate::select;
use batch::{Change, Edit, Reach, Source};
#[cfg(feature = "server")]
pub use writing::undo;

struct Fixing<'a> {
    arguments: &'a Fix,
}

pub fn fix(arguments: &Fix, output: &mut Output) -> Result<Exit, Error> {
    let outcome =
        batch::apply(&Fixing { arguments }, &arguments.paths, &arguments.editing, output)?;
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

    fn make(&self, source: &Source<'_>) -> Result<Change, Error> {
        let mut scope = FixScope::default();
        (scope.step, scope.family) = (self.arguments.step.clone(), self.arguments.family.clone());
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
        let verb = if self.arguments.editing.diff || source.kandev.is_some() {
            "would add"
        } else {
            "added"
        };
        let added = fixed.added.iter().map(|addition| {
            let old = addition
                .replaces
                .as_ref()
                .map(|old| format!(", in place of {old}"))
                .unwrap_or_default();
            format!("{verb} to {}: {}{old}", Quoted(&addition.step), addition.rule)
        });
        let left = fixed.left.iter().map(|omission| {
            format!(
                "warning: {} gets no rule for {}: {}",
                Quoted(&omission.step),
                Quoted(&omission.family),
                omission.reason
            )
        });
        let left = left.chain(fixed.unmended.iter().map(|unmended_rule| {
            format!(
                "warning: the rule for {} in {} needs you: {}",
                Quoted(&unmended_rule.family),
                Quoted(&unmended_rule.step),
                unmended_rule.reason
            )
        }));
        let (remarks, is_whole) = (added.chain(left).collect(), fixed.left.is_empty());
        Ok(Change { document: fixed.document, remarks, is_whole })
    }
}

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
    if !batch::apply(&setting, slice::from_ref(&arguments.file), &arguments.editing, output)?
        .has_changed
    {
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
    arguments.model.iter().for_each(|model| values.set(Field::Model, model));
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

    fn make(&self, source: &Source<'_>) -> Result<Change, Error> {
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
            remarks.extend(hides_options.then(|| {
                "warning: this version doesn't show a pin's options, so the rule has only those that --option names".to_owned()
            }));
            remarks.push("note: the step now goes on in another session's conversation; `migrate` would say what that changes".to_owned());
        }
        Ok(Change::new(document, remarks))
    }
}

struct Replacing<'a> {
    arguments: &'a Replace,
}

pub fn replace(arguments: &Replace, output: &mut Output) -> Result<Exit, Error> {
    let outcome =
        batch::apply(&Replacing { arguments }, &arguments.paths, &arguments.editing, output)?;
    let (family, model) = (Quoted(&arguments.family), Quoted(&arguments.model));
    if !outcome.is_whole {
        tell(&format!("error: {model} may still be in use, as the warnings say"));
        return Ok(Exit::Findings);
    } else if !outcome.has_changed {
        tell(&format!("nothing was changed: no rule or profile of {family} has the model {model}"));
    }
    Ok(Exit::Success)
}

impl Edit for Replacing<'_> {
    fn reach(&self) -> Reach {
        Reach::AllWorkflowsAtOnce
    }

    fn retired_model(&self) -> Option<(&str, [&str; 2])> {
        Some((&self.arguments.family, [&self.arguments.model, &self.arguments.with]))
    }

    fn find_names(&self, document: &Document, _: Option<&str>) -> Result<Option<usize>, Error> {
        select::new_family(&self.arguments.family, document).map(|()| None)
    }

    fn make(&self, source: &Source<'_>) -> Result<Change, Error> {
        let Replace { family, model, with, .. } = self.arguments;
        let edited = replace_model(source.text, source.checker.catalogue(), family, model, with);
        let edited = edited.map_err(|why| source.declined(why))?;
        let (mut document, mut left) = (edited.document, Vec::new());
        if let Some(kandev) = source.kandev {
            let repinned = kandev.repinned(&document, family, [model, with]);
            Repinned { text: document, left, .. } = repinned.map_err(|why| source.declined(why))?;
        }
        let mut remarks = remarks::effects(&source.checker, source.text, &document);
        remarks.extend(left.iter().map(|place| {
            format!(
                "warning: {place}, which has {}; give it {} in Kandev's settings, or make a profile that differs only in that",
                Quoted(model),
                Quoted(with)
            )
        }));
        if edited.changed.iter().any(|place| place.is_profile) {
            remarks.push(format!(
                "note: an import keeps a pin, code reviewer or default only if Kandev has a profile with {}",
                Quoted(with)
            ));
        }
        Ok(Change { document, remarks, is_whole: left.is_empty() })
    }
}

struct Migrating<'a> {
    arguments: &'a Migrate,
}

pub fn migrate(arguments: &Migrate, output: &mut Output) -> Result<Exit, Error> {
    let migrating = Migrating { arguments };
    batch::apply(&migrating, slice::from_ref(&arguments.file), &arguments.editing, output)?;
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

    fn make(&self, source: &Source<'_>) -> Result<Change, Error> {
        let mut options = MigrateOptions::default();
        (options.workflow, options.keep_pins) = (source.workflow, self.arguments.keep_pin.clone());
        options.accepted_modes.clone_from(&self.arguments.accept_mode);
        let migrated = source.checker.migrate_with(source.text, &options);
        let migrated = migrated.map_err(|why| source.declined(why))?;
        Ok(Change::new(migrated.document, remarks::migrations(&migrated.workflows)))
    }
}
