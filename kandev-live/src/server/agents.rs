//! Reads profiles, and what Kandev's probes have found its agents to offer.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use kandev_acp_model::{Capabilities, Catalogue, Quoted, SelectOption};
use kandev_lint::{ProfileState, StoredProfile};
use kandev_rules::{Descriptor, Document, Rules, Step, Workflow};
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use super::client::api;
use super::{Server, ServerError};
use crate::Kandev;

#[derive(Deserialize)]
struct Agent {
    name: String,
    profiles: Option<Vec<Profile>>,
    #[serde(default)]
    model_config: Probed,
}

/// The reply has a profile's environment too, of which only a fingerprint is kept.
#[derive(Deserialize)]
struct Profile {
    id: String,
    name: String,
    model: Option<String>,
    mode: Option<String>,
    config_options: Option<BTreeMap<String, String>>,
    enabled: Option<bool>,
    cli_passthrough: Option<bool>,
    fallback_model: Option<String>,
    command_prefix: Option<String>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

/// Equal for equal values, within this process. It is keyed at random, so no value can be guessed from it.
fn fingerprint(value: &Value) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(value.to_string())
}

/// Whether a profile's key says how its agent runs. A key that a later Kandev adds does, unless it is empty.
fn bears_on_agent(key: &str, value: &Value) -> bool {
    let is_empty = [json!(null), json!(false), json!(""), json!([]), json!({})].contains(value);
    !(is_empty || key.ends_with("_at") || ["user_modified", "agent_display_name"].contains(&key))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Probed {
    status: Option<String>,
    error: Option<String>,
    /// Read by [`Self::list`], so that one agent's broken list doesn't hide the others.
    config_options: Value,
    available_models: Option<Vec<Model>>,
    default_model: String,
    supports_dynamic_models: bool,
}

#[derive(Deserialize)]
struct Model {
    id: String,
}

impl Probed {
    fn failure(&self) -> Option<&str> {
        let status = self.status.as_deref().filter(|status| !["", "ok"].contains(status))?;
        Some(self.error.as_deref().filter(|error| !error.is_empty()).unwrap_or(status))
    }

    /// What the agent offers, or why that is unknown. An agent with only the older model call has no option for its models.
    fn list(&self) -> Result<Capabilities, String> {
        if let Some(why) = self.failure() {
            return Err(why.to_owned());
        }
        let list = Option::<Capabilities>::deserialize(&self.config_options);
        let list = list.map_err(|error| error.to_string())?.unwrap_or_default();
        let ids = Vec::from_iter(self.available_models.iter().flatten().map(|model| &model.id));
        let models = (list.model().is_none() && !ids.is_empty())
            .then(|| SelectOption::new("model", &self.default_model, ids));
        Ok(models.into_iter().chain(list.options().iter().cloned()).collect())
    }
}

impl Server {
    /// A Kandev without boards: what each installed agent offers, under each of its models. Kandev starts the agent for each.
    pub fn probe(&self, family: Option<&str>) -> Result<Kandev, ServerError> {
        let mut kandev = Kandev::default();
        kandev.note_version(&self.greet()?);
        for agent in self.list::<Agent>("/agents/available", "", "agents")? {
            let is_installed = !matches!(
                agent.model_config.status.as_deref(),
                Some("not_installed" | "not_configured")
            );
            if family
                .map_or(is_installed, |name| Catalogue::builtin().family_id(name) == agent.name)
            {
                self.add_capabilities(&mut kandev, &agent, |_| true, None);
            }
        }
        Ok(kandev)
    }

    pub(crate) fn profiles(&self) -> Result<BTreeMap<String, StoredProfile>, ServerError> {
        let mut profiles = BTreeMap::new();
        for agent in self.list::<Agent>("/agents", "", "agents")? {
            for profile in agent.profiles.into_iter().flatten() {
                let mut settings = Descriptor::new(&agent.name);
                (settings.model, settings.mode) =
                    (profile.model.unwrap_or_default(), profile.mode.unwrap_or_default());
                settings.config_options = Some(profile.config_options.unwrap_or_default());
                let state = if profile.enabled == Some(false) {
                    ProfileState::Disabled
                } else {
                    ProfileState::Enabled
                };
                let mut stored = StoredProfile::new(profile.name, settings, state);
                stored.is_terminal = profile.cli_passthrough == Some(true);
                stored.fallback_model = profile.fallback_model.filter(|model| !model.is_empty());
                stored.command_prefix = profile.command_prefix.unwrap_or_default();
                let others =
                    profile.others.iter().filter(|(key, value)| bears_on_agent(key, value));
                stored.other_keys =
                    others.map(|(key, value)| (key.clone(), fingerprint(value))).collect();
                profiles.insert(profile.id, stored);
            }
        }
        Ok(profiles)
    }

    /// The same with each profile's MCP servers among its other keys, which takes a request for each.
    pub(super) fn profiles_with_tools(
        &self,
    ) -> Result<BTreeMap<String, StoredProfile>, ServerError> {
        let mut profiles = self.profiles()?;
        for (id, profile) in &mut profiles {
            let tools = match self.get::<Value>("/agent-profiles/{}/mcp-config", id) {
                // Kandev has none for this agent.
                Err(ServerError::Refused { status: 400 | 404, .. }) => continue,
                tools => tools?,
            };
            if tools["enabled"] == true {
                profile.other_keys.push(("mcp-config".to_owned(), fingerprint(&tools["servers"])));
            }
        }
        Ok(profiles)
    }

    pub(super) fn add_capabilities_in_use(&self, kandev: &mut Kandev) -> Result<(), ServerError> {
        let mut models = BTreeMap::<String, BTreeSet<String>>::new();
        let mut add = |agent: &str, model| {
            models
                .entry(Catalogue::builtin().family_id(agent).to_owned())
                .or_default()
                .extend(model)
        };
        for profile in kandev.profiles_in_use() {
            add(&profile.settings.agent_name, profile.settings.values().model);
        }
        for reading in kandev.boards.iter().map(|board| board.read()) {
            let steps = reading
                .document()
                .into_iter()
                .flat_map(Document::workflows)
                .flat_map(Workflow::steps);
            for rule in steps.filter_map(Step::rules).flat_map(Rules::as_slice) {
                add(
                    rule.agent_name(),
                    rule.operation().values().and_then(|values| values.model.clone()),
                );
            }
        }
        let agents = self.list::<Agent>("/agents/available", "", "agents")?;
        for (family, named) in &models {
            let listed = agents.iter().find(|agent| agent.name == *family);
            // A list that has options but no models gets a finding, and one that fails gets its own note.
            let has_nothing = listed.is_none_or(|agent| {
                agent.model_config.list().is_ok_and(|list| list.options().is_empty())
            });
            if has_nothing && !named.is_empty() {
                kandev.notes.push(format!(
                    "Kandev lists no models for {}, so its models are not checked",
                    Quoted(family)
                ));
            }
        }
        for agent in agents {
            // A model that wasn't asked about may offer anything, so that an edit can name it.
            let unasked = Some(Capabilities::default().partial());
            match models.get(&agent.name) {
                Some(named) => {
                    self.add_capabilities(kandev, &agent, |model| named.contains(model), unasked)
                }
                None if agent.model_config.failure().is_none() => {
                    self.add_capabilities(kandev, &agent, |_| false, unasked)
                }
                None => {}
            }
        }
        Ok(())
    }

    /// `unknown` stands for the options of a model that isn't asked about, or whose probe fails.
    fn add_capabilities(
        &self,
        kandev: &mut Kandev,
        agent: &Agent,
        is_asked: impl Fn(&str) -> bool,
        unknown: Option<Capabilities>,
    ) {
        let name = Quoted(&agent.name);
        let list = match agent.model_config.list() {
            Ok(list) => list,
            Err(why) => {
                let what = match agent.model_config.failure() {
                    Some(_) => format!("Kandev could not probe {name}"),
                    None => format!("Kandev's list for {name} cannot be read"),
                };
                let why = self.harmless(&why);
                return kandev.notes.push(format!("{what}, so its models are unknown: {why}"));
            }
        };
        let Some(mut models) = list.model().cloned() else {
            return kandev
                .capabilities
                .extend((!list.options().is_empty()).then(|| (agent.name.clone(), list)));
        };
        let (mut choices, mut has_stalled) = (models.choices.to_vec(), false);
        let varies = agent.model_config.supports_dynamic_models;
        for choice in
            choices.iter_mut().filter(|choice| varies && choice.value != models.current_value)
        {
            choice.options.clone_from(&unknown);
            if has_stalled || !is_asked(&choice.value) {
                continue;
            }
            let (path, body) =
                (api("/agent-models/{}/resolve", &agent.name), json!({"model": choice.value}));
            let why =
                match self.request::<Probed>(Method::POST, &path, Some(&body), 3 * self.timeout) {
                    Ok(probed) => match probed.list() {
                        Ok(list) => {
                            choice.options = Some(list.other_options().cloned().collect());
                            continue;
                        }
                        Err(why) => self.harmless(&why),
                    },
                    Err(error) => {
                        has_stalled = matches!(error, ServerError::TimedOut(_));
                        format!(
                            "{error}{}",
                            if has_stalled { "; no further model was asked about" } else { "" }
                        )
                    }
                };
            kandev.notes.push(format!(
                "the options of {name} under {} are unknown: {why}",
                Quoted(&choice.value)
            ));
        }
        models.choices = choices.into();
        let resolved =
            |option: &SelectOption| if option.id == models.id { &models } else { option }.clone();
        kandev
            .capabilities
            .insert(agent.name.clone(), list.options().iter().map(resolved).collect());
    }
}
