//! Follows one task, to tell where each turn's model came from. It names an origin only where the records show it.

use std::collections::HashMap;
use std::time::SystemTime;

use super::places::{Expected, Places};
use crate::database::task_log::{Author, Move, Session, TaskLog, Trigger, Turn};

/// Where a model came from. A number is the index of the place whose rule had a part in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The session began on the model.
    Profile,
    /// The same, with a profile that the task has put in place of a pin.
    ReplacedPin,
    /// The agent that created the task was on the model.
    Creator,
    Rule(usize),
    Restore(usize),
    /// A restore has returned to Kandev's snapshot, which isn't what the task began with.
    LateSnapshot(usize),
    Chat,
    Fallback,
    /// The guard or the engine has insisted on the model.
    Policy,
    Unknown,
}

/// What a session was last seen to run on.
#[derive(Debug, Clone)]
pub(crate) struct Running {
    pub(crate) model: Option<String>,
    pub(crate) origin: Origin,
    /// How many of the task's moves had been made when the session got that model.
    moves_before: usize,
}

/// Why Kandev has not applied the rule of the step that a task is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Omission {
    Creation,
    DuringTurn,
    Warned,
}

/// The last rule with a model that the task has met since its original session's last turn.
struct MetRule {
    effect: Effect,
    /// How many moves the task had made once it was in the rule's step.
    moves: usize,
    /// Whether Kandev is known not to have applied the rule.
    is_passed_over: bool,
}

/// What a rule does to the model.
enum Effect {
    Set {
        place: usize,
        model: String,
    },
    Restore {
        place: usize,
    },
    /// The step has been edited or deleted since, or the task's agent is unknown, so any rule may have applied.
    Unknown,
}

/// What is known of one task, as its moves and turns are played in order.
pub(crate) struct Trace<'t> {
    task: &'t TaskLog,
    /// The id of the task's first session, which may be deleted by now.
    original_id: Option<&'t str>,
    /// The model of the first session's profile, and not Kandev's snapshot, which may have taken a rule's model.
    pub(crate) original_model: Option<String>,
    pub(crate) original_family: Option<String>,
    moves: Vec<&'t Move>,
    moves_before_last_turn: usize,
    pub(crate) omission: Option<Omission>,
    met_rule: Option<MetRule>,
    /// The models of all rules that the task has met; `None` once one is unknown.
    ruled_models: Option<Vec<String>>,
    /// By session.
    running: HashMap<String, Running>,
}

impl<'t> Trace<'t> {
    pub(crate) fn new(task: &'t TaskLog, places: &Places) -> Self {
        let original_id = task.first_session_id();
        let first = task.sessions.iter().find(|session| Some(session.id.as_str()) == original_id);
        let profile = first.and_then(|session| places.profile_of(session));
        let family = profile.map(|profile| profile.settings.agent_name.clone());
        Self {
            task,
            original_id,
            original_model: first.and_then(|session| first_model(session, places)),
            original_family: family.or_else(|| first?.family.clone()),
            moves: Vec::new(),
            moves_before_last_turn: 0,
            omission: None,
            met_rule: None,
            ruled_models: Some(Vec::new()),
            running: HashMap::new(),
        }
    }

    /// The move that brought the task to its present step.
    pub(crate) fn arrival(&self) -> Option<&'t Move> {
        self.moves.last().copied()
    }

    /// The id of the step that the card was last dragged out of, if no turn has been seen since it came there.
    pub(crate) fn step_left_without_turn(&self) -> Option<&'t str> {
        let arrival = self.arrival()?;
        // The card must have moved twice since the last turn: into that step, and out of it.
        let has_moved_twice = self.moves.len() >= self.moves_before_last_turn + 2;
        if arrival.trigger == Trigger::Dragged && has_moved_twice {
            arrival.from.as_deref()
        } else {
            None
        }
    }

    /// The moves since a session got its model, and the one before those.
    pub(crate) fn moves_since(&self, running: &Running) -> &[&'t Move] {
        &self.moves[running.moves_before.saturating_sub(1)..]
    }

    pub(crate) fn has_changed_workflow(&self) -> bool {
        self.moves.windows(2).any(|two| two[0].workflow != two[1].workflow)
    }

    pub(crate) fn is_original(&self, session_id: &str) -> bool {
        self.original_id.is_none_or(|id| id == session_id)
    }

    pub(crate) fn last_model(&self, session_id: &str) -> Option<&str> {
        self.running.get(session_id)?.model.as_deref()
    }

    pub(crate) fn enter(&mut self, arrival: &'t Move, at: Option<SystemTime>, places: &Places) {
        self.moves.push(arrival);
        self.omission = match arrival.trigger {
            Trigger::Created => Some(Omission::Creation),
            _ if arrival.is_during_turn => Some(Omission::DuringTurn),
            _ => None,
        };
        let Some(effect) = self.effect_of_step(&arrival.to, at, places) else { return };
        match &effect {
            Effect::Set { model, .. } => {
                if let Some(models) = &mut self.ruled_models
                    && !models.contains(model)
                {
                    models.push(model.clone());
                }
            }
            Effect::Restore { .. } => {}
            Effect::Unknown => self.ruled_models = None,
        }
        self.met_rule = Some(MetRule {
            effect,
            moves: self.moves.len(),
            is_passed_over: self.omission.is_some(),
        });
    }

    /// What a step's rule did to the original session's model at this time; `None` if it left the model alone.
    fn effect_of_step(
        &self,
        step_id: &str,
        at: Option<SystemTime>,
        places: &Places,
    ) -> Option<Effect> {
        let Some(place) = places.index_of(step_id) else { return Some(Effect::Unknown) };
        let has_no_rules =
            places.all[place].step.as_ref().is_some_and(|step| step.rules().is_none());
        let is_rule_known =
            places.was_settled(step_id, at) && (self.original_family.is_some() || has_no_rules);
        if !is_rule_known {
            return Some(Effect::Unknown);
        }
        match places.expected(&places.all[place], self.original_family.as_deref(), at)? {
            Expected::Restore => Some(Effect::Restore { place }),
            Expected::Set(values) => Some(Effect::Set { place, model: values.model.clone()? }),
            Expected::Pin(_) => None,
        }
    }

    /// Kandev has warned that it could not apply this step's rule.
    pub(crate) fn note_warning(&mut self, step_id: &str) {
        if self.arrival().is_some_and(|arrival| arrival.to == step_id) {
            self.omission = Some(Omission::Warned);
            if let Some(rule) = &mut self.met_rule
                && rule.moves == self.moves.len()
            {
                rule.is_passed_over = true;
            }
        }
    }

    /// Notes a turn, and says what it ran on and why.
    pub(crate) fn run(&mut self, turn: &Turn, places: &mut Places) -> Running {
        self.moves_before_last_turn = self.moves.len();
        let is_first_turn = !self.running.contains_key(&turn.session);
        if is_first_turn && self.is_original(&turn.session) {
            self.original_family = self.original_family.take().or_else(|| turn.family.clone());
            // Where the profile doesn't show the original model, a turn that no rule came before does.
            let is_before_any_rule = !self.moves.is_empty() && self.met_rule.is_none();
            let has_fallen_back = turn.author == Some(Author::Agent);
            if self.original_model.is_none() && is_before_any_rule && !has_fallen_back {
                self.original_model = turn.intended_model.clone().or_else(|| turn.model.clone());
            }
        }
        let running = self.explain(turn, is_first_turn, places);
        if turn.model.is_some() {
            self.running.insert(turn.session.clone(), running.clone());
        }
        running
    }

    /// Tries the evidence in turn: the turn's author, the last rule, the session's last turn, and Kandev's stored models.
    fn explain(&mut self, turn: &Turn, is_first_turn: bool, places: &mut Places) -> Running {
        let now = self.moves.len();
        let from =
            |origin, moves_before| Running { model: turn.model.clone(), origin, moves_before };
        let met_rule = if self.is_original(&turn.session) { self.met_rule.take() } else { None };
        let session = self.task.sessions.iter().find(|session| session.id == turn.session);
        let (Some(model), Some(session)) = (&turn.model, session) else {
            return from(Origin::Unknown, now);
        };

        match &turn.author {
            Some(Author::Agent) => return from(Origin::Fallback, now),
            Some(Author::Person) => return from(Origin::Chat, now),
            Some(Author::Rule(step)) => {
                return from(Origin::Rule(places.find(&Some(step.clone()), None)), now);
            }
            Some(Author::Policy) | None => {}
        }
        if let Some(rule) = &met_rule
            && let Some(origin) = self.origin_in_rule(rule, turn, session)
        {
            return from(origin, rule.moves);
        }
        if turn.author == Some(Author::Policy) {
            return from(Origin::Policy, now);
        }

        let last = match self.running.get(&session.id) {
            Some(last) => last.clone(),
            None => self.start_of(session, turn, places),
        };
        let is_unchanged = last.model == turn.model;
        let is_rule_unknown = matches!(met_rule, Some(MetRule { effect: Effect::Unknown, .. }));
        let may_rule_have_run =
            is_rule_unknown || met_rule.is_some_and(|rule| !rule.is_passed_over);
        if is_unchanged && !may_rule_have_run {
            return last;
        }
        // Only an agent or a typed message departs from what Kandev intended, and no session's first message carries a
        // model. Once the session's profile is edited, nothing shows whether a guard did.
        let is_departure = turn.intended_model.is_some() && turn.intended_model != turn.model;
        let message_has_no_model = turn.is_automatic || is_first_turn;
        let may_be_fallback = !is_unchanged || last.origin == Origin::Fallback;
        if is_departure
            && message_has_no_model
            && may_be_fallback
            && places.profile_of(session).is_some()
        {
            return from(Origin::Fallback, now);
        }
        let stored = session.stored_models();
        let is_of_no_rule =
            self.ruled_models.as_ref().is_some_and(|models| !models.contains(model));
        let is_last_pick = stored.picked == turn.model && !is_rule_unknown;
        // Only a person can have set an override that neither a rule nor a restore gives.
        let is_override_by_person = stored.overridden == turn.model
            && stored.snapshot != turn.model
            && !is_departure
            && is_of_no_rule;
        from(
            if is_last_pick || is_override_by_person { Origin::Chat } else { Origin::Unknown },
            now,
        )
    }

    /// The origin of a turn's model, if the rule that the task has met accounts for it.
    fn origin_in_rule(&self, rule: &MetRule, turn: &Turn, session: &Session) -> Option<Origin> {
        // The guard applies a rule that Kandev has passed over.
        let is_by_guard = turn.author == Some(Author::Policy);
        if rule.is_passed_over && !is_by_guard {
            return None;
        }
        match &rule.effect {
            Effect::Set { place, model } if turn.model.as_ref() == Some(model) => {
                Some(Origin::Rule(*place))
            }
            Effect::Restore { place } if self.original_model == turn.model => {
                Some(Origin::Restore(*place))
            }
            Effect::Restore { place }
                if !is_by_guard
                    && self.original_model.is_some()
                    && session.stored_models().snapshot == turn.model =>
            {
                Some(Origin::LateSnapshot(*place))
            }
            _ => None,
        }
    }

    /// What a session had before its first turn.
    fn start_of(&self, session: &Session, first_turn: &Turn, places: &Places) -> Running {
        let mut model = first_model(session, places);
        let is_replacement =
            session.profile_id.as_ref().is_some_and(|id| self.task.replacing_profiles.contains(id));
        let mut origin = if is_replacement { Origin::ReplacedPin } else { Origin::Profile };
        let is_by_agent =
            self.moves.first().is_some_and(|first| first.trigger == Trigger::CreatedByAgent);
        if model.is_none() {
            if session.stored_models().overridden.is_none() {
                model.clone_from(&first_turn.intended_model);
            }
        } else if is_by_agent && self.is_original(&session.id) {
            // A task that an agent has created starts on that agent's model, which Kandev's snapshot shows.
            let snapshot = session.stored_models().snapshot;
            if snapshot != model {
                model = snapshot;
                origin = Origin::Creator;
            }
        }
        let moves_before =
            if self.is_original(&session.id) { self.moves.len().min(1) } else { self.moves.len() };
        Running { model, origin, moves_before }
    }
}

/// The model that a session began on: as recorded, or else its profile's, unless that has been edited since.
fn first_model(session: &Session, places: &Places) -> Option<String> {
    session.first_model.clone().or_else(|| places.profile_of(session)?.settings.values().model)
}
