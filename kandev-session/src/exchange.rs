//! Sends fields to an agent one by one, and keeps track of what the agent says.
//!
//! An [`Exchange`] is all the calls of one operation. A *field* is the model or one option, and each has one [`Attempt`],
//! which may take more than one call. The agent's *list* is its options, with their choices and present values. A reply
//! may bring a new list, or be a bare acknowledgement.
//!
//! This file decides which calls to make. `judge` then says what became of each field, by the agent's last word.

mod judge;

use kandev_acp_model::{Capabilities, Configuration, Field};

use crate::belief::Belief;
use crate::standing::Standing;
use crate::{Agent, AgentError, Cancellation, OptionList, Reason};

/// A single call that times out may be its field's fault; after this many in a row, the agent is at fault.
const MOST_TIMEOUTS_IN_A_ROW: usize = 2;
/// Once, and once more if a later field has undone it.
const MOST_CALLS_OF_A_FIELD: usize = 2;

/// Why a field is sent.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Naming {
    /// The operation asks for it.
    Named,
    /// The operation doesn't, but a call may have changed it, so it is set back.
    Unnamed,
}

/// A field to set, and how its last call went.
struct Attempt {
    field: Field,
    value: String,
    /// False where the engine sets an unnamed field back.
    is_named: bool,
    result: Result<(), Reason>,
    /// How many lists had come in replies before this call, if it was made.
    lists_before: Option<usize>,
    calls: usize,
    /// Whether [`Agent::set_unlisted_model`] may be tried for a model that the list lacks.
    may_be_unlisted: bool,
    /// The model once the call was answered.
    model_after: Option<String>,
    /// What the list that ruled the value out has in its place. A later acknowledgement may leave no list to ask.
    offered: Vec<String>,
}

impl Attempt {
    fn was_sent(&self) -> bool {
        self.lists_before.is_some()
    }

    /// Whether the field was not sent because the list lacks it, or its value.
    fn is_unlisted(&self) -> bool {
        matches!(self.result, Err(Reason::FieldNotOffered | Reason::ValueNotOffered))
    }
}

/// The calls of one operation.
pub(crate) struct Exchange<'a, A> {
    agent: &'a A,
    cancellation: Option<&'a Cancellation>,
    /// The agent's list when the exchange began.
    before: Option<Capabilities>,
    /// The agent's list as it is now, as far as that is known.
    latest: Option<Capabilities>,
    /// How many new lists have come since the exchange began.
    lists_heard: usize,
    /// The model that the session started on, which the agent can run whether it lists it or not.
    pub(crate) first_model: Option<String>,
    /// True only while a profile is applied.
    pub(crate) may_set_permissions: bool,
    timeouts_in_a_row: usize,
    /// Whether no more calls are made, since the agent is gone, unavailable or silent, or a call was cancelled.
    has_stopped: bool,
    /// Why the agent couldn't even be asked for its list; the first field is given this reason.
    opening_failure: Option<Reason>,
    attempts: Vec<Attempt>,
    /// `Some` if the host's list may lag. It takes the place of the lists until a reply has one.
    belief: Option<Belief>,
}

impl<'a, A: Agent> Exchange<'a, A> {
    pub(crate) fn open(
        agent: &'a A,
        list: OptionList,
        cancellation: Option<&'a Cancellation>,
    ) -> Self {
        let (before, opening_failure) = match list {
            Ok(list) => (list.filter(|list| !list.options().is_empty()), None),
            Err(AgentError::Refused(text)) => (None, Some(AgentError::Unreadable(text).into())),
            Err(error) => (None, Some(Reason::from(error))),
        };
        Self {
            agent,
            cancellation,
            latest: before.clone(),
            before,
            lists_heard: 0,
            first_model: None,
            may_set_permissions: false,
            timeouts_in_a_row: 0,
            has_stopped: opening_failure.is_some(),
            opening_failure,
            attempts: Vec::new(),
            belief: None,
        }
    }

    /// For a host whose list may lag: goes by the agent's `known` values, and by the list only if it shows exactly those.
    pub(crate) fn distrust_list(&mut self, standing: &Standing, overrides: &Configuration) {
        let known = standing.known.clone().unwrap_or_default();
        self.belief = Some(Belief::new(self.before.clone(), known, overrides));
        if !self.before.as_ref().is_some_and(|list| standing.is_shown_by(list)) {
            self.before = None;
            self.latest = None;
        }
    }

    /// The belief, unless a list shows what the agent had when the exchange began.
    fn belief_alone(&self) -> Option<&Belief> {
        if self.before.is_none() { self.belief.as_ref() } else { None }
    }

    /// The agent's list, unless it is known to be out of date.
    pub(crate) fn current_list(&self) -> Option<&Capabilities> {
        self.latest.as_ref().filter(|list| !list.is_outdated())
    }

    /// Sends each field of `target`, the model first.
    ///
    /// One option, such as a provider, can change which models and options are on offer, and move the model. So
    /// while new lists come, each field that a list lacked, or that such a move undid, is tried again.
    pub(crate) async fn send(&mut self, target: &Configuration) {
        let mut lists_handled = self.lists_heard;
        for (field, value) in target.fields().collect::<Vec<_>>() {
            self.send_field(field, value.to_owned(), Naming::Named).await;
        }
        while lists_handled < self.lists_heard {
            lists_handled = self.lists_heard;
            for index in 0..self.attempts.len() {
                if self.is_due_again(&self.attempts[index]) {
                    self.attempt(index).await;
                }
            }
        }
        // `set_unlisted_model` is the last resort, as it may change the user's own settings.
        if self.attempts.first().is_some_and(|attempt| self.wants_unlisted_first_model(attempt)) {
            self.attempts[0].may_be_unlisted = true;
            self.attempt(0).await;
            if self.attempts[0].result.is_ok() {
                // The options were tried under another model.
                for index in 1..self.attempts.len() {
                    self.attempt(index).await;
                }
            }
        }
    }

    /// Whether an attempt is to return to the model that the session started on, which the agent doesn't list.
    fn wants_unlisted_first_model(&self, attempt: &Attempt) -> bool {
        attempt.field == Field::Model
            && attempt.is_unlisted()
            && Some(&attempt.value) == self.first_model.as_ref()
            && self.shown(&attempt.field) != Some(&attempt.value)
    }

    /// Whether a list has come since an attempt's call. A list without models doesn't count for the model, since it
    /// says nothing of a model that `set_unlisted_model` has set.
    fn has_list_since(&self, attempt: &Attempt) -> bool {
        attempt.lists_before.is_some_and(|lists| lists < self.lists_heard)
            && self.latest.is_some()
            && (attempt.field != Field::Model || self.shown(&Field::Model).is_some())
    }

    /// Whether the list now has room for a field that it lacked before, or that a change of model has undone.
    fn is_due_again(&self, attempt: &Attempt) -> bool {
        let Attempt { field, value, .. } = attempt;
        let is_undone = attempt.result.is_ok()
            && self.has_list_since(attempt)
            && self.shown(field) != Some(value)
            && self.shown(&Field::Model) != attempt.model_after.as_deref();
        (attempt.is_unlisted() || is_undone)
            && attempt.calls < MOST_CALLS_OF_A_FIELD
            && self.latest.as_ref().is_some_and(|list| !list.rules_out(field, value))
    }

    /// Sets back each field that has changed although it wasn't sent.
    ///
    /// After a switch of model that no list followed, any option may have changed. So the `overrides` that were in
    /// effect are sent again.
    pub(crate) async fn set_back(&mut self, overrides: &Configuration) {
        if let Some(belief) = self.belief_alone() {
            for (field, value) in belief.to_send_again() {
                if !self.is_reserved(&field) && self.shown(&field) != Some(&value) {
                    self.send_field(field, value, Naming::Unnamed).await;
                }
            }
            return;
        }
        let previous_model = self.previous(&Field::Model);
        let has_switched = self.attempts.iter().any(|attempt| {
            attempt.field == Field::Model
                && attempt.result.is_ok()
                && Some(&attempt.value) != previous_model.as_ref()
        });
        if let Some(model) = previous_model
            && self.shown(&Field::Model).is_some_and(|now| now != model)
            && self.attempts.iter().all(|attempt| attempt.field != Field::Model)
        {
            self.send_field(Field::Model, model, Naming::Unnamed).await;
        }
        let is_list_outdated = self.latest.as_ref().is_some_and(Capabilities::is_outdated);
        let mut fields = if has_switched && is_list_outdated {
            self.options_that_were_in_effect(overrides)
        } else {
            self.changed_options()
        };
        let was_sent = |field: &Field| {
            self.attempts.iter().any(|attempt| attempt.field == *field && attempt.was_sent())
        };
        fields.retain(|(field, _)| !was_sent(field) && !self.is_reserved(field));
        for (field, value) in fields {
            self.send_field(field, value, Naming::Unnamed).await;
        }
    }

    /// The options of `overrides` that the agent had when the exchange began.
    fn options_that_were_in_effect(&self, overrides: &Configuration) -> Vec<(Field, String)> {
        let mut options = Vec::new();
        for (field, value) in overrides.fields() {
            if field != Field::Model && self.previous(&field).as_deref() == Some(value) {
                options.push((field, value.to_owned()));
            }
        }
        options
    }

    /// The options that have changed since the exchange began, each with its old value, sorted by id.
    fn changed_options(&self) -> Vec<(Field, String)> {
        let (Some(before), Some(latest)) = (&self.before, &self.latest) else {
            return Vec::new();
        };
        let is_unchanged = |id: &str, value: &str| {
            latest.options().iter().any(|now| now.id == id && now.current_value == value)
        };
        let changed =
            before.other_options().filter(|old| !is_unchanged(&old.id, &old.current_value));
        let mut changed: Vec<_> =
            changed.map(|old| (Field::option(&old.id), old.current_value.clone())).collect();
        changed.sort();
        changed
    }

    /// Whether a field must not be sent, as an option that stands for permissions or the model.
    fn is_reserved(&self, field: &Field) -> bool {
        let reserves = |list: &Capabilities| {
            let is_permitted = self.may_set_permissions
                && list
                    .get(field)
                    .is_some_and(|option| option.is_permission() && !option.is_mode());
            list.is_reserved(field) && !is_permitted
        };
        // Even a list that lags is right about what kind of option an id names.
        let lagging = self.belief.as_ref().and_then(|belief| belief.list.as_ref());
        let lists = [self.before.as_ref(), self.latest.as_ref(), lagging];
        field.is_reserved() || lists.into_iter().flatten().any(reserves)
    }

    /// A field's value in the latest list.
    fn shown(&self, field: &Field) -> Option<&str> {
        self.latest.as_ref()?.value(field)
    }

    /// Why a field should not be sent now, if there is a reason.
    fn objection(&mut self, field: &Field, value: &str) -> Option<Reason> {
        if self.is_reserved(field) {
            return Some(Reason::Reserved);
        }
        // Once calls have stopped, the list may be the wrong model's, and proves nothing.
        if self.has_stopped || self.cancellation.is_some_and(Cancellation::is_cancelled) {
            return Some(self.opening_failure.take().unwrap_or(Reason::NotSent));
        }
        let list = self.latest.as_ref()?;
        if !list.rules_out(field, value) {
            return None;
        }
        // After a call for the model that got no clear answer, the list may be the wrong model's too.
        let is_model_unknown = self.attempts.first().is_some_and(|first| {
            first.field == Field::Model
                && first.lists_before == Some(self.lists_heard)
                && first.result.as_ref().is_err_and(Reason::leaves_value_unknown)
        });
        if is_model_unknown {
            Some(Reason::NotSent)
        } else if list.get(field).is_some() {
            Some(Reason::ValueNotOffered)
        } else {
            Some(Reason::FieldNotOffered)
        }
    }

    /// Adds an attempt for a field, and makes it.
    async fn send_field(&mut self, field: Field, value: String, naming: Naming) {
        let models = self.latest.as_ref().and_then(Capabilities::model);
        let may_be_unlisted =
            field == Field::Model && models.is_none_or(|models| models.choices.is_empty());
        self.attempts.push(Attempt {
            field,
            value,
            is_named: naming == Naming::Named,
            result: Err(Reason::NotSent),
            lists_before: None,
            calls: 0,
            may_be_unlisted,
            model_after: None,
            offered: Vec::new(),
        });
        self.attempt(self.attempts.len() - 1).await;
    }

    /// Makes the call of the attempt with this index, unless there is an objection, and notes the result.
    async fn attempt(&mut self, index: usize) {
        let field = self.attempts[index].field.clone();
        let value = self.attempts[index].value.clone();
        let objection = self.objection(&field, &value);
        let lists_before = self.lists_heard;
        self.attempts[index].offered = self.offered(&field, objection.as_ref());
        let reply = match &objection {
            None => self.cancellable(async { Some(self.agent.set(&field, &value).await) }).await,
            Some(Reason::FieldNotOffered | Reason::ValueNotOffered)
                if self.attempts[index].may_be_unlisted =>
            {
                self.cancellable(self.agent.set_unlisted_model(&value)).await
            }
            Some(_) => None,
        };
        let Some(reply) = reply else {
            self.attempts[index].result = match objection {
                Some(reason) => Err(reason),
                None => Ok(()),
            };
            return;
        };
        let result = self.hear(&field, &value, reply).await.map_err(Reason::from);
        let model_after = self.shown(&Field::Model).map(str::to_owned);
        let attempt = &mut self.attempts[index];
        attempt.result = result;
        attempt.model_after = model_after;
        attempt.lists_before = Some(lists_before);
        attempt.calls += 1;
    }

    async fn cancellable(
        &self,
        call: impl Future<Output = Option<OptionList>>,
    ) -> Option<OptionList> {
        match self.cancellation {
            Some(cancellation) => {
                cancellation.race(call).await.unwrap_or(Some(Err(AgentError::Cancelled)))
            }
            None => call.await,
        }
    }

    /// Takes in the reply to a call, and returns its error if it is one.
    async fn hear(
        &mut self,
        field: &Field,
        value: &str,
        reply: OptionList,
    ) -> Result<(), AgentError> {
        self.timeouts_in_a_row =
            if reply == Err(AgentError::TimedOut) { self.timeouts_in_a_row + 1 } else { 0 };
        self.has_stopped = self.timeouts_in_a_row == MOST_TIMEOUTS_IN_A_ROW
            || matches!(
                reply,
                Err(AgentError::Unavailable(_)
                    | AgentError::Disconnected(_)
                    | AgentError::Cancelled)
            );
        if let Some(belief) = &mut self.belief {
            belief.hear(field, value, reply.as_ref().err());
        }
        if let Some(list) = reply?.filter(|list| !list.options().is_empty()) {
            self.latest = Some(list);
            self.lists_heard += 1;
            return Ok(());
        }
        if self.belief.is_some() {
            self.before = None;
            self.latest = None;
            return Ok(());
        }
        // The reply has no list, but an update with one may have reached the transport.
        let transport_list = self.agent.capabilities().await.ok().flatten();
        self.hear_acknowledgement(field, value, transport_list);
        Ok(())
    }

    /// After a bare acknowledgement, takes the transport's list if that has news, and otherwise keeps the latest list.
    fn hear_acknowledgement(
        &mut self,
        field: &Field,
        value: &str,
        transport_list: Option<Capabilities>,
    ) {
        let shown = transport_list.as_ref().and_then(|list| list.value(field));
        let old = self.latest.as_ref().and_then(|list| list.value(field));
        let shows_value = shown == Some(value);
        // The old value is no contradiction: it may only mean that no update has come yet.
        let is_contradicted = shown.is_some() && !shows_value && shown != old;
        let is_switch = *field == Field::Model && old != Some(value);
        // A transport may write the value into its old list, which then says nothing new.
        let old_list_with_value = match &self.latest {
            Some(list) if shows_value => Some(list.with_value(field, value)),
            _ => None,
        };
        let has_news = shows_value
            && transport_list.as_ref().map(Capabilities::options)
                != old_list_with_value.as_ref().map(Capabilities::options);
        if is_contradicted || has_news {
            if is_contradicted || old.is_some() {
                self.lists_heard += 1;
            }
            self.latest = transport_list;
        } else {
            let list = old_list_with_value.or(self.latest.take());
            self.latest = if is_switch { list.map(Capabilities::outdated) } else { list };
        }
    }

    /// A field's value when the exchange began.
    pub(crate) fn previous(&self, field: &Field) -> Option<String> {
        let value = match &self.before {
            Some(list) => list.value(field),
            None => self.belief.as_ref()?.before.get(field),
        };
        value.map(str::to_owned)
    }

    /// What the list offers in place of a value or an option that it lacks.
    fn offered(&self, field: &Field, reason: Option<&Reason>) -> Vec<String> {
        let (Some(list), Some(reason)) = (&self.latest, reason) else { return Vec::new() };
        match (reason, list.get(field)) {
            (Reason::ValueNotOffered, Some(option)) => {
                option.choices.iter().map(|choice| choice.value.clone()).collect()
            }
            (Reason::FieldNotOffered, None) if *field != Field::Model => {
                let options = list.other_options().filter(|option| !option.is_permission());
                options.map(|option| option.id.clone()).collect()
            }
            _ => Vec::new(),
        }
    }
}
