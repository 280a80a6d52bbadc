//! Reads a database with a write-ahead log in a folder that we can't write to.
//!
//! SQLite's readers take their locks in a `-shm` file beside the database. Where there is none, no
//! writer has the database open, so a read needs no lock. It is repeated if a writer came meanwhile.

use std::fs;
use std::time::SystemTime;

use kandev_session::StoreError;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::read::has_table;

const ATTEMPTS: usize = 5;
const NO_LOCKS: &str = if cfg!(windows) { "vfs=win32-none" } else { "vfs=unix-none" };

/// Runs `work` on a read-only connection, or, if that can't lock its file, on one without locks.
pub(super) fn read<T>(
    connection: &Connection,
    work: impl Fn(&Connection) -> Result<T, StoreError>,
) -> Result<T, StoreError> {
    let Some(path) = connection.path() else { return work(connection) };
    for _ in 0..ATTEMPTS {
        let before = Stamps::of(path);
        if !lacks_lock_file(connection, &before) {
            return work(connection);
        }
        let unlocked = open(path, &before).map_err(StoreError::backend);
        let result = unlocked.and_then(|connection| work(&connection));
        if Stamps::of(path) == before {
            return result;
        }
    }
    Err(StoreError::backend("the database kept changing, and its folder is read-only"))
}

fn lacks_lock_file(connection: &Connection, stamps: &Stamps) -> bool {
    let code = || has_table(connection, "task_sessions").err()?.sqlite_error_code();
    // A rollback journal gives the same errors, and the file may then hold half a transaction.
    stamps.locks.is_none()
        && stamps.journal.is_none()
        && matches!(code(), Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly))
}

fn open(path: &str, stamps: &Stamps) -> rusqlite::Result<Connection> {
    // `immutable` ignores a log, and without it SQLite wants to create one.
    let parameter = if stamps.log.is_some() { NO_LOCKS } else { "immutable=1" };
    let connection = Connection::open_with_flags(
        format!("file:{}?{parameter}", utf8_percent_encode(path, NON_ALPHANUMERIC)),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // In this mode the log's index is in memory.
    connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    Ok(connection)
}

/// A file's length and last change, if it exists.
type Stamp = Option<(u64, Option<SystemTime>)>;

#[derive(PartialEq)]
struct Stamps {
    database: Stamp,
    log: Stamp,
    locks: Stamp,
    journal: Stamp,
}

impl Stamps {
    fn of(path: &str) -> Self {
        let [database, log, locks, journal] = ["", "-wal", "-shm", "-journal"].map(|suffix| {
            let file = fs::metadata(format!("{path}{suffix}")).ok()?;
            Some((file.len(), file.modified().ok()))
        });
        Self { database, log, locks, journal }
    }
}
