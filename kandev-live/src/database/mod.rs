//! Kandev's tables, in any version that has some of them.

mod boards;
mod engine_turns;
mod evidence;
mod query;
pub(crate) mod task_log;
mod turns;

use kandev_acp_model::Quoted;
use kandev_host::rows::{self, Columns, Query, Row};
use kandev_host::{Address, AnyStore};
use kandev_lint::UnplacedFile;
use kandev_session::StoreError;

pub(crate) use boards::Edits;
pub(crate) use query::Tasks;

const TABLES: [&str; 13] = [
    "kandev_meta",
    "workspaces",
    "workflows",
    "workflow_steps",
    "agents",
    "agent_profiles",
    "tasks",
    "task_sessions",
    "task_session_turns",
    "task_session_messages",
    "task_usage_events",
    "task_step_transitions",
    "kandev_workflow_history",
];

/// Why a database is of no use.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DatabaseError {
    /// The database can't be opened or read.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The database lacks this table, without which there is nothing to say.
    #[error("it has no table `{0}`, so it is not a Kandev's, or one of a Kandev that is too old")]
    NoTable(&'static str),
    /// An audit was asked for a workflow with this name, and there is none.
    #[error("it has no workflow {}", Quoted(.0))]
    UnknownWorkflow(String),
    /// An audit met a turn of a workflow that is not synced from a file, and the policy has a requirement with `files`.
    #[error(
        "the turns of {} cannot be audited: {cause}; narrow the requirement by `workflows`",
        Quoted(workflow)
    )]
    Unplaced {
        /// The workflow's name.
        workflow: String,
        /// What is wrong with its file's name.
        cause: UnplacedFile,
    },
}

/// A Kandev's database, or the engine's. It is only read, so Kandev may be running on it. PostgreSQL needs a Tokio runtime.
#[derive(Debug, Clone)]
pub struct Database {
    pub(crate) store: AnyStore,
    /// The database's address, without any password.
    pub(crate) name: String,
    columns: Columns,
}

impl Database {
    /// Opens it, and sees which tables and columns it has.
    pub async fn open(address: &Address) -> Result<Self, DatabaseError> {
        let store = AnyStore::open_read_only(address).await?;
        let columns = rows::columns(&store, &TABLES).await?;
        Ok(Self { store, name: address.to_string(), columns })
    }

    /// The database's sessions, read-only.
    #[doc(hidden)]
    pub fn store(&self) -> &AnyStore {
        &self.store
    }

    pub(crate) fn has(&self, table: &str) -> bool {
        self.columns.contains_key(table)
    }

    /// Returns the columns among `names` that the table lacks, and also reports them in `notes`.
    fn lacking<'n>(&self, table: &str, names: &[&'n str], notes: &mut Vec<String>) -> Vec<&'n str> {
        let columns = self.columns.get(table).map_or(&[][..], Vec::as_slice);
        let lacking = Vec::from_iter(
            names.iter().copied().filter(|name| columns.iter().all(|column| column != name)),
        );
        if lacking.is_empty() {
            return lacking;
        }
        let note = if self.has(table) {
            let names = lacking.join("`, `");
            format!(
                "the table `{table}` lacks `{names}`, as in an older Kandev; that counts as unknown"
            )
        } else {
            format!(
                "there is no table `{table}`, as in an older Kandev; what it holds counts as unknown"
            )
        };
        if !notes.contains(&note) {
            notes.push(note);
        }
        lacking
    }

    /// A table's columns for a `SELECT`, with NULL for each that it lacks and for an empty name.
    fn select(&self, table: &str, names: &[&str], notes: &mut Vec<String>) -> Vec<String> {
        let named = Vec::from_iter(names.iter().copied().filter(|name| !name.is_empty()));
        let lacking = self.lacking(table, &named, notes);
        let column = |name: &&str| {
            if name.is_empty() || lacking.contains(name) {
                "NULL".to_owned()
            } else {
                format!("{table}.\"{name}\"")
            }
        };
        names.iter().map(column).collect()
    }

    /// Some columns of every row of a small table, each as `read` makes it. A table that is missing has none.
    async fn all<T: Clone + Send + 'static>(
        &self,
        (table, names): (&str, &[&str]),
        notes: &mut Vec<String>,
        read: fn(&dyn Row) -> T,
    ) -> Result<Vec<T>, StoreError> {
        let sql = format!("SELECT {} FROM {table}", self.select(table, names, notes).join(", "));
        if !self.has(table) {
            return Ok(Vec::new());
        }
        // `fold` takes a plain function, so `read` travels beside the rows.
        let start = (Vec::new(), read);
        let query = Query::small(&sql, &[]);
        let (all, _) =
            rows::fold(&self.store, query, start, |(all, read), row| all.push(read(row))).await?;
        Ok(all)
    }
}

/// A text that is neither NULL nor empty.
fn filled(row: &dyn Row, column: usize) -> Option<String> {
    row.text(column).filter(|text| !text.is_empty()).map(str::to_owned)
}

fn text(row: &dyn Row, column: usize) -> String {
    filled(row, column).unwrap_or_default()
}
