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
        let entry = match direction {
            _ if self.context.is_read_only => None,
            Direction::Undo => self.history.earlier.pop(),
            Direction::Redo => self.history.later.pop(),
        };
        let Some((workflow, version)) = entry else { return Vec::new() };
        self.workflow = workflow;
        let other = self.swap(workflow, version);
        let steps = match other {
            Version::Step(index, _) => vec![index],
            Version::Whole(..) => Vec::from_iter(0..self.workflow().steps().len()),
        };
        match direction {
            Direction::Undo => self.history.later.push((workflow, other)),
            Direction::Redo => self.history.earlier.push((workflow, other)),
        }
        self.settle();
        steps
    }

    pub(crate) fn commit(&mut self, version: Version) {
        let earlier = self.swap(self.workflow, version);
        self.history.earlier.push((self.workflow, earlier));
        self.history.later.clear();
    }

    /// Puts a version in force, and gives the one that was.
    pub(crate) fn swap(&mut self, workflow: usize, mut version: Version) -> Version {
        match &mut version {
            Version::Step(index, saved) => {
                let slot =
                    self.document.workflow_mut(workflow).and_then(|all| all.step_mut(*index));
                if let Some(slot) = slot {
                    std::mem::swap(slot, &mut saved.0);
                }
                std::mem::swap(self.drafts.entry((workflow, *index)).or_default(), &mut saved.1);
            }
            Version::Whole(document, drafts) => {
                std::mem::swap(&mut self.document, document);
                std::mem::swap(&mut self.drafts, drafts);
            }
        }
        version
    }
}
