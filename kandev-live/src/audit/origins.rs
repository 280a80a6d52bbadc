//! Follows one task, to tell where each turn's model came from. It names an origin only where the records show it.

use std::collections::HashMap;
use std::time::SystemTime;

use super::places::{Expected, Places};
use crate::database::task_log::{Author, Move, Session, TaskLog, Trigger, Turn};

/// A number is the index of a place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The session began on it.
    Profile,
    /// The same, with a profile that the task has put in place of a pin.
    ReplacedPin,
    /// The agent that created the task was on it.
    Creator,
    Rule(usize),
    Restore(usize),
    /// A restore has returned to Kandev's snapshot, which isn't what the task began with.
    LateSnapshot(usize),
    Chat,
    Fallback,
    /// The guard or the engine has insisted on it.
    Policy,
    Unknown,
}

/// What a session was last seen to run on.
#[derive(Debug, Clone)]
pub(crate) struct Running {
    pub(crate) model: Option<String>,
    pub(crate) origin: Origin,
    /// How many of the task's moves had been made when it got that model.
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
enum MetRule {
    Set {
        place: usize,
        model: String,
    },
    Restore {
        place: usize,
    },
    /// A step has been edited or deleted since, so it may have had any.
    Unknown,
}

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
    /// With the number of moves up to it, and whether Kandev is known to have passed over it.
    met_rule: Option<(MetRule, usize, bool)>,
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
        let is_drag = |arrival: &&Move| arrival.trigger == Trigger::Dragged;
        let drag = self.arrival().filter(is_drag)?;
        drag.from.as_deref().filter(|_| self.moves.len() >= self.moves_before_last_turn + 2)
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
            _ => arrival.is_during_turn.then_some(Omission::DuringTurn),
        };
        let place = places.index_of(&arrival.to).filter(|_| places.was_settled(&arrival.to, at));
        let is_rule_known = |&place: &usize| {
            self.original_family.is_some()
                || places.all[place].step.as_ref().is_some_and(|step| step.rules().is_none())
        };
        let rule = match place.filter(is_rule_known) {
            None => MetRule::Unknown,
            Some(place) => {
                match places.expected(&places.all[place], self.original_family.as_deref(), at) {
                    Some(Expected::Restore) => MetRule::Restore { place },
                    Some(Expected::Set(values)) if let Some(model) = values.model.clone() => {
                        MetRule::Set { place, model }
                    }
                    _ => return,
                }
            }
        };
        match (&rule, &mut self.ruled_models) {
            (MetRule::Set { model, .. }, Some(models)) if !models.contains(model) => {
                models.push(model.clone())
            }
            (MetRule::Unknown, models) => *models = None,
            _ => {}
        }
        self.met_rule = Some((rule, self.moves.len(), self.omission.is_some()));
    }

    pub(crate) fn note_warning(&mut self, step_id: &str) {
        if self.arrival().is_some_and(|arrival| arrival.to == step_id) {
            self.omission = Some(Omission::Warned);
            if let Some((_, moves, is_passed_over)) = &mut self.met_rule {
                *is_passed_over |= *moves == self.moves.len();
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
            if self.original_model.is_none() && !self.moves.is_empty() && self.met_rule.is_none() {
                let has_fallen_back = turn.author == Some(Author::Agent);
                self.original_model =
                    turn.intended_model.clone().or(turn.model.clone()).filter(|_| !has_fallen_back);
            }
        }
        let running = self.explain(turn, is_first_turn, places);
        if turn.model.is_some() {
            self.running.insert(turn.session.clone(), running.clone());
        }
        running
    }

    fn explain(&mut self, turn: &Turn, is_first_turn: bool, places: &mut Places) -> Running {
        let now = self.moves.len();
        let from =
            |origin, moves_before| Running { model: turn.model.clone(), origin, moves_before };
        let met_rule = if self.is_original(&turn.session) { self.met_rule.take() } else { None };
        let session = self.task.sessions.iter().find(|session| session.id == turn.session);
        let (Some(model), Some(session)) = (&turn.model, session) else {
            return from(Origin::Unknown, now);
        };

        // The guard applies a rule that Kandev has passed over.
        let is_by_guard = turn.author == Some(Author::Policy);
        match (&turn.author, &met_rule) {
            (Some(Author::Agent), _) => return from(Origin::Fallback, now),
            (Some(Author::Person), _) => return from(Origin::Chat, now),
            (Some(Author::Rule(step)), _) => {
                return from(Origin::Rule(places.find(&Some(step.clone()), None)), now);
            }
            (_, Some((MetRule::Set { place, model: set }, moves, is_passed_over)))
                if set == model && (!is_passed_over || is_by_guard) =>
            {
                return from(Origin::Rule(*place), *moves);
            }
            (_, Some((MetRule::Restore { place }, moves, is_passed_over)))
                if self.original_model == turn.model && (!is_passed_over || is_by_guard) =>
            {
                return from(Origin::Restore(*place), *moves);
            }
            (Some(Author::Policy), _) => return from(Origin::Policy, now),
            (_, Some((MetRule::Restore { place }, moves, false)))
                if self.original_model.is_some()
                    && session.stored_models().snapshot == turn.model =>
            {
                return from(Origin::LateSnapshot(*place), *moves);
            }
            _ => {}
        }
        let last = match self.running.get(&session.id) {
            Some(last) => last.clone(),
            None => self.start_of(session, turn, places),
        };
        let is_unchanged = last.model == turn.model;
        let is_rule_unknown = matches!(met_rule, Some((MetRule::Unknown, ..)));
        if is_unchanged
            && met_rule.is_none_or(|(_, _, is_passed_over)| is_passed_over && !is_rule_unknown)
        {
            return last;
        }
        // Only an agent or a typed message departs from what Kandev intended, and no session's first message carries a model.
        // Once its profile is edited, nothing shows whether a guard did.
        let is_departure = turn.intended_model.is_some() && turn.intended_model != turn.model;
        if is_departure
            && (turn.is_automatic || is_first_turn)
            && (!is_unchanged || last.origin == Origin::Fallback)
            && places.profile_of(session).is_some()
        {
            return from(Origin::Fallback, now);
        }
        let stored = session.stored_models();
        let is_of_no_rule =
            self.ruled_models.as_ref().is_some_and(|models| !models.contains(model));
        let is_pick = stored.picked == turn.model && !is_rule_unknown
            || stored.overridden == turn.model
                && stored.snapshot != turn.model
                && !is_departure
                && is_of_no_rule;
        from(if is_pick { Origin::Chat } else { Origin::Unknown }, now)
    }

    /// What a session had before its first turn.
    fn start_of(&self, session: &Session, first_turn: &Turn, places: &Places) -> Running {
        let mut model = first_model(session, places);
        let is_replacement =
            session.profile_id.as_ref().is_some_and(|id| self.task.replacing_profiles.contains(id));
        let mut origin = if is_replacement { Origin::ReplacedPin } else { Origin::Profile };
        let is_by_agent =
            self.moves.first().is_some_and(|first| first.trigger == Trigger::CreatedByAgent);
        if model.is_none() || is_by_agent {
            let stored = session.stored_models();
            if is_by_agent
                && self.is_original(&session.id)
                && model.is_some()
                && stored.snapshot != model
            {
                (model, origin) = (stored.snapshot, Origin::Creator);
            } else if model.is_none() && stored.overridden.is_none() {
                model.clone_from(&first_turn.intended_model);
            }
        }
        let moves_before =
            if self.is_original(&session.id) { self.moves.len().min(1) } else { self.moves.len() };
        Running { model, origin, moves_before }
    }
}

/// `None` if its profile names none, or has been edited since.
fn first_model(session: &Session, places: &Places) -> Option<String> {
    session.first_model.clone().or_else(|| places.profile_of(session)?.settings.values().model)
}
