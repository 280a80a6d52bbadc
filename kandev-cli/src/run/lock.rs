//! Lets one `run` at a time work on a stored task. Two would take its agent and its step from each other.

use std::fs::{File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use kandev_acp_model::Quoted;
use kandev_session::Cancellation;

use crate::database::Database;
use crate::error::{Error, tell};

const TIME_BETWEEN_TRIES: Duration = Duration::from_millis(50);

/// Held until it is dropped, or the process ends.
pub struct TaskLock {
    _file: Option<File>,
}

/// Waits for any other run of this task on this machine. The database must exist.
///
/// Where no file can be locked, the run goes on: the engine books an unknown cost for a turn that overlaps another backend's.
pub async fn wait_for_task(
    database: &Database,
    task: &str,
    cancellation: &Cancellation,
) -> Result<TaskLock, Error> {
    let mut hasher = DefaultHasher::new();
    let name = database.name();
    (std::fs::canonicalize(&name).unwrap_or_else(|_| name.into()), task).hash(&mut hasher);
    let path = std::env::temp_dir().join(format!("kandev-workflow-{:016x}.lock", hasher.finish()));
    let Ok(file) = File::create_new(&path).or_else(|_| File::open(&path)) else {
        return Ok(TaskLock { _file: None });
    };
    let mut has_told = false;
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        if cancellation.is_cancelled() {
            return Err(kandev_workflow::Error::Cancelled.into());
        }
        if !has_told {
            tell(&format!("note: another run has task {}; waiting for it to end", Quoted(task)));
            has_told = true;
        }
        tokio::time::sleep(TIME_BETWEEN_TRIES).await;
    }
    Ok(TaskLock { _file: Some(file) })
}
