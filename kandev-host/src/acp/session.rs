//! The configuration calls of one ACP session.

use std::fmt::{self, Debug, Formatter};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_io::Timer;
use event_listener::Event;
use futures_lite::FutureExt;
use kandev_acp_model::{Capabilities, Configuration, Field, Quoted};
use kandev_session::{Agent, AgentError, OptionList};
use serde::Serialize;
use serde_json::{Value, json};

use super::Connection;
use super::known::{Known, options};
use super::request::{Failure, Link};
use crate::lock;

/// How long an agent that opens a session without saying anything gets to announce its options.
const FIRST_LIST: Duration = Duration::from_secs(2);
/// The same for an agent that has said something, and most likely all.
const FURTHER_LIST: Duration = Duration::from_millis(500);

/// How long an agent whose reply doesn't show a value gets to announce it.
const LIST_AFTER_SET: Duration = Duration::from_millis(500);
/// The same for an option that has the value already, or once several changes went unannounced.
const UNLIKELY_LIST: Duration = Duration::from_millis(100);
/// After this many changes in a row without a list, a list counts as unlikely.
const MOST_UNANNOUNCED: usize = 3;

/// The outcome of setting a value: the new list, or `None` if the agent has only acknowledged the call.
type Answer = Result<Option<Capabilities>, Failure>;

/// What an agent offers under each of its models.
#[derive(Debug)]
#[non_exhaustive]
pub struct Survey {
    /// The first model's list, with the options of each model that has others.
    pub capabilities: Capabilities,
    /// The models whose options stay unknown, and why.
    pub missed: Vec<(String, AgentError)>,
}

/// An [`Agent`] for one session on a connection that the host owns. Clones share one option list.
///
/// It sends only `session/set_config_option`, and the older `session/set_model` to an agent that has
/// no other way. After a reply that doesn't show the value, it waits up to half a second for a list that
/// does. Don't await its calls inside one of the connection's handlers: that deadlocks.
///
/// Give it the reply that opened the session, and pass each `session/update` to [`Self::observe`], also one that came
/// before that reply.
#[derive(Clone)]
pub struct AcpSession {
    link: Link,
    id: Arc<str>,
    timeout: Duration,
    known: Arc<Mutex<Known>>,
    /// Wakes those who wait for a list.
    announcement: Arc<Event>,
    /// Until when a list that the opening reply lacked is waited for.
    first_list_by: Instant,
}

impl AcpSession {
    /// Starts from the reply to `session/new`, `session/load` or `session/resume`, typed or raw. Only
    /// a raw one has the older `models` field. `timeout` bounds the wait for each call's answer.
    ///
    /// If the reply's list is unreadable, operations warn of that until the agent sends another. If it
    /// has none, they wait up to two seconds for one; pass [`Self::observe`] any that came before it.
    pub fn new(
        connection: Connection,
        session_id: &str,
        reply: &impl Serialize,
        timeout: Duration,
    ) -> Self {
        Self::over(
            Link::Sdk(connection),
            session_id,
            &serde_json::to_value(reply).unwrap_or_default(),
            timeout,
        )
    }

    pub(super) fn over(link: Link, session_id: &str, reply: &Value, timeout: Duration) -> Self {
        let known = Known::from_reply(reply);
        let wait = if known.legacy_model.is_some() { FURTHER_LIST } else { FIRST_LIST };
        Self {
            link,
            id: session_id.into(),
            timeout,
            known: Arc::new(Mutex::new(known)),
            announcement: Arc::default(),
            first_list_by: Instant::now() + wait.min(timeout),
        }
    }

    /// The agent's id for the session.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Takes the parameters of a `session/update`, typed or raw. Call it from the connection's
    /// handler. It passes over everything but this session's readable `config_option_update` and
    /// `current_mode_update`.
    pub fn observe(&self, notification: &impl Serialize) {
        let notification = serde_json::to_value(notification).unwrap_or_default();
        let update = &notification["update"];
        if notification["sessionId"] != *self.id {
            return;
        }
        let mut known = lock(&self.known);
        let kind = &update["sessionUpdate"];
        if kind == "config_option_update"
            && let Ok(Some(listed)) = options(update)
        {
            known.replace(listed);
            self.announcement.notify(usize::MAX);
        } else if kind == "current_mode_update"
            && let Some(mode) = update["currentModeId"].as_str()
        {
            known.replace_mode(mode);
        }
    }

    /// Switches to each listed model to learn its options, and back. It makes no call to an agent that
    /// has only the older `session/set_model`, which may change the user's own settings.
    #[doc(hidden)]
    pub async fn survey(&self) -> Result<Survey, AgentError> {
        let first = self.capabilities().await?.unwrap_or_default();
        let models = lock(&self.known).listed.as_ref().and_then(Capabilities::model).cloned();
        let Some(mut models) = models.filter(|models| models.choices.len() > 1) else {
            return Ok(Survey { capabilities: first, missed: Vec::new() });
        };
        let mut choices = models.choices.to_vec();
        let mut missed: Vec<(String, AgentError)> = Vec::new();
        for choice in choices.iter_mut().filter(|choice| choice.value != models.current_value) {
            let listed = match missed.last() {
                // An agent that has stopped answering is not asked again.
                Some((_, error @ (AgentError::TimedOut | AgentError::Disconnected(_)))) => {
                    Err(error.clone())
                }
                _ => self.list_under_model(&models.id, &choice.value).await,
            };
            match listed {
                Ok(list) if offered_choices(&list) == offered_choices(&first) => {}
                Ok(list) => choice.options = Some(list.other_options().cloned().collect()),
                Err(error) => missed.push((choice.value.clone(), error)),
            }
        }
        let has_timed_out = matches!(missed.last(), Some((_, AgentError::TimedOut)));
        if !has_timed_out {
            // The survey holds whether or not the agent goes back.
            let _ = self.set_config_option(&models.id, &Field::Model, &models.current_value).await;
        }
        models.choices = choices.into();
        let options = first
            .options()
            .iter()
            .map(|option| if option.id == models.id { &models } else { option });
        Ok(Survey { capabilities: options.cloned().collect(), missed })
    }

    /// Switches to a model, and gives the list that shows it.
    async fn list_under_model(
        &self,
        option_id: &str,
        model: &str,
    ) -> Result<Capabilities, AgentError> {
        match self.set_config_option(option_id, &Field::Model, model).await {
            Ok(Some(list)) if list.value(&Field::Model) == Some(model) => Ok(list),
            Ok(_) => Err(AgentError::Unreadable("no list shows the model".to_owned())),
            Err(failure) => Err(failure.error),
        }
    }

    pub(super) fn list(&self) -> Option<Capabilities> {
        lock(&self.known).list()
    }

    /// Whether the wait for a first list is over: one has come, or an error stands in its place.
    pub(super) fn has_list(&self) -> bool {
        let known = lock(&self.known);
        known.listed.is_some() || known.trouble.is_some()
    }

    async fn wait(&self, deadline: Instant, is_done: impl Fn(&Known) -> bool) {
        while !is_done(&lock(&self.known)) && Instant::now() < deadline {
            let listener = self.announcement.listen();
            if !is_done(&lock(&self.known)) {
                listener.or(async { _ = Timer::at(deadline).await }).await;
            }
        }
    }

    async fn set_config_option(&self, id: &str, field: &Field, value: &str) -> Answer {
        let params = json!({"sessionId": self.id(), "configId": id, "value": value});
        self.call(("session/set_config_option", params), field, value).await
    }

    async fn set_model(&self, model: &str) -> Answer {
        let params = json!({"sessionId": self.id(), "modelId": model});
        self.call(("session/set_model", params), &Field::Model, model).await
    }

    /// Sends `session/set_mode`, for an agent that lists no option for its mode.
    async fn set_legacy_mode(&self, mode: &str) -> Result<(), AgentError> {
        let modes = lock(&self.known).legacy_modes.clone();
        if !modes.is_empty() && !modes.iter().any(|listed| listed == mode) {
            return Err(offers_only(&modes));
        }
        let message = ("session/set_mode", json!({"sessionId": self.id(), "modeId": mode}));
        let known = Arc::clone(&self.known);
        let mode = mode.to_owned();
        let read = move |_| {
            lock(&known).replace_mode(&mode);
            Ok(())
        };
        self.link.request(message, self.timeout, read).await.map_err(|failure| failure.error)
    }

    /// Sends a call that sets a value, and gives the list that came with the reply or around it.
    async fn call(&self, message: (&str, Value), field: &Field, value: &str) -> Answer {
        let (revision, before) = {
            let known = lock(&self.known);
            (known.revision, known.list())
        };
        let read = {
            let known = Arc::clone(&self.known);
            let field = field.clone();
            let value = value.to_owned();
            move |reply| lock(&known).take_reply(&reply, Some((&field, &value)), revision)
        };
        let has_replied_with_list = self
            .link
            .request(message, self.timeout, read)
            .await
            .inspect_err(|_| lock(&self.known).forget_refused(field, value))?;

        let is_change = before.as_ref().and_then(|list| list.value(field)) != Some(value);
        let is_list_likely = *field == Field::Model
            || (is_change && lock(&self.known).unannounced < MOST_UNANNOUNCED);
        let patience = if is_list_likely { LIST_AFTER_SET } else { UNLIKELY_LIST };
        let deadline = Instant::now() + patience.min(self.timeout);
        self.wait(deadline, |known| known.confirms(field, value, revision)).await;

        let mut known = lock(&self.known);
        if has_replied_with_list || known.confirms(field, value, revision) {
            known.unannounced = 0;
        } else if known.revision == revision || known.unannounced > 0 {
            // A list that has come may be the one that an earlier call waited for in vain.
            let latest = known.revision;
            known.assume(field, value, latest);
            if is_change {
                known.unannounced += 1;
            }
            return Ok(None);
        }
        Ok(known.list())
    }
}

/// What a relay learns from the client's own calls.
impl AcpSession {
    /// How many lists have come.
    pub(super) fn revision(&self) -> u64 {
        lock(&self.known).revision
    }

    pub(super) fn listed_mode(&self) -> Option<String> {
        Some(self.list()?.options().iter().find(|option| option.is_mode())?.current_value.clone())
    }

    pub(super) fn note_mode(&self, mode: &str) {
        lock(&self.known).replace_mode(mode);
    }

    /// The agent has taken a call that was sent at this revision.
    pub(super) fn note_reply(&self, reply: &Value, set: Option<(&Field, &str)>, revision: u64) {
        let mut known = lock(&self.known);
        if let Err(error) = known.take_reply(reply, set, revision) {
            known.trouble = Some(error);
        }
        self.announcement.notify(usize::MAX);
    }

    /// A call may still take effect at any time, so nothing is known.
    pub(super) fn note_overdue_call(&self) {
        lock(&self.known).trouble = Some(AgentError::TimedOut);
    }

    pub(super) fn note_answered_call(&self) {
        lock(&self.known).trouble.take_if(|trouble| *trouble == AgentError::TimedOut);
    }
}

/// Each option but the model, by its id, with its choices. The current values are left out.
fn offered_choices(list: &Capabilities) -> Vec<impl PartialEq> {
    list.other_options().map(|option| (&option.id, &option.choices)).collect()
}

/// The refusal of a mode that isn't among these.
fn offers_only<'a>(modes: impl IntoIterator<Item = &'a String>) -> AgentError {
    AgentError::Refused(format!(
        "it offers only {}",
        Vec::from_iter(modes.into_iter().map(|mode| Quoted(mode).to_string())).join(", ")
    ))
}

impl Agent for AcpSession {
    async fn capabilities(&self) -> OptionList {
        self.wait(self.first_list_by, |known| known.listed.is_some() || known.trouble.is_some())
            .await;
        let known = lock(&self.known);
        match &known.trouble {
            Some(error) => Err(error.clone()),
            None => Ok(known.list()),
        }
    }

    async fn set(&self, field: &Field, value: &str) -> OptionList {
        let (listed, has_legacy_models) = {
            let known = lock(&self.known);
            (known.listed.clone(), known.legacy_model.is_some())
        };
        let option_id = match (field, &listed) {
            (Field::Model, Some(listed)) => listed.model().map(|model| model.id.as_str()),
            _ => Some(field.name()),
        };
        if let Some(id) = option_id {
            let failure = match self.set_config_option(id, field, value).await {
                Ok(list) => return Ok(list),
                Err(failure) => failure,
            };
            // Without a list the option's id was a guess, so a refusal says nothing about the model.
            let was_a_guess = listed.is_none() && has_legacy_models;
            let is_refused = matches!(failure.error, AgentError::Refused(_));
            let may_take_older_call = failure.is_unknown_method() || (was_a_guess && is_refused);
            if *field != Field::Model || !may_take_older_call {
                return Err(failure.error);
            }
        }
        self.set_model(value).await.map_err(|failure| failure.error)
    }

    /// The list is fed by the same connection as the replies, so it never lags.
    fn applied_profile(&self) -> Option<Configuration> {
        None
    }

    fn mode(&self) -> Option<String> {
        lock(&self.known).unlisted_mode()
    }

    /// Sets the permission mode, for a profile or a step: through its option if the agent lists one,
    /// else with `session/set_mode`.
    async fn set_mode(&self, mode: &str) -> Result<(), AgentError> {
        let list = self.capabilities().await?.unwrap_or_default();
        let Some(option) = list.options().iter().find(|option| option.is_mode()) else {
            return self.set_legacy_mode(mode).await;
        };
        if !option.offers(mode) {
            return Err(offers_only(option.choices.iter().map(|choice| &choice.value)));
        }
        let field = Field::option(&option.id);
        match self.set(&field, mode).await?.as_ref().and_then(|list| list.value(&field)) {
            Some(other) if other != mode => {
                Err(AgentError::Refused(format!("it reports {}", Quoted(other))))
            }
            _ => Ok(()),
        }
    }

    async fn set_unlisted_model(&self, model: &str) -> Option<OptionList> {
        match self.set_model(model).await {
            Err(failure) if failure.is_unknown_method() => None,
            result => Some(result.map_err(|failure| failure.error)),
        }
    }
}

impl Debug for AcpSession {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("AcpSession").field("id", &self.id).finish_non_exhaustive()
    }
}
