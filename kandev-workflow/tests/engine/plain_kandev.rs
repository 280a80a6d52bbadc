//! A whole task with all its sessions, on Kandev as it is released, and as it is specified and the engine runs it.
//!
//! This is the oracle of the search, and shares no code with it. `analysis` holds it to the engine, and
//! `scripts/test kandev` holds the same behaviour to the real Kandev.

use kandev_workflow::Via;

use kandev_testkit::board::{Board, Kind, Pin as Profile};

/// The model of a profile that a person picks, and that no step names.
pub const UNNAMED: &str = "unnamed";
pub const OPTIONS: [&str; 2] = ["effort", "speed"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Server {
    Kandev,
    Engine,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Creation {
    Started,
    Prepared,
    WithoutSession,
    ByAgent,
    /// It has run somewhere else on the pick, whatever the default is, and is moved into the step.
    Elsewhere,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Beginning {
    pub creation: Creation,
    pub step: usize,
    pub pick: Profile,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Move(usize, Via),
    /// An `on_turn_start` move, whose message Kandev answers in the session that the task leaves.
    MoveWhileAnswering(usize),
    StartAgent,
    /// Opening the page of a task without a session prepares one.
    OpenPage,
}

/// What a step runs with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Settings<'a> {
    pub agent: &'a str,
    pub model: &'a str,
    /// The values of [`OPTIONS`].
    pub options: [Option<&'a str>; 2],
    pub mode: Option<&'a str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Session {
    pub profile: Profile,
    pub is_picked: bool,
    pub is_original: bool,
    is_finished: bool,
    mode: Option<&'static str>,
    /// One bit for each targeted step that last ran in it.
    ran: u64,
    /// One bit for each noted step whose latest turn its conversation holds.
    pub turns: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Task<'a> {
    pub server: Server,
    pub step: usize,
    /// Until there is a session: the profile that the task was created with, and whether a person picked it.
    sent: Option<(Profile, bool)>,
    /// A step reuses the last one that fits.
    sessions: Vec<Session>,
    active: usize,
    /// What rules have given the original session.
    model: Option<&'a str>,
    options: [Option<&'a str>; 2],
    /// The model that a restore returns to. Kandev has none until the agent first starts.
    snapshot: Option<&'a str>,
    /// Whether the task was prepared in a step that pins another profile, where Kandev can't start it.
    is_stuck: bool,
    /// Whether the last entry began with an empty conversation.
    pub is_fresh: bool,
    /// One bit for each step whose turns are kept track of, and for each of those that has had one.
    noted: u64,
    pub entered: u64,
}

impl<'a> Task<'a> {
    pub fn new(board: &'a Board, server: Server, beginning: Beginning, noted: u64) -> Self {
        let Beginning { creation, step, pick } = beginning;
        let sent = board.default_at(step).map_or((pick, true), |default| (default, false));
        let mut task = Self {
            server,
            step,
            sent: Some(sent),
            sessions: Vec::new(),
            active: 0,
            model: None,
            options: [None; 2],
            snapshot: None,
            is_stuck: false,
            is_fresh: true,
            noted,
            entered: 0,
        };
        match (creation, server) {
            (Creation::WithoutSession, _) => {}
            (Creation::Elsewhere, _) => {
                task.create((pick, true));
                task.start_agent();
                task.enter(board, None, Via::Move);
            }
            (Creation::ByAgent, _) | (_, Server::Engine) => task.launch(board),
            (Creation::Started, Server::Kandev) => {
                task.create(task.first_profile(board));
                task.start_agent();
            }
            (Creation::Prepared, Server::Kandev) => {
                task.create(sent);
                task.is_stuck = task.cannot_start(board);
            }
        }
        task.with_turn()
    }

    pub fn session(&self) -> Option<&Session> {
        self.sessions.get(self.active)
    }

    pub fn original(&self) -> Option<&Session> {
        self.sessions.iter().find(|session| session.is_original)
    }

    /// The agent of the original session, if a person picked that.
    pub fn picked_agent(&self) -> Option<&str> {
        self.original().filter(|session| session.is_picked).map(|session| session.profile.0)
    }

    /// `None` if nothing can run in the step.
    pub fn settings(&self) -> Option<Settings<'a>> {
        let &Session { profile: (agent, model), is_original, mode, .. } = self.session()?;
        let mut settings = Settings { agent, model, options: [None; 2], mode };
        if is_original {
            (settings.model, settings.options) = (self.model.unwrap_or(model), self.options);
        }
        (!self.is_stuck).then_some(settings)
    }

    pub fn after(&self, board: &'a Board, action: Action) -> Self {
        let (mut task, is_waiting) = (self.clone(), self.sessions.is_empty());
        match action {
            Action::Move(to, via) => {
                task.step = to;
                if !is_waiting {
                    task.enter(board, Some(self.step), via);
                } else if via == Via::Move && board.column(to).starts_agent {
                    task.launch(board);
                }
            }
            Action::MoveWhileAnswering(to) => {
                let stays = self.server == Server::Kandev && !board.column(self.step).completes;
                task.step = to;
                let has_switched = task.enter(board, Some(self.step), Via::TurnStart);
                if stays && has_switched {
                    return self.after(board, Action::Move(to, Via::Event));
                }
            }
            Action::OpenPage if !is_waiting => {}
            Action::OpenPage => {
                if self.server == Server::Engine || board.column(self.step).starts_agent {
                    task.launch(board);
                } else {
                    task.create(task.first_profile(board));
                }
            }
            Action::StartAgent if is_waiting => task.launch(board),
            Action::StartAgent if self.cannot_start(board) => {}
            Action::StartAgent => task.start_agent(),
        }
        task.with_turn()
    }

    fn first_profile(&self, board: &Board) -> (Profile, bool) {
        board.profile(self.step).map_or(self.sent.unwrap(), |profile| (profile, false))
    }

    fn cannot_start(&self, board: &Board) -> bool {
        let profile = self.sessions[self.active].profile;
        matches!(board.column(self.step).kind, Kind::Pin(pin) if pin != profile)
    }

    fn create(&mut self, (profile, is_picked): (Profile, bool)) {
        (self.active, self.sent) = (self.sessions.len(), None);
        self.sessions.push(Session {
            profile,
            is_picked,
            is_original: self.active == 0,
            is_finished: false,
            mode: None,
            ran: 0,
            turns: 0,
        });
        if self.server == Server::Engine {
            self.start_agent();
        }
    }

    /// Opens the first session and starts it, with the step's rule.
    fn launch(&mut self, board: &'a Board) {
        self.create(self.first_profile(board));
        self.note_run(board);
        self.apply_rule(board);
        if self.server == Server::Engine {
            self.sessions[0].mode = board.column(self.step).mode;
        }
        self.start_agent();
    }

    fn start_agent(&mut self) {
        let session = &self.sessions[self.active];
        if session.is_original && self.snapshot.is_none() {
            self.snapshot = Some(self.model.unwrap_or(session.profile.1));
        }
    }

    /// Gives whether the session has changed.
    fn enter(&mut self, board: &'a Board, from: Option<usize>, via: Via) -> bool {
        (self.is_stuck, self.is_fresh) = (false, false);
        let completes = from.is_some_and(|from| board.column(from).completes);
        let has_switched = via != Via::Event && self.switch(board, completes);
        if via == Via::Move {
            let (column, session) = (board.column(self.step), &mut self.sessions[self.active]);
            if column.resets {
                (session.turns, self.is_fresh) = (0, true);
            }
            session.mode = column.mode.or(session.mode);
            self.apply_rule(board);
            if column.starts_agent || has_switched && column.has_prompt {
                self.start_agent();
            }
        }
        has_switched
    }

    fn switch(&mut self, board: &Board, completes: bool) -> bool {
        let (column, left) = (board.column(self.step), self.active);
        let last_open = |fits: &dyn Fn(&Session) -> bool| {
            self.sessions.iter().rposition(|session| fits(session) && !session.is_finished)
        };
        let (found, profile) = if matches!(column.kind, Kind::Initial) {
            let original = self.original().unwrap();
            (last_open(&|session| session.is_original), (original.profile, original.is_picked))
        } else if let Some(profile) = board.profile(self.step) {
            let found = match board.target(self.step) {
                Some(source) => last_open(&|session| session.ran >> source & 1 == 1),
                None if self.sessions[left].profile == profile => Some(left),
                None => last_open(&|session| session.profile == profile),
            };
            (found, (profile, false))
        } else {
            return false;
        };
        match found {
            Some(session) if !column.is_new => self.active = session,
            _ => {
                self.create(profile);
                self.is_fresh = true;
            }
        }
        self.note_run(board);
        let has_switched = self.active != left;
        if has_switched && completes {
            if self.sessions[left].is_original {
                self.sessions[left].is_finished = true;
            } else {
                self.sessions.remove(left);
                self.active -= usize::from(left < self.active);
            }
        }
        // Kandev reuses the session that was last used, and the engine the newest.
        if self.server == Server::Kandev {
            self.sessions[self.active..].rotate_left(1);
            self.active = self.sessions.len() - 1;
        }
        has_switched
    }

    fn note_run(&mut self, board: &Board) {
        if board.all_steps().any(|step| board.target(step) == Some(self.step)) {
            for session in &mut self.sessions {
                session.ran &= !(1 << self.step);
            }
            self.sessions[self.active].ran |= 1 << self.step;
        }
    }

    fn apply_rule(&mut self, board: &'a Board) {
        let session = &self.sessions[self.active];
        if !session.is_original || session.profile.0 != "Codex" {
            return;
        }
        match &board.column(self.step).kind {
            Kind::Set(settings) => {
                let values = settings.values();
                self.model = values.model.as_deref().or(self.model);
                for (id, value) in OPTIONS.iter().zip(&mut self.options) {
                    *value = values.config_options.get(*id).map(String::as_str).or(*value);
                }
            }
            Kind::Restore if self.snapshot.is_some() => {
                (self.model, self.options) = (self.snapshot, [None; 2]);
            }
            _ => {}
        }
    }

    /// Each stay in a step with a session counts as a turn there.
    fn with_turn(mut self) -> Self {
        let bit = self.noted & 1 << self.step;
        if bit != 0 && !self.sessions.is_empty() {
            for session in &mut self.sessions {
                session.turns &= !bit;
            }
            self.sessions[self.active].turns |= bit;
            self.entered |= bit;
        }
        self
    }
}
