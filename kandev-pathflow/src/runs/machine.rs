//! What one action of a person does to a task, on the engine and on the released Kandev.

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

/// Applies actions. It remembers what the ledger and each `set` gave, since tasks share most of that.
#[derive(Debug)]
pub(super) struct Machine<'a> {
    pub(super) columns: Columns<'a>,
    pub(super) sessions: Pool<Sessions>,
    most_parked: usize,
    routes: HashMap<(Id<Sessions>, usize, Request), Rerouted>,
    followings: HashMap<Id<Sessions>, Id<Sessions>>,
    overlays: HashMap<[Id<Configuration>; 2], Id<Configuration>>,
    /// Roughly, the memory that those three and their results take.
    pub(super) bytes: usize,
}

impl<'a> Machine<'a> {
    pub(super) fn new(columns: Columns<'a>) -> Self {
        let most_parked =
            1 + columns.all.iter().filter(|column| column.step.completes_session()).count();
        let (sessions, routes, followings, overlays) = Default::default();
        Self { columns, sessions, most_parked, routes, followings, overlays, bytes: 0 }
    }

    /// Adds what the action makes of the task to `outcomes`. There are two if it creates a session that could be followed,
    /// and none if the action is impossible or the task can never be in the followed session again.
    pub(super) fn act(&mut self, task: Task, action: Action, outcomes: &mut Vec<Outcome>) {
        match (task.progress, action) {
            (Progress::Planned { creation, pick }, Action::Move { column, via: Via::Move }) => {
                let default = self.columns.all[column].routing(task.runner).default;
                let (sent, is_pick) = (default.or(pick), default.is_none() && pick.is_some());
                self.open(
                    Task { progress: Progress::Waiting { sent, is_pick }, ..task },
                    column,
                    creation,
                    outcomes,
                );
            }
            (Progress::Planned { pick, .. }, Action::RunElsewhere) => {
                self.run_elsewhere(task, pick, outcomes)
            }
            (Progress::Waiting { .. }, Action::Move { column, via }) if via != Via::TurnStart => {
                let starts = via.runs_on_enter() && self.columns.all[column].starts_agent;
                self.open(
                    task,
                    column,
                    if starts { Creation::ByAgent } else { Creation::WithoutSession },
                    outcomes,
                );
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
                let request = self.request(task, column, Via::TurnStart);
                let switches = self
                    .route(started.sessions, column, request)
                    .is_some_and(|(_, routed)| routed.has_switched);
                if switches && !self.sessions[started.sessions].completes() {
                    let known = outcomes.len();
                    self.enter(task, started, column, Via::Event, outcomes);
                    outcomes[known..]
                        .iter_mut()
                        .for_each(|(_, effect)| effect.quirk = Some(Quirk::OldSession));
                } else {
                    self.enter(task, started, column, Via::TurnStart, outcomes);
                }
            }
            (Progress::Started(mut started), Action::Start { column }) => {
                let is_refused = self.refuses_start(task, column);
                let mut effect = Effect {
                    is_in_followed: self.sessions[started.sessions].is_in_followed(),
                    ..Effect::default()
                };
                if let Some(followed) =
                    started.followed.as_mut().filter(|_| effect.is_in_followed && !is_refused)
                {
                    effect.takes_snapshot = self.take_snapshot(task, followed);
                    effect.is_listed = !followed.is_unnoticed_pick;
                }
                outcomes.push((Task { progress: Progress::Started(started), ..task }, effect));
            }
            _ => {}
        }
    }

    /// Opens a waiting task's first session. Where Kandev does that by itself later, it does as for an agent's task.
    fn open(&mut self, task: Task, column: usize, creation: Creation, outcomes: &mut Vec<Outcome>) {
        let Progress::Waiting { sent, is_pick } = task.progress else { return };
        if creation == Creation::WithoutSession {
            return outcomes.push((task, Effect { via: Some(Via::Move), ..Effect::default() }));
        }
        let (is_kandev, entered) = (task.runner == Runner::Kandev, &self.columns.all[column]);
        let skips_entry = is_kandev && creation != Creation::ByAgent;
        let asked = entered.routing(task.runner).demand.profile;
        let profile =
            if is_kandev && creation == Creation::Prepared { sent } else { asked.or(sent) };
        let quirk = match skips_entry {
            true => Some(Quirk::Creation),
            false => (is_kandev && entered.mode.is_some()).then_some(Quirk::FirstMode),
        };
        let effect = Effect {
            via: Some(if skips_entry { Via::TurnStart } else { Via::Move }),
            opens_task: true,
            quirk: self.dropped_profile(task, column).or(quirk),
            ..Effect::default()
        };
        let Some(kin) = self.kin_to_enter(task, profile) else { return };
        let none = self.sessions.id(Sessions::default());
        let request = Request {
            runner: task.runner,
            via: Via::Move,
            profile: Some(kin),
            notes_step: !skips_entry,
        };
        let Some((sessions, mut routed)) = self.route(none, column, request) else { return };
        if is_kandev {
            routed.starts_prompt = creation != Creation::Prepared;
        }
        let starts_alike = self.columns.starts_alike(profile, &self.columns.launches[task.watched]);
        let started = Started { sessions, starts_alike, followed: None };
        if kin != Kin::Other {
            let original = self.follow(task, started, true, is_pick && profile == sent);
            let (opened, mut effect) = self.work(task, original, column, routed, effect);
            effect.is_listed &= !self.refuses_start(task, column);
            outcomes.push((opened, effect));
        }
        outcomes.push((Task { progress: Progress::Started(started), ..task }, effect));
    }

    /// Kandev doesn't start a session of the watched profile in a step that pins another.
    fn refuses_start(&self, task: Task, column: usize) -> bool {
        let asked = &self.columns.all[column].routing(task.runner).demand;
        asked.target.is_none()
            && asked.profile.is_some()
            && self.kin(task, asked.profile) == Kin::Other
    }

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
            let (mut started, mut original) = self.follow(task, started, true, pick.is_some());
            self.take_snapshot(task, &mut original);
            started.followed = Some(original);
            outcomes.push((Task { progress: Progress::Started(started), ..task }, effect));
        }
        outcomes.push((Task { progress: Progress::Started(started), ..task }, effect));
    }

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
                return outcomes.push(self.work(task, (started, followed), column, routed, effect));
            }
            None if routed.is_in_watched && routed.is_session_new => {
                let new = self.follow(task, started, false, false);
                outcomes.push(self.work(task, new, column, routed, effect));
            }
            _ => {}
        }
        outcomes.push((Task { progress: Progress::Started(started), ..task }, effect));
    }

    /// Begins to follow the active session, which is new.
    fn follow(
        &mut self,
        task: Task,
        started: Started,
        is_original: bool,
        is_pick: bool,
    ) -> (Started, Followed) {
        let sessions = *self.followings.entry(started.sessions).or_insert_with(|| {
            self.sessions.id(self.sessions[started.sessions]
                .clone()
                .following_active()
                .tidied(self.most_parked))
        });
        let Launch { family, values, mode, is_terminal, .. } = self.columns.launches[task.watched];
        let may_be_restored = is_original
            && family.is_some_and(|family| self.columns.families_with_restore.contains(&family));
        let snapshot = (task.runner == Runner::Engine || !may_be_restored).then_some(values);
        let is_unnoticed_pick = is_pick && !is_terminal;
        (
            Started { sessions, ..started },
            Followed { is_original, values, mode, snapshot, is_unnoticed_pick },
        )
    }

    /// The rest of an entry that has led to the followed session: the rule, the mode and the prompt.
    fn work(
        &mut self,
        task: Task,
        (started, mut followed): (Started, Followed),
        column: usize,
        routed: Routed,
        mut effect: Effect,
    ) -> Outcome {
        let (launch, entered) = (self.columns.launches[task.watched], &self.columns.all[column]);
        let (via, asked) =
            (effect.via.unwrap_or_default(), entered.routing(task.runner).demand.profile);
        followed.is_unnoticed_pick &= !(via.may_switch() && asked == launch.profile);
        let sets_mode = via.runs_on_enter()
            && !launch.is_terminal
            && !(effect.opens_task && task.runner == Runner::Kandev);
        if sets_mode && entered.mode.is_some() {
            followed.mode = entered.mode;
        }
        if let Some(change) = entered.change_for(&launch).filter(|_| followed.is_original) {
            let changed = match change {
                Change::Set(values) => self.overlay(followed.values, values),
                Change::Restore => followed.snapshot.unwrap_or(followed.values),
            };
            effect.rule = match via.runs_on_enter() {
                true if change == Change::Restore && changed != launch.values => RuleFate::Missed,
                true => RuleFate::Applied,
                false if changed != followed.values => RuleFate::Skipped,
                false => RuleFate::Moot,
            };
            if via.runs_on_enter() {
                followed.values = changed;
            }
        }
        let effect = Effect {
            has_switched: routed.has_switched,
            is_session_new: routed.is_session_new,
            resets_context: routed.resets_context,
            starts_prompt: routed.starts_prompt,
            is_in_followed: true,
            is_listed: !followed.is_unnoticed_pick,
            takes_snapshot: routed.starts_prompt && self.take_snapshot(task, &mut followed),
            quirk: if effect.rule == RuleFate::Missed {
                Some(Quirk::LateSnapshot)
            } else {
                effect.quirk
            },
            ..effect
        };
        (
            Task {
                progress: Progress::Started(Started { followed: Some(followed), ..started }),
                ..task
            },
            effect,
        )
    }

    /// As the agent first starts, Kandev takes the profile's options and the present model. False if it has done so before.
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

    fn overlay(&mut self, lower: Id<Configuration>, upper: Id<Configuration>) -> Id<Configuration> {
        *self.overlays.entry([lower, upper]).or_insert_with(|| {
            let mut values = self.columns.values[lower].clone();
            values.overlay(&self.columns.values[upper]);
            let options =
                values.config_options.iter().map(|(id, value)| id.len() + value.len() + 64);
            self.bytes +=
                64 + values.model.as_ref().map_or(0, String::len) + options.sum::<usize>();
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

    fn route(&mut self, sessions: Id<Sessions>, column: usize, request: Request) -> Rerouted {
        *self.routes.entry((sessions, column, request)).or_insert_with(|| {
            self.bytes += 128;
            let (after, routed) =
                self.sessions[sessions].enter(column, &self.columns.all[column], request)?;
            Some((self.sessions.id(after.tidied(self.most_parked)), routed))
        })
    }

    fn kin(&self, task: Task, profile: Option<Id<Profile>>) -> Kin {
        match self.columns.launches[task.watched] {
            watched if watched.profile != profile => Kin::Other,
            Launch { is_terminal: true, .. } if task.runner == Runner::Engine => {
                Kin::WatchedTerminal
            }
            _ => Kin::Watched,
        }
    }

    /// `None` for another profile's terminal on the engine, which takes no task out of one.
    fn kin_to_enter(&self, task: Task, profile: Option<Id<Profile>>) -> Option<Kin> {
        let is_terminal = profile.is_some_and(|profile| self.columns.terminals.contains(&profile));
        Some(self.kin(task, profile))
            .filter(|&kin| kin != Kin::Other || !is_terminal || task.runner == Runner::Kandev)
    }

    fn dropped_profile(&self, task: Task, column: usize) -> Option<Quirk> {
        let column = &self.columns.all[column];
        (column.routing(task.runner).demand.profile != column.on_engine.demand.profile)
            .then_some(Quirk::DroppedProfile)
    }

    /// What the followed session has, if there is one.
    pub(super) fn setup(&self, task: Task) -> Option<Setup<'_>> {
        let (Columns { launches, names, values, .. }, followed) = (&self.columns, task.followed()?);
        let (launch, values) = (launches[task.watched], &values[followed.values]);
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
