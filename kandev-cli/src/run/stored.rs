//! Opens a stored task, and keeps simulated agents and real ones from sharing it.
//!
//! A simulated agent would overwrite a real task's model. A real one could never restore a simulated snapshot.

use kandev_host::{AnyStore, rows};
use kandev_session::{Cancellation, SessionRecord, SessionState, Start, TaskStore, find_original};

use super::lock::{TaskLock, wait_for_task};
use crate::database::Database;
use crate::error::Error;

/// How a conversation's id begins if `run` has simulated its agent. Stored tasks of earlier releases have it too.
const SIMULATED: &str = "simulated-";

/// The store, with a history, the task's sessions, and the lock that keeps other runs waiting. A refusal has written nothing.
pub async fn open(
    database: &Database,
    task: &str,
    is_simulated: bool,
    cancellation: &Cancellation,
) -> Result<(AnyStore, Vec<SessionRecord>, TaskLock), Error> {
    let store = database.open().await?;
    let lock = wait_for_task(database, task, cancellation).await?;
    let sessions = database.checked(store.load(task).await)?;
    if is_simulated {
        // Every task in Kandev's database is Kandev's, even before its first session.
        let kandev_tables = database.checked(rows::columns(&store, &["workflow_steps"]).await)?;
        if !kandev_tables.is_empty() || sessions.iter().any(may_be_real) {
            return Err(Error::RealTask(task.to_owned()));
        }
    } else if find_original(&sessions).session().is_some_and(was_simulated) {
        return Err(Error::SimulatedTask(task.to_owned()));
    }
    Ok((database.checked(store.with_history().await)?, sessions, lock))
}

/// Only Kandev opens a session's state, so such a session is real even if an earlier release has simulated its agent.
fn was_simulated(session: &SessionRecord) -> bool {
    session.conversation().is_some_and(|id| id.starts_with(SIMULATED))
        && session.state != SessionState::Open
}

/// Whatever can't be shown to be simulated, or to be unused, counts as real.
fn may_be_real(session: &SessionRecord) -> bool {
    let is_unused = session.next_start() == Start::First
        && session.profile().id.is_none()
        && session.layers().overrides.is_empty();
    !is_unused && !was_simulated(session)
}
