//! Capabilities in ACP's and Kandev's JSON.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use crate::configuration::names_model;
use crate::{Capabilities, Choice, Quoted, SelectOption};

/// Capability data that doesn't have the expected shape.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {place}: {cause}")]
pub struct CapabilitiesError {
    place: String,
    cause: serde_json::Error,
}

/// A [`SelectOption`] as JSON has it.
#[derive(Serialize, Deserialize)]
struct WireOption {
    id: String,
    #[serde(default)]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "currentValue", alias = "current_value")]
    current_value: String,
    options: Option<Vec<WireEntry>>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a choice with a `value`, or a group with `options`")]
enum WireEntry {
    Choice(WireChoice),
    Group { group: String, name: Option<String>, options: Vec<WireChoice> },
}

#[derive(Serialize, Deserialize)]
struct WireChoice {
    // Kandev's model lists say `id`, and ACP's older ones `modelId`.
    #[serde(alias = "id", alias = "modelId")]
    value: String,
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    /// Holds [`MODEL_OPTIONS`]. Any JSON is taken, since agents put their extensions here too.
    #[serde(rename = "_meta", default, skip_serializing_if = "Value::is_null")]
    meta: Value,
}

/// The key in a model's `_meta` for the options under it.
const MODEL_OPTIONS: &str = "kandev-workflow/configOptions";

impl WireChoice {
    fn into_choice(self, group: Option<&String>) -> Result<Choice, CapabilitiesError> {
        let place = || format!("the options under {}", Quoted(&self.value));
        Ok(Choice {
            options: read(&self.meta[MODEL_OPTIONS], place)?,
            name: self.name.unwrap_or_else(|| self.value.clone()),
            value: self.value,
            description: self.description,
            group: group.cloned(),
        })
    }
}

impl WireOption {
    fn into_select(self) -> Result<SelectOption, CapabilitiesError> {
        let mut choices = Vec::new();
        for entry in self.options.unwrap_or_default() {
            match entry {
                WireEntry::Choice(choice) => choices.push(choice.into_choice(None)?),
                WireEntry::Group { group, name, options } => {
                    let label = name.unwrap_or(group);
                    for choice in options {
                        choices.push(choice.into_choice(Some(&label))?);
                    }
                }
            }
        }
        Ok(SelectOption {
            name: self.name.unwrap_or_else(|| self.id.clone()),
            id: self.id,
            description: self.description,
            category: self.category,
            current_value: self.current_value,
            choices: choices.into(),
        })
    }
}

impl From<&SelectOption> for WireOption {
    fn from(option: &SelectOption) -> Self {
        let mut entries = Vec::new();
        for run in option.choices.chunk_by(|a, b| a.group == b.group) {
            let choices = run.iter().map(|choice| WireChoice {
                value: choice.value.clone(),
                name: Some(choice.name.clone()),
                description: choice.description.clone(),
                meta: choice
                    .options
                    .as_ref()
                    .map_or(Value::Null, |list| json!({MODEL_OPTIONS: list})),
            });
            match &run[0].group {
                None => entries.extend(choices.map(WireEntry::Choice)),
                Some(label) => entries.push(WireEntry::Group {
                    group: label.clone(),
                    name: Some(label.clone()),
                    options: choices.collect(),
                }),
            }
        }
        Self {
            id: option.id.clone(),
            name: Some(option.name.clone()),
            description: option.description.clone(),
            category: option.category.clone(),
            kind: "select".to_owned(),
            current_value: option.current_value.clone(),
            options: Some(entries),
        }
    }
}

/// Deserializes a value. `place` names the value in an error.
fn read<'a, T: Deserialize<'a>>(
    value: &'a Value,
    place: impl FnOnce() -> String,
) -> Result<T, CapabilitiesError> {
    T::deserialize(value).map_err(|cause| CapabilitiesError { place: place(), cause })
}

fn read_options(options: &[Value]) -> Result<Capabilities, CapabilitiesError> {
    let mut selects = Vec::new();
    for (index, option) in options.iter().enumerate() {
        let place = || format!("option {index}");
        match option["type"].as_str() {
            None | Some("select") => {
                selects.push(read::<WireOption>(option, place)?.into_select()?);
            }
            Some(kind) if is_meant_as_select(option, kind) => {
                let why = format!("its `type` is {}, and must be `select`", Quoted(kind));
                return Err(CapabilitiesError {
                    place: place(),
                    cause: serde::de::Error::custom(why),
                });
            }
            // ACP may add kinds of option, which a client is to pass over.
            Some(_) => {}
        }
    }
    Ok(selects.into_iter().collect())
}

/// Whether passing over an option of another `type` would lose a select, or the list of models.
fn is_meant_as_select(option: &Value, kind: &str) -> bool {
    let has_model_id = option["id"].as_str().is_some_and(names_model);
    let lists_models =
        option["category"].as_str().is_some_and(names_model) && option["options"].is_array();
    has_model_id || lists_models || kind.trim().eq_ignore_ascii_case("select")
}

impl Capabilities {
    /// Reads the reply to ACP's `session/new`, `session/load` or `session/resume`. An agent that
    /// lists its models only in the older `models` field gets an option `model` made from that.
    pub fn from_session_reply(reply: &Value) -> Result<Self, CapabilitiesError> {
        let options: Option<Self> = read(&reply["configOptions"], || "`configOptions`".into())?;
        let models = &reply["models"];
        let current = models["currentModelId"].as_str().unwrap_or_default();
        options.unwrap_or_default().or_models(&models["availableModels"], Some(current))
    }

    /// Adds an option `model` made from a separate list of models, unless this list has a model already.
    /// Without `current`, the first model is the current one.
    fn or_models(self, models: &Value, current: Option<&str>) -> Result<Self, CapabilitiesError> {
        if self.model().is_some() {
            return Ok(self);
        }
        let models: Option<Vec<WireChoice>> = read(models, || "the model list".into())?;
        let choices = models.unwrap_or_default().into_iter().map(|model| model.into_choice(None));
        let choices: Vec<Choice> = choices.collect::<Result<_, _>>()?;
        let Some(first) = choices.first() else {
            return Ok(self);
        };
        let model = SelectOption {
            id: "model".to_owned(),
            name: "Model".to_owned(),
            description: None,
            category: Some("model".to_owned()),
            current_value: current.unwrap_or(&first.value).to_owned(),
            choices: choices.into(),
        };
        Ok([model].into_iter().chain(self.options().iter().cloned()).collect())
    }
}

impl<'de> Deserialize<'de> for Capabilities {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        read_options(&Vec::<Value>::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl Serialize for Capabilities {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.options().iter().map(WireOption::from))
    }
}

/// How far Kandev got in asking an agent for its capabilities.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProbeStatus {
    /// The capabilities are known.
    #[default]
    #[serde(alias = "")]
    Ok,
    /// The answer is still to come.
    Probing,
    /// The agent wants a login first.
    AuthRequired,
    /// The agent's program is missing.
    NotInstalled,
    /// The agent has not been set up.
    NotConfigured,
    /// Any other failure, including a status that this version doesn't know.
    #[serde(other)]
    Failed,
}

/// A capability reply from Kandev.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Probe {
    /// Whether the probe worked.
    pub status: ProbeStatus,
    /// Why it didn't, as free text.
    pub error: Option<String>,
    /// What the agent offers.
    pub capabilities: Capabilities,
    /// Whether the options have to be asked for again for each model.
    pub options_depend_on_model: bool,
}

impl From<Capabilities> for Probe {
    fn from(capabilities: Capabilities) -> Self {
        Self { capabilities, ..Self::default() }
    }
}

/// Takes a reply as [`Probe::from_reply`] does, or a bare `configOptions` list.
impl<'de> Deserialize<'de> for Probe {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let probe = match Value::deserialize(deserializer)? {
            Value::Array(options) => read_options(&options).map(Self::from),
            reply => Self::from_reply(&reply),
        };
        probe.map_err(serde::de::Error::custom)
    }
}

impl Probe {
    /// Reads an agent's `model_config` from `GET /agents/available`, or the reply to
    /// `POST /agent-models/<agent id>/resolve`.
    pub fn from_reply(reply: &Value) -> Result<Self, CapabilitiesError> {
        // Refuse a reply that is not an object.
        read::<serde_json::Map<String, Value>>(reply, || "the capability reply".into())?;
        let text = |key: &str| reply[key].as_str().filter(|text| !text.is_empty());
        let options: Option<Capabilities> =
            read(&reply["config_options"], || "`config_options`".into())?;
        let status: Option<ProbeStatus> = read(&reply["status"], || "`status`".into())?;
        let current = text("current_model_id").or_else(|| text("default_model"));
        // An HTTP error's body has no status.
        let is_bare_error =
            !reply["error"].is_null() && reply["error"] != "" && text("status").is_none();
        Ok(Self {
            status: if is_bare_error { ProbeStatus::Failed } else { status.unwrap_or_default() },
            error: text("error").map(str::to_owned),
            capabilities: options
                .unwrap_or_default()
                .or_models(&reply["available_models"], current)?,
            options_depend_on_model: reply["supports_dynamic_models"] == true,
        })
    }
}
