//! The guard's own record of one session, in a file that outlives the agent's process.
//!
//! Kandev's record can't serve: its snapshot may be wrong, it lacks the rules that it has skipped, and only Kandev writes it.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kandev_acp_model::{Configuration, Field, Quoted};
use kandev_rules::Descriptor;
use kandev_session::{Layer, Patch, SNAPSHOT_KEY, SessionRecord, StoreError, TaskStore};
use percent_encoding::utf8_percent_encode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::server::ESCAPED;

const FORMAT: u32 = 1;

#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum MemoryError {
    #[error(
        "the guard's record {} can't be read ({cause}); delete it to go on from what Kandev has stored",
        Quoted(path)
    )]
    Unreadable { path: String, cause: String },
    #[error("the guard's record {} can't be written ({cause})", Quoted(path))]
    Unwritable { path: String, cause: String },
}

/// The session that the task began with.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum FirstSession {
    This,
    /// Another session, which has this profile.
    Other(Descriptor),
    #[default]
    Unknown,
}

/// What a new record starts from.
pub(super) struct Beginning {
    pub(super) profile: Descriptor,
    /// What the session has with only its profile.
    pub(super) original: Configuration,
    pub(super) first_session: FirstSession,
}

/// What tells one stay in a step from another.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) step_id: String,
    /// The step's rule for this agent, to notice an edit.
    pub(super) rule: Option<String>,
    /// The id of the last move if there is a rule, to notice that the card has left and come back.
    pub(super) last_move: Option<u64>,
}

/// The task's stay in the step where the guard last saw it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Stay {
    #[serde(flatten)]
    pub(super) entry: Entry,
    /// The values of the step's rule, as Kandev sees it, that Kandev has yet to send.
    expected: Configuration,
    /// Whether a permission mode has been set.
    pub(super) has_mode: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Record {
    format: u32,
    profile: Descriptor,
    first_session: FirstSession,
    stay: Stay,
    /// Kandev's `runtime_config_overrides` at the last prompt.
    overrides_of_kandev: Configuration,
    /// What the runtime stores, in the shape of Kandev's `task_sessions.metadata`.
    metadata: Value,
}

#[derive(Default)]
struct Records {
    present: Record,
    /// What the file holds.
    written: Record,
}

pub(super) struct Memory {
    folder: PathBuf,
    session_id: String,
    records: Mutex<Records>,
}

impl Memory {
    pub(super) fn new(folder: PathBuf, session_id: &str) -> Self {
        Self { folder, session_id: session_id.to_owned(), records: Mutex::default() }
    }

    fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn path(&self) -> PathBuf {
        self.folder.join(format!("{}.json", utf8_percent_encode(&self.session_id, ESCAPED)))
    }

    /// Reads the file, unless the record has begun. False if there is none yet.
    pub(super) fn read(&self) -> Result<bool, MemoryError> {
        let mut records = self.records();
        if records.present.format == FORMAT {
            return Ok(true);
        }
        let unreadable = |cause: String| MemoryError::Unreadable {
            path: self.path().display().to_string(),
            cause,
        };
        let bytes = match std::fs::read(self.path()) {
            Ok(bytes) => bytes,
            Err(error) => match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => return Ok(false),
                _ => return Err(unreadable(error.to_string())),
            },
        };
        let record: Record =
            serde_json::from_slice(&bytes).map_err(|error| unreadable(error.to_string()))?;
        if record.format != FORMAT || !record.metadata.is_object() {
            return Err(unreadable(format!("it isn't of format {FORMAT}")));
        }
        *records = Records { written: record.clone(), present: record };
        Ok(true)
    }

    /// Replaces the file in one step, if anything has changed.
    pub(super) fn write(&self) -> Result<(), MemoryError> {
        let mut records = self.records();
        if records.present == records.written {
            return Ok(());
        }
        self.replace_file(&records.present).map_err(|error| MemoryError::Unwritable {
            path: self.path().display().to_string(),
            cause: error.kind().to_string(),
        })?;
        records.written = records.present.clone();
        Ok(())
    }

    fn replace_file(&self, record: &Record) -> io::Result<()> {
        std::fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&serde_json::to_vec(record)?)?;
        file.as_file().sync_data()?;
        file.persist(self.path())?;
        Ok(())
    }

    /// Starts the record. The original settings are stored as overrides too, so that a replay brings back what a change
    /// of model has reset.
    pub(super) fn begin(&self, Beginning { profile, original, first_session }: Beginning) {
        let mut metadata = json!({Layer::Overrides.key(): original});
        if first_session == FirstSession::This {
            metadata["origin"] = json!("task_initial");
            metadata[SNAPSHOT_KEY] = json!(original);
        } else {
            metadata["created_by"] = json!("workflow_switch");
        }
        self.records().present =
            Record { format: FORMAT, profile, first_session, metadata, ..Record::default() };
    }

    pub(super) fn profile(&self) -> Descriptor {
        self.records().present.profile.clone()
    }

    pub(super) fn agent_name(&self) -> String {
        self.profile().agent_name
    }

    pub(super) fn is_original(&self) -> bool {
        self.records().present.first_session == FirstSession::This
    }

    pub(super) fn stay(&self) -> Stay {
        self.records().present.stay.clone()
    }

    pub(super) fn begin_stay(&self, entry: Entry, expected: Configuration) {
        let stay = &mut self.records().present.stay;
        let has_mode = stay.has_mode && stay.entry.step_id == entry.step_id;
        *stay = Stay { entry, expected, has_mode };
    }

    /// Whether this is a value of the step's rule that Kandev had yet to send. The same value again is a pick.
    pub(super) fn take_expected(&self, field: &Field, value: &str) -> bool {
        self.records().present.stay.expected.remove(field).is_some_and(|expected| expected == value)
    }

    pub(super) fn expect_nothing(&self) {
        self.records().present.stay.expected = Configuration::new();
    }

    pub(super) fn note_mode(&self) {
        self.records().present.stay.has_mode = true;
    }

    pub(super) fn overrides_of_kandev(&self) -> Configuration {
        self.records().present.overrides_of_kandev.clone()
    }

    pub(super) fn note_overrides(&self, overrides: Configuration) {
        self.records().present.overrides_of_kandev = overrides;
    }
}

/// The runtime's writes reach the file only with [`Memory::write`].
impl TaskStore for Memory {
    async fn load(&self, _task_id: &str) -> Result<Vec<SessionRecord>, StoreError> {
        let record = &self.records().present;
        let mut sessions =
            vec![SessionRecord::new(&self.session_id, &record.metadata, &json!(record.profile))?];
        if let FirstSession::Other(profile) = &record.first_session {
            sessions.push(SessionRecord::new(
                "",
                &json!({"origin": "task_initial"}),
                &json!(profile),
            )?);
        }
        Ok(sessions)
    }

    async fn save(&self, _session_id: &str, patch: &Patch) -> Result<(), StoreError> {
        patch.apply(&mut self.records().present.metadata);
        Ok(())
    }

    /// The snapshot is written as the record begins.
    async fn save_snapshot(
        &self,
        _session_id: &str,
        _snapshot: &Configuration,
    ) -> Result<bool, StoreError> {
        Ok(false)
    }
}
