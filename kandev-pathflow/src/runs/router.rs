//! A task's sessions as one number, and what entering a step does to them.

use std::ops::Range;

use foldhash::HashMap;
use kandev_rules::{Candidate, Earlier, Route, Via};

use super::machine::Detail;
use super::terrain::{PICKED, Stop, Terrain};
use super::{Id, NONE, Table, intern};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Session {
    /// [`NONE`] once that no longer matters.
    pub(super) launch: Id,
    pub(super) mode: Id,
    /// The targeted steps that last ran in it, ascending.
    ran: Vec<usize>,
    is_active: bool,
    is_finished: bool,
    /// It stands for two or more parked sessions that are alike, as a loop piles them up.
    is_many: bool,
}

impl Session {
    fn new(terrain: &Terrain, launch: Id) -> Self {
        let mode = terrain.launch_of(launch).mode;
        Self { launch, mode, ran: Vec::new(), is_active: false, is_finished: false, is_many: false }
    }
}

/// One result of entering a step.
#[derive(Debug, Clone, Copy)]
pub(super) struct Turn {
    pub(super) sessions: Id,
    pub(super) is_in_original: bool,
    pub(super) has_switched: bool,
    pub(super) is_session_new: bool,
    /// Whether the task can't return to its original session.
    pub(super) is_original_gone: bool,
    /// Whether the session that the step targets is unfinished, if there is one.
    pub(super) is_target_open: Option<bool>,
}

/// A list of sessions has the original first, and those of one launch oldest first.
#[derive(Debug)]
pub(super) struct Router {
    detail: Detail,
    lists: Table<Vec<Session>>,
    turns: Vec<Turn>,
    known: HashMap<(Id, Id, Via, bool), Range<Id>>,
    candidates: Vec<Candidate<Id>>,
    can_finish: bool,
    /// Whether a second session can get the launch of one that is unfinished.
    has_twins: bool,
    pub(super) work: usize,
}

impl Router {
    pub(super) fn new(terrain: &Terrain, detail: Detail) -> Self {
        let makes_twins = |stop: &Stop| stop.demand.is_fresh || stop.targeted_until > 0;
        Self {
            detail,
            lists: Table::from_iter([Vec::new()]),
            turns: Vec::new(),
            known: HashMap::default(),
            candidates: Vec::new(),
            can_finish: terrain.stops.iter().any(|stop| stop.completes),
            has_twins: terrain.stops.iter().any(makes_twins),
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

    pub(super) fn turn(&self, number: Id) -> Turn {
        self.turns[number as usize]
    }

    /// The numbers of the turns that may follow. `completes` is the end policy of the step left.
    pub(super) fn enter(
        &mut self,
        terrain: &Terrain,
        sessions: Id,
        to: usize,
        via: Via,
        completes: bool,
    ) -> Range<Id> {
        let key = (sessions, to as Id, via, completes);
        if let Some(turns) = self.known.get(&key) {
            return turns.clone();
        }
        let (first, entry) = (self.turns.len() as Id, Entry { terrain, to, via, completes });
        self.follow(entry, sessions);
        if !self.detail.remembers_sessions() && via.may_switch() {
            for list in self.imagine(entry, sessions) {
                let imagined = intern(&mut self.lists, list);
                self.follow(entry, imagined);
            }
        }
        let turns = first..self.turns.len() as Id;
        self.known.insert(key, turns.clone());
        turns
    }

    /// All that a search which forgets parked sessions may have forgotten of the one that a step wants.
    fn imagine(&self, Entry { terrain, to, .. }: Entry<'_>, sessions: Id) -> Vec<Vec<Session>> {
        let (list, demand) = (&self.lists[sessions as usize], &terrain.stops[to].demand);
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
        if launch != original.launch || original.is_finished || self.has_twins {
            let parked = Session { ran, ..Session::new(terrain, launch) };
            let modes =
                0..if self.detail.follows_settings() { terrain.modes.len() as Id } else { 0 };
            let with = |mode| [list.clone(), vec![Session { mode, ..parked.clone() }]].concat();
            lists.extend(modes.chain([parked.mode]).map(with));
        }
        lists
    }

    fn follow(&mut self, entry: Entry<'_>, sessions: Id) {
        let Entry { terrain, to, via, .. } = entry;
        let (stop, list) = (&terrain.stops[to], &self.lists[sessions as usize]);
        self.work += list.len();
        self.candidates.clear();
        self.candidates.extend(list.iter().enumerate().map(|(index, session)| {
            let mut candidate = Candidate::new(Some(session.launch));
            candidate.is_active = session.is_active;
            candidate.is_original = index == 0;
            candidate.is_finished = session.is_finished;
            candidate.is_target = match stop.demand.target {
                Some(Earlier::Step(source)) => session.ran.binary_search(&source).is_ok(),
                target => target.is_some() && index == 0,
            };
            candidate
        }));
        let target = self.candidates.iter().find(|session| session.is_target && via.may_switch());
        let route = stop.demand.route(via, &self.candidates);
        let turn = Turn {
            sessions,
            is_in_original: list.is_empty() || matches!(route, Route::Keep(0) | Route::Reuse(0)),
            has_switched: !list.is_empty() && !matches!(route, Route::Keep(_)),
            is_session_new: matches!(route, Route::Create | Route::CreateLike(_)),
            is_original_gone: false,
            is_target_open: target.map(|session| !session.is_finished),
        };
        // An imagined session must be forgotten again, or they would pile up without end.
        let is_idle =
            stop.mode == NONE && stop.targeted_until == 0 && self.detail.remembers_sessions();
        if is_idle && matches!(route, Route::Keep(_)) {
            return self.turns.push(turn);
        }

        let mut list = list.clone();
        let launch = match route {
            Route::Reuse(index) if list[index].is_many => {
                list[index].is_many = false;
                for is_many in [false, true] {
                    let mut list = list.clone();
                    list.insert(index, Session { is_many, ..list[index].clone() });
                    self.settle(entry, list, index + 1, turn);
                }
                return;
            }
            Route::Keep(index) | Route::Reuse(index) => {
                return self.settle(entry, list, index, turn);
            }
            Route::Create => stop.demand.profile.unwrap_or(PICKED),
            Route::CreateLike(index) => list[index].launch,
        };
        list.push(Session::new(terrain, launch));
        let newest = list.len() - 1;
        self.settle(entry, list, newest, turn);
    }

    fn settle(&mut self, entry: Entry<'_>, mut list: Vec<Session>, active: usize, turn: Turn) {
        let Entry { terrain, to, via, completes } = entry;
        let stop = &terrain.stops[to];
        let is_marked = stop.targeted_until > 0 && via.may_switch();
        for (index, session) in list.iter_mut().enumerate() {
            session.is_finished |= completes && session.is_active && index != active;
            session.is_active = index == active;
            self.work += 1 + session.ran.len();
            session.ran.retain(|&source| {
                self.detail.remembers_sessions()
                    && !(is_marked && source == to)
                    && stop.may_reach(terrain.stops[source].targeted_until)
            });
        }
        let session = &mut list[active];
        if is_marked && self.detail.remembers_sessions() {
            session.ran.insert(session.ran.partition_point(|&source| source < to), to);
        }
        if stop.mode != NONE && via.runs_on_enter() && self.detail.follows_settings() {
            session.mode = stop.mode;
        }
        let list = self.reduced(terrain, stop, list);
        let is_original_gone = list[0].is_finished || list[0].launch == NONE;
        let sessions = intern(&mut self.lists, list);
        self.turns.push(Turn { sessions, is_original_gone, ..turn });
    }

    /// Drops what can't matter any more, so that lists which would behave alike are equal.
    fn reduced(&self, terrain: &Terrain, stop: &Stop, mut list: Vec<Session>) -> Vec<Session> {
        let is_wanted = |session: &Session| {
            let until = terrain.wanted_until.get(session.launch as usize);
            !session.is_finished && until.is_some_and(|&until| stop.may_reach(until))
        };
        list[1..].sort_by_key(|session| session.launch);
        let mut kept: Vec<Session> = Vec::with_capacity(list.len());
        let mut rest = list.into_iter().peekable();
        while let Some(mut session) = rest.next() {
            let is_named = session.is_active || !session.ran.is_empty();
            let Some(original) = kept.first() else {
                let may_be_target = !self.detail.remembers_sessions() && self.has_twins;
                if !(is_named
                    || may_be_target
                    || is_wanted(&session)
                    || stop.may_reach(terrain.initial_until))
                {
                    // Its launch still tells which model the task started with.
                    let is_finished = self.detail == Detail::All;
                    let launch = if is_finished { session.launch } else { NONE };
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
            let is_twin = |other: &Session| other.launch == session.launch;
            let is_hidden_for_good = !self.can_finish && rest.peek().is_some_and(is_twin);
            if !self.detail.remembers_sessions() || !is_wanted(&session) || is_hidden_for_good {
                continue;
            }
            // A fresh session would do as well, unless this one has a mode or hides an older one.
            let hides = is_twin(original) || kept.last().is_some_and(is_twin);
            let is_telling = hides || session.mode != terrain.launch_of(session.launch).mode;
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

#[derive(Clone, Copy)]
struct Entry<'a> {
    terrain: &'a Terrain,
    to: usize,
    via: Via,
    completes: bool,
}
