//! Reads workflows, steps and profiles. A profile's environment is never selected.

use std::collections::HashMap;
use std::time::SystemTime;

use kandev_host::rows::Row;
use kandev_lint::{ProfileState, StoredProfile};
use kandev_rules::Descriptor;
use serde_json::{Map, Value};

use super::{Database, DatabaseError, filled, text};
use crate::{Kandev, StoredBoard};

/// When each step and each profile was last edited, by id.
pub(crate) type Edits = HashMap<String, SystemTime>;

#[derive(Clone, Copy)]
enum Kind {
    Text,
    Integer,
    Flag,
    Json,
}

const STEP: [(&str, Kind); 16] = [
    ("id", Kind::Text),
    ("workflow_id", Kind::Text),
    ("name", Kind::Text),
    ("prompt", Kind::Text),
    ("agent_profile_id", Kind::Text),
    ("pull_from_step_id", Kind::Text),
    ("profile_session_start_policy", Kind::Text),
    ("profile_session_end_policy", Kind::Text),
    ("position", Kind::Integer),
    ("wip_limit", Kind::Integer),
    ("is_start_step", Kind::Flag),
    ("allow_manual_move", Kind::Flag),
    ("complete_task_on_enter", Kind::Flag),
    ("auto_advance_requires_signal", Kind::Flag),
    ("events", Kind::Json),
    ("session_target", Kind::Json),
];

/// The step as the API would give it, and its last edit.
fn step(row: &dyn Row) -> (Value, Option<SystemTime>) {
    let field = |(column, (name, kind)): (usize, (&str, Kind))| {
        let value = match kind {
            Kind::Text => filled(row, column)?.into(),
            Kind::Integer => row.integer(column)?.into(),
            Kind::Flag => (row.integer(column)? != 0).into(),
            // Broken JSON stays as text, for `check` to report.
            Kind::Json => filled(row, column)
                .map(|text| serde_json::from_str(&text).unwrap_or(Value::String(text)))?,
        };
        Some((name.to_owned(), value)).filter(|(_, value)| !value.is_null())
    };
    (Map::from_iter(STEP.into_iter().enumerate().filter_map(field)).into(), row.time(STEP.len()))
}

const PROFILE: [&str; 13] = [
    "id",
    "agent_id",
    "name",
    "model",
    "mode",
    "settings",
    "enabled",
    "deleted_at",
    "updated_at",
    "cli_passthrough",
    "fallback_model",
    "command_prefix",
    "user_modified",
];

/// The id, the profile with its agent's id for a name, and its last edit.
fn profile(row: &dyn Row) -> (String, StoredProfile, Option<SystemTime>) {
    let mut settings = Descriptor::new(text(row, 1));
    let mut stored: Value = serde_json::from_str(&text(row, 5)).unwrap_or_default();
    let options = stored
        .get_mut("config_options")
        .and_then(|value| serde_json::from_value(value.take()).ok());
    settings.model = text(row, 3);
    settings.mode = text(row, 4);
    settings.config_options = Some(options.unwrap_or_default());
    let state = match (row.time(7), row.integer(6)) {
        (Some(_), _) => ProfileState::Deleted,
        (None, Some(0)) => ProfileState::Disabled,
        (None, _) => ProfileState::Enabled,
    };
    let mut profile = StoredProfile::new(text(row, 2), settings, state);
    profile.is_terminal = row.integer(9).is_some_and(|flag| flag != 0);
    profile.fallback_model = filled(row, 10);
    profile.command_prefix = text(row, 11);
    // At each start, Kandev touches the profiles that it has made itself and that nobody has edited.
    let edited =
        if row.integer(12) == Some(0) { Some(SystemTime::UNIX_EPOCH) } else { row.time(8) };
    (text(row, 0), profile, edited)
}

const WORKFLOW: [&str; 6] =
    ["id", "name", "workspace_id", "agent_profile_id", "source", "source_path"];

/// Without its workspace's name and its steps.
fn board(row: &dyn Row) -> StoredBoard {
    let [id, name, workspace_id, agent_profile_id, source, source_path] =
        std::array::from_fn(|column| text(row, column));
    StoredBoard {
        id,
        name,
        workspace_id,
        agent_profile_id,
        source,
        source_path,
        ..StoredBoard::default()
    }
}

impl Database {
    /// Every board and profile. What agents offer isn't stored.
    pub async fn read(&self) -> Result<Kandev, DatabaseError> {
        match ["workflows", "workflow_steps"].into_iter().find(|table| !self.has(table)) {
            Some(table) => Err(DatabaseError::NoTable(table)),
            None => Ok(self.read_with_edits().await?.0),
        }
    }

    /// The engine's own database has no boards, which is no fault.
    pub(crate) async fn read_with_edits(&self) -> Result<(Kandev, Edits), DatabaseError> {
        let (mut kandev, mut edits, mut notes) = (Kandev::default(), Edits::new(), Vec::new());
        if !self.has("workflows") && !self.has("task_session_turns") {
            return Ok((kandev, edits));
        }
        let pair = |row: &dyn Row| (text(row, 0), text(row, 1));
        let meta = HashMap::<_, _>::from_iter(
            self.all(("kandev_meta", &["key", "value"]), &mut Vec::new(), pair).await?,
        );
        if let Some(version) = meta.get("kandev_version") {
            kandev.note_version(version);
        }
        let mut names = HashMap::new();
        for table in ["workspaces", "agents"] {
            names.extend(self.all((table, &["id", "name"]), &mut notes, pair).await?);
        }
        let named = |id: String| names.get(&id).cloned().unwrap_or(id);
        for (id, mut profile, edited) in
            self.all(("agent_profiles", &PROFILE), &mut notes, profile).await?
        {
            profile.settings.agent_name = named(profile.settings.agent_name);
            if let Some(edited) = edited {
                edits.insert(id.clone(), edited);
            }
            kandev.profiles.insert(id, profile);
        }
        let columns = [&STEP.map(|(name, _)| name)[..], &["updated_at"]].concat();
        let mut steps = HashMap::<String, Vec<Value>>::new();
        for (step, edited) in self.all(("workflow_steps", &columns), &mut notes, step).await? {
            if let (Some(id), Some(edited)) = (step["id"].as_str(), edited) {
                edits.insert(id.to_owned(), edited);
            }
            steps
                .entry(step["workflow_id"].as_str().unwrap_or_default().to_owned())
                .or_default()
                .push(step);
        }
        for board in self.all(("workflows", &WORKFLOW), &mut notes, board).await? {
            let mut steps = steps.remove(&board.id).unwrap_or_default();
            steps.sort_by_key(|step| step["position"].as_i64());
            kandev.boards.push(StoredBoard {
                workspace: named(board.workspace_id.clone()),
                steps,
                ..board
            });
        }
        kandev
            .boards
            .sort_by(|a, b| (&a.workspace, &a.name, &a.id).cmp(&(&b.workspace, &b.name, &b.id)));
        kandev.notes.append(&mut notes);
        Ok((kandev, edits))
    }
}
