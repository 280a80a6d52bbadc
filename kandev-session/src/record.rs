//! A session as Kandev stores it.

use std::time::SystemTime;

use kandev_acp_model::{Configuration, Field, Layers};
use serde_json::Value;

use crate::{Layer, SNAPSHOT_KEY, StoreError};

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
    pub(crate) is_marked_original: bool,
    pub(crate) is_workflow_switch: bool,
    agent_name: Option<String>,
    agent_id: Option<String>,
    snapshot: Option<Configuration>,
    layers: Layers,
}

impl SessionRecord {
    /// Reads the `metadata` and `agent_profile_snapshot` columns' JSON. Null is an empty object.
    pub fn new(id: &str, metadata: &Value, profile_snapshot: &Value) -> Result<Self, StoreError> {
        if !metadata.is_object() && !metadata.is_null() {
            let cause = "`metadata` is not a JSON object".to_owned();
            return Err(StoreError::Unreadable { session_id: id.to_owned(), cause });
        }
        let mut layers = Layers::default();
        layers.profile = lenient(profile_snapshot, "config_options");
        if layers.profile.config_options.is_empty() {
            layers.profile = lenient(profile_snapshot, "configOptions");
        }
        layers.runtime = lenient(&metadata[Layer::Runtime.key()], "config_options");
        layers.overrides = lenient(&metadata[Layer::Overrides.key()], "config_options");
        Ok(Self {
            id: id.to_owned(),
            started_at: None,
            is_passthrough: false,
            is_marked_original: metadata["origin"] == "task_initial",
            is_workflow_switch: metadata["created_by"] == "workflow_switch",
            agent_name: text(&profile_snapshot["agent_name"])
                .filter(|name| !name.trim().is_empty()),
            agent_id: text(&profile_snapshot["agent_id"]),
            snapshot: strict(&metadata[SNAPSHOT_KEY]),
            layers,
        })
    }

    /// Reads the two columns' text, where SQL NULL and `''` are an empty object too.
    pub fn parse(
        id: &str,
        metadata: Option<&str>,
        profile_snapshot: Option<&str>,
    ) -> Result<Self, StoreError> {
        let parse = |column: &str, text: Option<&str>| match text {
            None | Some("") => Ok(Value::Null),
            Some(text) => serde_json::from_str(text).map_err(|error| StoreError::Unreadable {
                session_id: id.to_owned(),
                cause: format!("`{column}` is not JSON: {error}"),
            }),
        };
        Self::new(
            id,
            &parse("metadata", metadata)?,
            &parse("agent_profile_snapshot", profile_snapshot)?,
        )
    }

    /// The agent that the session was launched with, which names its family.
    pub fn agent_name(&self) -> Option<&str> {
        self.agent_name.as_deref()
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
        let is_own = |value: &String| {
            [&self.agent_id, &self.agent_name].into_iter().flatten().any(|own| own == value)
        };
        effective.config_options.retain(|id, value| id != "agent" || !is_own(value));
        effective
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Drops each value that is empty or not a string.
fn lenient(layer: &Value, options_key: &str) -> Configuration {
    let options = layer[options_key].as_object().into_iter().flatten();
    let options = options.filter_map(|(id, value)| Some((Field::option(id), text(value)?)));
    text(&layer["model"]).map(|model| (Field::Model, model)).into_iter().chain(options).collect()
}

/// One wrongly typed value makes the whole snapshot untrustworthy.
fn strict(snapshot: &Value) -> Option<Configuration> {
    let mut configuration = Configuration::new();
    let (model, options) = (&snapshot["model"], &snapshot["config_options"]);
    if !model.is_null() {
        configuration.model = Some(model.as_str()?.to_owned()).filter(|model| !model.is_empty());
    }
    if !options.is_null() {
        for (id, value) in options.as_object()? {
            configuration.set(Field::option(id), value.as_str()?);
        }
    }
    (!configuration.is_empty()).then_some(configuration)
}
