//! A task, what a person can do with it, and what comes of that.
//!
//! A [`Task`] is the state that the search explores. It holds as little as it can, since equal tasks are explored only
//! once. It is *planned* until it is created, *waiting* while it has no session, and *started* from then on.
//!
//! A task *watches* one launch, and tells only the sessions of that launch's profile apart. It may *follow* one of those
//! sessions, and then holds that session's settings.
//!
//! An [`Action`] on a task gives a new task and an [`Effect`]. The effect says what happened on the way, and is no part
//! of the state.

use kandev_acp_model::Configuration;
use kandev_rules::{Profile, Via};

use super::Quirk;
use super::columns::{Launch, Runner};
use super::pool::Id;
use super::sessions::Sessions;

/// A task, as far as it bears on the sessions of one launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Task {
    pub(super) runner: Runner,
    pub(super) watched: Id<Launch>,
    pub(super) progress: Progress,
}

/// How far a task has come.
///
/// A `pick` is the profile that the person picks, if a step names it too. `None` stands for any other profile.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Progress {
    /// The task doesn't exist yet. Its first move creates it.
    Planned {
        creation: Creation,
        pick: Option<Id<Profile>>,
    },
    /// The task has no session yet. `task_profile` is the workflow's default, or else the pick.
    Waiting {
        task_profile: Option<Id<Profile>>,
        /// Whether `task_profile` is the pick.
        is_pick: bool,
    },
    Started(Started),
}

/// How a task is created.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Creation {
    /// By a person, who starts its agent.
    Started,
    /// By a person, with a session whose agent isn't started.
    Prepared,
    /// With no session, which the task gets later.
    WithoutSession,
    /// By an agent, a watcher or an automation.
    ByAgent,
}

/// The state of a task that has a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Started {
    pub(super) sessions: Id<Sessions>,
    /// Whether the original session started on the watched launch's agent and model.
    pub(super) starts_alike: bool,
    /// `None` until the search chooses to follow a watched session, which it can only as that session is created.
    pub(super) followed: Option<Followed>,
}

/// The settings of the followed session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Followed {
    pub(super) is_original: bool,
    pub(super) values: Id<Configuration>,
    pub(super) mode: Option<Id<String>>,
    /// What a restore returns to. Kandev has nothing until the agent first starts.
    pub(super) snapshot: Option<Id<Configuration>>,
    /// Whether a person picked a profile that a step names, and no such step has been entered. Until then the task
    /// runs as with any other pick, which the answer has already.
    pub(super) is_unnoticed_pick: bool,
}

/// What a person does. A column is an index into `Columns::all`.
#[derive(Debug, Clone, Copy)]
pub(super) enum Action {
    /// Moves the card, or lets the board move it.
    Move { column: usize, via: Via },
    /// Sends a message that fires an `on_turn_start` move. Kandev may answer it in the session that the task leaves.
    MoveWhileAnswering { column: usize },
    /// Starts the agent in the column that the task is in.
    Start { column: usize },
    /// Opens the page of a task that has no session. In a step that starts no agent, Kandev prepares one.
    OpenPage { column: usize },
    /// Runs the task somewhere else on the picked profile, before it comes to this board.
    RunElsewhere,
}

/// What became of a step's rule.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum RuleFate {
    /// There is none, or it is skipped where it would have changed nothing.
    #[default]
    Moot,
    Applied,
    /// The arrival passed over it, and it would have changed something.
    Skipped,
    /// A restore has left other values than the session's profile has.
    Missed,
}

/// What an action did.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Effect {
    /// How much of a step's entry happened; `None` if the task stayed where it was.
    pub(super) via: Option<Via>,
    /// Whether the action opened the task's first session.
    pub(super) opens_task: bool,
    pub(super) has_switched: bool,
    pub(super) is_session_new: bool,
    pub(super) resets_context: bool,
    pub(super) starts_prompt: bool,
    /// Whether the task is in the followed session afterwards.
    pub(super) is_in_followed: bool,
    /// Whether the step counts as running with the followed session's settings.
    pub(super) is_listed: bool,
    pub(super) rule: RuleFate,
    pub(super) takes_snapshot: bool,
    pub(super) quirk: Option<Quirk>,
}

/// A task after an action, and what the action did.
pub(super) type Outcome = (Task, Effect);

impl Task {
    pub(super) fn started(self) -> Option<Started> {
        match self.progress {
            Progress::Started(started) => Some(started),
            _ => None,
        }
    }

    pub(super) fn with_started(self, started: Started) -> Self {
        Self { progress: Progress::Started(started), ..self }
    }

    pub(super) fn followed(self) -> Option<Followed> {
        self.started()?.followed
    }

    pub(super) fn is_waiting(self) -> bool {
        matches!(self.progress, Progress::Waiting { .. })
    }

    /// Whether it makes a difference if a person starts its agent now.
    pub(super) fn may_be_started(self) -> bool {
        self.is_waiting() || self.followed().is_some_and(|followed| followed.snapshot.is_none())
    }
}
