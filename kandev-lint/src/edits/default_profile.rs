//! Writes a workflow's default profile, or takes it away.

use kandev_acp_model::Configuration;
use kandev_rules::{Descriptor, Document, EditError, Profile, Shape, Workflow};

use super::rule::chosen;
use crate::{ChangeError, Checker, Edited, EditedPlace};

impl Checker<'_> {
    /// Makes an agent with this model and these options the default profile of the workflow with this index, or of the
    /// document's only one.
    ///
    /// A default of the same agent keeps its mode, and whatever `values` doesn't name. Stored steps get the id of a
    /// [known profile](Self::with_profile) with those settings.
    pub fn set_default(
        &self,
        text: &str,
        workflow: Option<usize>,
        family: &str,
        values: &Configuration,
    ) -> Result<Edited, ChangeError> {
        let document: Document = text.parse()?;
        let shape = document.shape();
        let version = document.version();
        edit_workflow(document, text, workflow, |workflow| {
            if workflow.name().is_empty() {
                return Err(EditError::NoDefaultProfile.into());
            }
            let wanted =
                self.changed_profile(workflow.default_profile(), family, values, shape, version)?;
            let profile = match shape {
                Shape::Export => Profile::Descriptor(wanted),
                _ => self.stored_default(&wanted)?,
            };
            Ok(workflow.set_default_profile(Some(&profile))?)
        })
    }

    /// Takes away the default profile of the workflow with this index, or of the document's only one.
    pub fn remove_default(
        &self,
        text: &str,
        workflow: Option<usize>,
    ) -> Result<Edited, ChangeError> {
        edit_workflow(text.parse()?, text, workflow, |workflow| {
            if workflow.default_profile().is_some() {
                workflow.set_default_profile(None)?;
            }
            Ok(())
        })
    }

    /// The known profile that is to be the default.
    ///
    /// Most of a Kandev's profiles have a mode, but a workflow's first default has no old mode to keep. So if `wanted`
    /// has no mode and no profile matches exactly, a profile with any mode fits. Several such modes are an error, since
    /// a mode decides what the agent may do unasked.
    fn stored_default(&self, wanted: &Descriptor) -> Result<Profile, ChangeError> {
        let exact = self.stored_profile(wanted);
        if exact.is_ok() || !wanted.mode.is_empty() {
            return exact;
        }
        let mut modes = Vec::new();
        let mut fitting = None;
        for known in self.assumptions.profiles.values() {
            let mut in_mode = wanted.clone();
            in_mode.mode.clone_from(&known.settings.mode);
            if let Err(place) = modes.binary_search(&in_mode.mode)
                && let Ok(profile) = self.stored_profile(&in_mode)
            {
                modes.insert(place, in_mode.mode);
                fitting = Some(profile);
            }
        }
        if modes.len() > 1 {
            return Err(ChangeError::AmbiguousMode(modes));
        }
        fitting.ok_or(ChangeError::NoSuchProfile)
    }
}

/// Has `edit` change the one chosen workflow of a document that was read from `text`.
fn edit_workflow(
    mut document: Document,
    text: &str,
    index: Option<usize>,
    edit: impl FnOnce(&mut Workflow) -> Result<(), ChangeError>,
) -> Result<Edited, ChangeError> {
    let indices = chosen(&document, index)?;
    if indices.len() > 1 {
        let names = document.workflows().iter().map(|workflow| workflow.name().to_owned());
        return Err(ChangeError::AmbiguousWorkflow(names.collect()));
    }
    let workflow =
        document.workflow_mut(indices.start).ok_or(ChangeError::UnknownWorkflow(indices.start))?;
    let place = EditedPlace::new(workflow, None, true);
    edit(workflow)?;
    let document = document.rewrite(text)?;
    let changed = if document == text { Vec::new() } else { vec![place] };
    Ok(Edited { document, changed })
}
