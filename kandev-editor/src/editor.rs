//! The document under edit, with what isn't saved in it.

use std::collections::BTreeMap;

use kandev_acp_model::Probe;
use kandev_pathflow::Analysis;
use kandev_rules::{Document, Profile, Shape, Step, Workflow};

use crate::{AgentProfile, Behaviour, Context, Refusal};

/// What the editor remembers of a step that Kandev's format has no place for.
#[derive(Debug, Clone, Default)]
pub(crate) struct Draft {
    /// The box is checked, perhaps with no rule yet.
    pub(crate) is_open: bool,
    /// The step as it was when a switch of behaviour took its rules away.
    pub(crate) set_aside: Option<Step>,
    /// The rules whose model was changed, and whose options are still to be held to the new one's.
    pub(crate) unchecked: Vec<String>,
}

/// One workflow of a document under edit. Steps are named by their index in it.
#[derive(Debug, Clone)]
pub struct Editor {
    document: Document,
    workflow: usize,
    pub(crate) context: Context,
    drafts: BTreeMap<usize, Draft>,
    history: Vec<(usize, Step, Draft)>,
}

impl Editor {
    /// An editor for the workflow with this index. The document may have errors.
    pub fn new(document: Document, workflow: usize, context: Context) -> Result<Self, Refusal> {
        document.workflows().get(workflow).ok_or(Refusal::UnknownWorkflow(workflow))?;
        Ok(Self { document, workflow, context, drafts: BTreeMap::new(), history: Vec::new() })
    }

    /// The document, with every edit so far.
    pub fn document(&self) -> &Document {
        &self.document
    }

    /// The workflow under edit.
    pub fn workflow(&self) -> &Workflow {
        &self.document.workflows()[self.workflow]
    }

    /// One of its steps, ready to save.
    pub fn step(&self, index: usize) -> Result<&Step, Refusal> {
        self.workflow().steps().get(index).ok_or(Refusal::UnknownStep(index))
    }

    /// The flow of settings through it.
    pub fn analysis(&self) -> Analysis<'_> {
        Analysis::new(self.workflow(), &self.context.catalogue)
    }

    /// Everything but the workflow.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Replaces the profiles, offers or read-only flag, and keeps the edits.
    pub fn set_context(&mut self, context: Context) {
        self.context = context;
        self.settle();
    }

    /// Goes on in a document that the host has changed, or in another of its workflows. Steps with the
    /// same id, or without one the same name, keep their rules set aside. Nothing can be undone.
    pub fn load(&mut self, document: Document, workflow: usize) -> Result<(), Refusal> {
        let steps =
            document.workflows().get(workflow).ok_or(Refusal::UnknownWorkflow(workflow))?.steps();
        let is_same = |old: &Step, new: &Step| {
            old.id() == new.id() && (old.id().is_some() || old.name() == new.name())
        };
        let drafts =
            std::mem::take(&mut self.drafts).into_iter().filter(|_| workflow == self.workflow);
        let moved = |(index, draft): (usize, Draft)| {
            Some((
                steps.iter().position(|new| self.step(index).is_ok_and(|old| is_same(old, new)))?,
                draft,
            ))
        };
        self.drafts = drafts.filter_map(moved).collect();
        (self.document, self.workflow) = (document, workflow);
        self.history.clear();
        self.settle();
        Ok(())
    }

    /// Takes the options of one model, which a [`RuleView`](crate::RuleView) asked for. Where the author
    /// has just chosen that model, values that it lacks go; gives the steps that this changed.
    pub fn provide_options(&mut self, family: &str, model: &str, probe: Probe) -> Vec<usize> {
        let family = self.context.catalogue.family_id(family).to_owned();
        self.context.offers.entry(family).or_default().by_model.insert(model.to_owned(), probe);
        self.settle()
    }

    /// Finishes each change of model whose options are no longer awaited.
    fn settle(&mut self) -> Vec<usize> {
        let waiting: Vec<usize> = self
            .drafts
            .iter()
            .filter(|(_, draft)| !draft.unchecked.is_empty())
            .map(|(&index, _)| index)
            .collect();
        let mut changed = Vec::new();
        for index in waiting {
            let Ok((mut step, mut draft)) = self.working_copy(index) else { continue };
            if self.drop_lost_options(&mut step, &mut draft).unwrap_or(false) {
                changed.push(index);
            }
            self.put(index, step, draft);
        }
        changed
    }

    /// Whether there is an edit to undo.
    pub fn can_undo(&self) -> bool {
        !self.history.is_empty() && !self.context.is_read_only
    }

    /// Takes back the last edit, and gives its step.
    pub fn undo(&mut self) -> Option<usize> {
        let (index, step, draft) = self.can_undo().then(|| self.history.pop())??;
        self.put(index, step, draft);
        self.settle();
        Some(index)
    }

    pub(crate) fn draft(&self, index: usize) -> Option<&Draft> {
        self.drafts.get(&index)
    }

    pub(crate) fn working_copy(&self, index: usize) -> Result<(Step, Draft), Refusal> {
        let step = self.step(index)?;
        if self.context.is_read_only {
            return Err(Refusal::ReadOnly);
        }
        Ok((step.clone(), self.draft(index).cloned().unwrap_or_default()))
    }

    pub(crate) fn commit(&mut self, index: usize, step: Step, draft: Draft) {
        let earlier = self.put(index, step, draft);
        self.history.extend(earlier.map(|(step, draft)| (index, step, draft)));
    }

    fn put(&mut self, index: usize, step: Step, draft: Draft) -> Option<(Step, Draft)> {
        let slot = self.document.workflow_mut(self.workflow)?.step_mut(index)?;
        Some((std::mem::replace(slot, step), self.drafts.insert(index, draft).unwrap_or_default()))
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

    /// How this document's steps name a profile.
    pub(crate) fn as_pinned(&self, profile: &AgentProfile) -> Profile {
        match self.document.shape() {
            Shape::Export => {
                Profile::Descriptor(self.context.descriptor(profile, self.document.version()))
            }
            _ => Profile::Id(profile.id.clone()),
        }
    }
}
