//! Reads profiles, and what Kandev's probes have found its agents to offer.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use kandev_acp_model::{Capabilities, Catalogue, Quoted, SelectOption};
use kandev_lint::{ProfileState, StoredProfile};
use kandev_rules::{Descriptor, Rules, Step, Workflow};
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

/// A hash that is equal for equal values within this process. Its key is random, so it gives no value away.
fn fingerprint(value: &Value) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(value.to_string())
}

/// Whether a profile's key says how its agent runs. A key that a later Kandev adds does, unless it is empty.
fn bears_on_agent(key: &str, value: &Value) -> bool {
    let is_empty = [json!(null), json!(false), json!(""), json!([]), json!({})].contains(value);
    let is_bookkeeping =
        key.ends_with("_at") || ["user_modified", "agent_display_name"].contains(&key);
    !is_empty && !is_bookkeeping
}

impl Profile {
    /// The profile's id, and what the checks need of it.
    fn into_stored(self, agent_name: &str) -> (String, StoredProfile) {
        let mut settings = Descriptor::new(agent_name);
        settings.model = self.model.unwrap_or_default();
        settings.mode = self.mode.unwrap_or_default();
        settings.config_options = Some(self.config_options.unwrap_or_default());
        let state = if self.enabled == Some(false) {
            ProfileState::Disabled
        } else {
            ProfileState::Enabled
        };
        let mut stored = StoredProfile::new(self.name, settings, state);
        stored.is_terminal = self.cli_passthrough == Some(true);
        stored.fallback_model = self.fallback_model.filter(|model| !model.is_empty());
        stored.command_prefix = self.command_prefix.unwrap_or_default();
        let others = self.others.iter().filter(|(key, value)| bears_on_agent(key, value));
        stored.other_keys = others.map(|(key, value)| (key.clone(), fingerprint(value))).collect();
        (self.id, stored)
    }
}

/// What Kandev found when it started an agent to ask for its models and options.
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

    /// What the agent offers, or why that is unknown.
    fn list(&self) -> Result<Capabilities, String> {
        if let Some(why) = self.failure() {
            return Err(why.to_owned());
        }
        let list = Option::<Capabilities>::deserialize(&self.config_options);
        let list = list.map_err(|error| error.to_string())?.unwrap_or_default();
        let ids = Vec::from_iter(self.available_models.iter().flatten().map(|model| &model.id));
        let mut options = Vec::new();
        // An agent with only the older model call has no option for its models.
        if list.model().is_none() && !ids.is_empty() {
            options.push(SelectOption::new("model", &self.default_model, ids));
        }
        options.extend_from_slice(list.options());
        Ok(Capabilities::from_iter(options))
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
            let is_wanted = match family {
                Some(name) => Catalogue::builtin().family_id(name) == agent.name,
                None => is_installed,
            };
            if is_wanted {
                self.add_capabilities(&mut kandev, &agent, |_| true, None);
            }
        }
        Ok(kandev)
    }

    pub(crate) fn profiles(&self) -> Result<BTreeMap<String, StoredProfile>, ServerError> {
        let mut profiles = BTreeMap::new();
        for agent in self.list::<Agent>("/agents", "", "agents")? {
            for profile in agent.profiles.into_iter().flatten() {
                let (id, stored) = profile.into_stored(&agent.name);
                profiles.insert(id, stored);
            }
        }
        Ok(profiles)
    }

    /// As [`Self::profiles`], with each profile's MCP servers among its other keys. That takes a request for each.
    pub(super) fn profiles_with_tools(
        &self,
    ) -> Result<BTreeMap<String, StoredProfile>, ServerError> {
        let mut profiles = self.profiles()?;
        for (id, profile) in &mut profiles {
            let tools = match self.get::<Value>("/agent-profiles/{}/mcp-config", id) {
                // Kandev has no MCP settings for this agent.
                Err(ServerError::Refused { status: 400 | 404, .. }) => continue,
                tools => tools?,
            };
            if tools["enabled"] == true {
                profile.other_keys.push(("mcp-config".to_owned(), fingerprint(&tools["servers"])));
            }
        }
        Ok(profiles)
    }

    /// Adds what the agents offer, asking only about the models that the Kandev's profiles and rules name.
    pub(super) fn add_capabilities_in_use(&self, kandev: &mut Kandev) -> Result<(), ServerError> {
        let models = models_in_use(kandev);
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
                kandev.notes.push(format!("{what}, so its models are unknown: {why}"));
                return;
            }
        };
        let Some(mut models) = list.model().cloned() else {
            if !list.options().is_empty() {
                kandev.capabilities.insert(agent.name.clone(), list);
            }
            return;
        };
        let mut choices = models.choices.to_vec();
        let mut has_stalled = false;
        let options_vary_by_model = agent.model_config.supports_dynamic_models;
        for choice in choices
            .iter_mut()
            .filter(|choice| options_vary_by_model && choice.value != models.current_value)
        {
            choice.options.clone_from(&unknown);
            if has_stalled || !is_asked(&choice.value) {
                continue;
            }
            let why = match self.probe_model(&agent.name, &choice.value) {
                Ok(probed) => match probed.list() {
                    Ok(list) => {
                        choice.options = Some(list.other_options().cloned().collect());
                        continue;
                    }
                    Err(why) => self.harmless(&why),
                },
                Err(error @ ServerError::TimedOut(_)) => {
                    has_stalled = true;
                    format!("{error}; no further model was asked about")
                }
                Err(error) => error.to_string(),
            };
            kandev.notes.push(format!(
                "the options of {name} under {} are unknown: {why}",
                Quoted(&choice.value)
            ));
        }
        models.choices = choices.into();
        let options = list
            .options()
            .iter()
            .map(|option| if option.id == models.id { &models } else { option });
        kandev.capabilities.insert(agent.name.clone(), options.cloned().collect());
    }

    /// Has Kandev start an agent, to ask what it offers under one model.
    fn probe_model(&self, agent_name: &str, model: &str) -> Result<Probed, ServerError> {
        let path = api("/agent-models/{}/resolve", agent_name);
        self.request(Method::POST, &path, Some(&json!({"model": model})), 3 * self.timeout)
    }
}

/// By family, the models that the profiles in use and the rules name. A family may be in use without naming any.
fn models_in_use(kandev: &Kandev) -> BTreeMap<String, BTreeSet<String>> {
    let mut models = BTreeMap::<String, BTreeSet<String>>::new();
    let mut add = |agent: &str, model: Option<String>| {
        let family = Catalogue::builtin().family_id(agent).to_owned();
        let named = models.entry(family).or_default();
        if let Some(model) = model {
            named.insert(model);
        }
    };
    for profile in kandev.profiles_in_use() {
        add(&profile.settings.agent_name, profile.settings.values().model);
    }
    for board in &kandev.boards {
        let reading = board.read();
        let Some(document) = reading.document() else { continue };
        let steps = document.workflows().iter().flat_map(Workflow::steps);
        for rule in steps.filter_map(Step::rules).flat_map(Rules::as_slice) {
            let model = rule.operation().values().and_then(|values| values.model.clone());
            add(rule.agent_name(), model);
        }
    }
    models
}
