//! The statements that read.

use kandev_acp_model::Quoted;
use kandev_session::{Recorded, SessionRecord, StoreError};
use rusqlite::{Connection, Params, Row};

use super::time;
use crate::TaskSummary;
use crate::database::{HISTORY_TABLE, Stored, recorded, unreadable};
use crate::rows::Columns;

// Go's driver stores bytes as a blob, hence the casts. The join supplies the two
// columns that a host without session routing may lack, and else matches nothing.
const SESSIONS: &str = "
    SELECT id, CAST(metadata AS TEXT), CAST(agent_profile_snapshot AS TEXT), CAST(started_at AS TEXT),
           coalesce(is_passthrough, 0) <> 0, coalesce(is_primary, 0) <> 0, CAST(state AS TEXT)
    FROM task_sessions NATURAL LEFT JOIN (SELECT NULL AS is_primary, NULL AS state)
    WHERE task_id = ?";
const METADATA: &str = "SELECT CAST(metadata AS TEXT) FROM task_sessions WHERE id = ?";
const UPDATES: &str =
    "SELECT task_id, CAST(updated_at AS TEXT) FROM task_sessions ORDER BY task_id";
const HISTORY: &str = "
    SELECT session_id, CAST(at AS TEXT), CAST(event AS TEXT) FROM kandev_workflow_history
    WHERE session_id IN (SELECT id FROM task_sessions WHERE task_id = ?) ORDER BY id";

pub(super) fn rows<T>(
    connection: &Connection,
    sql: &str,
    parameters: impl Params,
    read: impl Fn(&Row<'_>) -> Result<T, StoreError>,
) -> Result<Vec<T>, StoreError> {
    let mut select = connection.prepare_cached(sql).map_err(StoreError::backend)?;
    let rows = select.query_map(parameters, |row| Ok(read(row))).map_err(StoreError::backend)?;
    rows.map(|row| row.map_err(StoreError::backend)?).collect()
}

/// `Connection::table_exists` would answer from a schema that may be out of date.
pub(super) fn has_table(connection: &Connection, name: &str) -> rusqlite::Result<bool> {
    connection.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = ?")?.exists([name])
}

pub(super) fn columns(
    connection: &Connection,
    tables: &[&'static str],
) -> rusqlite::Result<Columns> {
    let mut columns = Columns::new();
    let mut list_tables =
        connection.prepare("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')")?;
    for name in list_tables.query_map([], |row| row.get::<_, String>(0))? {
        let name = name?;
        if let Some(&table) = tables.iter().find(|&&table| table.eq_ignore_ascii_case(&name)) {
            // Preparing this is several times quicker than running `pragma_table_info`.
            let select = connection.prepare(&format!("SELECT * FROM {table}"))?;
            columns.insert(table, select.column_names().map(str::to_owned).collect());
        }
    }
    Ok(columns)
}

/// A text column, whose bytes SQLite doesn't check.
fn text<'a>(id: &str, row: &'a Row<'_>, column: usize) -> Result<Option<&'a str>, StoreError> {
    let value = row.get_ref(column).map_err(StoreError::backend)?;
    value.as_str_or_null().map_err(|error| unreadable(id, error.to_string()))
}

pub(super) fn stored(connection: &Connection, id: &str) -> Result<Stored, StoreError> {
    let metadata = |row: &Row<'_>| Ok(text(id, row, 0)?.map(str::to_owned));
    Ok(Stored(rows(connection, METADATA, [id], metadata)?.pop()))
}

pub(super) fn sessions(
    connection: &Connection,
    task_id: &str,
) -> Result<Vec<SessionRecord>, StoreError> {
    rows(connection, SESSIONS, [task_id], |row| {
        let id: String = row.get(0).map_err(StoreError::backend)?;
        let mut record = SessionRecord::parse(&id, text(&id, row, 1)?, text(&id, row, 2)?)?;
        if let Some(time) = text(&id, row, 3)? {
            let not_a_time =
                |_| unreadable(&id, format!("`started_at` is not a time: {}", Quoted(time)));
            record.started_at = time::parse_system(time).map_err(not_a_time)?;
        }
        record.is_passthrough = row.get(4).map_err(StoreError::backend)?;
        record.is_primary = row.get(5).map_err(StoreError::backend)?;
        record.state = text(&id, row, 6)?.unwrap_or_default().into();
        Ok(record)
    })
}

/// Times with different offsets don't sort as text, so SQL can't pick the latest.
pub(super) fn tasks(connection: &Connection) -> Result<Vec<TaskSummary>, StoreError> {
    let mut tasks = rows(connection, UPDATES, [], |row| {
        let updated_at = row.get(1).ok().and_then(|text: String| time::parse_system(&text).ok()?);
        Ok(TaskSummary { id: row.get(0).map_err(StoreError::backend)?, sessions: 1, updated_at })
    })?;
    tasks.dedup_by(|next, task| {
        let is_same = next.id == task.id;
        if is_same {
            task.sessions += 1;
            task.updated_at = task.updated_at.max(next.updated_at);
        }
        is_same
    });
    Ok(tasks)
}

pub(super) fn history(connection: &Connection, task_id: &str) -> Result<Vec<Recorded>, StoreError> {
    if !has_table(connection, HISTORY_TABLE).map_err(StoreError::backend)? {
        return Ok(Vec::new());
    }
    rows(connection, HISTORY, [task_id], |row| {
        let id: String = row.get(0).map_err(StoreError::backend)?;
        let at = text(&id, row, 1)?.and_then(|text| time::parse_system(text).ok()?);
        recorded(at, &id, text(&id, row, 2)?.unwrap_or_default())
    })
}

impl crate::rows::Row for Row<'_> {
    fn text(&self, column: usize) -> Option<&str> {
        str::from_utf8(self.get_ref(column).ok()?.as_bytes_or_null().ok()??).ok()
    }

    fn integer(&self, column: usize) -> Option<i64> {
        self.get_ref(column).ok()?.as_i64().ok()
    }

    fn time(&self, column: usize) -> Option<std::time::SystemTime> {
        time::parse_system(crate::rows::Row::text(self, column)?).ok()?
    }
}

pub(super) fn fold<T>(
    connection: &Connection,
    sql: &str,
    values: &[String],
    mut all: T,
    add: fn(&mut T, &dyn crate::rows::Row),
) -> rusqlite::Result<T> {
    let mut select = connection.prepare(sql)?;
    let mut rows = select.query(rusqlite::params_from_iter(values))?;
    while let Some(row) = rows.next()? {
        add(&mut all, row);
    }
    Ok(all)
}
