//! A prompt in an agent's log, and whether a row of our answer describes it.

use serde_json::Value;

use crate::agents::{AGENTS, Profile};

#[derive(Debug, Clone)]
pub struct Settings {
    pub agent: &'static str,
    pub model: String,
    pub effort: String,
    pub mode: String,
}

impl Settings {
    pub fn of((agent, model): Profile) -> Self {
        Self { agent, model: model.into(), effort: "low".into(), mode: "default".into() }
    }
}

#[derive(Debug, Clone)]
pub struct Turn {
    pub step: usize,
    pub settings: Settings,
    /// The agent's id of the conversation, which has Kandev's ids of the session and its profile in it.
    pub conversation: String,
}

impl Turn {
    /// Reads a line of the log. A prompt names its step, unless it is only the task's description.
    pub fn read(line: &Value, step_of_description: usize) -> Self {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let (prompt, conversation) = (text(&line["prompt"]), text(&line["session"]));
        let (_, agent, option, _) =
            AGENTS.into_iter().find(|(command, ..)| conversation.starts_with(command)).unwrap();
        let label = prompt.rsplit('@').find_map(|part| part.strip_prefix("step ")?.parse().ok());
        let settings = Settings {
            agent,
            model: text(&line["model"]),
            effort: text(&line["config_options"][option]),
            mode: text(&line["config_options"]["mode"]),
        };
        Self { step: label.unwrap_or(step_of_description), settings, conversation }
    }

    /// Whether a row of `may_run_with` describes the turn. What the row leaves open must be as the task was given it.
    pub fn is(&self, row: &Value, given: &Settings) -> bool {
        let Settings { agent, model, effort, mode } = &self.settings;
        let (command, _, option, _) =
            AGENTS.into_iter().find(|(_, name, ..)| name == agent).unwrap();
        let is_agent = match row["family"].as_str() {
            Some(family) => family == format!("{command}-acp"),
            None => given.agent == *agent,
        };
        is_agent
            && row["model"].as_str().unwrap_or(&given.model) == model
            && row["config_options"][option].as_str().unwrap_or(&given.effort) == effort
            && row["mode"].as_str().unwrap_or(&given.mode) == mode
    }
}

impl std::fmt::Display for Turn {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Settings { model, effort, mode, .. } = &self.settings;
        write!(formatter, "{} {model} {effort}", self.step)?;
        if mode != "default" {
            write!(formatter, " {mode}")?;
        }
        Ok(())
    }
}
