//! A [`Ledger`](kandev_rules::Ledger) packed into one number, so that a search can compare and remember
//! it. The engine's property tests hold the two to each other.

use std::ops::Range;

use foldhash::HashMap;
use kandev_rules::{Candidate, Earlier, Route, Via};

use super::detail::Detail;
use super::tables::{PICKED, StepFacts, Tables};
use super::{Host, Id, NONE, Table, intern};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Session {
    /// [`NONE`] once that no longer matters.
    pub(super) launch: Id,
    pub(super) mode: Id,
    /// The targeted steps that last ran in it, ascending.
    ran: Vec<usize>,
    is_active: bool,
    is_finished: bool,
    /// Whether this entry stands for several equal parked sessions, as a loop with start policy `new` makes.
    is_many: bool,
    /// Whether no other session of its launch was used later. Only Kandev asks.
    is_last_used: bool,
    /// Whether the person picked a profile that some step pins, and no such step has been entered yet. Until then the
    /// task behaves as with any pick, so answers leave the state out.
    pub(super) is_unnoticed_pick: bool,
    /// Whether its conversation holds the one turn that the search follows.
    pub(super) holds_turn: bool,
    /// In the original session's entry: whether that turn has taken place, in any session.
    pub(super) has_had_turn: bool,
}

/// Records that the followed turn takes place in this session.
fn place_turn(list: &mut [Session], active: usize) {
    list.iter_mut().enumerate().for_each(|(index, session)| session.holds_turn = index == active);
    list[0].has_had_turn = true;
}

impl Session {
    fn new(tables: &Tables, launch: Id) -> Self {
        let mode = tables.launch_of(launch).mode;
        Self { launch, mode, ..Self::default() }
    }
}

/// One result of entering a step.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Turn {
    pub(super) sessions: Id,
    pub(super) is_in_original: bool,
    pub(super) has_switched: bool,
    pub(super) is_session_new: bool,
    /// Whether the task can't return to its original session.
    pub(super) is_original_gone: bool,
    /// Whether the session that the step targets is unfinished, if there is one.
    pub(super) is_target_open: Option<bool>,
    /// Whether Kandev has reused another session than the engine would.
    pub(super) is_last_used_reused: bool,
}

/// One way of entering a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Entry {
    pub(super) to: usize,
    pub(super) via: Via,
    /// The end policy of the step left.
    pub(super) completes: bool,
    pub(super) is_kandev: bool,
}

/// A list of sessions has the original first, and those of one launch oldest first.
#[derive(Debug)]
pub(super) struct Router {
    detail: Detail,
    lists: Table<Vec<Session>>,
    turns: Vec<Turn>,
    known: HashMap<u64, Range<Id>>,
    /// The list of one session that is about to be opened, by launch and whether that is a picked pin.
    firsts: Vec<[Id; 2]>,
    candidates: Vec<Candidate<Id>>,
    can_finish: bool,
    /// Whether a second session can get the launch of one that is unfinished.
    may_repeat_launch: bool,
    /// Whether the session last used can be another than the newest of its launch, and that matters.
    pub(super) follows_use: bool,
    pub(super) work: usize,
}

impl Router {
    pub(super) fn new(tables: &Tables, detail: Detail, host: Host) -> Self {
        let repeats_launch = |facts: &StepFacts| facts.demand.is_fresh || facts.targeted_until > 0;
        let may_repeat_launch = tables.steps.iter().any(repeats_launch);
        let has_targets = tables.steps.iter().any(|facts| facts.demand.target.is_some());
        Self {
            detail,
            lists: Table::from_iter([Vec::new()]),
            turns: Vec::new(),
            known: HashMap::default(),
            candidates: Vec::new(),
            can_finish: tables.steps.iter().any(|facts| facts.completes),
            may_repeat_launch,
            follows_use: host == Host::Both
                && detail.remembers_sessions()
                && may_repeat_launch
                && has_targets,
            firsts: vec![[NONE; 2]; tables.launches.len()],
            work: 0,
        }
    }

    /// The sessions of a task that has none yet.
    pub(super) const EMPTY: Id = 0;

    pub(super) fn original(&self, sessions: Id) -> &Session {
        &self.lists[sessions as usize][0]
    }

    /// The active session, and whether it is the original.
    pub(super) fn active(&self, sessions: Id) -> (&Session, bool) {
        let list = &self.lists[sessions as usize];
        let index = list.iter().position(|session| session.is_active).unwrap_or(0);
        (&list[index], index == 0)
    }

    /// These sessions, with the followed turn in the active one.
    pub(super) fn with_turn(&mut self, sessions: Id) -> Id {
        let mut list = self.lists[sessions as usize].clone();
        let active = list.iter().position(|session| session.is_active).unwrap_or(0);
        place_turn(&mut list, active);
        intern(&mut self.lists, list)
    }

    /// Whether any session still holds the followed turn.
    pub(super) fn holds_turn(&self, sessions: Id) -> bool {
        self.lists[sessions as usize].iter().any(|session| session.holds_turn)
    }

    pub(super) fn turn(&self, number: Id) -> Turn {
        self.turns[number as usize]
    }

    /// A task's first session, which [`Self::enter`] then opens.
    pub(super) fn first(&mut self, tables: &Tables, launch: Id, is_picked_pin: bool) -> Id {
        let known = &mut self.firsts[launch as usize][usize::from(is_picked_pin)];
        if *known == NONE {
            let session =
                Session { is_unnoticed_pick: is_picked_pin, ..Session::new(tables, launch) };
            *known = intern(&mut self.lists, vec![session]);
        }
        *known
    }

    /// The numbers of the turns that may follow.
    pub(super) fn enter(&mut self, tables: &Tables, sessions: Id, entry: Entry) -> Range<Id> {
        let entry = Entry { is_kandev: entry.is_kandev && self.follows_use, ..entry };
        let key = u64::from(sessions) << 32
            | u64::from(tables.steps[entry.to].alike) << 4
            | (entry.via as u64) << 2
            | u64::from(entry.completes) << 1
            | u64::from(entry.is_kandev);
        if let Some(turns) = self.known.get(&key) {
            return turns.clone();
        }
        let first = self.turns.len() as Id;
        self.follow(tables, entry, sessions);
        if !self.detail.remembers_sessions() && entry.via.may_switch() && self.is_open(sessions) {
            for list in self.with_forgotten_session(tables, entry.to, sessions) {
                let list = intern(&mut self.lists, list);
                self.follow(tables, entry, list);
            }
        }
        let turns = first..self.turns.len() as Id;
        self.known.insert(key, turns.clone());
        turns
    }

    /// False for the list that [`Self::first`] gives.
    fn is_open(&self, sessions: Id) -> bool {
        self.lists[sessions as usize].iter().any(|session| session.is_active)
    }

    /// A coarse search doesn't record parked sessions. For example, it can't tell whether a Claude pin gets a new
    /// session or an old one in mode `plan`. So it also tries each list with such a session added.
    fn with_forgotten_session(
        &self,
        tables: &Tables,
        to: usize,
        sessions: Id,
    ) -> Vec<Vec<Session>> {
        let (list, demand) = (&self.lists[sessions as usize], &tables.steps[to].demand);
        let (Some(original), Some(launch)) = (list.first(), demand.profile) else {
            return Vec::new();
        };
        let mut lists = Vec::new();
        let ran = match demand.target {
            Some(Earlier::Step(source)) => vec![source],
            Some(_) => return lists,
            None => Vec::new(),
        };
        for index in
            (0..list.len()).filter(|&index| !ran.is_empty() && list[index].launch == launch)
        {
            lists.push(list.clone());
            lists.last_mut().into_iter().for_each(|list| list[index].ran.clone_from(&ran));
        }
        if launch != original.launch || original.is_finished || self.may_repeat_launch {
            let parked = Session { ran, ..Session::new(tables, launch) };
            let modes =
                0..if self.detail.follows_settings() { tables.modes.len() as Id } else { 0 };
            let with = |mode| [list.clone(), vec![Session { mode, ..parked.clone() }]].concat();
            lists.extend(modes.chain([parked.mode]).map(with));
        }
        lists
    }

    fn follow(&mut self, tables: &Tables, entry: Entry, sessions: Id) {
        let Entry { to, via, .. } = entry;
        let (facts, list) = (&tables.steps[to], &self.lists[sessions as usize]);
        if !self.is_open(sessions) {
            let turn = Turn { is_in_original: true, is_session_new: true, ..Turn::default() };
            return self.settle(tables, entry, list.clone(), 0, turn);
        }
        self.work += list.len();
        self.candidates.clear();
        self.candidates.extend(list.iter().enumerate().map(|(index, session)| {
            let mut candidate = Candidate::new(Some(session.launch));
            candidate.is_active = session.is_active;
            candidate.is_original = index == 0;
            candidate.is_finished = session.is_finished;
            candidate.is_target = match facts.demand.target {
                Some(Earlier::Step(source)) => session.ran.binary_search(&source).is_ok(),
                target => target.is_some() && index == 0,
            };
            candidate
        }));
        let target = self.candidates.iter().find(|session| session.is_target && via.may_switch());
        let route = facts.demand.route(via, &self.candidates);
        let is_target_open = target.map(|session| !session.is_finished);
        let mut routes = vec![route];
        if let (Route::Reuse(_), None, true) = (route, facts.demand.target, entry.is_kandev) {
            // If the last used session has finished, any unfinished one may be the next most recent.
            let is_open = |&at: &usize| {
                Some(list[at].launch) == facts.demand.profile && !list[at].is_finished
            };
            let open = (0..list.len()).filter(is_open);
            routes = match open.clone().find(|&at| list[at].is_last_used) {
                Some(at) => vec![Route::Reuse(at)],
                None => open.map(Route::Reuse).collect(),
            };
        }
        for taken in routes {
            let turn = Turn {
                sessions,
                is_in_original: matches!(taken, Route::Keep(0) | Route::Reuse(0)),
                has_switched: !matches!(taken, Route::Keep(_)),
                is_session_new: matches!(taken, Route::Create | Route::CreateLike(_)),
                is_original_gone: false,
                is_target_open,
                is_last_used_reused: taken != route,
            };
            self.take(tables, entry, taken, turn);
        }
    }

    fn take(&mut self, tables: &Tables, entry: Entry, route: Route, turn: Turn) {
        let (facts, list) = (&tables.steps[entry.to], &self.lists[turn.sessions as usize]);
        // A list with a forgotten session must be reduced again, or they would pile up without end.
        let changes_nothing = facts.mode == NONE
            && facts.targeted_until == 0
            && self.detail.remembers_sessions()
            && self.detail != Detail::TurnOf(entry.to)
            && !(facts.resets && list[0].has_had_turn)
            && !list[0].is_unnoticed_pick;
        if changes_nothing && matches!(route, Route::Keep(_)) {
            return self.turns.push(turn);
        }

        let mut list = list.clone();
        if let (Route::Keep(at) | Route::Reuse(at), None) = (route, facts.demand.target) {
            let is_asked_for =
                entry.via.may_switch() && facts.demand.profile == Some(list[0].launch);
            list[0].is_unnoticed_pick &= !(is_asked_for && list[at].launch == list[0].launch);
        }
        let launch = match route {
            Route::Reuse(index) if list[index].is_many => {
                list[index].is_many = false;
                for is_many in [false, true] {
                    let mut list = list.clone();
                    list.insert(index, Session { is_many, ..list[index].clone() });
                    self.settle(tables, entry, list, index + 1, turn);
                }
                return;
            }
            Route::Keep(index) | Route::Reuse(index) => {
                return self.settle(tables, entry, list, index, turn);
            }
            Route::Create => facts.demand.profile.unwrap_or(PICKED),
            Route::CreateLike(index) => list[index].launch,
        };
        list.push(Session::new(tables, launch));
        let newest = list.len() - 1;
        self.settle(tables, entry, list, newest, turn);
    }

    fn settle(
        &mut self,
        tables: &Tables,
        entry: Entry,
        mut list: Vec<Session>,
        active: usize,
        turn: Turn,
    ) {
        let Entry { to, via, completes, .. } = entry;
        let (facts, launch) = (&tables.steps[to], list[active].launch);
        let is_targeted = facts.targeted_until > 0 && via.may_switch();
        for (index, session) in list.iter_mut().enumerate() {
            session.is_finished |= completes && session.is_active && index != active;
            session.is_active = index == active;
            if self.follows_use && session.launch == launch {
                session.is_last_used = session.is_active;
            }
            self.work += 1 + session.ran.len();
            session.ran.retain(|&source| {
                self.detail.remembers_sessions()
                    && !(is_targeted && source == to)
                    && facts.may_reach(tables.steps[source].targeted_until)
            });
        }
        let session = &mut list[active];
        if is_targeted && self.detail.remembers_sessions() {
            session.ran.insert(session.ran.partition_point(|&source| source < to), to);
        }
        if facts.mode != NONE && via.runs_on_enter() && self.detail.follows_settings() {
            session.mode = facts.mode;
        }
        session.holds_turn &= !(facts.resets && via.runs_on_enter());
        if self.detail == Detail::TurnOf(to) {
            place_turn(&mut list, active);
        }
        let original = &list[0];
        if original.is_unnoticed_pick
            && !facts.may_reach(tables.wanted_until[original.launch as usize])
        {
            return;
        }
        let list = self.reduced(tables, facts, list);
        let is_original_gone = list[0].is_finished || list[0].launch == NONE;
        let sessions = intern(&mut self.lists, list);
        self.turns.push(Turn { sessions, is_original_gone, ..turn });
    }

    /// Drops what can't matter any more, so that lists which would behave alike are equal.
    fn reduced(&self, tables: &Tables, facts: &StepFacts, mut list: Vec<Session>) -> Vec<Session> {
        let is_wanted = |session: &Session| {
            let until = tables.wanted_until.get(session.launch as usize);
            !session.is_finished && until.is_some_and(|&until| facts.may_reach(until))
        };
        list[1..].sort_by_cached_key(|session| session.launch as usize);
        let mut kept: Vec<Session> = Vec::with_capacity(list.len());
        let mut rest = list.into_iter().peekable();
        while let Some(mut session) = rest.next() {
            let is_named = session.is_active || !session.ran.is_empty();
            let Some(original) = kept.first() else {
                let may_be_target = !self.detail.remembers_sessions() && self.may_repeat_launch;
                if !(is_named
                    || may_be_target
                    || is_wanted(&session)
                    || facts.may_reach(tables.initial_until))
                {
                    // Its launch still tells which model the task started with.
                    let is_finished = self.detail == Detail::All || session.is_unnoticed_pick;
                    let launch = if is_finished { session.launch } else { NONE };
                    (session.is_last_used, session.holds_turn) = (false, false);
                    session = Session { launch, mode: NONE, is_finished, ..session };
                }
                kept.push(session);
                continue;
            };
            if session.is_active
                && self.detail == Detail::Original
                && session.launch != original.launch
            {
                (session.launch, session.mode) = (NONE, NONE);
            }
            if is_named {
                kept.push(session);
                continue;
            }
            let has_same_launch = |other: &Session| other.launch == session.launch;
            let has_newer = rest.peek().is_some_and(has_same_launch);
            let is_hidden_for_good = has_newer && !self.can_finish && !session.is_last_used;
            if !self.detail.remembers_sessions() || !is_wanted(&session) || is_hidden_for_good {
                continue;
            }
            // A parked session can be dropped if a new one would behave the same. It wouldn't if this one has another
            // mode, holds the followed turn, or is reused in place of an older one.
            let hides = has_same_launch(original) || kept.last().is_some_and(has_same_launch);
            let is_telling = hides
                || session.holds_turn
                || session.mode != tables.launch_of(session.launch).mode
                || has_newer && self.follows_use
                || self.detail == Detail::Conversations;
            match kept[1..].last_mut() {
                Some(last) if *last == (Session { is_many: last.is_many, ..session.clone() }) => {
                    last.is_many = true
                }
                _ => kept.extend(is_telling.then_some(session)),
            }
        }
        kept
    }
}
