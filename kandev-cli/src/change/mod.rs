//! The commands that change files, or a Kandev's boards: `fix`, `set`, `replace` and `migrate`.

mod batch;
mod default_profile;
mod file;
mod patch;
mod remarks;
#[cfg(feature = "server")]
mod server;

use std::cell::Cell;
use std::slice;

use kandev_acp_model::{Configuration, Field, Quoted};
use kandev_lint::{
    ChangeError, MigrateOptions, Remedy, Scope, StoredProfile, replace_model, set_rule,
};
use kandev_live::Kandev;
use kandev_rules::{Document, EditError, Operation, Settings, Workflow};

use crate::args::{Fix, Migrate, Replace, Set, With};
use crate::error::{Error, Exit, tell};
use crate::output::Output;
use crate::{input, select};
use batch::{Change, Edit, Reach, Source};
#[cfg(feature = "server")]
pub use server::undo;

struct Fixing<'a> {
    arguments: &'a Fix,
    has_left_any: Cell<bool>,
}

pub fn fix(arguments: &Fix, output: &mut Output) -> Result<Exit, Error> {
    let fixing = Fixing { arguments, has_left_any: Cell::new(false) };
    if batch::apply(&fixing, &arguments.paths, &arguments.editing, output)? {
        return Ok(Exit::Success);
    }
    if fixing.has_left_any.get() {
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
        let workflows = select::workflows(document, workflow)?;
        if let Some(name) = &self.arguments.step {
            select::step(workflows.iter().flat_map(Workflow::steps), name)?;
        }
        self.arguments
            .family
            .iter()
            .try_for_each(|name| select::family(name, document).map(drop))?;
        select::workflow_index(document, workflow)
    }

    fn make(&self, source: &Source<'_>) -> Result<Change, Error> {
        let mut scope = Scope::default();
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
        self.has_left_any.update(|has| has || !fixed.left.is_empty());
        let verb =
            if self.arguments.editing.diff || source.is_proposal { "would add" } else { "added" };
        let added = fixed.added.iter().map(|own| {
            let old =
                own.replaces.as_ref().map(|old| format!(", in place of {old}")).unwrap_or_default();
            format!("{verb} to {}: {}{old}", Quoted(&own.step), own.rule)
        });
        let left = fixed.left.iter().map(|own| {
            format!(
                "warning: {} gets no rule for {}: {}",
                Quoted(&own.step),
                Quoted(&own.family),
                own.reason
            )
        });
        let left = left.chain(fixed.unmended.iter().map(|own| {
            format!(
                "warning: the rule for {} in {} needs you: {}",
                Quoted(&own.family),
                Quoted(&own.step),
                own.reason
            )
        }));
        Ok(Change { remarks: added.chain(left).collect(), document: fixed.document })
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
    if !batch::apply(&setting, slice::from_ref(&arguments.file), &arguments.editing, output)? {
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
        let workflows = select::workflows(document, workflow)?;
        select::step(workflows.iter().flat_map(|own| own.steps()), self.step)?;
        select::new_family(self.family, document)?;
        select::workflow_index(document, workflow)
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
                .is_ok_and(|own| own.version().is_some_and(|version| version < 3));
            remarks.extend(hides_options.then(|| {
                "warning: this version doesn't show a pin's options, so the rule has only those that --option names".to_owned()
            }));
            remarks.push("note: the step now goes on in another session's conversation; `migrate` would say what that changes".to_owned());
        }
        Ok(Change { remarks, document })
    }
}

struct Replacing<'a> {
    arguments: &'a Replace,
}

pub fn replace(arguments: &Replace, output: &mut Output) -> Result<Exit, Error> {
    let replacing = Replacing { arguments };
    if !batch::apply(&replacing, &arguments.paths, &arguments.editing, output)? {
        let (family, model) = (Quoted(&arguments.family), Quoted(&arguments.model));
        tell(&format!(
            "nothing was changed: no rule or editable profile of {family} has the model {model}"
        ));
    }
    Ok(Exit::Success)
}

impl Edit for Replacing<'_> {
    fn reach(&self) -> Reach {
        Reach::WholeDocument
    }

    fn left_to_people(&self, kandev: &Kandev) -> Vec<String> {
        let Replace { family, model, with, .. } = self.arguments;
        let has_old = |own: &&StoredProfile| {
            own.settings.agent_name == input::family_id(family)
                && own.settings.model == model.trim()
        };
        let line = |own: &StoredProfile| {
            format!(
                "warning: profiles are shared and never written here; give {} the model {} in Kandev's settings",
                Quoted(&own.name),
                Quoted(with)
            )
        };
        kandev.profiles_in_use().filter(has_old).map(line).collect()
    }

    fn find_names(&self, document: &Document, _: Option<&str>) -> Result<Option<usize>, Error> {
        select::new_family(&self.arguments.family, document).map(|()| None)
    }

    fn make(&self, source: &Source<'_>) -> Result<Change, Error> {
        let Replace { family, model, with, .. } = self.arguments;
        let edited = replace_model(source.text, source.checker.catalogue(), family, model, with);
        let edited = edited.map_err(|why| source.declined(why))?;
        let mut remarks = remarks::effects(&source.checker, source.text, &edited.document);
        if edited.changed.iter().any(|place| place.is_profile) {
            remarks.push(format!(
                "note: an import keeps a pin, code reviewer or default only if Kandev has a profile with {}",
                Quoted(with)
            ));
        }
        Ok(Change { document: edited.document, remarks })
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
    fn workflow(&self) -> Option<&str> {
        self.arguments.workflow.as_deref()
    }

    fn find_names(
        &self,
        document: &Document,
        workflow: Option<&str>,
    ) -> Result<Option<usize>, Error> {
        let workflows = select::workflows(document, workflow)?;
        for name in &self.arguments.keep_pin {
            select::step(workflows.iter().flat_map(Workflow::steps), name)?;
        }
        select::workflow_index(document, workflow)
    }

    fn make(&self, source: &Source<'_>) -> Result<Change, Error> {
        let mut options = MigrateOptions::default();
        (options.workflow, options.keep_pins) = (source.workflow, self.arguments.keep_pin.clone());
        let migrated = source.checker.migrate_with(source.text, &options);
        let migrated = migrated.map_err(|why| source.declined(why))?;
        let remarks = migrated.workflows.iter().flat_map(remarks::migration).collect();
        Ok(Change { document: migrated.document, remarks })
    }
}
