//! Tells a person's picks from what Kandev sends by itself: its version of a rule, a profile, and what it replays.
//!
//! On the wire they are the same calls. What Kandev sends by itself may be wrong, so only picks are recorded.

use kandev_acp_model::{Capabilities, Catalogue, Configuration, Field};
use kandev_host::acp::{AcpSession, ClientSetting, Opening};
use kandev_rules::{Operation, Rule, Selection, Step};
use kandev_session::Agent;
use pollster::block_on;

use super::lookup::Place;
use super::memory::Beginning;
use super::{Guard, Trouble};
use crate::server::StoredSession;

pub(super) fn rule_for<'s>(step: &'s Step, agent_name: &str) -> Option<&'s Rule> {
    match step.rules()?.select(Catalogue::builtin(), agent_name) {
        Selection::Rule(rule) => Some(rule),
        _ => None,
    }
}

/// What happens in a conversation before its first prompt.
#[derive(Default)]
pub(super) struct StartUp {
    is_new: bool,
    /// The first list that the agent had under each model.
    first_lists: Vec<Configuration>,
    /// The last model that Kandev has set.
    model: Option<String>,
}

impl StartUp {
    pub(super) fn new(opening: Opening) -> Self {
        Self {
            is_new: opening.is_new,
            first_lists: Vec::from_iter(opening.list.as_ref().map(settings_in)),
            model: None,
        }
    }

    pub(super) fn note(&mut self, setting: ClientSetting, list: Option<Capabilities>) {
        if let ClientSetting::Value(Field::Model, model) = setting {
            self.model = Some(model);
        }
        if let Some(settings) = list.as_ref().map(settings_in)
            && self.first_lists.iter().all(|known| known.model != settings.model)
        {
            self.first_lists.push(settings);
        }
    }

    /// What the session would have had with only its profile. Kandev's own snapshot may be of a later moment.
    fn original(
        &self,
        profile: &Configuration,
        stored: &StoredSession,
        present: Configuration,
    ) -> Configuration {
        let under_profile =
            self.first_lists.iter().find(|settings| settings.model == profile.model);
        let mut original = under_profile.or(self.first_lists.first()).cloned().unwrap_or(present);
        // A conversation that is loaded comes with the settings that it had last.
        if !self.is_new
            && let Some(snapshot) = stored.snapshot()
        {
            for (id, value) in &mut original.config_options {
                if let Some(first_value) = snapshot.config_options.get(id) {
                    value.clone_from(first_value);
                }
            }
            original.model = snapshot.model.or(original.model);
        }
        original.overlay(profile);
        original
    }
}

/// A list's values, without those that grant permissions.
fn settings_in(list: &Capabilities) -> Configuration {
    let current = list.current();
    current
        .fields()
        .filter(|(field, _)| !list.get(field).is_some_and(|option| option.is_permission()))
        .collect()
}

impl Guard {
    /// What Kandev sends where it applies this rule.
    pub(super) fn expected_of_kandev(&self, rule: Option<&Rule>) -> Result<Configuration, Trouble> {
        // Rules configure only the original session.
        if !self.memory.is_original() {
            return Ok(Configuration::new());
        }
        match rule.map(Rule::operation) {
            Some(Operation::Set(settings)) => Ok(settings.values().clone()),
            Some(Operation::RestoreOriginal) => {
                let stored = self.ask(|server| server.stored_session(&self.guarded.session_id))?;
                Ok(stored.snapshot().unwrap_or_default())
            }
            _ => Ok(Configuration::new()),
        }
    }

    /// Records those of Kandev's values that aren't its version of the step's rule.
    pub(super) fn record_calls(&self, values: &Configuration) {
        let picks =
            values.fields().filter(|(field, value)| !self.memory.take_expected(field, value));
        self.record_pick(&picks.collect());
    }

    /// Begins the record if the guard has never seen the session, and adds what has happened while no agent ran.
    pub(super) fn record_start_up(
        &self,
        start_up: &StartUp,
        session: &AcpSession,
        place: &Place,
    ) -> Result<(), Trouble> {
        let stored = self.ask(|server| server.stored_session(&self.guarded.session_id))?;
        let has_record = self.memory.read()?;
        if !has_record {
            self.begin_record(start_up, session, &stored)?;
        }
        let overrides = stored.overrides();
        let was_unguarded = !has_record && !start_up.is_new;
        self.record_new_overrides(&overrides, place, was_unguarded)?;

        // The message that has started the agent may carry a model, which Kandev stores nowhere.
        if let Some(model) = &start_up.model {
            let replayed_models = [
                overrides.model.clone(),
                stored.reported().model,
                self.memory.profile().values().model,
            ];
            let is_replayed = replayed_models.iter().flatten().any(|replayed| replayed == model);
            if !is_replayed {
                self.record_calls(&Configuration::new().with_model(model));
            }
        }
        self.memory.note_overrides(overrides);
        Ok(())
    }

    fn begin_record(
        &self,
        start_up: &StartUp,
        session: &AcpSession,
        stored: &StoredSession,
    ) -> Result<(), Trouble> {
        let (profile, first_session) = self.ask(|server| server.origins(&self.guarded, stored))?;
        let present = match block_on(session.capabilities()) {
            Ok(Some(list)) => settings_in(&list),
            _ => Configuration::default(),
        };
        let original = start_up.original(&profile.values(), stored, present);
        self.memory.begin(Beginning { profile, original, first_session });
        Ok(())
    }

    /// Records the step's rule, and the overrides that Kandev has stored since the last prompt. Kandev doesn't store
    /// their order, so values that may be an earlier step's go before the rule, and the others after it.
    fn record_new_overrides(
        &self,
        overrides: &Configuration,
        place: &Place,
        was_unguarded: bool,
    ) -> Result<(), Trouble> {
        let known = self.memory.overrides_of_kandev();
        let changed: Configuration =
            overrides.fields().filter(|(field, value)| known.get(field) != Some(value)).collect();
        let has_moved = self.memory.stay().entry.step_id != place.step_id;
        let agent_name = self.memory.agent_name();
        // Kandev stores a `set` while no agent runs, so another value is a later pick. But it may miss a restore, and
        // may have missed any rule before the session had a guard. Then an earlier step's value is still there.
        let is_restore = rule_for(&place.step, &agent_name)
            .is_some_and(|rule| matches!(rule.operation(), Operation::RestoreOriginal));
        let steps = if has_moved && (is_restore || was_unguarded) && !changed.is_empty() {
            self.ask(|server| server.steps_around(place))?
        } else {
            Vec::new()
        };
        let is_of_some_rule = |(field, value): &(Field, &str)| {
            let mut sets =
                steps.iter().filter_map(|step| rule_for(step, &agent_name)?.operation().values());
            sets.any(|set| set.get(field) == Some(value))
        };
        self.record_pick(&changed.fields().filter(is_of_some_rule).collect());
        self.arrive(place)?;
        self.record_calls(&changed.fields().filter(|value| !is_of_some_rule(value)).collect());
        Ok(())
    }
}
