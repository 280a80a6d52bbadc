//! A running Kandev: its boards, changes to them, and what its tasks really ran on.
//!
//! | Feature | Gives |
//! |---|---|
//! | `server` | `Server`, which reads a [`Kandev`] over HTTP and applies a `BoardChange`. Its calls block. |
//! | `guard` | What the command `kandev-workflow guard` runs. It is not part of the API. |
//! | `sqlite`, `postgres` | `Database`, which reads one from its tables, with an `Audit` and a task's `Story`. It never writes. |
//!
//! ```
//! # #[cfg(feature = "sqlite")]
//! # pollster::block_on(async {
//! use kandev_live::{AuditOptions, Database};
//! use kandev_lint::Checker;
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("kandev.db");
//! # kandev_host::SqliteStore::open(&path).await?.with_history().await?;
//! let database = Database::open(&path.to_string_lossy().parse()?).await?;
//! let audit = database.audit(&Checker::default(), &AuditOptions::default()).await?;
//!
//! assert!(!audit.has_broken_policy());
//! println!("{audit}");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # }).unwrap();
//! ```

#[cfg(feature = "database")]
mod audit;
mod board;
#[cfg(feature = "database")]
mod database;
#[cfg(feature = "server")]
mod edited_workspace;
#[cfg(feature = "guard")]
mod guard;
mod kandev;
mod retirement;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "database")]
mod story;
mod workspace;

pub use board::StoredBoard;
#[cfg(feature = "server")]
pub use edited_workspace::EditedWorkspace;
// For the command line, and not part of the API.
#[cfg(feature = "guard")]
#[doc(hidden)]
pub use guard::{Guard, Guarded, PolicySource};
pub use kandev::Kandev;
pub use retirement::Repinned;
#[cfg(feature = "server")]
pub use server::{
    ApplyError, BoardChange, Leftover, LeftoverError, Reversal, Server, ServerError, TaskUnderWay,
};
pub use workspace::Workspace;
#[cfg(feature = "database")]
pub use {
    audit::{
        Audit, AuditOptions, AuditScope, DayUsage, Group, GroupBy, LoopingTask, Loops, Pattern,
        Return, Savings, StepUsage, Surprise, SurpriseCause, Switching, SwitchingOnModel, Tally,
    },
    database::{Database, DatabaseError},
    story::Story,
};
