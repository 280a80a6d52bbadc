//! An agent that lives in memory and does what its script says.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use kandev_acp_model::{Capabilities, Catalogue, Configuration, Field, SelectOption};
use kandev_rules::{Rules, Workflow};
use kandev_session::{Agent, AgentError};

use crate::{Conversation, lock};

/// When an injected failure strikes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// Before the call takes effect.
    Before,
    /// After it took effect, so that only the answer is lost.
    After,
}

/// Something that real agents and transports do, switched on with [`SimulatedAgent::with`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Habit {
    /// Under this model the agent offers these options instead of the usual ones, as Codex and Claude
    /// do. An option whose value the model lacks takes the `current_value` given here.
    ModelOffers(String, Vec<SelectOption>),
    /// A model switch returns every option but the permission mode to its default.
    SwitchResetsOptions,
    /// Switching to the first model sets the permission mode to the second value, as Claude does.
    SwitchChangesMode(String, String),
    /// An unlisted model is taken for a listed one that it contains, as Claude does.
    MatchesModelsLoosely,
    /// A listed value is refused with this text, as Claude does when the API lacks the model.
    Refuses(Field, String, String),
    /// Calls for this field succeed and change nothing.
    Ignores(Field),
    /// Replies have no option list, as with Kandev's transport.
    AcknowledgesWithoutList,
    /// The call with this number, counted from 0 over the agent's life, fails.
    FailsCall(usize, Moment, AgentError),
}

#[derive(Debug)]
struct State {
    list: Capabilities,
    calls: Vec<(Field, String)>,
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
        let state = State { list: defaults.clone(), calls: Vec::new(), is_gone: false };
        Self { defaults, habits: Vec::new(), state: Mutex::new(state) }
    }

    /// An agent that offers each value that a workflow's rules name for its family, and starts every
    /// field at `default`.
    pub fn for_workflow(workflow: &Workflow, catalogue: &Catalogue, agent_name: &str) -> Self {
        let family = catalogue.resolve(agent_name).id();
        let rules =
            workflow.steps().iter().filter_map(|step| step.rules()).flat_map(Rules::as_slice);
        let own = rules.filter(|rule| catalogue.resolve(rule.agent_name()).id() == family);
        let mut offered: BTreeMap<Field, BTreeSet<&str>> =
            [(Field::Model, ["default"].into())].into();
        for (field, value) in
            own.filter_map(|rule| rule.operation().values()).flat_map(Configuration::fields)
        {
            if !field.is_reserved() {
                offered.entry(field).or_insert_with(|| ["default"].into()).insert(value);
            }
        }
        Self::new(
            offered
                .into_iter()
                .map(|(field, values)| SelectOption::new(field.name(), "default", values))
                .collect(),
        )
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
        state.is_gone = false;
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
        let is_loose = *field == Field::Model && self.habits.contains(&Habit::MatchesModelsLoosely);
        let mut values = option.choices.iter().map(|choice| choice.value.as_str());
        let value = if option.offers(value) {
            Some(value)
        } else {
            values.find(|listed| is_loose && value.contains(listed))
        }
        .ok_or_else(|| AgentError::Refused(format!("invalid value {value}")))?;
        for habit in &self.habits {
            match habit {
                Habit::Refuses(own, refused, text) if own == field && refused == value => {
                    return Err(AgentError::Refused(text.clone()));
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
                Habit::ModelOffers(own, offered) if own == model => options.clone_from(offered),
                Habit::SwitchChangesMode(own, value) if own == model => mode = Some(value.as_str()),
                _ => {}
            }
        }
        let resets = self.habits.contains(&Habit::SwitchResetsOptions);
        for option in &mut options {
            let old = list.value(&Field::option(&option.id)).filter(|old| option.offers(old));
            let value = if option.is_mode() { mode.or(old) } else { old.filter(|_| !resets) };
            if let Some(value) = value {
                value.clone_into(&mut option.current_value);
            }
        }
        list.model().cloned().into_iter().chain(options).collect()
    }
}

impl Agent for SimulatedAgent {
    async fn capabilities(&self) -> Result<Option<Capabilities>, AgentError> {
        Ok(Some(lock(&self.state).list.clone()))
    }

    async fn set(&self, field: &Field, value: &str) -> Result<Option<Capabilities>, AgentError> {
        let mut state = lock(&self.state);
        let failure = self.habits.iter().find_map(|habit| match habit {
            Habit::FailsCall(number, moment, error) if *number == state.calls.len() => {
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
        Ok((!self.habits.contains(&Habit::AcknowledgesWithoutList)).then(|| state.list.clone()))
    }
}

impl Conversation for SimulatedAgent {
    async fn reset(&mut self) -> Result<(), AgentError> {
        self.restart();
        Ok(())
    }
}
