//! An agent that lives in memory and does what its script says.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use kandev_acp_model::{Capabilities, Catalogue, Choice, Configuration, Field, SelectOption};
use kandev_rules::{Rules, Workflow};
use kandev_session::{Agent, AgentError};

use crate::{Conversation, Habit, Moment, lock};

#[derive(Debug)]
struct State {
    list: Capabilities,
    calls: Vec<(Field, String)>,
    mode: Option<String>,
    is_gone: bool,
}

/// An [`Agent`] that accepts what it lists and refuses the rest, unless a [`Habit`] says otherwise.
#[derive(Debug)]
pub struct SimulatedAgent {
    defaults: Capabilities,
    habits: Vec<Habit>,
    state: Mutex<State>,
}

impl SimulatedAgent {
    /// An agent that starts with this list.
    pub fn new(defaults: Capabilities) -> Self {
        let state = State { list: defaults.clone(), calls: Vec::new(), mode: None, is_gone: false };
        Self { defaults, habits: Vec::new(), state: Mutex::new(state) }
    }

    /// An agent that offers each value that a workflow's rules name for its family, and starts every
    /// field at `default`.
    pub fn for_workflow(workflow: &Workflow, catalogue: &Catalogue, agent_name: &str) -> Self {
        let family = catalogue.resolve(agent_name).id();
        let rules =
            workflow.steps().iter().filter_map(|step| step.rules()).flat_map(Rules::as_slice);
        let own = rules.filter(|rule| catalogue.resolve(rule.agent_name()).id() == family);
        Self::new(Capabilities::default())
            .offering(own.filter_map(|rule| rule.operation().values()))
    }

    /// This agent, not yet used, offering these values too. A new field starts at `default`.
    #[must_use]
    pub fn offering<'a>(self, values: impl IntoIterator<Item = &'a Configuration>) -> Self {
        let mut more: BTreeMap<Field, BTreeSet<&str>> = [(Field::Model, BTreeSet::new())].into();
        for (field, value) in values
            .into_iter()
            .flat_map(Configuration::fields)
            .filter(|(field, _)| !field.is_reserved())
        {
            more.entry(field).or_default().insert(value);
        }
        let extend = |option: &SelectOption, values: BTreeSet<&str>| {
            let mut extended = option.clone();
            let new = values.into_iter().filter(|value| !option.offers(value)).map(Choice::new);
            extended.choices = option.choices.iter().cloned().chain(new).collect();
            extended
        };
        let known = self.defaults.model().map(|model| (Field::Model, model));
        let known = known
            .into_iter()
            .chain(self.defaults.other_options().map(|option| (Field::option(&option.id), option)));
        let mut options: Vec<SelectOption> = known
            .map(|(field, option)| extend(option, more.remove(&field).unwrap_or_default()))
            .collect();
        options.extend(more.into_iter().map(|(field, values)| {
            extend(&SelectOption::new(field.name(), "default", ["default"]), values)
        }));
        Self { habits: self.habits, ..Self::new(options.into_iter().collect()) }
    }

    /// This agent with one more habit.
    #[must_use]
    pub fn with(mut self, habit: Habit) -> Self {
        self.habits.push(habit);
        self
    }

    /// The values in effect.
    pub fn current(&self) -> Configuration {
        lock(&self.state).list.current()
    }

    /// Every call so far, in order.
    pub fn calls(&self) -> Vec<(Field, String)> {
        lock(&self.state).calls.clone()
    }

    /// Becomes a new process, with every field back at its default, as real agents do on resume.
    pub fn restart(&self) {
        let mut state = lock(&self.state);
        state.list = self.defaults.clone();
        (state.mode, state.is_gone) = (None, false);
    }

    /// Dies, as if its process had been killed.
    pub fn kill(&self) {
        lock(&self.state).is_gone = true;
    }

    /// The permission mode that was last set for a profile or a step.
    pub fn mode(&self) -> Option<String> {
        lock(&self.state).mode.clone()
    }

    /// An agent that lists no modes takes any.
    pub(crate) fn set_mode(&self, mode: &str) -> Result<(), AgentError> {
        if let Some(option) = self.list().options().iter().find(|option| option.is_mode()) {
            self.call(&Field::option(&option.id), mode)?;
        }
        lock(&self.state).mode = Some(mode.to_owned());
        Ok(())
    }

    pub(crate) fn is_gone(&self) -> bool {
        lock(&self.state).is_gone
    }

    pub(crate) fn has(&self, habit: &Habit) -> bool {
        self.habits.contains(habit)
    }

    pub(crate) fn list(&self) -> Capabilities {
        lock(&self.state).list.clone()
    }

    /// Switches model unasked, if that is a habit.
    pub(crate) fn fall_back(&self) -> bool {
        let model = self.habits.iter().find_map(|habit| match habit {
            Habit::FallsBackTo(model) => Some(model),
            _ => None,
        });
        let list = &mut lock(&self.state).list;
        model.inspect(|model| *list = list.with_value(&Field::Model, model)).is_some()
    }

    pub(crate) fn call(
        &self,
        field: &Field,
        value: &str,
    ) -> Result<Option<Capabilities>, AgentError> {
        let mut state = lock(&self.state);
        let failure = self.habits.iter().find_map(|habit| match habit {
            Habit::FailsCall { call, moment, error } if *call == state.calls.len() => {
                Some((*moment, error))
            }
            _ => None,
        });
        state.calls.push((field.clone(), value.to_owned()));
        if state.is_gone {
            return Err(AgentError::Disconnected("the process has exited".to_owned()));
        }
        if !matches!(failure, Some((Moment::Before, _))) {
            state.list = self.changed(&state.list, field, value)?;
        }
        if let Some((_, error)) = failure {
            state.is_gone = matches!(error, AgentError::Disconnected(_));
            return Err(error.clone());
        }
        Ok((!self.has(&Habit::AcknowledgesWithoutList)).then(|| state.list.clone()))
    }

    fn changed(
        &self,
        list: &Capabilities,
        field: &Field,
        value: &str,
    ) -> Result<Capabilities, AgentError> {
        let option = list
            .get(field)
            .ok_or_else(|| AgentError::Refused(format!("unknown option {}", field.name())))?;
        let is_loose = *field == Field::Model && self.has(&Habit::MatchesModelsLoosely);
        let mut values = option.choices.iter().map(|choice| choice.value.as_str());
        let value = if option.offers(value) {
            Some(value)
        } else {
            values.find(|listed| is_loose && value.contains(listed))
        }
        .ok_or_else(|| AgentError::Refused(format!("invalid value {value}")))?;
        for habit in &self.habits {
            match habit {
                Habit::Refuses { field: own, value: refused, message }
                    if own == field && refused == value =>
                {
                    return Err(AgentError::Refused(message.clone()));
                }
                Habit::Ignores(own) if own == field => return Ok(list.clone()),
                _ => {}
            }
        }
        let is_switch = *field == Field::Model && option.current_value != value;
        let list = list.with_value(field, value);
        Ok(if is_switch && !self.habits.is_empty() {
            self.after_switch(&list, value)
        } else {
            list
        })
    }

    fn after_switch(&self, list: &Capabilities, model: &str) -> Capabilities {
        let mut options: Vec<SelectOption> = self.defaults.other_options().cloned().collect();
        let mut mode = None;
        for habit in &self.habits {
            match habit {
                Habit::ModelOffers { model: own, options: offered } if own == model => {
                    options = offered.other_options().cloned().collect()
                }
                Habit::SwitchChangesMode { model: own, mode: value } if own == model => {
                    mode = Some(value.as_str())
                }
                _ => {}
            }
        }
        let resets = self.has(&Habit::SwitchResetsOptions);
        for option in &mut options {
            let old = list.value(&Field::option(&option.id)).filter(|old| option.offers(old));
            let value = if option.is_mode() { mode.or(old) } else { old.filter(|_| !resets) };
            if let Some(value) = value {
                value.clone_into(&mut option.current_value);
            }
        }
        let mut models = list.model().cloned();
        if let Some(models) =
            models.as_mut().filter(|_| self.has(&Habit::SwitchUnlistsStartingModel))
        {
            let is_kept =
                |choice: &&Choice| self.defaults.value(&Field::Model) != Some(&choice.value);
            models.choices = models.choices.iter().filter(is_kept).cloned().collect();
        }
        models.into_iter().chain(options).collect()
    }
}

impl Agent for SimulatedAgent {
    async fn capabilities(&self) -> Result<Option<Capabilities>, AgentError> {
        Ok(Some(self.list()))
    }

    async fn set(&self, field: &Field, value: &str) -> Result<Option<Capabilities>, AgentError> {
        self.call(field, value)
    }
}

impl Conversation for SimulatedAgent {
    async fn reset(&mut self) -> Result<(), AgentError> {
        self.restart();
        Ok(())
    }
}
