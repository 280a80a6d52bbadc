//! Undo and redo, across all of a document's workflows.

use crate::Editor;
use crate::draft::Version;

/// A way through the history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// Takes the last edit back.
    Undo,
    /// Makes it again.
    Redo,
}

impl Editor {
    /// Whether there is an edit to undo.
    pub fn can_undo(&self) -> bool {
        !self.history.earlier.is_empty() && !self.context.is_read_only
    }

    /// Whether there is an edit to make again.
    pub fn can_redo(&self) -> bool {
        !self.history.later.is_empty() && !self.context.is_read_only
    }

    /// Undoes or redoes one edit. It shows that edit's workflow, and gives the steps that may have changed.
    pub fn go(&mut self, direction: Direction) -> Vec<usize> {
        if self.context.is_read_only {
            return Vec::new();
        }
        let entry = match direction {
            Direction::Undo => self.history.earlier.pop(),
            Direction::Redo => self.history.later.pop(),
        };
        let Some((workflow, version)) = entry else { return Vec::new() };
        self.workflow = workflow;
        let replaced = self.swap(workflow, version);
        let steps = match replaced {
            Version::Step { index, .. } => vec![index],
            Version::Whole(..) => Vec::from_iter(0..self.workflow().steps().len()),
        };
        match direction {
            Direction::Undo => self.history.later.push((workflow, replaced)),
            Direction::Redo => self.history.earlier.push((workflow, replaced)),
        }
        self.settle();
        steps
    }

    /// Puts a version in force as an edit that can be undone.
    pub(crate) fn commit(&mut self, version: Version) {
        let earlier = self.swap(self.workflow, version);
        self.history.earlier.push((self.workflow, earlier));
        self.history.later.clear();
    }

    /// Puts a version in force, and gives the version that it replaced.
    pub(crate) fn swap(&mut self, workflow: usize, mut version: Version) -> Version {
        match &mut version {
            Version::Step { index, step, draft } => {
                let slot = self
                    .document
                    .workflow_mut(workflow)
                    .and_then(|workflow| workflow.step_mut(*index));
                if let Some(slot) = slot {
                    std::mem::swap(slot, step);
                }
                std::mem::swap(self.drafts.entry((workflow, *index)).or_default(), draft);
            }
            Version::Whole(document, drafts) => {
                std::mem::swap(&mut self.document, document);
                std::mem::swap(&mut self.drafts, drafts);
            }
        }
        version
    }
}
