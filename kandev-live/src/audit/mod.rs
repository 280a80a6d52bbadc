//! What tasks really ran on.
//!
//! `auditor` takes each task's turns through `origins`, which says where a model came from, and `judge`, which holds it to
//! the policy and the board. `causes` joins those two for a surprise. `sums`, `estimates` and `surprises` gather the
//! `report`, which `text`, `csv` and `html` write.

mod auditor;
mod causes;
mod csv;
mod estimates;
mod html;
mod judge;
mod origins;
mod places;
mod report;
mod sums;
mod surprises;
mod tally;
mod text;
mod words;

use std::time::SystemTime;

use jiff::tz::TimeZone;
use kandev_lint::Checker;
use serde::Serialize;

pub use causes::SurpriseCause;
pub(crate) use origins::{Origin, Trace};
pub(crate) use places::Places;
pub use report::{
    Audit, AuditScope, DayUsage, Group, LoopingTask, Loops, Pattern, Return, Savings, StepUsage,
    Surprise, Switching, SwitchingOnModel,
};
pub use tally::Tally;

use crate::database::Tasks;
use crate::{Database, DatabaseError};
use auditor::Auditor;

/// What an audit's [groups](Audit::groups) are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GroupBy {
    /// Each step of each workflow.
    #[default]
    Step,
    /// Each day in the audit's time zone.
    Day,
    /// Each task. Only this takes memory in proportion to the tasks.
    Task,
    /// Each workflow.
    Workflow,
    /// Each model.
    Model,
}

/// Which turns an audit covers, and how it sums them. The default is all, by step.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AuditOptions {
    /// Only the turns that started at or after this.
    pub since: Option<SystemTime>,
    /// Only the turns that started before this.
    pub until: Option<SystemTime>,
    /// Only the turns in workflows with this name.
    pub workflow: Option<String>,
    /// What the groups are.
    pub by: GroupBy,
    /// Whose days count. The default is this machine's.
    pub time_zone: Option<TimeZone>,
    /// What the report calls the checker's policy, such as its path.
    pub policy_name: Option<String>,
}

impl AuditOptions {
    fn zone(&self) -> TimeZone {
        self.time_zone.clone().unwrap_or_else(TimeZone::system)
    }

    fn scope(&self, database: &Database, checker: &Checker<'_>) -> AuditScope {
        let zone = self.zone();
        let local = |time: Option<SystemTime>| {
            let time = jiff::Timestamp::try_from(time?).ok()?;
            Some(format!("{:.0}", time.display_with_offset(zone.to_offset(time))))
        };
        let time_zone = match zone.iana_name() {
            Some(name) => name.to_owned(),
            None => format!("UTC{}", zone.to_offset(jiff::Timestamp::now())),
        };
        AuditScope {
            database: database.name.clone(),
            since: local(self.since),
            until: local(self.until),
            time_zone,
            workflow: self.workflow.clone(),
            policy: self.policy_name.clone(),
            has_requirements: checker.has_requirements_for(None),
            by: self.by,
        }
    }
}

impl Database {
    /// Sums the turns in Kandev's tables and in the engine's history, and holds each to its step's rule or pin and to the
    /// checker's policy. It holds one task's turns at a time.
    pub async fn audit(
        &self,
        checker: &Checker<'static>,
        options: &AuditOptions,
    ) -> Result<Audit, DatabaseError> {
        let has_turns = self.has("task_session_turns");
        let has_history = self.has("kandev_workflow_history");
        if !has_turns && !has_history {
            return Err(DatabaseError::NoTable("task_session_turns"));
        }
        let (mut kandev, edits) = self.read_with_edits().await?;
        let mut notes = std::mem::take(&mut kandev.notes);
        let has_board =
            kandev.boards.iter().any(|board| Some(&board.name) == options.workflow.as_ref());
        let places = Places::new(kandev, edits, checker);
        let has_guard = places.has_guard();
        let audit = Audit {
            scope: options.scope(self, checker),
            idle_requirements: places.idle_requirements(),
            ..Audit::default()
        };
        let mut auditor =
            Auditor::new(places, options.clone(), self.has("task_step_transitions"), audit);
        if has_turns {
            let tasks = options.since.map_or(Tasks::All, Tasks::ActiveSince);
            auditor = self.stream_task_logs(tasks, has_guard, auditor, &mut notes).await?;
        }
        if has_history {
            auditor = self.tell_engine_tasks(auditor).await?;
        }
        if let Some((workflow, cause)) = auditor.unplaced.take() {
            return Err(DatabaseError::Unplaced { workflow, cause });
        }
        match &options.workflow {
            Some(name) if !has_board && !auditor.has_met_workflow => {
                Err(DatabaseError::UnknownWorkflow(name.clone()))
            }
            _ => Ok(Audit { notes, ..auditor.finish() }),
        }
    }
}
