//! An agent that is spared the calls which would change nothing.

use std::sync::atomic::{AtomicBool, Ordering};

use kandev_acp_model::{Configuration, Field, Quoted};
use kandev_host::acp::AcpSession;
use kandev_session::{Agent, AgentError, OptionList};
use pollster::block_on;

/// Leaves out a call for a value that the agent has already.
///
/// The runtime sends such a value, since a host's list may lag. The guard sees every message, so its list doesn't.
pub(super) struct Sparing<'a> {
    session: &'a AcpSession,
    has_called: AtomicBool,
}

impl<'a> Sparing<'a> {
    pub(super) fn new(session: &'a AcpSession) -> Self {
        Self { session, has_called: AtomicBool::new(false) }
    }

    pub(super) fn has_called(&self) -> bool {
        self.has_called.load(Ordering::Relaxed)
    }

    /// The agent's model, its options and, as the option `mode`, its permission mode.
    pub(super) fn settings(&self) -> Configuration {
        let list = block_on(self.capabilities()).ok().flatten().unwrap_or_default();
        let mut settings = list.current();
        if let Some(mode) = self.mode() {
            settings.config_options.insert("mode".to_owned(), mode);
        }
        settings
    }

    /// The session, for a call that really goes to the agent.
    fn calling(&self) -> &AcpSession {
        self.has_called.store(true, Ordering::Relaxed);
        self.session
    }

    /// The list, if it shows the value.
    async fn list_with(&self, field: &Field, value: &str) -> Option<OptionList> {
        let Ok(Some(list)) = self.capabilities().await else { return None };
        let is_current = *field == Field::Model || !list.is_outdated();
        let shows_value = is_current && list.value(field) == Some(value);
        if shows_value { Some(Ok(Some(list))) } else { None }
    }
}

impl Agent for Sparing<'_> {
    async fn capabilities(&self) -> OptionList {
        self.session.capabilities().await
    }

    async fn set(&self, field: &Field, value: &str) -> OptionList {
        match self.list_with(field, value).await {
            Some(list) => list,
            None => self.calling().set(field, value).await,
        }
    }

    fn applied_profile(&self) -> Option<Configuration> {
        None
    }

    async fn set_unlisted_model(&self, model: &str) -> Option<OptionList> {
        match self.list_with(&Field::Model, model).await {
            Some(list) => Some(list),
            None => self.calling().set_unlisted_model(model).await,
        }
    }

    fn mode(&self) -> Option<String> {
        self.session.mode()
    }

    async fn set_mode(&self, mode: &str) -> Result<(), AgentError> {
        let list = self.capabilities().await?.unwrap_or_default();
        let listed = list
            .options()
            .iter()
            .find(|option| option.is_mode())
            .map(|option| option.current_value.clone());
        if listed.or_else(|| self.mode()).as_deref() == Some(mode) {
            return Ok(());
        }
        self.calling().set_mode(mode).await
    }
}

/// Such as "the model is set to `sol` in place of `luna`"; `None` if nothing differs.
pub(super) fn changes(before: &Configuration, after: &Configuration) -> Option<String> {
    let mut clauses = Vec::new();
    for (field, value) in after.fields() {
        let name = if field == Field::Model {
            "the model".to_owned()
        } else {
            Quoted(field.name()).to_string()
        };
        match before.get(&field) {
            Some(earlier) if earlier != value => {
                clauses.push(format!(
                    "{name} is set to {} in place of {}",
                    Quoted(value),
                    Quoted(earlier)
                ));
            }
            None if field == Field::Model => {
                clauses.push(format!("{name} is set to {}", Quoted(value)))
            }
            _ => {}
        }
    }
    if clauses.is_empty() { None } else { Some(clauses.join(", and ")) }
}
