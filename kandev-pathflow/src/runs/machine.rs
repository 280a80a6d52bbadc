//! What creating a task, and entering a step, do to its state on each host.

use foldhash::HashMap;
use kandev_acp_model::{Configuration, Field};
use kandev_rules::{Earlier, Operation, Via};

use super::detail::Detail;
use super::router::{Entry, Router, Turn};
use super::state::State;
use super::tables::{PICKED, Tables};
use super::{Assumptions, Id, Moves, NONE, Quirk, Table, intern};
use crate::Analysis;

/// The tasks that are created in a step. A search takes them in this order, so that a run is shown
/// with the most ordinary task that has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Creation {
    /// The engine enters the step.
    Plain,
    /// The same with a pinned profile picked; or, in an idle column, with no session yet.
    Varied,
    /// Kandev starts it, prepares it, or in an idle column leaves it without a session. If the step
    /// prompts, the agent starts before the card moves on.
    Kandev,
    /// On Kandev, it isn't started, though its step is no idle column.
    Unprompted,
}

impl Creation {
    pub(super) fn is_kandev(self) -> bool {
        self >= Self::Kandev
    }
}

/// How a task's first session is opened.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Opening {
    /// By the engine: a whole entry.
    Entered,
    /// By Kandev with the task: no rule and no mode.
    Created,
    /// By Kandev later: the rule, and no mode.
    Launched,
}

/// One result of entering a step.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entered<'a> {
    pub(super) state: State,
    pub(super) turn: Turn,
    /// How much of the entry happened.
    pub(super) via: Via,
    /// The rule that ran.
    pub(super) operation: Option<&'a Operation>,
    /// Whether the arrival passed over a rule that would have changed something.
    pub(super) has_missed_rule: bool,
    /// Whether a restore has left other values than the session's profile has.
    pub(super) has_missed_restore: bool,
    /// Whether Kandev has taken the snapshot here.
    pub(super) takes_snapshot: bool,
    pub(super) is_first_session: bool,
    pub(super) quirk: Option<Quirk>,
}

impl Entered<'_> {
    fn new(state: State, turn: Turn, via: Via) -> Self {
        Self {
            state,
            turn,
            via,
            operation: None,
            has_missed_rule: false,
            has_missed_restore: false,
            takes_snapshot: false,
            is_first_session: false,
            quirk: turn.is_last_used_reused.then_some(Quirk::LastUsed),
        }
    }

    /// For a task that stays where it is.
    pub(super) fn unmoved(state: State) -> Self {
        Self::new(state, Turn::default(), Via::Move)
    }

    fn waiting(pick: Id, via: Via) -> Self {
        Self::new(State::waiting(pick), Turn::default(), via)
    }
}

/// One family's rule in each step, with its number in [`Machine::settings`] if it is a `set`.
#[derive(Debug, Clone, Default)]
struct FamilyRules<'a> {
    by_step: Vec<Option<(&'a Operation, Id)>>,
    has_restore: bool,
}

#[derive(Debug)]
pub(super) struct Machine<'a> {
    pub(super) analysis: &'a Analysis<'a>,
    pub(super) detail: Detail,
    moves: Moves,
    pub(super) start: Option<usize>,
    pub(super) tables: Tables,
    pub(super) router: Router,
    /// By step: whether a task may wait there, though it is no idle column. It may be empty.
    pub(super) also_idle: Vec<bool>,
    /// The different values of `set` rules.
    settings: Table<&'a Configuration>,
    /// Filled in as each family is met.
    rules: Vec<FamilyRules<'a>>,
    overlays: HashMap<u64, Id>,
    late_snapshots: HashMap<(Id, Id), Id>,
    work: usize,
}

impl<'a> Machine<'a> {
    pub(super) fn new(
        analysis: &'a Analysis<'a>,
        assumptions: &Assumptions,
        detail: Detail,
    ) -> Self {
        let mut tables = Tables::new(analysis, assumptions);
        if let Detail::TurnOf(step) = detail {
            // No other step behaves like the one whose turn is followed.
            tables.steps[step].alike = tables.steps.len() as Id;
        }
        Self {
            analysis,
            detail,
            moves: assumptions.moves,
            start: analysis.workflow.start_step(),
            router: Router::new(&tables, detail, assumptions.host),
            tables,
            also_idle: Vec::new(),
            settings: Table::default(),
            rules: vec![FamilyRules::default(); analysis.families.len()],
            overlays: HashMap::default(),
            late_snapshots: HashMap::default(),
            work: 0,
        }
    }

    /// How much time and memory has gone, in units of some tens of nanoseconds and bytes.
    pub(super) fn work(&self) -> usize {
        self.work + 2 * self.router.work
    }

    /// The values that the original session's profile gives it.
    pub(super) fn first_values(&self, state: State) -> Id {
        let launch = self.router.original(state.sessions).launch;
        self.tables.launches.get_index(launch as usize).map_or(0, |launch| launch.values)
    }

    /// A task that is created in a step. Where the step has a profile, that is the task's too.
    pub(super) fn create(
        &mut self,
        step: usize,
        creation: Creation,
        entered: &mut Vec<Entered<'a>>,
    ) {
        let facts = &self.tables.steps[step];
        let (pick, prompts) = (facts.demand.profile.unwrap_or(PICKED), facts.prompts[0]);
        let may_wait =
            creation == Creation::Unprompted || creation != Creation::Plain && self.is_idle(step);
        match creation {
            Creation::Plain => self.open_with(step, (pick, false), Opening::Entered, entered),
            Creation::Varied => self.open(step, pick, Opening::Entered, entered),
            Creation::Kandev | Creation::Unprompted => {
                let mut created = Vec::new();
                self.open(step, pick, Opening::Created, &mut created);
                let may_be_unstarted = creation == Creation::Unprompted || !prompts;
                entered.extend(
                    created
                        .into_iter()
                        .filter(|own| may_be_unstarted || own.state.snapshot != NONE),
                );
                if may_wait {
                    self.open(step, pick, Opening::Launched, entered);
                }
            }
        }
        entered.extend(may_wait.then(|| Entered::waiting(pick, Via::Move)));
    }

    fn is_idle(&self, step: usize) -> bool {
        self.analysis.workflow.steps()[step].is_idle() || self.also_idle.get(step) == Some(&true)
    }

    /// Opens the first session with each profile that it may have.
    fn open(&mut self, step: usize, pick: Id, opening: Opening, entered: &mut Vec<Entered<'a>>) {
        let demand = &self.tables.steps[step].demand;
        let takes_pick = opening != Opening::Entered && demand.target == Some(Earlier::Initial);
        let launch = demand.profile.filter(|_| !takes_pick).unwrap_or(pick);
        self.open_with(step, (launch, false), opening, entered);
        for number in 0..if launch == PICKED { self.tables.pickable_pins.len() } else { 0 } {
            self.open_with(step, (self.tables.pickable_pins[number], true), opening, entered);
        }
    }

    /// Opens the first session, once for each family that it may be of.
    fn open_with(
        &mut self,
        step: usize,
        (launch, is_picked_pin): (Id, bool),
        opening: Opening,
        entered: &mut Vec<Entered<'a>>,
    ) {
        // The router takes these for "set the mode", "note where the step ran" and "neither".
        let (routed, via) = match opening {
            Opening::Entered => (Via::Move, Via::Move),
            Opening::Launched => (Via::TurnStart, Via::Move),
            Opening::Created => (Via::Event, Via::TurnStart),
        };
        let sessions = self.router.first(&self.tables, launch, is_picked_pin);
        let entry = Entry { to: step, via: routed, completes: false, is_kandev: false };
        for number in self.router.enter(&self.tables, sessions, entry) {
            let (turn, values) = (self.router.turn(number), self.tables.launch_of(launch).values);
            for family in self.families_of(launch) {
                let is_snapshot_late = opening != Opening::Entered && self.has_restore(family);
                let snapshot = if is_snapshot_late { NONE } else { values };
                let state = State { sessions: turn.sessions, family, values, snapshot };
                let quirk = match opening {
                    Opening::Entered => None,
                    Opening::Created => Some(Quirk::Creation),
                    Opening::Launched => Some(Quirk::FirstMode),
                };
                let opened =
                    Entered { is_first_session: true, quirk, ..Entered::new(state, turn, via) };
                let opened = Entered { has_missed_rule: false, ..self.apply_rule(opened, step) };
                self.start_agent(opened, opening == Opening::Launched, entered);
            }
        }
    }

    fn families_of(&self, launch: Id) -> Vec<Id> {
        let family = self.tables.launch_of(launch).family;
        if family != NONE || !self.detail.follows_settings() {
            vec![family]
        } else if launch == PICKED && !self.tables.pickable.is_empty() {
            self.tables.pickable.clone()
        } else {
            [NONE].into_iter().chain(0..self.rules.len() as Id).collect()
        }
    }

    /// Whether Kandev may do anything with such a move that the engine doesn't.
    pub(super) fn may_depart(&self, state: State, via: Via) -> bool {
        via == Via::TurnStart || state.waiting_pick().is_some() || self.router.follows_use
    }

    pub(super) fn may_enter_original(&mut self, state: State, entry: Entry) -> bool {
        self.router
            .enter(&self.tables, state.sessions, entry)
            .any(|number| self.router.turn(number).is_in_original)
    }

    pub(super) fn enter(&mut self, state: State, entry: Entry, entered: &mut Vec<Entered<'a>>) {
        let Entry { to, via, completes, is_kandev } = entry;
        if let Some(pick) = state.waiting_pick() {
            // Without a session there is no turn. In any step that doesn't open one, a person can.
            if via != Via::TurnStart {
                self.open(
                    to,
                    pick,
                    if is_kandev { Opening::Launched } else { Opening::Entered },
                    entered,
                );
                // To leave any other step with no session is to skip it, as only a drag does.
                let may_wait = match self.moves {
                    Moves::Board => self.is_idle(to),
                    Moves::Any => !(via.runs_on_enter() && self.tables.steps[to].prompts[0]),
                };
                entered.extend(may_wait.then(|| Entered::waiting(pick, via)));
            }
            return;
        }
        let mut has_switched = false;
        for number in self.router.enter(&self.tables, state.sessions, entry) {
            let turn = self.router.turn(number);
            has_switched |= turn.has_switched;
            let state = if turn.is_original_gone {
                State::without_original(turn.sessions)
            } else {
                State { sessions: turn.sessions, ..state }
            };
            let arrived = self.apply_rule(Entered::new(state, turn, via), to);
            let prompts = self.tables.steps[to].prompts[usize::from(turn.has_switched)];
            self.start_agent(arrived, prompts && via.runs_on_enter(), entered);
        }
        if is_kandev && via == Via::TurnStart && has_switched && !completes {
            let first = entered.len();
            self.enter(state, Entry { via: Via::Event, ..entry }, entered);
            for own in &mut entered[first..] {
                (own.quirk, own.has_missed_rule) = (Some(Quirk::OldSession), false);
            }
        }
    }

    /// Kandev takes the snapshot as the agent first starts. A prompt starts it, and so can a person's
    /// message in any step.
    fn start_agent(
        &mut self,
        mut arrived: Entered<'a>,
        is_prompted: bool,
        entered: &mut Vec<Entered<'a>>,
    ) {
        if arrived.state.snapshot == NONE && arrived.turn.is_in_original {
            entered.extend((!is_prompted).then_some(arrived));
            let (first, now) = (self.first_values(arrived.state), arrived.state.values);
            let values = &mut self.tables.values;
            arrived.state.snapshot =
                *self.late_snapshots.entry((first, now)).or_insert_with(|| {
                    let mut snapshot = values[first as usize].clone();
                    snapshot.model.clone_from(&values[now as usize].model);
                    intern(values, snapshot)
                });
            arrived.takes_snapshot = true;
        }
        entered.push(arrived);
    }

    fn apply_rule(&mut self, mut entered: Entered<'a>, step: usize) -> Entered<'a> {
        self.work += 1;
        let (state, runs_rule) = (entered.state, entered.via.runs_on_enter());
        if !entered.turn.is_in_original {
            return entered;
        }
        let rule = self.rule(step, state.family);
        if !self.detail.follows_settings() {
            entered.has_missed_rule = !runs_rule && (state.family == NONE || rule.is_some());
            return entered;
        }
        let Some((operation, settings)) = rule else { return entered };
        let values = match settings {
            // Before the agent's first start, Kandev has no snapshot to restore.
            NONE if state.snapshot == NONE => state.values,
            NONE => state.snapshot,
            _ if state.values == NONE => NONE,
            _ => self.overlay(state.values, settings),
        };
        if !runs_rule {
            entered.has_missed_rule = values != state.values && state.values != NONE;
            return entered;
        }
        entered.has_missed_restore = settings == NONE && values != self.first_values(state);
        if entered.has_missed_restore {
            entered.quirk = Some(Quirk::LateSnapshot);
        }
        Entered { operation: Some(operation), state: State { values, ..state }, ..entered }
    }

    /// A step's `set` or restore for a family. Equal `set`s have one number, and a restore has [`NONE`].
    pub(super) fn rule(&mut self, step: usize, family: Id) -> Option<(&'a Operation, Id)> {
        self.rules_of(family)?.by_step[step]
    }

    fn has_restore(&mut self, family: Id) -> bool {
        self.detail.follows_settings()
            && self.rules_of(family).is_some_and(|rules| rules.has_restore)
    }

    fn rules_of(&mut self, family: Id) -> Option<&FamilyRules<'a>> {
        let rules = self.rules.get_mut(family as usize)?;
        if rules.by_step.is_empty() {
            rules.by_step.resize(self.tables.steps.len(), None);
            for decision in &self.analysis.families[family as usize].decisions {
                let operation = decision.rule.operation();
                let values = operation.values().filter(|_| self.detail.follows_settings());
                let settings = values.map_or(NONE, |values| intern(&mut self.settings, values));
                rules.by_step[decision.step] =
                    (*operation != Operation::Keep).then_some((operation, settings));
                rules.has_restore |= *operation == Operation::RestoreOriginal;
            }
        }
        Some(rules)
    }

    /// The values after a `set` with these settings.
    fn overlay(&mut self, lower: Id, settings: Id) -> Id {
        *self.overlays.entry(u64::from(lower) << 32 | u64::from(settings)).or_insert_with(|| {
            let mut values = self.tables.values[lower as usize].clone();
            let is_followed = |field: &Field| {
                *field == Field::Model || self.detail != Detail::Models && !field.is_reserved()
            };
            self.settings[settings as usize]
                .fields()
                .filter(|(field, _)| is_followed(field))
                .for_each(|(field, value)| values.set(field, value));
            // A long value is copied into every state that has it.
            let options =
                values.config_options.iter().map(|(id, value)| id.len() + value.len() + 128);
            self.work +=
                8 + (options.sum::<usize>() + values.model.as_ref().map_or(0, String::len)) / 64;
            intern(&mut self.tables.values, values)
        })
    }
}
