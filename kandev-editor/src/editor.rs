//! The document under edit, with what isn't saved in it.

use kandev_pathflow::Analysis;
use kandev_rules::{Document, Step, Workflow};
use serde::Serialize;

use crate::draft::{Draft, Drafts, History, Version, position_preferring, rules, successor};
use crate::{Context, Refusal};

/// The three ways, which exclude each other, that a step can treat the agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Behaviour {
    /// The step goes on with whichever agent is active.
    Current,
    /// The step switches to a pinned profile.
    Profile,
    /// The step overrides the original session's options. Only then are the rules shown.
    Override,
}

/// A document under edit. One of its workflows is shown, and steps are named by their index in that.
#[derive(Debug, Clone)]
pub struct Editor {
    pub(crate) document: Document,
    /// The text that the host has opened, and its document before any edit.
    pub(crate) source: Option<(String, Document)>,
    pub(crate) workflow: usize,
    pub(crate) context: Context,
    pub(crate) drafts: Drafts,
    pub(crate) history: History,
}

impl Editor {
    /// An editor for the workflow with this index. The document may have errors.
    pub fn new(document: Document, workflow: usize, context: Context) -> Result<Self, Refusal> {
        document.workflows().get(workflow).ok_or(Refusal::UnknownWorkflow(workflow))?;
        Ok(Self {
            document,
            source: None,
            workflow,
            context,
            drafts: Drafts::new(),
            history: History::default(),
        })
    }

    /// Names the text that the document was read from, so that its comments can allow findings. Call it after opening or loading.
    #[doc(hidden)]
    pub fn set_source(&mut self, text: &str) {
        self.source = Some((text.to_owned(), self.document.clone()));
    }

    /// The document, with every edit so far.
    pub fn document(&self) -> &Document {
        &self.document
    }

    /// The workflow under edit.
    pub fn workflow(&self) -> &Workflow {
        &self.document.workflows()[self.workflow]
    }

    /// The index in the document of the workflow under edit.
    #[doc(hidden)]
    pub fn workflow_index(&self) -> usize {
        self.workflow
    }

    /// Goes on in another of the document's workflows, with the history and all that is set aside.
    pub fn show_workflow(&mut self, workflow: usize) -> Result<(), Refusal> {
        self.document.workflows().get(workflow).ok_or(Refusal::UnknownWorkflow(workflow))?;
        self.workflow = workflow;
        Ok(())
    }

    /// The workflow's step with this index, ready to save.
    pub fn step(&self, index: usize) -> Result<&Step, Refusal> {
        self.workflow().steps().get(index).ok_or(Refusal::UnknownStep(index))
    }

    /// The flow of settings through the workflow under edit.
    #[doc(hidden)]
    pub fn analysis(&self) -> Analysis<'_> {
        Analysis::new(self.workflow(), &self.context.catalogue).among(self.document.workflows())
    }

    /// Everything but the workflow.
    #[doc(hidden)]
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Replaces the profiles, offers or read-only flag, and keeps the edits.
    pub fn set_context(&mut self, context: Context) {
        self.context = context;
        self.settle();
    }

    /// Goes on in a document that the host has changed. Steps keep their rules set aside, also if they have
    /// moved or been renamed, unless the host has changed their pin or their rules. Nothing can be undone.
    pub fn load(&mut self, document: Document, workflow: usize) -> Result<(), Refusal> {
        document.workflows().get(workflow).ok_or(Refusal::UnknownWorkflow(workflow))?;
        let is_unchanged =
            |old: &Step, new: &Step| old.profile() == new.profile() && rules(old) == rules(new);
        self.drafts = self.drafts_in(&document, is_unchanged);
        self.source = None;
        self.document = document;
        self.workflow = workflow;
        self.history = History::default();
        self.settle();
        Ok(())
    }

    /// Takes a new version of the whole document, such as a migrated one, as one edit that can be undone.
    #[doc(hidden)]
    pub fn replace_document(&mut self, document: Document) -> Result<(), Refusal> {
        if self.context.is_read_only {
            return Err(Refusal::ReadOnly);
        }
        document.workflows().get(self.workflow).ok_or(Refusal::UnknownWorkflow(self.workflow))?;
        let drafts = self.drafts_in(&document, |_, _| true);
        self.commit(Version::Whole(document, drafts));
        Ok(())
    }

    /// The drafts, moved to their steps' places in another version of the document. `keep` is given a step's old and
    /// new version, and says whether its draft stays.
    fn drafts_in(&self, document: &Document, keep: impl Fn(&Step, &Step) -> bool) -> Drafts {
        let new_workflows = document.workflows();
        let mut moved = Drafts::new();
        for (&(old_workflow, old_step), draft) in &self.drafts {
            let Some(old) = self.document.workflows().get(old_workflow) else { continue };
            // A workflow whose name is gone is taken to have been renamed in its place.
            let new_workflow =
                position_preferring(new_workflows, old_workflow, |new| new.name() == old.name())
                    .unwrap_or(old_workflow);
            let Some(new) = new_workflows.get(new_workflow) else { continue };
            let Some(new_step) = successor(old, old_step, new) else { continue };
            if keep(&old.steps()[old_step], &new.steps()[new_step]) {
                moved.insert((new_workflow, new_step), draft.clone());
            }
        }
        moved
    }

    pub(crate) fn draft(&self, index: usize) -> Option<&Draft> {
        self.drafts.get(&(self.workflow, index))
    }

    /// Copies of a step and its draft for an edit to change, so that a refused edit leaves no trace.
    pub(crate) fn working_copy(&self, index: usize) -> Result<(Step, Draft), Refusal> {
        let step = self.step(index)?;
        if self.context.is_read_only {
            return Err(Refusal::ReadOnly);
        }
        let mut draft = self.draft(index).cloned().unwrap_or_default();
        draft.remember(&self.context.catalogue, step);
        Ok((step.clone(), draft))
    }

    pub(crate) fn behaviour(&self, index: usize, step: &Step) -> Behaviour {
        if step.is_pinned() {
            Behaviour::Profile
        } else if step.rules().is_some()
            || step.has_invalid_rules()
            || self.draft(index).is_some_and(|draft| draft.is_open)
        {
            Behaviour::Override
        } else {
            Behaviour::Current
        }
    }
}
