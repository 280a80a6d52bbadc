//! Sends fields to an agent one by one, and judges each by the agent's last word.

use kandev_acp_model::{Capabilities, Configuration, Field, SelectOption};

use crate::belief::Belief;
use crate::standing::{Call, Standing};
use crate::{Agent, AgentError, Cancellation, FieldOutcome, OptionList, Reason, Status};

/// One silent call may be that field's fault; after this many in a row, it is the agent's.
const MOST_TIMEOUTS_IN_A_ROW: usize = 2;
/// Once, and once more if a later field has undone it.
const MOST_CALLS_OF_A_FIELD: usize = 2;

struct Attempt {
    field: Field,
    value: String,
    /// False where the engine sets an unnamed field back.
    is_named: bool,
    result: Result<(), Reason>,
    /// How many lists had come in replies before this call, if it was made.
    lists_before: Option<usize>,
    calls: usize,
    /// Whether the older call may be tried for a model that the list lacks.
    may_be_unlisted: bool,
    /// The model once the call was answered.
    model_after: Option<String>,
    /// What the list that ruled the value out has in its place. A later acknowledgement may leave no list to ask.
    offered: Vec<String>,
}

impl Attempt {
    fn is_unlisted(&self) -> bool {
        matches!(self.result, Err(Reason::FieldNotOffered | Reason::ValueNotOffered))
    }
}

pub(crate) struct Exchange<'a, A> {
    agent: &'a A,
    cancellation: Option<&'a Cancellation>,
    before: Option<Capabilities>,
    latest: Option<Capabilities>,
    lists: usize,
    /// The model that the session started on, which the agent can run whether it lists it or not.
    pub(crate) first_model: Option<String>,
    /// True only for a profile.
    pub(crate) may_set_permissions: bool,
    timeouts_in_a_row: usize,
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
            lists: 0,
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
            (self.before, self.latest) = (None, None);
        }
    }

    /// The belief, unless a list shows what the agent had when the exchange began.
    fn belief_alone(&self) -> Option<&Belief> {
        self.belief.as_ref().filter(|_| self.before.is_none())
    }

    /// The agent's list, unless it is known to be out of date.
    pub(crate) fn current_list(&self) -> Option<&Capabilities> {
        self.latest.as_ref().filter(|list| !list.is_outdated())
    }

    /// One option, such as a provider, can change which models and options are on offer, and move the
    /// model. So fields that a list lacked, or that such a move undid, get further turns.
    pub(crate) async fn send(&mut self, target: &Configuration) {
        let mut lists = self.lists;
        for (field, value) in target.fields().collect::<Vec<_>>() {
            self.add(field, value.to_owned(), true).await;
        }
        while std::mem::replace(&mut lists, self.lists) < self.lists {
            for index in 0..self.attempts.len() {
                if self.is_due_again(&self.attempts[index]) {
                    self.attempt(index).await;
                }
            }
        }
        // The older call comes last, as it may change the user's own settings.
        let is_first_model = |attempt: &Attempt| {
            attempt.field == Field::Model
                && attempt.is_unlisted()
                && Some(&attempt.value) == self.first_model.as_ref()
                && self.shown(&attempt.field) != Some(&attempt.value)
        };
        if self.attempts.first().is_some_and(is_first_model) {
            self.attempts[0].may_be_unlisted = true;
            self.attempt(0).await;
            for index in 1..if self.attempts[0].result.is_ok() { self.attempts.len() } else { 0 } {
                self.attempt(index).await;
            }
        }
    }

    /// A list without models says nothing of one that the older call has set.
    fn has_list_since(&self, attempt: &Attempt) -> bool {
        attempt.lists_before.is_some_and(|lists| lists < self.lists)
            && self.latest.is_some()
            && (attempt.field != Field::Model || self.shown(&Field::Model).is_some())
    }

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

    /// Sets back each field that changed although it wasn't sent. After a switch of model that no list
    /// followed, that may be any, so those that somebody chose are sent again.
    pub(crate) async fn set_back(&mut self, overrides: &Configuration) {
        if let Some(belief) = self.belief_alone() {
            for (field, value) in belief.to_send_again() {
                if !self.is_reserved(&field) && self.shown(&field) != Some(&value) {
                    self.add(field, value, false).await;
                }
            }
            return;
        }
        let first = self.previous(&Field::Model);
        let has_switched = self.attempts.iter().any(|attempt| {
            attempt.field == Field::Model
                && attempt.result.is_ok()
                && Some(&attempt.value) != first.as_ref()
        });
        if let Some(model) =
            first.filter(|first| self.shown(&Field::Model).is_some_and(|now| now != first))
            && self.attempts.iter().all(|attempt| attempt.field != Field::Model)
        {
            self.add(Field::Model, model, false).await;
        }
        let mut fields = self.changed_options();
        if has_switched && self.latest.as_ref().is_some_and(Capabilities::is_outdated) {
            let is_in_effect = |(field, value): &(Field, &str)| {
                *field != Field::Model && self.previous(field).as_deref() == Some(value)
            };
            let chosen = overrides.fields().filter(is_in_effect);
            fields = chosen.map(|(field, value)| (field, value.to_owned())).collect();
        }
        let was_sent = |field: &Field| {
            self.attempts
                .iter()
                .any(|attempt| attempt.field == *field && attempt.lists_before.is_some())
        };
        fields.retain(|(field, _)| !was_sent(field) && !self.is_reserved(field));
        for (field, value) in fields {
            self.add(field, value, false).await;
        }
    }

    /// The options whose value differs from the one at the start, with that value, by id.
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

    fn is_reserved(&self, field: &Field) -> bool {
        let reserves = |list: &Capabilities| {
            let is_permitted = self.may_set_permissions
                && list
                    .get(field)
                    .is_some_and(|option| option.is_permission() && !option.is_mode());
            list.is_reserved(field) && !is_permitted
        };
        // What kind of option an id names doesn't go stale.
        let stale = self.belief.iter().flat_map(|belief| &belief.list);
        field.is_reserved()
            || [&self.before, &self.latest].into_iter().flatten().chain(stale).any(reserves)
    }

    fn shown(&self, field: &Field) -> Option<&str> {
        self.latest.as_ref()?.value(field)
    }

    fn objection(&mut self, field: &Field, value: &str) -> Option<Reason> {
        if self.is_reserved(field) {
            return Some(Reason::Reserved);
        }
        // Once calls have stopped, the list may be the wrong model's, and proves nothing.
        if self.has_stopped || self.cancellation.is_some_and(Cancellation::is_cancelled) {
            return Some(self.opening_failure.take().unwrap_or(Reason::NotSent));
        }
        let is_model_unknown = self.attempts.first().is_some_and(|first| {
            first.field == Field::Model
                && first.lists_before == Some(self.lists)
                && first.result.as_ref().is_err_and(Reason::leaves_value_unknown)
        });
        let list = self.latest.as_ref().filter(|list| list.rules_out(field, value))?;
        Some(match list.get(field) {
            _ if is_model_unknown => Reason::NotSent,
            Some(_) => Reason::ValueNotOffered,
            None => Reason::FieldNotOffered,
        })
    }

    async fn add(&mut self, field: Field, value: String, is_named: bool) {
        let (result, models) =
            (Err(Reason::NotSent), self.latest.as_ref().and_then(Capabilities::model));
        let may_be_unlisted =
            field == Field::Model && models.is_none_or(|models| models.choices.is_empty());
        self.attempts.push(Attempt {
            field,
            value,
            is_named,
            result,
            lists_before: None,
            calls: 0,
            may_be_unlisted,
            model_after: None,
            offered: Vec::new(),
        });
        self.attempt(self.attempts.len() - 1).await;
    }

    async fn attempt(&mut self, index: usize) {
        let (field, value) =
            (self.attempts[index].field.clone(), self.attempts[index].value.clone());
        let (objection, lists_before) = (self.objection(&field, &value), self.lists);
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
            return self.attempts[index].result = objection.map_or(Ok(()), Err);
        };
        let result = self.hear(&field, &value, reply).await.map_err(Reason::from);
        let model_after = self.shown(&Field::Model).map(str::to_owned);
        let attempt = &mut self.attempts[index];
        (attempt.result, attempt.model_after) = (result, model_after);
        (attempt.lists_before, attempt.calls) = (Some(lists_before), attempt.calls + 1);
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
            self.lists += 1;
            return Ok(());
        }
        if self.belief.is_some() {
            (self.before, self.latest) = (None, None);
            return Ok(());
        }
        // An update may have reached the transport instead. The old value may only mean that none has.
        let known = self.agent.capabilities().await.ok().flatten();
        let shown = known.as_ref().and_then(|list| list.value(field));
        let old = self.latest.as_ref().and_then(|list| list.value(field));
        let is_contradicted = shown.is_some() && shown != Some(value) && shown != old;
        let is_switch = *field == Field::Model && old != Some(value);
        // A transport may write the value into its old list, which then says nothing new.
        let written = self
            .latest
            .as_ref()
            .filter(|_| shown == Some(value))
            .map(|list| list.with_value(field, value));
        let has_news = shown == Some(value)
            && known.as_ref().map(Capabilities::options)
                != written.as_ref().map(Capabilities::options);
        if is_contradicted || has_news {
            self.lists += usize::from(is_contradicted || old.is_some());
            self.latest = known;
        } else {
            let list = written.or(self.latest.take());
            self.latest = if is_switch { list.map(Capabilities::outdated) } else { list };
        }
        Ok(())
    }

    /// A field's value when the exchange began.
    pub(crate) fn previous(&self, field: &Field) -> Option<String> {
        let believed = || self.belief.as_ref()?.before.get(field);
        self.before.as_ref().map_or_else(believed, |list| list.value(field)).map(str::to_owned)
    }

    fn judge(&self, attempt: &Attempt) -> FieldOutcome {
        let believed = || self.belief.as_ref()?.now.get(&attempt.field);
        let shown = self.shown(&attempt.field).or_else(believed);
        let has_list_since = self.has_list_since(attempt);
        let is_confirmed = has_list_since && shown == Some(&attempt.value);
        let (status, in_effect) = match &attempt.result {
            // Sent where there was no list, and only its reply has shown what it is.
            Ok(()) if self.is_reserved(&attempt.field) => {
                (Status::Failed(Reason::ModeChanged), shown)
            }
            Ok(()) if is_confirmed => (Status::Applied, shown),
            Err(Reason::ValueNotOffered) if shown == Some(&attempt.value) => {
                (Status::Applied, shown)
            }
            Ok(()) if has_list_since => (Status::Failed(Reason::NotInEffect), shown),
            Ok(()) => (Status::Unconfirmed, Some(attempt.value.as_str())),
            Err(reason) if reason.leaves_value_unknown() && is_confirmed => {
                (Status::Applied, shown)
            }
            Err(reason) if reason.leaves_value_unknown() => (Status::Failed(reason.clone()), None),
            Err(reason) => (Status::Failed(reason.clone()), shown),
        };
        FieldOutcome {
            field: attempt.field.clone(),
            requested: Some(attempt.value.clone()),
            previous: self.previous(&attempt.field),
            in_effect: in_effect.map(str::to_owned),
            offered: match (&self.latest, status.reason()) {
                (None, Some(_)) if attempt.is_unlisted() => attempt.offered.clone(),
                (_, reason) => self.offered(&attempt.field, reason),
            },
            status,
        }
    }

    /// An unnamed field that could not be set back, where no list shows what it was before.
    fn judge_set_back(&self, attempt: &Attempt) -> FieldOutcome {
        let judged = FieldOutcome { requested: None, offered: Vec::new(), ..self.judge(attempt) };
        match attempt.result {
            Err(Reason::ValueNotOffered) => {
                FieldOutcome { status: Status::Failed(Reason::Reset), ..judged }
            }
            Err(Reason::FieldNotOffered) => {
                FieldOutcome { status: Status::Failed(Reason::Vanished), ..judged }
            }
            _ => judged,
        }
    }

    /// Brings the record of what the agent runs with up to date with these calls.
    pub(crate) fn settle(&self, standing: &mut Standing) {
        let sent = self.attempts.iter().filter(|attempt| attempt.lists_before.is_some());
        let may_have_switched = sent.clone().any(|attempt| {
            attempt.field == Field::Model
                && attempt.result.as_ref().err().is_none_or(Reason::leaves_value_unknown)
                && standing.model() != Some(&attempt.value)
        });
        match (self.current_list(), &self.belief) {
            (Some(list), _) => standing.take_list(list, self.lists > 0),
            (None, Some(belief)) => standing.known = Some(belief.now.clone()),
            (None, None) if may_have_switched => standing.forget_options(self.latest.as_ref()),
            (None, None) => {}
        }
        standing.doubts_model &= self.lists == 0;
        for attempt in sent {
            let is_listed = self.has_list_since(attempt);
            let call = match &attempt.result {
                _ if is_listed && self.shown(&attempt.field) == Some(&attempt.value) => {
                    Call::Confirmed
                }
                Ok(()) if is_listed => Call::Contradicted(self.shown(&attempt.field)),
                Ok(()) => Call::Acknowledged,
                Err(reason) if reason.leaves_value_unknown() => Call::Unanswered,
                Err(_) => {
                    let is_other_model =
                        attempt.field == Field::Model && standing.model() != Some(&attempt.value);
                    standing.doubts_model |= is_other_model && !is_listed;
                    continue;
                }
            };
            standing.doubts_model &= attempt.field != Field::Model;
            standing.take_call(&attempt.field, &attempt.value, call);
        }
    }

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

    /// Every named field, then every other field that didn't keep its value.
    pub(crate) fn finish(&self) -> Vec<FieldOutcome> {
        let named = self.attempts.iter().filter(|attempt| attempt.is_named);
        let mut fields: Vec<FieldOutcome> = named.map(|attempt| self.judge(attempt)).collect();
        if self.belief_alone().is_some() {
            for attempt in self.attempts.iter().filter(|attempt| attempt.result.is_err()) {
                if fields.iter().all(|named| named.field != attempt.field) {
                    fields.push(self.judge_set_back(attempt));
                }
            }
        }
        let (Some(before), Some(latest)) = (&self.before, &self.latest) else {
            return fields;
        };
        let model =
            (before.value(&Field::Model) != latest.value(&Field::Model)).then_some(Field::Model);
        let is_refused = |attempt: &&Attempt| {
            !attempt.is_named && attempt.result.is_err() && latest.is_outdated()
        };
        let mut others: Vec<Field> =
            self.changed_options().into_iter().map(|(field, _)| field).collect();
        others.extend(
            model.into_iter().chain(
                self.attempts.iter().filter(is_refused).map(|attempt| attempt.field.clone()),
            ),
        );
        others.sort();
        others.dedup();
        for field in others {
            let is_permission = before.get(&field).is_some_and(SelectOption::is_permission);
            let attempt = self.attempts.iter().find(|attempt| attempt.field == field);
            let shown = latest.value(&field).map(str::to_owned);
            let (reason, in_effect) =
                match attempt.map(|attempt| (attempt.is_named, self.judge(attempt).status)) {
                    _ if is_permission && shown.is_some() => (Reason::ModeChanged, shown),
                    Some((true, _) | (_, Status::Unconfirmed)) => continue,
                    Some((_, Status::Failed(reason)))
                        if reason.leaves_value_unknown() || latest.is_outdated() =>
                    {
                        (reason, None)
                    }
                    _ if shown.is_none() => (Reason::Vanished, None),
                    _ => (Reason::Reset, shown),
                };
            fields.push(FieldOutcome {
                previous: self.previous(&field),
                field,
                requested: None,
                in_effect,
                offered: Vec::new(),
                status: Status::Failed(reason),
            });
        }
        fields
    }
}
