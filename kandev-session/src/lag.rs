//! What is known of an agent without its list, which in some hosts is a cache that lags behind the calls.

use kandev_acp_model::{Capabilities, Configuration, Field, SelectOption};

use crate::draft::Draft;
use crate::exchange::Exchange;
use crate::progress::{Defaults, Note};
use crate::report::Report;
use crate::{Agent, AgentError, Cause, FieldOutcome, Reason};

/// An agent's values during one exchange, going by its acknowledgements alone.
pub(crate) struct Belief {
    /// The lagging list.
    pub(crate) list: Option<Capabilities>,
    pub(crate) before: Configuration,
    pub(crate) now: Configuration,
    staying: Configuration,
    /// `Some` once the model may have switched: the options that may have been set since.
    since_switch: Option<Vec<Field>>,
}

impl Belief {
    pub(crate) fn new(
        list: Option<Capabilities>,
        values: Configuration,
        staying: Configuration,
    ) -> Self {
        Self { list, before: values.clone(), now: values, staying, since_switch: None }
    }

    pub(crate) fn hear(&mut self, field: &Field, value: &str, error: Option<&AgentError>) {
        match error {
            None => self.now.set(field.clone(), value),
            Some(error) if Reason::from(error.clone()).leaves_value_unknown() => {
                _ = self.now.remove(field)
            }
            Some(_) => return,
        }
        if *field == Field::Model {
            self.now.config_options.clear();
            self.since_switch = Some(Vec::new());
        } else if let Some(fields) = &mut self.since_switch {
            fields.push(field.clone());
        }
    }

    /// A switch of model may reset any option, and nothing would show which.
    pub(crate) fn to_send_again(&self) -> Vec<(Field, String)> {
        let Some(sent) = &self.since_switch else { return Vec::new() };
        let is_due = |(field, value): &(Field, &str)| {
            *field != Field::Model && !value.is_empty() && !sent.contains(field)
        };
        self.staying
            .fields()
            .filter(is_due)
            .map(|(field, value)| (field, value.to_owned()))
            .collect()
    }
}

/// A list's values, if they are those of this model. Permissions are the host's, which may be changing them.
fn values_under(list: &Capabilities, model: Option<&str>) -> Option<Configuration> {
    let mut values = list.current();
    values
        .config_options
        .retain(|id, _| !list.get(&Field::option(id)).is_some_and(SelectOption::is_permission));
    (!values.is_empty() && model.is_none_or(|model| values.model.as_deref() == Some(model)))
        .then_some(values)
}

fn over(lower: Option<Configuration>, upper: &Configuration) -> Configuration {
    let mut values = lower.unwrap_or_default();
    values.overlay(upper);
    values
}

impl Draft<'_> {
    pub(crate) fn note(&mut self, note: Note<'_>) {
        let (key, value) = note.entry();
        self.record.progress.take(&key, &value);
        self.patch.note(note);
    }

    pub(crate) fn note_known(&mut self, values: &Configuration) {
        if self.record.progress.known.as_ref() != Some(values) {
            self.note(Note::Known(values));
        }
    }

    /// Has an exchange go by what is noted, and not by a list that lags.
    pub(crate) fn disregard_list(
        &self,
        exchange: &mut Exchange<'_, impl Agent>,
        applied: Configuration,
    ) {
        let known = self.record.progress.known.clone().unwrap_or_default();
        // What somebody asked for outranks what an earlier model has made of it.
        let mut staying = over(self.record.snapshot().cloned(), &known);
        staying.overlay(&applied);
        staying.overlay(&self.record.layers().overrides);
        exchange.believe(known, staying);
    }

    /// The values of a new process whose list lags, and whether those are all that it has.
    pub(crate) fn start_lagging(
        &mut self,
        exchange: &mut Exchange<'_, impl Agent>,
        applied: Configuration,
        is_first: bool,
    ) -> (Configuration, bool) {
        // After a restart the list may still be the last process's.
        let list =
            exchange.belief.as_ref().and_then(|belief| belief.list.as_ref()).filter(|_| is_first);
        let defaults = list.and_then(|list| values_under(list, applied.model.as_deref()));
        // The provider's stored report lags too, so only what the notes agree with is replayed.
        let (known, runtime) = (&self.record.progress.known, &mut self.record.layers.runtime);
        if is_first || known.is_some() {
            let is_agreed = |(field, value): &(Field, &str)| {
                known.as_ref().is_some_and(|own| own.get(field) == Some(value))
            };
            *runtime = runtime.fields().filter(is_agreed).collect();
        }
        // The profile's model may have failed this time.
        let first_model = self
            .record
            .snapshot()
            .and_then(|first| first.model.clone())
            .filter(|own| Some(own) != applied.model.as_ref());
        let runtime = &mut self.record.layers.runtime;
        runtime.model = runtime.model.take().or(first_model);
        self.replay_known_options(&applied);
        let (is_whole, values) = (defaults.is_some(), over(defaults, &applied));
        self.note_known(&values);
        self.disregard_list(exchange, applied);
        (values, is_whole)
    }

    /// An option that nobody named keeps its last value too, if the new process gets the same model.
    fn replay_known_options(&mut self, applied: &Configuration) {
        let model = self.record.layers().replay().model.or_else(|| applied.model.clone());
        let known = self.record.progress.known.as_ref().filter(|known| known.model == model);
        for (field, value) in known.into_iter().flat_map(Configuration::fields) {
            if field != Field::Model && applied.get(&field).is_none() {
                self.record.layers.runtime.set(field, value);
            }
        }
    }

    /// Completes the snapshot, if the list has caught up with the profile before anything else is sent.
    pub(crate) async fn learn_defaults(&mut self, agent: &impl Agent) {
        if self.record.progress.defaults != Some(Defaults::Awaited) {
            return;
        }
        let model = self.record.snapshot().and_then(|first| first.model.as_deref());
        let list = agent.capabilities().await.ok().flatten();
        if let Some(defaults) = list.and_then(|list| values_under(&list, model)) {
            let known = self.record.progress.known.clone().unwrap_or_default();
            self.note_known(&over(Some(defaults.clone()), &known));
            self.note(Note::Defaults(&Defaults::Learnt(defaults)));
            self.record.complete_snapshot();
        }
    }

    /// The options that a restore can't undo, as their first values were never seen.
    pub(crate) fn unrestorable(&self, snapshot: &Configuration) -> Vec<Cause> {
        let is_partial =
            matches!(self.record.progress.defaults, Some(Defaults::Awaited | Defaults::Missed));
        let is_lacking = |field: &Field| {
            is_partial
                && *field != Field::Model
                && !field.is_reserved()
                && snapshot.get(field).is_none()
        };
        let present = over(self.record.progress.known.clone(), &self.record.layers().overrides);
        present
            .fields()
            .filter(|(field, _)| is_lacking(field))
            .map(|(field, value)| Cause::OriginalValueUnknown { field, value: value.to_owned() })
            .collect()
    }

    /// The agent's values after an exchange. They are kept only where a later list could mislead, or drift is looked for.
    pub(crate) fn known_after(
        &self,
        exchange: &Exchange<'_, impl Agent>,
        fields: &[FieldOutcome],
    ) -> Option<Configuration> {
        if let Some(belief) = &exchange.belief {
            return Some(belief.now.clone());
        }
        let is_unknown =
            |own: &FieldOutcome| own.status.reason().is_some_and(Reason::leaves_value_unknown);
        (self.record.progress.known.is_some() || fields.iter().any(is_unknown)).then(|| {
            let mut values = exchange.current_list().map(Capabilities::current).unwrap_or_default();
            for FieldOutcome { field, in_effect, .. } in fields {
                match in_effect {
                    Some(value) => values.set(field.clone(), value),
                    None => _ = values.remove(field),
                }
            }
            values
        })
    }

    /// Notes what an operation has shown.
    pub(crate) fn remember(&mut self, report: &mut Report<'_>) {
        let Some(known) = report.known.take() else { return };
        self.note_known(&known);
        let is_change = |own: &FieldOutcome| {
            own.requested.as_deref()
                != self.record.snapshot().and_then(|first| first.get(&own.field))
        };
        if self.record.progress.defaults == Some(Defaults::Awaited)
            && report.fields.iter().any(is_change)
        {
            self.note(Note::Defaults(&Defaults::Missed));
        }
    }
}
