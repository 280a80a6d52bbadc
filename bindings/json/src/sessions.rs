//! Methods about families, stored sessions and spawning.

use std::time::{SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use kandev_acp_model::{Catalogue, Configuration, Family, Quoted, Resolution};
use kandev_session::spawn::{self, Candidates, LaunchProfile};
use kandev_session::{Original, SessionRecord, StoreError};
use serde_json::Value;

use crate::ErrorCode;
use crate::reply::{Answered, Nothing, ok, or_builtin};

requests! {
    /// A row of `task_sessions`.
    pub(crate) struct SessionRow {
        id: String,
        /// The column's text, or the object that it holds.
        #[serde(default)]
        metadata: Value,
        /// The column's text, or the object that it holds.
        #[serde(default)]
        agent_profile_snapshot: Value,
        /// In RFC 3339. Absent, or Go's zero time, sorts last.
        started_at: Option<String>,
        #[serde(default)]
        is_passthrough: bool,
    }

    pub(crate) struct FindOriginalRequest {
        /// All of one task's sessions.
        sessions: Vec<SessionRow>,
    }

    pub(crate) struct EffectiveConfigurationRequest {
        session: SessionRow,
    }

    pub(crate) struct ResolveFamilyRequest {
        name: String,
        catalogue: Option<Catalogue>,
    }
}

replies! {
    pub(crate) struct Families<'a> {
        families: &'a [Family],
    }

    pub(crate) struct ResolvedFamily<'a> {
        /// The family's id: the trimmed name if it is unknown, null if it is ambiguous.
        id: Option<&'a str>,
        /// The ids of the known families that have the name.
        candidates: Vec<&'a str>,
    }

    pub(crate) struct ChosenProfile {
        profile: Option<LaunchProfile>,
    }
}

impl SessionRow {
    pub(crate) fn record(self) -> Result<SessionRecord, StoreError> {
        self.read_by(SessionRecord::new)
    }

    /// The web package has no runtime, and is much smaller without the code that reads its notes.
    fn record_without_notes(self) -> Result<SessionRecord, StoreError> {
        self.read_by(SessionRecord::without_notes)
    }

    fn read_by(
        self,
        read: fn(&str, &Value, &Value) -> Result<SessionRecord, StoreError>,
    ) -> Result<SessionRecord, StoreError> {
        let text = |column: Value| match column {
            Value::String(text) => text,
            other => other.to_string(),
        };
        let [metadata, profile_snapshot] = SessionRecord::parse_columns(
            &self.id,
            Some(&text(self.metadata)),
            Some(&text(self.agent_profile_snapshot)),
        )?;
        let mut record = read(&self.id, &metadata, &profile_snapshot)?;
        record.is_passthrough = self.is_passthrough;
        // Go writes a time that was never set as the year 1.
        if let Some(time) = self.started_at
            && !time.starts_with("0001-")
        {
            let Some(started_at) = time.parse().ok().and_then(system_time) else {
                let cause = format!("`started_at` is not an RFC 3339 time: {}", Quoted(&time));
                return Err(StoreError::Unreadable { session_id: self.id, cause });
            };
            record.started_at = Some(started_at);
        }
        Ok(record)
    }
}

/// `None` for a time that the platform can't hold, on which `jiff`'s conversion would panic.
fn system_time(time: Timestamp) -> Option<SystemTime> {
    let since = time.as_duration();
    if since.is_negative() {
        UNIX_EPOCH.checked_sub(since.unsigned_abs())
    } else {
        UNIX_EPOCH.checked_add(since.unsigned_abs())
    }
}

pub(crate) fn find_original(request: FindOriginalRequest) -> Answered<Original<'static>> {
    let sessions: Result<Vec<_>, _> =
        request.sessions.into_iter().map(SessionRow::record_without_notes).collect();
    let sessions = sessions.map_err(|error| ErrorCode::Unreadable.because(error))?;
    ok(&kandev_session::find_original(&sessions))
}

pub(crate) fn effective_configuration(
    request: EffectiveConfigurationRequest,
) -> Answered<Configuration> {
    let session = request.session.record_without_notes();
    let session = session.map_err(|error| ErrorCode::Unreadable.because(error))?;
    ok(&session.effective())
}

pub(crate) fn catalogue(_: Nothing) -> Answered<Families<'static>> {
    ok(&Families { families: Catalogue::builtin().families() })
}

pub(crate) fn resolve_family(request: ResolveFamilyRequest) -> Answered<ResolvedFamily<'static>> {
    let resolution = or_builtin(request.catalogue.as_ref()).resolve(&request.name);
    let candidates = match &resolution {
        Resolution::Known(family) => vec![family.id.as_str()],
        Resolution::Ambiguous(families) => {
            families.iter().map(|family| family.id.as_str()).collect()
        }
        Resolution::Unknown(_) => Vec::new(),
    };
    ok(&ResolvedFamily { id: resolution.id(), candidates })
}

pub(crate) fn launch_profile(candidates: Candidates) -> Answered<ChosenProfile> {
    ok(&ChosenProfile { profile: spawn::launch_profile(&candidates) })
}

pub(crate) fn spawn_tool(_: Nothing) -> Answered<serde_json::Map<String, Value>> {
    ok(&spawn::tool())
}
