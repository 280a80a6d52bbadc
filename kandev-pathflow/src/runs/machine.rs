//! A task's whole state, and what entering a step does to it.

use foldhash::HashMap;
use kandev_acp_model::{Configuration, Field};
use kandev_rules::{Operation, Via};

use super::router::{Router, Turn};
use super::terrain::Terrain;
use super::{Assumptions, Id, NONE, Table, intern};
use crate::Analysis;

/// What a search follows. Each case gives a sound answer to what it does follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    All,
    /// A parked session, other than the original, may be any that the board can make.
    Settings,
    /// The same, without the options that rules set.
    Models,
    /// Every session, without models, options and modes.
    Sessions,
    /// Only whether the task is in its original session.
    Original,
}

impl Detail {
    pub(super) fn remembers_sessions(self) -> bool {
        matches!(self, Self::All | Self::Sessions)
    }

    pub(super) fn follows_settings(self) -> bool {
        matches!(self, Self::All | Self::Settings | Self::Models)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct State {
    pub(super) sessions: Id,
    /// The original session's; [`NONE`] for any that has no rules, or if they aren't followed.
    pub(super) family: Id,
    /// The original session's.
    pub(super) values: Id,
}

/// One result of entering a step.
#[derive(Clone, Copy)]
pub(super) struct Entered<'a> {
    pub(super) state: State,
    pub(super) turn: Turn,
    /// The rule that ran.
    pub(super) operation: Option<&'a Operation>,
    /// Whether the arrival passed over a rule that would have changed something.
    pub(super) has_missed_rule: bool,
}

#[derive(Debug)]
pub(super) struct Machine<'a> {
    pub(super) analysis: &'a Analysis<'a>,
    pub(super) detail: Detail,
    pub(super) start: Option<usize>,
    pub(super) terrain: Terrain,
    pub(super) router: Router,
    /// The different values of `set` rules.
    settings: Table<&'a Configuration>,
    /// For each family that has been met, each step's rule, and its number in `settings`.
    rules: Vec<Vec<Option<(&'a Operation, Id)>>>,
    overlays: HashMap<(Id, Id), Id>,
    work: usize,
}

impl<'a> Machine<'a> {
    pub(super) fn new(
        analysis: &'a Analysis<'a>,
        assumptions: &Assumptions,
        detail: Detail,
    ) -> Self {
        let terrain = Terrain::new(analysis, assumptions);
        Self {
            analysis,
            detail,
            start: analysis.workflow.start_step(),
            router: Router::new(&terrain, detail),
            terrain,
            settings: Table::default(),
            rules: vec![Vec::new(); analysis.families.len()],
            overlays: HashMap::default(),
            work: 0,
        }
    }

    /// How much time and memory has gone, in units of some tens of nanoseconds and bytes.
    pub(super) fn work(&self) -> usize {
        self.work + 2 * self.router.work
    }

    /// A task that is created in a step, once for each family that it may be of.
    pub(super) fn begin(&mut self, step: usize, entered: &mut Vec<Entered<'a>>) {
        for number in self.router.enter(&self.terrain, Router::EMPTY, step, Via::Move, false) {
            let turn = self.router.turn(number);
            let launch = self.terrain.launch_of(self.router.original(turn.sessions).launch);
            let (family, values) = (launch.family, launch.values);
            let may_be_any = family == NONE && self.detail.follows_settings();
            for family in
                [family].into_iter().chain(0..if may_be_any { self.rules.len() as Id } else { 0 })
            {
                let state = State { sessions: turn.sessions, family, values };
                entered.push(self.apply_rule(state, turn, step, Via::Move));
            }
        }
    }

    pub(super) fn enter(
        &mut self,
        state: State,
        (from, to): (usize, usize),
        via: Via,
        entered: &mut Vec<Entered<'a>>,
    ) {
        let completes = self.terrain.stops[from].completes;
        for number in self.router.enter(&self.terrain, state.sessions, to, via, completes) {
            let turn = self.router.turn(number);
            let state = if turn.is_original_gone {
                State { sessions: turn.sessions, family: NONE, values: 0 }
            } else {
                State { sessions: turn.sessions, ..state }
            };
            entered.push(self.apply_rule(state, turn, to, via));
        }
    }

    fn apply_rule(&mut self, state: State, turn: Turn, step: usize, via: Via) -> Entered<'a> {
        self.work += 1;
        let mut entered = Entered { state, turn, operation: None, has_missed_rule: false };
        if !turn.is_in_original {
            return entered;
        }
        if !self.detail.follows_settings() {
            let mut changes = |family: Id| {
                self.rule(step, family).is_some_and(|(rule, _)| *rule != Operation::Keep)
            };
            entered.has_missed_rule =
                !via.runs_on_enter() && (state.family == NONE || changes(state.family));
            return entered;
        }
        let values = match self.rule(step, state.family) {
            None | Some((Operation::Keep, _)) => return entered,
            Some((operation, settings)) => {
                entered.operation = via.runs_on_enter().then_some(operation);
                self.after(state, settings)
            }
        };
        if via.runs_on_enter() {
            entered.state.values = values;
        } else {
            entered.has_missed_rule = values != state.values;
        }
        entered
    }

    fn rule(&mut self, step: usize, family: Id) -> Option<(&'a Operation, Id)> {
        let rules = self.rules.get_mut(family as usize)?;
        if rules.is_empty() {
            rules.resize(self.terrain.stops.len(), None);
            for decision in &self.analysis.families[family as usize].decisions {
                let operation = decision.rule.operation();
                let values = operation.values().filter(|_| self.detail.follows_settings());
                let settings = values.map_or(NONE, |values| intern(&mut self.settings, values));
                rules[decision.step] = Some((operation, settings));
            }
        }
        rules[step]
    }

    /// The values after a `set` with these settings, or with none after a restore.
    fn after(&mut self, state: State, settings: Id) -> Id {
        let Some(upper) = self.settings.get_index(settings as usize) else {
            return self.terrain.launch_of(self.router.original(state.sessions).launch).values;
        };
        *self.overlays.entry((state.values, settings)).or_insert_with(|| {
            let mut values = self.terrain.values[state.values as usize].clone();
            let is_followed = |field: &Field| {
                *field == Field::Model || self.detail != Detail::Models && !field.is_reserved()
            };
            upper
                .fields()
                .filter(|(field, _)| is_followed(field))
                .for_each(|(field, value)| values.set(field, value));
            // A long value is copied into every state that has it.
            let options =
                values.config_options.iter().map(|(id, value)| id.len() + value.len() + 128);
            self.work +=
                8 + (options.sum::<usize>() + values.model.as_ref().map_or(0, String::len)) / 64;
            intern(&mut self.terrain.values, values)
        })
    }
}
