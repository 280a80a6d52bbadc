//! What one action of a person does to a task, on the engine and on the released Kandev.
//!
//! [`Machine::act`] is the search's transition function: it takes a task and an action, and gives the *outcomes*. Entering
//! a step has two parts. *Routing* finds the session that runs the step. If that is the followed session, the step's
//! mode, rule and prompt then apply to its settings.
//!
//! An action that creates a session of the watched profile can have two outcomes: in one the task follows the new
//! session, and in the other it goes on without, so that it can follow a later one.
//!
//! The two hosts share this code, and differ where it asks for the task's [`Runner`]. An effect names such a difference
//! as a [`Quirk`].

use foldhash::HashMap;
use kandev_acp_model::Configuration;
use kandev_rules::{Earlier, Profile, Via};

use super::columns::{Change, Columns, Launch, Runner};
use super::pool::{Id, Pool};
use super::sessions::{Kin, Request, Routed, Sessions};
use super::task::{Action, Creation, Effect, Followed, Outcome, Progress, RuleFate, Started, Task};
use super::{Quirk, Setup};

/// A task's sessions after an entry; `None` if that has finished the followed one.
type Rerouted = Option<(Id<Sessions>, Routed)>;

/// Which of a task's sessions has just been created.
#[derive(Clone, Copy)]
enum NewSession {
    /// The task's first. `is_pick` says that the person picked its profile, and that a step names that profile too.
    Original {
        is_pick: bool,
    },
    Later,
}

/// Applies actions. Many tasks need the same routings and the same `set`s, so the machine caches those.
#[derive(Debug)]
pub(super) struct Machine<'a> {
    pub(super) columns: Columns<'a>,
    pub(super) sessions: Pool<Sessions>,
    /// See [`Sessions::tidied`].
    most_parked: usize,
    /// The cache of [`Self::route`]. The search tries one task's sessions in every column in a row, so a small table
    /// for each value of the sessions stays in the processor's cache, where one large table would not.
    routes: HashMap<Id<Sessions>, HashMap<(usize, Request), Rerouted>>,
    /// The cache of [`Sessions::following_active`].
    followings: HashMap<Id<Sessions>, Id<Sessions>>,
    /// The cache of [`Self::overlay`].
    overlays: HashMap<[Id<Configuration>; 2], Id<Configuration>>,
    /// Roughly, the memory that the caches and their results take.
    pub(super) bytes: usize,
}

impl<'a> Machine<'a> {
    pub(super) fn new(columns: Columns<'a>) -> Self {
        let finishing_steps =
            columns.all.iter().filter(|column| column.step.completes_session()).count();
        Self {
            columns,
            sessions: Pool::default(),
            most_parked: finishing_steps + 1,
            routes: HashMap::default(),
            followings: HashMap::default(),
            overlays: HashMap::default(),
            bytes: 0,
        }
    }

    /// Adds what the action makes of the task to `outcomes`.
    ///
    /// There are two outcomes if the action creates a session that could be followed. There is none if the action is
    /// impossible, or if the task can never be in the followed session again.
    pub(super) fn act(&mut self, task: Task, action: Action, outcomes: &mut Vec<Outcome>) {
        match (task.progress, action) {
            (Progress::Planned { creation, pick }, Action::Move { column, via: Via::Move }) => {
                let default = self.columns.all[column].routing(task.runner).default;
                let progress = Progress::Waiting {
                    task_profile: default.or(pick),
                    is_pick: default.is_none() && pick.is_some(),
                };
                self.open(Task { progress, ..task }, column, creation, outcomes);
            }
            (Progress::Planned { pick, .. }, Action::RunElsewhere) => {
                self.run_elsewhere(task, pick, outcomes)
            }
            (Progress::Waiting { .. }, Action::Move { column, via }) if via != Via::TurnStart => {
                let starts_agent = via.runs_on_enter() && self.columns.all[column].starts_agent;
                let creation =
                    if starts_agent { Creation::ByAgent } else { Creation::WithoutSession };
                self.open(task, column, creation, outcomes);
            }
            (Progress::Waiting { .. }, Action::Start { column }) => {
                self.open(task, column, Creation::ByAgent, outcomes)
            }
            (Progress::Waiting { .. }, Action::OpenPage { column }) => {
                let opened = &self.columns.all[column];
                if !opened.starts_agent && opened.on_kandev.demand.profile.is_none() {
                    self.open(task, column, Creation::Prepared, outcomes)
                }
            }
            (Progress::Started(started), Action::Move { column, via }) => {
                self.enter(task, started, column, via, outcomes)
            }
            (Progress::Started(started), Action::MoveWhileAnswering { column }) => {
                self.move_while_answering(task, started, column, outcomes)
            }
            (Progress::Started(started), Action::Start { column }) => {
                outcomes.push(self.start_agent(task, started, column))
            }
            _ => {}
        }
    }

    /// An `on_turn_start` move on Kandev. Where the move should switch sessions, the old session answers the message,
    /// unless the switch finishes it.
    fn move_while_answering(
        &mut self,
        task: Task,
        started: Started,
        column: usize,
        outcomes: &mut Vec<Outcome>,
    ) {
        let request = self.request(task, column, Via::TurnStart);
        let rerouted = self.route(started.sessions, column, request);
        let switches = rerouted.is_some_and(|(_, routed)| routed.has_switched);
        if switches && !self.sessions[started.sessions].completes() {
            // An event's move changes the column and nothing else, so the task stays in its old session.
            let first_new = outcomes.len();
            self.enter(task, started, column, Via::Event, outcomes);
            for (_, effect) in &mut outcomes[first_new..] {
                effect.quirk = Some(Quirk::OldSession);
            }
        } else {
            self.enter(task, started, column, Via::TurnStart, outcomes);
        }
    }

    /// A person starts the agent of the session that the task is in.
    fn start_agent(&mut self, task: Task, mut started: Started, column: usize) -> Outcome {
        let is_refused = self.refuses_start(task, column);
        let is_in_followed = self.sessions[started.sessions].is_in_followed();
        let mut effect = Effect { is_in_followed, ..Effect::default() };
        if is_in_followed
            && !is_refused
            && let Some(followed) = &mut started.followed
        {
            effect.takes_snapshot = self.take_snapshot(task, followed);
            effect.is_listed = !followed.is_unnoticed_pick;
        }
        (task.with_started(started), effect)
    }

    /// Opens a waiting task's first session, unless `creation` is without one.
    ///
    /// A session that Kandev opens after the task's creation is opened as for [`Creation::ByAgent`].
    fn open(&mut self, task: Task, column: usize, creation: Creation, outcomes: &mut Vec<Outcome>) {
        let Progress::Waiting { task_profile, is_pick } = task.progress else { return };
        if creation == Creation::WithoutSession {
            outcomes.push((task, Effect { via: Some(Via::Move), ..Effect::default() }));
            return;
        }
        let is_kandev = task.runner == Runner::Kandev;
        let entered = &self.columns.all[column];
        let skips_entry = is_kandev && creation != Creation::ByAgent;
        let step_profile = entered.routing(task.runner).demand.profile;
        let ignores_step_profile = is_kandev && creation == Creation::Prepared;
        let profile =
            if ignores_step_profile { task_profile } else { step_profile.or(task_profile) };
        let quirk = if skips_entry {
            Some(Quirk::Creation)
        } else if is_kandev && entered.mode.is_some() {
            Some(Quirk::FirstMode)
        } else {
            None
        };
        let effect = Effect {
            via: Some(if skips_entry { Via::TurnStart } else { Via::Move }),
            opens_task: true,
            quirk: self.dropped_profile(task, column).or(quirk),
            ..Effect::default()
        };

        let Some(kin) = self.kin_to_enter(task, profile) else { return };
        let no_sessions = self.sessions.id(Sessions::default());
        let request = Request {
            runner: task.runner,
            via: Via::Move,
            profile: Some(kin),
            notes_step: !skips_entry,
        };
        let Some((sessions, mut routed)) = self.route(no_sessions, column, request) else { return };
        if is_kandev {
            routed.starts_prompt = creation != Creation::Prepared;
        }

        let starts_alike = self.columns.starts_alike(profile, &self.columns.launches[task.watched]);
        let started = Started { sessions, starts_alike, followed: None };
        if kin != Kin::Other {
            let is_pick = is_pick && profile == task_profile;
            let original = self.follow(task, started, NewSession::Original { is_pick });
            let (opened, mut effect) = self.finish_entry(task, original, column, routed, effect);
            effect.is_listed &= !self.refuses_start(task, column);
            outcomes.push((opened, effect));
        }
        outcomes.push((task.with_started(started), effect));
    }

    /// Kandev doesn't start a session of the watched profile in a step that pins another.
    fn refuses_start(&self, task: Task, column: usize) -> bool {
        let asked = &self.columns.all[column].routing(task.runner).demand;
        asked.target.is_none()
            && asked.profile.is_some()
            && self.kin(task, asked.profile) == Kin::Other
    }

    /// Gives a planned task an original session that has run in no step of this board.
    fn run_elsewhere(
        &mut self,
        task: Task,
        pick: Option<Id<Profile>>,
        outcomes: &mut Vec<Outcome>,
    ) {
        let kin = self.kin(task, pick);
        let starts_alike = self.columns.starts_alike(pick, &self.columns.launches[task.watched]);
        let started = Started {
            sessions: self.sessions.id(Sessions::only(kin)),
            starts_alike,
            followed: None,
        };
        let effect = Effect { opens_task: true, ..Effect::default() };
        if kin != Kin::Other {
            let session = NewSession::Original { is_pick: pick.is_some() };
            let (mut started, mut original) = self.follow(task, started, session);
            self.take_snapshot(task, &mut original);
            started.followed = Some(original);
            outcomes.push((task.with_started(started), effect));
        }
        outcomes.push((task.with_started(started), effect));
    }

    /// Moves a task that has a session into a column.
    fn enter(
        &mut self,
        task: Task,
        started: Started,
        column: usize,
        via: Via,
        outcomes: &mut Vec<Outcome>,
    ) {
        let request = self.request(task, column, via);
        let Some((sessions, routed)) = self.route(started.sessions, column, request) else {
            return;
        };
        let demand = &self.columns.all[column].routing(task.runner).demand;
        let launches_profile =
            via.may_switch() && !routed.is_in_watched && demand.target != Some(Earlier::Initial);
        if launches_profile && self.kin_to_enter(task, demand.profile).is_none() {
            return;
        }
        let started = Started { sessions, ..started };
        let effect = Effect {
            via: Some(via),
            quirk: self.dropped_profile(task, column),
            ..Effect::default()
        };
        match started.followed {
            Some(followed) if routed.is_in_followed => {
                outcomes.push(self.finish_entry(task, (started, followed), column, routed, effect));
                return;
            }
            None if routed.is_in_watched && routed.is_session_new => {
                let new = self.follow(task, started, NewSession::Later);
                outcomes.push(self.finish_entry(task, new, column, routed, effect));
            }
            _ => {}
        }
        outcomes.push((task.with_started(started), effect));
    }

    /// Begins to follow the active session, which is new.
    fn follow(&mut self, task: Task, started: Started, session: NewSession) -> (Started, Followed) {
        let sessions = *self.followings.entry(started.sessions).or_insert_with(|| {
            let following = self.sessions[started.sessions].clone().following_active();
            self.sessions.id(following.tidied(self.most_parked))
        });
        let Launch { family, values, mode, is_terminal, .. } = self.columns.launches[task.watched];
        let is_original = matches!(session, NewSession::Original { .. });
        let is_pick = matches!(session, NewSession::Original { is_pick: true });
        let may_be_restored = is_original
            && family.is_some_and(|family| self.columns.families_with_restore.contains(&family));
        // Kandev takes its snapshot later. Only a restore could show that, so other sessions need no such state.
        let awaits_snapshot = task.runner == Runner::Kandev && may_be_restored;
        let followed = Followed {
            is_original,
            values,
            mode,
            snapshot: if awaits_snapshot { None } else { Some(values) },
            is_unnoticed_pick: is_pick && !is_terminal,
        };
        (Started { sessions, ..started }, followed)
    }

    /// The rest of an entry that has led to the followed session: the mode, the rule and the prompt.
    fn finish_entry(
        &mut self,
        task: Task,
        (started, mut followed): (Started, Followed),
        column: usize,
        routed: Routed,
        mut effect: Effect,
    ) -> Outcome {
        let launch = self.columns.launches[task.watched];
        let entered = &self.columns.all[column];
        let via = effect.via.unwrap_or_default();
        let step_profile = entered.routing(task.runner).demand.profile;
        if via.may_switch() && step_profile == launch.profile {
            followed.is_unnoticed_pick = false;
        }

        let opens_task_on_kandev = effect.opens_task && task.runner == Runner::Kandev;
        let sets_mode = via.runs_on_enter() && !launch.is_terminal && !opens_task_on_kandev;
        if sets_mode && entered.mode.is_some() {
            followed.mode = entered.mode;
        }
        if followed.is_original
            && let Some(change) = entered.change_for(&launch)
        {
            effect.rule = self.apply_rule(change, via, &launch, &mut followed);
        }
        if effect.rule == RuleFate::Missed {
            effect.quirk = Some(Quirk::LateSnapshot);
        }
        let takes_snapshot = routed.starts_prompt && self.take_snapshot(task, &mut followed);

        let effect = Effect {
            has_switched: routed.has_switched,
            is_session_new: routed.is_session_new,
            resets_context: routed.resets_context,
            starts_prompt: routed.starts_prompt,
            is_in_followed: true,
            is_listed: !followed.is_unnoticed_pick,
            takes_snapshot,
            ..effect
        };
        (task.with_started(Started { followed: Some(followed), ..started }), effect)
    }

    /// Applies a step's rule to the followed session, if this kind of arrival runs rules.
    fn apply_rule(
        &mut self,
        change: Change,
        via: Via,
        launch: &Launch,
        followed: &mut Followed,
    ) -> RuleFate {
        let changed = match change {
            Change::Set(values) => self.overlay(followed.values, values),
            Change::Restore => followed.snapshot.unwrap_or(followed.values),
        };
        if !via.runs_on_enter() {
            return if changed == followed.values { RuleFate::Moot } else { RuleFate::Skipped };
        }
        followed.values = changed;
        if change == Change::Restore && changed != launch.values {
            RuleFate::Missed
        } else {
            RuleFate::Applied
        }
    }

    /// Takes Kandev's snapshot, as the agent first starts: the profile's options and the present model.
    /// Returns false if the session has a snapshot already.
    fn take_snapshot(&mut self, task: Task, followed: &mut Followed) -> bool {
        if followed.snapshot.is_some() {
            return false;
        }
        let values = &mut self.columns.values;
        let mut snapshot = values[self.columns.launches[task.watched].values].clone();
        snapshot.model.clone_from(&values[followed.values].model);
        followed.snapshot = Some(values.id(snapshot));
        true
    }

    /// The values of `lower`, with those of `upper` set over them.
    fn overlay(&mut self, lower: Id<Configuration>, upper: Id<Configuration>) -> Id<Configuration> {
        *self.overlays.entry([lower, upper]).or_insert_with(|| {
            let mut values = self.columns.values[lower].clone();
            values.overlay(&self.columns.values[upper]);
            let option_bytes: usize =
                values.config_options.iter().map(|(id, value)| id.len() + value.len() + 64).sum();
            let model_bytes = values.model.as_ref().map_or(0, String::len);
            self.bytes += 64 + model_bytes + option_bytes;
            self.columns.values.id(values)
        })
    }

    fn request(&self, task: Task, column: usize, via: Via) -> Request {
        let asked = self.columns.all[column].routing(task.runner).demand.profile;
        Request {
            runner: task.runner,
            via,
            profile: asked.map(|_| self.kin(task, asked)),
            notes_step: true,
        }
    }

    /// [`Sessions::enter`], cached.
    fn route(&mut self, sessions: Id<Sessions>, column: usize, request: Request) -> Rerouted {
        let by_column = self.routes.entry(sessions).or_default();
        *by_column.entry((column, request)).or_insert_with(|| {
            self.bytes += 128;
            let (after, routed) =
                self.sessions[sessions].enter(column, &self.columns.all[column], request)?;
            Some((self.sessions.id(after.tidied(self.most_parked)), routed))
        })
    }

    /// How a profile relates to the one that the task watches.
    fn kin(&self, task: Task, profile: Option<Id<Profile>>) -> Kin {
        let watched = &self.columns.launches[task.watched];
        if watched.profile != profile {
            Kin::Other
        } else if watched.is_terminal && task.runner == Runner::Engine {
            Kin::WatchedTerminal
        } else {
            Kin::Watched
        }
    }

    /// As [`Self::kin`], but `None` for another profile's terminal on the engine. The engine takes no task out of a
    /// terminal, so the task would never be in a watched session again.
    fn kin_to_enter(&self, task: Task, profile: Option<Id<Profile>>) -> Option<Kin> {
        let is_terminal = profile.is_some_and(|profile| self.columns.terminals.contains(&profile));
        let kin = self.kin(task, profile);
        let is_dead_end = kin == Kin::Other && is_terminal && task.runner == Runner::Engine;
        if is_dead_end { None } else { Some(kin) }
    }

    /// The quirk for a step that asks for another profile on the task's host than on the engine.
    fn dropped_profile(&self, task: Task, column: usize) -> Option<Quirk> {
        let column = &self.columns.all[column];
        let is_dropped =
            column.routing(task.runner).demand.profile != column.on_engine.demand.profile;
        is_dropped.then_some(Quirk::DroppedProfile)
    }

    /// What the followed session has, if there is one.
    pub(super) fn setup(&self, task: Task) -> Option<Setup<'_>> {
        let followed = task.followed()?;
        let launch = self.columns.launches[task.watched];
        let values = &self.columns.values[followed.values];
        let names = &self.columns.names;
        Some(Setup {
            family: launch.family.map(|family| names[family].as_str()),
            model: values.model.as_deref(),
            config_options: &values.config_options,
            mode: followed.mode.map(|mode| names[mode].as_str()),
            profile_id: self.profile_id(&launch),
        })
    }

    pub(super) fn profile_id(&self, launch: &Launch) -> Option<&str> {
        match &self.columns.profiles[launch.profile?] {
            Profile::Id(id) => Some(id),
            Profile::Descriptor(_) => None,
        }
    }
}
