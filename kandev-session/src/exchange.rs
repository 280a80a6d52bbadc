//! Sends fields to an agent one by one, and judges each by the agent's last word.

use kandev_acp_model::{Capabilities, Configuration, Field};

use crate::{Agent, AgentError, Cancellation, FieldOutcome, Reason, Status};

/// One silent call may be that field's fault; after this many in a row, it is the agent's.
const MOST_TIMEOUTS_IN_A_ROW: usize = 2;

struct Attempt {
    field: Field,
    value: String,
    /// False where the engine sets an unnamed field back.
    is_named: bool,
    result: Result<(), Reason>,
    /// How many lists had come in replies before this call, if it was made.
    lists_before: Option<usize>,
}

pub(crate) struct Exchange<'a, A> {
    agent: &'a A,
    cancellation: Option<&'a Cancellation>,
    before: Option<Capabilities>,
    latest: Option<Capabilities>,
    lists: usize,
    /// Whether a model was acknowledged without a list, so that `latest` may be the old model's.
    is_outdated: bool,
    timeouts_in_a_row: usize,
    has_stopped: bool,
    /// Why the agent couldn't even be asked for its list; the first field is given this reason.
    opening_failure: Option<Reason>,
    attempts: Vec<Attempt>,
}

impl<'a, A: Agent> Exchange<'a, A> {
    pub(crate) async fn open(agent: &'a A, cancellation: Option<&'a Cancellation>) -> Self {
        let (before, opening_failure) = match agent.capabilities().await {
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
            is_outdated: false,
            timeouts_in_a_row: 0,
            has_stopped: opening_failure.is_some(),
            opening_failure,
            attempts: Vec::new(),
        }
    }

    /// The agent's list when the exchange began.
    pub(crate) fn before(&self) -> Option<&Capabilities> {
        self.before.as_ref()
    }

    /// The agent's list, unless it is known to be out of date.
    pub(crate) fn current_list(&self) -> Option<&Capabilities> {
        self.latest.as_ref().filter(|_| !self.is_outdated)
    }

    pub(crate) fn opening_failure(&self) -> Option<&Reason> {
        self.opening_failure.as_ref()
    }

    pub(crate) async fn send(&mut self, target: &Configuration) {
        let fields: Vec<(Field, &str)> = target.fields().collect();
        for (field, value) in fields {
            self.attempt(field, value.to_owned(), true).await;
        }
    }

    /// Sets back each option that changed although it wasn't sent.
    pub(crate) async fn set_back(&mut self) {
        let mut changed = self.changed_options();
        let was_sent = |field: &Field| {
            self.attempts.iter().any(|own| own.field == *field && own.lists_before.is_some())
        };
        changed.retain(|(field, _)| !was_sent(field) && !self.is_reserved(field));
        for (field, value) in changed {
            self.attempt(field, value, false).await;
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
        field.is_reserved()
            || [&self.before, &self.latest]
                .into_iter()
                .flatten()
                .any(|list| list.is_reserved(field))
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
        let list = self.current_list().filter(|list| list.rules_out(field, value))?;
        Some(match list.get(field) {
            _ if is_model_unknown => Reason::NotSent,
            Some(_) => Reason::ValueNotOffered,
            None => Reason::FieldNotOffered,
        })
    }

    async fn attempt(&mut self, field: Field, value: String, is_named: bool) {
        let (result, lists_before) = match self.objection(&field, &value) {
            Some(reason) => (Err(reason), None),
            None => {
                let lists_before = Some(self.lists);
                (self.call(&field, &value).await.map_err(Reason::from), lists_before)
            }
        };
        self.attempts.push(Attempt { field, value, is_named, result, lists_before });
    }

    async fn call(&mut self, field: &Field, value: &str) -> Result<(), AgentError> {
        let call = self.agent.set(field, value);
        let reply = match self.cancellation {
            Some(cancellation) => {
                cancellation.race(call).await.unwrap_or(Err(AgentError::Cancelled))
            }
            None => call.await,
        };
        self.timeouts_in_a_row =
            if reply == Err(AgentError::TimedOut) { self.timeouts_in_a_row + 1 } else { 0 };
        self.has_stopped = self.timeouts_in_a_row == MOST_TIMEOUTS_IN_A_ROW
            || matches!(
                reply,
                Err(AgentError::Unavailable(_)
                    | AgentError::Disconnected(_)
                    | AgentError::Cancelled)
            );
        if let Some(list) = reply?.filter(|list| !list.options().is_empty()) {
            (self.latest, self.is_outdated) = (Some(list), false);
            self.lists += 1;
            return Ok(());
        }
        // An update may have reached the transport instead. The old value may only mean that none has.
        let known = self.agent.capabilities().await.ok().flatten();
        let shown = known.as_ref().and_then(|list| list.value(field));
        let old = self.latest.as_ref().and_then(|list| list.value(field));
        let is_contradicted = shown.is_some() && shown != Some(value) && shown != old;
        let is_switch = *field == Field::Model && old != Some(value);
        // A transport may write the model into its old list, which then says nothing new.
        let has_news = is_switch
            && shown == Some(value)
            && known != self.latest.as_ref().map(|list| list.with_value(field, value));
        if is_contradicted || has_news {
            self.lists += usize::from(is_contradicted);
            (self.latest, self.is_outdated) = (known, false);
        } else {
            self.is_outdated |= is_switch;
        }
        Ok(())
    }

    fn previous(&self, field: &Field) -> Option<String> {
        self.before.as_ref()?.value(field).map(str::to_owned)
    }

    fn judge(&self, attempt: &Attempt) -> FieldOutcome {
        let shown = self.latest.as_ref().and_then(|list| list.value(&attempt.field));
        let has_list_since = attempt.lists_before.is_some_and(|lists| lists < self.lists);
        let is_confirmed = has_list_since && shown == Some(&attempt.value);
        let (status, in_effect) = match &attempt.result {
            Ok(()) if is_confirmed => (Status::Applied, shown),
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
            status,
        }
    }

    /// Every named field, then every other field that didn't keep its value.
    pub(crate) fn finish(&self) -> Vec<FieldOutcome> {
        let named = self.attempts.iter().filter(|attempt| attempt.is_named);
        let mut fields: Vec<FieldOutcome> = named.map(|attempt| self.judge(attempt)).collect();
        let (Some(before), Some(latest)) = (&self.before, &self.latest) else {
            return fields;
        };
        let model =
            (before.value(&Field::Model) != latest.value(&Field::Model)).then_some(Field::Model);
        for field in
            model.into_iter().chain(self.changed_options().into_iter().map(|(field, _)| field))
        {
            let is_mode = before.get(&field).is_some_and(|option| option.is_mode());
            let attempt = self.attempts.iter().find(|attempt| attempt.field == field);
            let shown = latest.value(&field).map(str::to_owned);
            let (reason, in_effect) =
                match attempt.map(|attempt| (attempt.is_named, self.judge(attempt).status)) {
                    _ if is_mode && shown.is_some() => (Reason::ModeChanged, shown),
                    Some((true, _) | (_, Status::Unconfirmed)) => continue,
                    Some((_, Status::Failed(reason))) if reason.leaves_value_unknown() => {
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
                status: Status::Failed(reason),
            });
        }
        fields
    }
}
