//! A session as Kandev stores it.

use std::time::SystemTime;

use kandev_acp_model::{Configuration, Field, Layers};
use serde_json::Value;

use crate::notes::{self, CONVERSATION_KEY, Defaults, NOTES_KEY, Pending};
use crate::standing::Standing;
use crate::{AgentProfile, Hosting, Layer, Patch, SNAPSHOT_KEY, Start, StepPlace, StoreError};

/// What the `state` column says, as far as the engine cares.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SessionState {
    /// Kandev has never started it.
    Created,
    /// The session has been started, and can go on.
    #[default]
    Open,
    /// The session has ended for good, so no step returns to it.
    Finished,
}

impl From<&str> for SessionState {
    fn from(column: &str) -> Self {
        match column {
            "CREATED" => Self::Created,
            "COMPLETED" | "FAILED" | "CANCELLED" => Self::Finished,
            _ => Self::Open,
        }
    }
}

/// What the engine needs from one row of `task_sessions`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionRecord {
    /// The session's id.
    pub id: String,
    /// When it started; `None` for Go's zero time.
    pub started_at: Option<SystemTime>,
    /// Whether the agent runs in a terminal, where nothing can be configured.
    pub is_passthrough: bool,
    /// Whether the task is in this session.
    pub is_primary: bool,
    /// The `state` column.
    pub state: SessionState,
    /// Where the `Engine` has placed it in its workflow.
    #[doc(hidden)]
    pub place: StepPlace,
    /// What the `Engine` has noted of its agent's process.
    #[doc(hidden)]
    pub hosting: Hosting,
    pub(crate) standing: Standing,
    pub(crate) pending: Pending,
    /// Whether it is its task's original; `None` if the task has none. A [`Draft`](crate::Draft) fills this in.
    pub(crate) is_original: Option<bool>,
    /// The model that the task started with, if that was in another session of the same agent. A draft fills this in too.
    pub(crate) model_of_original: Option<String>,
    pub(crate) is_marked_original: bool,
    pub(crate) is_workflow_switch: bool,
    agent_name: Option<String>,
    agent_id: Option<String>,
    profile_id: Option<String>,
    profile_mode: Option<String>,
    mode: Option<String>,
    conversation: Option<String>,
    pub(crate) snapshot: Option<Configuration>,
    pub(crate) layers: Layers,
}

impl SessionRecord {
    /// Reads the `metadata` and `agent_profile_snapshot` columns' JSON. Null is an empty object.
    pub fn new(id: &str, metadata: &Value, profile_snapshot: &Value) -> Result<Self, StoreError> {
        let mut record = Self::without_notes(id, metadata, profile_snapshot)?;
        notes::read(&metadata[NOTES_KEY], &mut record);
        if record.pending.lacks_defaults() && record.pending.agent_defaults.is_empty() {
            // Kandev keeps the first list that it hears from the agent.
            let baseline = options(&metadata["acp_config_baseline"]);
            record.pending.agent_defaults =
                baseline.filter(|(field, _)| !field.is_reserved()).collect();
        }
        record.complete_snapshot();
        Ok(record)
    }

    /// As [`Self::new`], with only what Kandev itself stores. That is enough for [`find_original`](crate::find_original) and
    /// [`Self::effective`], and keeps the runtime's types out of a program that needs no more.
    #[doc(hidden)]
    pub fn without_notes(
        id: &str,
        metadata: &Value,
        profile_snapshot: &Value,
    ) -> Result<Self, StoreError> {
        if !metadata.is_object() && !metadata.is_null() {
            let cause = "`metadata` is not a JSON object".to_owned();
            return Err(StoreError::Unreadable { session_id: id.to_owned(), cause });
        }
        let mut layers = Layers::default();
        layers.profile = read_layer(profile_snapshot, "config_options");
        if layers.profile.config_options.is_empty() {
            layers.profile = read_layer(profile_snapshot, "configOptions");
        }
        let runtime = &metadata[Layer::Runtime.key()];
        let overrides = &metadata[Layer::Overrides.key()];
        layers.runtime = read_layer(runtime, "config_options");
        layers.overrides = read_layer(overrides, "config_options");
        Ok(Self {
            id: id.to_owned(),
            started_at: None,
            is_passthrough: false,
            is_primary: false,
            state: SessionState::default(),
            place: StepPlace::default(),
            hosting: Hosting::default(),
            standing: Standing::default(),
            pending: Pending::default(),
            is_original: None,
            model_of_original: None,
            is_marked_original: metadata["origin"] == "task_initial",
            is_workflow_switch: metadata["created_by"] == "workflow_switch",
            agent_name: text(&profile_snapshot["agent_name"])
                .filter(|name| !name.trim().is_empty()),
            agent_id: text(&profile_snapshot["agent_id"]),
            profile_id: text(&profile_snapshot["id"]),
            profile_mode: text(&profile_snapshot["mode"]),
            mode: text(&overrides["mode"])
                .or_else(|| text(&metadata["session_mode"]))
                .or_else(|| text(&runtime["mode"])),
            conversation: text(&metadata[CONVERSATION_KEY]),
            snapshot: read_snapshot(&metadata[SNAPSHOT_KEY]),
            layers,
        })
    }

    /// Adds the defaults that were learnt later to the snapshot in memory. The store keeps them in a note, since a
    /// snapshot is written once.
    pub(crate) fn complete_snapshot(&mut self) {
        if let (Some(snapshot), Some(Defaults::Learnt(defaults))) =
            (&mut self.snapshot, &self.pending.defaults)
        {
            let captured = std::mem::replace(snapshot, defaults.clone());
            snapshot.overlay(&captured);
        }
    }

    /// Reads the two columns' text, where SQL NULL and `''` are an empty object too.
    pub fn parse(
        id: &str,
        metadata: Option<&str>,
        profile_snapshot: Option<&str>,
    ) -> Result<Self, StoreError> {
        let [metadata, profile_snapshot] = Self::parse_columns(id, metadata, profile_snapshot)?;
        Self::new(id, &metadata, &profile_snapshot)
    }

    /// The two columns' JSON, as [`Self::parse`] reads it.
    #[doc(hidden)]
    pub fn parse_columns(
        id: &str,
        metadata: Option<&str>,
        profile_snapshot: Option<&str>,
    ) -> Result<[Value; 2], StoreError> {
        let parse = |column: &str, text: Option<&str>| match text {
            None | Some("") => Ok(Value::Null),
            Some(text) => serde_json::from_str(text).map_err(|error| StoreError::Unreadable {
                session_id: id.to_owned(),
                cause: format!("`{column}` is not JSON: {error}"),
            }),
        };
        Ok([parse("metadata", metadata)?, parse("agent_profile_snapshot", profile_snapshot)?])
    }

    /// The agent that the session was launched with, which names its family.
    pub fn agent_name(&self) -> Option<&str> {
        self.agent_name.as_deref()
    }

    /// The profile that the session was launched with.
    pub fn profile(&self) -> AgentProfile {
        let mut values = self.layers.profile.clone();
        if let Some(model) = &self.place.profile_model {
            values.model = if model.is_empty() { None } else { Some(model.clone()) };
        }
        AgentProfile {
            id: self.profile_id.clone(),
            family: self.agent_name.clone(),
            mode: self.profile_mode.clone(),
            values,
        }
    }

    /// The model that it runs on where none is stored: the snapshot's, else its profile's.
    pub(crate) fn first_model(&self) -> Option<&str> {
        let profile =
            || self.place.profile_model.as_deref().or(self.layers.profile.model.as_deref());
        self.snapshot
            .as_ref()
            .and_then(|snapshot| snapshot.model.as_deref())
            .or_else(profile)
            .filter(|model| !model.is_empty())
    }

    /// The permission mode that is stored for the session, else its profile's.
    pub fn mode(&self) -> Option<&str> {
        self.mode.as_deref().or(self.profile_mode.as_deref())
    }

    /// The agent's own id for the session's conversation, if one is stored.
    pub fn conversation(&self) -> Option<&str> {
        self.conversation.as_deref()
    }

    /// Whether starting this session's agent now is its first start or a resume. An earlier start that failed before
    /// its conversation was stored doesn't count. The ready stores fill in `state`; without it, this is always a resume.
    pub fn next_start(&self) -> Start {
        let has_run = self.state != SessionState::Created
            || self.conversation.is_some()
            || self.snapshot.is_some()
            || self.hosting.agent.is_some()
            || !self.layers.runtime.is_empty();
        if has_run { Start::Resume } else { Start::First }
    }

    /// The values that the agent had when an operation last looked. One that is absent is unknown.
    #[doc(hidden)]
    pub fn last_known(&self) -> Option<&Configuration> {
        self.standing.known.as_ref()
    }

    /// Brings the layers, the mode and the conversation up to date with a patch that is still to be written.
    pub(crate) fn follow(&mut self, patch: &Patch) {
        self.mode = patch.mode.clone().or(self.mode.take());
        self.conversation = patch.conversation.clone().or(self.conversation.take());
        for (layer, field, value) in patch.changes() {
            let stored = match layer {
                Layer::Runtime => &mut self.layers.runtime,
                Layer::Overrides => &mut self.layers.overrides,
            };
            match value {
                Some(value) => stored.set(field.clone(), value),
                None => {
                    stored.remove(field);
                }
            }
        }
    }

    /// The configuration that the session started with, if a trustworthy one is stored.
    pub fn snapshot(&self) -> Option<&Configuration> {
        self.snapshot.as_ref()
    }

    /// The stored configurations.
    pub fn layers(&self) -> &Layers {
        &self.layers
    }

    /// The configuration that Kandev shows for the session: its layers merged, without an `agent`
    /// option that only repeats which agent it is.
    pub fn effective(&self) -> Configuration {
        let mut effective = self.layers.effective();
        let names_this_agent = |value: &String| {
            self.agent_id.as_ref() == Some(value) || self.agent_name.as_ref() == Some(value)
        };
        effective.config_options.retain(|id, value| id != "agent" || !names_this_agent(value));
        effective
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Reads a layer's model and options, and drops each value that is empty or not a string.
fn read_layer(layer: &Value, options_key: &str) -> Configuration {
    let model = text(&layer["model"]).map(|model| (Field::Model, model));
    model.into_iter().chain(options(&layer[options_key])).collect()
}

fn options(by_id: &Value) -> impl Iterator<Item = (Field, String)> {
    let entries = by_id.as_object().into_iter().flatten();
    entries.filter_map(|(id, value)| Some((Field::option(id), text(value)?)))
}

/// Reads the snapshot; `None` if it is empty. One wrongly typed value makes the whole snapshot untrustworthy, and
/// gives `None` too.
fn read_snapshot(snapshot: &Value) -> Option<Configuration> {
    let mut configuration = Configuration::new();
    let model = &snapshot["model"];
    let options = &snapshot["config_options"];
    if !model.is_null() {
        let model = model.as_str()?;
        if !model.is_empty() {
            configuration.model = Some(model.to_owned());
        }
    }
    if !options.is_null() {
        for (id, value) in options.as_object()? {
            configuration.set(Field::option(id), value.as_str()?);
        }
    }
    (!configuration.is_empty()).then_some(configuration)
}
