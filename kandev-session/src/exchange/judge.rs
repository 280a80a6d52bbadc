//! What became of each field of an exchange, going by the agent's last word.

use kandev_acp_model::{Capabilities, Field, SelectOption};

use super::{Attempt, Exchange};
use crate::standing::{Call, Standing};
use crate::{Agent, FieldOutcome, Reason, Status};

impl<A: Agent> Exchange<'_, A> {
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
        if let (Some(before), Some(latest)) = (&self.before, &self.latest) {
            for field in self.fields_that_may_have_changed(before, latest) {
                if let Some(outcome) = self.judge_change(field, before, latest) {
                    fields.push(outcome);
                }
            }
        }
        fields
    }

    /// The fields in which the two lists differ, sorted. An outdated list can't show a change, so then each field that
    /// could not be set back counts too.
    fn fields_that_may_have_changed(
        &self,
        before: &Capabilities,
        latest: &Capabilities,
    ) -> Vec<Field> {
        let mut fields: Vec<Field> =
            self.changed_options().into_iter().map(|(field, _)| field).collect();
        if before.value(&Field::Model) != latest.value(&Field::Model) {
            fields.push(Field::Model);
        }
        if latest.is_outdated() {
            for attempt in &self.attempts {
                if !attempt.is_named && attempt.result.is_err() {
                    fields.push(attempt.field.clone());
                }
            }
        }
        fields.sort();
        fields.dedup();
        fields
    }

    /// The failure of a field that has changed unasked. `None` if the field was named, or if the agent has acknowledged
    /// that it is set back. A changed permission is a failure in any case.
    fn judge_change(
        &self,
        field: Field,
        before: &Capabilities,
        latest: &Capabilities,
    ) -> Option<FieldOutcome> {
        let is_permission = before.get(&field).is_some_and(SelectOption::is_permission);
        let attempt = self.attempts.iter().find(|attempt| attempt.field == field);
        let is_named = attempt.is_some_and(|attempt| attempt.is_named);
        let status = attempt.map(|attempt| self.judge(attempt).status);
        let shown = latest.value(&field).map(str::to_owned);
        let (reason, in_effect) = if is_permission && shown.is_some() {
            (Reason::ModeChanged, shown)
        } else if is_named || status == Some(Status::Unconfirmed) {
            return None;
        } else if let Some(Status::Failed(reason)) = status
            && (reason.leaves_value_unknown() || latest.is_outdated())
        {
            (reason, None)
        } else if shown.is_none() {
            (Reason::Vanished, None)
        } else {
            (Reason::Reset, shown)
        };
        Some(FieldOutcome {
            previous: self.previous(&field),
            field,
            requested: None,
            in_effect,
            offered: Vec::new(),
            status: Status::Failed(reason),
        })
    }

    /// What became of the value that an attempt asked for.
    fn judge(&self, attempt: &Attempt) -> FieldOutcome {
        let believed = || self.belief.as_ref()?.now.get(&attempt.field);
        let shown = self.shown(&attempt.field).or_else(believed);
        let has_list_since = self.has_list_since(attempt);
        let is_confirmed = has_list_since && shown == Some(&attempt.value);
        let (status, in_effect) = match &attempt.result {
            // The option was sent without a list, and only the reply has shown that it is reserved.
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

    /// The outcome of an unnamed field that could not be set back, where no list shows what it was before.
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
        let sent = self.attempts.iter().filter(|attempt| attempt.was_sent());
        let may_have_switched = sent.clone().any(|attempt| {
            attempt.field == Field::Model
                && attempt.result.as_ref().err().is_none_or(Reason::leaves_value_unknown)
                && standing.model() != Some(&attempt.value)
        });
        match (self.current_list(), &self.belief) {
            (Some(list), _) => standing.take_list(list, self.lists_heard > 0),
            (None, Some(belief)) => standing.known = Some(belief.now.clone()),
            (None, None) if may_have_switched => standing.forget_options(self.latest.as_ref()),
            (None, None) => {}
        }
        if self.lists_heard > 0 {
            standing.doubts_model = false;
        }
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
                    if is_other_model && !is_listed {
                        standing.doubts_model = true;
                    }
                    continue;
                }
            };
            if attempt.field == Field::Model {
                standing.doubts_model = false;
            }
            standing.take_call(&attempt.field, &attempt.value, call);
        }
    }
}
