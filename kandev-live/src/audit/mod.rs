//! What tasks really ran on.

mod auditor;
mod places;
mod render;
mod report;

use std::time::SystemTime;

use kandev_lint::Checker;

pub(crate) use places::{Expected, Places};
pub use report::{Audit, Pattern, StepUsage, Surprise, Switching, Tally};

use crate::{Database, DatabaseError};
use auditor::Auditor;

/// Which turns an audit covers. The default is all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuditOptions {
    /// Only those that started at or after this.
    pub since: Option<SystemTime>,
    /// Only those in workflows with this name.
    pub workflow: Option<String>,
}

impl Database {
    /// Sums the turns in Kandev's tables and in the engine's history, and holds each to its step's rule or pin and to the
    /// checker's policy. Its memory doesn't grow with the turns.
    pub async fn audit(
        &self,
        checker: &Checker<'static>,
        options: &AuditOptions,
    ) -> Result<Audit, DatabaseError> {
        let (has_turns, has_history) =
            (self.has("task_session_turns"), self.has("kandev_workflow_history"));
        if !has_turns && !has_history {
            return Err(DatabaseError::NoTable("task_session_turns"));
        }
        let (mut kandev, edits) = self.read_with_edits().await?;
        let mut notes = std::mem::take(&mut kandev.notes);
        let has_board =
            kandev.boards.iter().any(|board| Some(&board.name) == options.workflow.as_ref());
        let places = Places::new(kandev, edits, checker);
        notes.extend(places.idle_requirements());
        let mut auditor = Auditor::new(places, options.clone());
        if has_turns {
            auditor = self.tell_turns(None, auditor, &mut notes).await?;
        }
        if has_history {
            auditor = self.tell_own_turns(auditor).await?;
        }
        if let Some((workflow, cause)) = auditor.unplaced.take() {
            return Err(DatabaseError::Unplaced { workflow, cause });
        }
        match &options.workflow {
            Some(name) if !has_board && !auditor.has_met_workflow => {
                Err(DatabaseError::UnknownWorkflow(name.clone()))
            }
            _ => Ok(auditor.finish(notes)),
        }
    }
}
