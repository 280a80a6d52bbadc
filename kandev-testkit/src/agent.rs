//! An agent that lives in memory and does what its script says.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use kandev_acp_model::{Capabilities, Catalogue, Choice, Configuration, Field, SelectOption};
use kandev_rules::{Rules, Workflow};
use kandev_session::{Agent, AgentError, Cost, OptionList, Reply, Usage};

use crate::{Habit, Moment, lock};

/// What changes over a simulated agent's life.
#[derive(Debug)]
struct State {
    list: Capabilities,
    calls: Vec<(Field, String)>,
    mode: Option<String>,
    is_gone: bool,
    /// The conversation's cost so far.
    cents: u64,
    /// With [`Habit::ListLags`], the list before each change that the host may not have heard of.
    earlier: Vec<Capabilities>,
    /// The values that [`SimulatedAgent::apply_profile`] has set.
    profile: Configuration,
}

/// An [`Agent`] that accepts what it lists and refuses the rest, unless a [`Habit`] says otherwise.
#[derive(Debug)]
pub struct SimulatedAgent {
    defaults: Capabilities,
    habits: Vec<Habit>,
    state: Mutex<State>,
}

/// What [`SimulatedAgent::take_turn`] gives.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SimulatedTurn {
    /// The answer, or why the turn failed.
    pub reply: Result<Reply, AgentError>,
    /// The turn's `usage_update`.
    pub usage: Option<Usage>,
    /// Whether the turn had any output.
    pub has_worked: bool,
}

impl SimulatedAgent {
    /// An agent that starts with this list.
    pub fn new(defaults: Capabilities) -> Self {
        let state = State {
            list: defaults.clone(),
            calls: Vec::new(),
            mode: None,
            is_gone: false,
            cents: 0,
            earlier: Vec::new(),
            profile: Configuration::new(),
        };
        Self { defaults, habits: Vec::new(), state: Mutex::new(state) }
    }

    /// An agent that offers each value that a workflow's rules name for its family, and starts every
    /// field at `default`.
    pub fn for_workflow(workflow: &Workflow, catalogue: &Catalogue, agent_name: &str) -> Self {
        let family = catalogue.resolve(agent_name).id();
        let rules =
            workflow.steps().iter().filter_map(|step| step.rules()).flat_map(Rules::as_slice);
        let family_rules = rules.filter(|rule| catalogue.resolve(rule.agent_name()).id() == family);
        Self::new(Capabilities::default())
            .offering(family_rules.filter_map(|rule| rule.operation().values()))
    }

    /// A fresh agent with this agent's habits, which offers these values too. A new field starts at `default`.
    #[must_use]
    #[doc(hidden)]
    pub fn offering<'a>(self, values: impl IntoIterator<Item = &'a Configuration>) -> Self {
        let mut more: BTreeMap<Field, BTreeSet<&str>> = [(Field::Model, BTreeSet::new())].into();
        for (field, value) in values.into_iter().flat_map(Configuration::fields) {
            if !field.is_reserved() {
                more.entry(field).or_default().insert(value);
            }
        }
        let mut options = Vec::new();
        if let Some(model) = self.defaults.model() {
            let values = more.remove(&Field::Model).unwrap_or_default();
            options.push(with_more_values(model, values));
        }
        for option in self.defaults.other_options() {
            let values = more.remove(&Field::option(&option.id)).unwrap_or_default();
            options.push(with_more_values(option, values));
        }
        for (field, values) in more {
            let option = SelectOption::new(field.name(), "default", ["default"]);
            options.push(with_more_values(&option, values));
        }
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
        self.change_list(&mut state, self.defaults.clone());
        state.mode = None;
        state.is_gone = false;
        state.cents = 0;
        state.profile = Configuration::new();
    }

    /// Takes a profile's values, as a host sends them to a new process. They don't count as [calls](Self::calls).
    pub fn apply_profile(&self, values: &Configuration) {
        let mut state = lock(&self.state);
        for (field, value) in values.fields() {
            if let Ok(list) = self.changed(&state.list, &field, value) {
                self.change_list(&mut state, list);
                state.profile.set(field, value);
            }
        }
    }

    /// Brings a [lagging](Habit::ListLags) list up to date, as time does.
    pub fn catch_up(&self) {
        lock(&self.state).earlier.clear();
    }

    /// With [`Habit::ListLags`], how many changes old the host's list is.
    fn lag(&self) -> Option<usize> {
        self.find(|habit| if let Habit::ListLags(changes) = habit { Some(*changes) } else { None })
    }

    fn change_list(&self, state: &mut State, list: Capabilities) {
        let old = std::mem::replace(&mut state.list, list);
        if let Some(lag) = self.lag() {
            state.earlier.push(old);
            state.earlier.drain(..state.earlier.len().saturating_sub(lag));
        }
    }

    /// Dies, as if its process had been killed.
    pub fn kill(&self) {
        lock(&self.state).is_gone = true;
    }

    /// The permission mode that was last set for a profile or a step.
    pub fn mode(&self) -> Option<String> {
        lock(&self.state).mode.clone()
    }

    /// Sets the permission mode. An agent that lists no modes takes any.
    pub(crate) fn take_mode(&self, mode: &str) -> Result<(), AgentError> {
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

    /// The list as a client sees it.
    pub(crate) fn shown(&self) -> Capabilities {
        self.visible_part(self.list())
    }

    /// The list without its model, if the agent [lists no models](Habit::ListsNoModels).
    fn visible_part(&self, list: Capabilities) -> Capabilities {
        if self.has(&Habit::ListsNoModels) { list.other_options().cloned().collect() } else { list }
    }

    /// What `pick` gives for the first habit for which it gives anything.
    pub(crate) fn find<'a, T>(&'a self, pick: impl FnMut(&'a Habit) -> Option<T>) -> Option<T> {
        self.habits.iter().find_map(pick)
    }

    /// Goes on with an earlier conversation, after a [restart](Self::restart).
    pub fn reopen(&self) {
        let cents = self.find(|habit| match habit {
            Habit::ReopensAtCents(cents) => Some(*cents),
            _ => None,
        });
        lock(&self.state).cents = cents.unwrap_or(0).into();
    }

    /// Answers a prompt with its settings, unless a habit says otherwise. A lagging list has caught up by the turn's end.
    pub fn take_turn(&self) -> SimulatedTurn {
        let mut reply = Reply::new(self.stop_reason(), self.current().to_string());
        reply.served_by = self.stand_in().map(str::to_owned);
        // The turn fails if either the selected model or the fallback model is one that fails.
        let failure = self.failure();
        self.fall_back();
        self.catch_up();
        match failure.or(self.failure()) {
            Some(has_worked) => {
                let reply = Err(AgentError::Refused("429 Too Many Requests".to_owned()));
                SimulatedTurn { reply, usage: None, has_worked }
            }
            None => SimulatedTurn { reply: Ok(reply), usage: self.charge(), has_worked: true },
        }
    }

    /// Adds one turn's cost, and gives the usage that the agent then reports.
    pub(crate) fn charge(&self) -> Option<Usage> {
        if self.has(&Habit::OverflowsContext) {
            return Some(Usage::new(450_000, 200_000, None));
        }
        let price = self
            .find(|habit| if let Habit::CostsCents(cents) = habit { Some(*cents) } else { None })?;
        let cents = &mut lock(&self.state).cents;
        *cents += u64::from(price);
        Some(Usage::new(1_000, 200_000, Cost::new(*cents as f64 / 100.0, "USD")))
    }

    /// `Some` if a turn on the current model fails. The flag says whether the turn has output before it fails.
    pub(crate) fn failure(&self) -> Option<bool> {
        let selected = self.current().model?;
        self.find(|habit| match habit {
            Habit::FailsTurnsOn { model, after_output } if *model == selected => {
                Some(*after_output)
            }
            _ => None,
        })
    }

    /// The model that answers in place of the selected one.
    pub(crate) fn stand_in(&self) -> Option<&str> {
        let selected = self.current().model?;
        self.find(|habit| match habit {
            Habit::ServesWithOther { model, other } if *model == selected => Some(other.as_str()),
            _ => None,
        })
    }

    pub(crate) fn stop_reason(&self) -> &str {
        let reason = self.find(|habit| match habit {
            Habit::StopsWith(reason) => Some(reason.as_str()),
            _ => None,
        });
        reason.unwrap_or("end_turn")
    }

    pub(crate) fn takes_unlisted_models(&self) -> bool {
        self.has(&Habit::TakesUnlistedModels) || self.has(&Habit::ListsNoModels)
    }

    /// With [`Habit::FallsBackTo`], switches to the fallback model unasked. Says whether the agent has that habit.
    pub(crate) fn fall_back(&self) -> bool {
        let model = self
            .find(|habit| if let Habit::FallsBackTo(model) = habit { Some(model) } else { None });
        let Some(model) = model else { return false };
        let list = &mut lock(&self.state).list;
        *list = list.with_value(&Field::Model, model);
        true
    }

    /// Records and answers a call that sets one field.
    pub(crate) fn call(&self, field: &Field, value: &str) -> OptionList {
        let mut state = lock(&self.state);
        let failure = self.habits.iter().find_map(|habit| match habit {
            Habit::FailsCall { call, moment, error } if *call == state.calls.len() => {
                Some((*moment, error))
            }
            _ => None,
        });
        state.calls.push((field.clone(), value.to_owned()));
        if *field == Field::Model && self.has(&Habit::DiesOnModel(value.to_owned())) {
            state.is_gone = true;
        }
        if state.is_gone {
            return Err(AgentError::Disconnected("the process has exited".to_owned()));
        }
        if !matches!(failure, Some((Moment::Before, _))) {
            let list = self.changed(&state.list, field, value)?;
            self.change_list(&mut state, list);
        }
        if let Some((_, error)) = failure {
            state.is_gone = matches!(error, AgentError::Disconnected(_));
            return Err(error.clone());
        }
        if self.has(&Habit::AcknowledgesWithoutList) {
            return Ok(None);
        }
        Ok(Some(self.visible_part(state.list.clone())))
    }

    /// The list after a call that sets this field, or the agent's refusal.
    fn changed(
        &self,
        list: &Capabilities,
        field: &Field,
        value: &str,
    ) -> Result<Capabilities, AgentError> {
        let option = list
            .get(field)
            .ok_or_else(|| AgentError::Refused(format!("unknown option {}", field.name())))?;
        let value = self
            .accepted_value(option, field, value)
            .ok_or_else(|| AgentError::Refused(format!("invalid value {value}")))?;
        for habit in &self.habits {
            match habit {
                Habit::Refuses { field: refused_field, value: refused, message }
                    if refused_field == field && refused == value =>
                {
                    return Err(AgentError::Refused(message.clone()));
                }
                Habit::Ignores(ignored) if ignored == field => return Ok(list.clone()),
                Habit::IgnoresModel(ignored) if *field == Field::Model && ignored == value => {
                    return Ok(list.clone());
                }
                _ => {}
            }
        }
        let old_model = list.value(&Field::Model);
        let mut list = self.with_models(list.with_value(field, value), field, value);
        for habit in &self.habits {
            if let Habit::ModeChangesModel { mode, model } = habit
                && option.is_mode()
                && mode == value
            {
                list = list.with_value(&Field::Model, model);
            }
        }
        Ok(match list.value(&Field::Model) {
            Some(model) if Some(model) != old_model => self.after_switch(&list, model),
            _ => list,
        })
    }

    /// The value that the agent takes when it is asked for `value`. `None` if it takes none.
    fn accepted_value<'a>(
        &self,
        option: &'a SelectOption,
        field: &Field,
        value: &'a str,
    ) -> Option<&'a str> {
        let is_model = *field == Field::Model;
        if option.offers(value) || (is_model && self.takes_unlisted_models()) {
            return Some(value);
        }
        if is_model && self.has(&Habit::MatchesModelsLoosely) {
            let mut listed = option.choices.iter().map(|choice| choice.value.as_str());
            return listed.find(|listed| value.contains(listed));
        }
        None
    }

    /// The list with the models that go with this value, if the field [decides the models](Habit::OptionListsModels).
    fn with_models(&self, list: Capabilities, field: &Field, value: &str) -> Capabilities {
        let mut choices = None;
        for habit in &self.habits {
            match habit {
                Habit::OptionListsModels { option, value: listing_value, models }
                    if option == field.name() && listing_value == value =>
                {
                    choices = Some(models.iter().map(Choice::new).collect());
                }
                Habit::OptionListsModels { option, .. } if option == field.name() => {
                    choices = choices.or_else(|| Some(self.defaults.model()?.choices.clone()));
                }
                _ => {}
            }
        }
        let Some(choices) = choices else { return list };
        let Some(mut models) = list.model().cloned() else { return list };
        models.choices = choices;
        if !models.offers(&models.current_value)
            && let Some(first) = models.choices.first()
        {
            models.current_value = first.value.clone();
        }
        [models].into_iter().chain(list.other_options().cloned()).collect()
    }

    /// The list after a switch to `model`, with the options that this model has.
    fn after_switch(&self, list: &Capabilities, model: &str) -> Capabilities {
        let probed = self.defaults.under(model).unwrap_or(&self.defaults);
        let mut options: Vec<SelectOption> = probed.other_options().cloned().collect();
        let mut mode = None;
        for habit in &self.habits {
            match habit {
                Habit::ModelOffers { model: habit_model, options: offered }
                    if habit_model == model =>
                {
                    options = offered.other_options().cloned().collect()
                }
                Habit::SwitchChangesMode { model: habit_model, mode: value }
                    if habit_model == model =>
                {
                    mode = Some(value.as_str())
                }
                _ => {}
            }
        }
        let resets = self.has(&Habit::SwitchResetsOptions);
        for option in &mut options {
            let old = list.value(&Field::option(&option.id)).filter(|old| option.offers(old));
            let lists_models = |habit: &Habit| matches!(habit, Habit::OptionListsModels { option: id, .. } if *id == option.id);
            let keeps_value =
                !resets || option.is_permission() || self.habits.iter().any(lists_models);
            let value = if option.is_mode() && mode.is_some() {
                mode
            } else if keeps_value {
                old
            } else {
                None
            };
            if let Some(value) = value {
                value.clone_into(&mut option.current_value);
            }
        }
        let mut models = list.model().cloned();
        if self.has(&Habit::SwitchUnlistsStartingModel)
            && let Some(models) = &mut models
        {
            let is_kept =
                |choice: &&Choice| self.defaults.value(&Field::Model) != Some(&choice.value);
            models.choices = models.choices.iter().filter(is_kept).cloned().collect();
        }
        models.into_iter().chain(options).collect()
    }
}

/// The option with those of `values` that it lacks added to its choices.
fn with_more_values(option: &SelectOption, values: BTreeSet<&str>) -> SelectOption {
    let mut extended = option.clone();
    let new = values.into_iter().filter(|value| !option.offers(value)).map(Choice::new);
    extended.choices = option.choices.iter().cloned().chain(new).collect();
    extended
}

impl Agent for SimulatedAgent {
    async fn capabilities(&self) -> OptionList {
        let state = lock(&self.state);
        Ok(Some(self.visible_part(state.earlier.first().unwrap_or(&state.list).clone())))
    }

    fn applied_profile(&self) -> Option<Configuration> {
        if self.lag().is_some() { Some(lock(&self.state).profile.clone()) } else { None }
    }

    async fn set(&self, field: &Field, value: &str) -> OptionList {
        let list = self.call(field, value)?;
        if self.lag().is_some() { Ok(None) } else { Ok(list) }
    }

    async fn set_unlisted_model(&self, model: &str) -> Option<OptionList> {
        if !self.takes_unlisted_models() {
            return None;
        }
        // The older call's reply has no list.
        Some(self.call(&Field::Model, model).map(|_| None))
    }

    fn mode(&self) -> Option<String> {
        let state = lock(&self.state);
        let option = state.list.options().iter().find(|option| option.is_mode());
        option.map(|option| option.current_value.clone()).or_else(|| state.mode.clone())
    }

    async fn set_mode(&self, mode: &str) -> Result<(), AgentError> {
        self.take_mode(mode)
    }
}
