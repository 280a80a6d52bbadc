//! `kandev-workflow replace`.

use kandev_acp_model::Quoted;
use kandev_lint::replace_model;
use kandev_rules::Document;

use super::apply::apply;
use super::edit::{Edit, NewText, Reach, Source};
use super::remarks;
use crate::args::Replace;
use crate::error::{Error, Exit, tell};
use crate::output::Output;
use crate::select;

struct Replacing<'a> {
    arguments: &'a Replace,
}

pub fn replace(arguments: &Replace, output: &mut Output) -> Result<Exit, Error> {
    let outcome = apply(&Replacing { arguments }, &arguments.paths, &arguments.editing, output)?;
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

    fn make(&self, source: &Source<'_>) -> Result<NewText, Error> {
        let Replace { family, model, with, .. } = self.arguments;
        let edited = replace_model(source.text, source.checker.catalogue(), family, model, with);
        let edited = edited.map_err(|why| source.declined(why))?;
        let (document, places_left) = match source.kandev {
            // A stored board names its profiles by id, so each pin must move to another profile.
            Some(kandev) => {
                let repinned = kandev.repinned(&edited.document, family, [model, with]);
                let repinned = repinned.map_err(|why| source.declined(why))?;
                (repinned.text, repinned.left)
            }
            None => (edited.document, Vec::new()),
        };
        let mut remarks = remarks::effects(&source.checker, source.text, &document);
        for place in &places_left {
            remarks.push(format!(
                "warning: {place}, which has {}; give it {} in Kandev's settings, or make a profile that differs only in that",
                Quoted(model),
                Quoted(with)
            ));
        }
        if edited.changed.iter().any(|place| place.is_profile) {
            remarks.push(format!(
                "note: an import keeps a pin, code reviewer or default only if Kandev has a profile with {}",
                Quoted(with)
            ));
        }
        Ok(NewText { document, remarks, is_whole: places_left.is_empty() })
    }
}
