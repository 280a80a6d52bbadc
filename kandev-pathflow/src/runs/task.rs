//! A task, what a person can do with it, and what comes of that.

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

/// A `pick` is a profile that a step names. Without one, the person picks a profile that none does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Progress {
    /// Its first move creates it.
    Planned {
        creation: Creation,
        pick: Option<Id<Profile>>,
    },
    /// It has no session yet. `sent` is the workflow's default, or else the pick.
    Waiting {
        sent: Option<Id<Profile>>,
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
    WithoutSession,
    ByAgent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Started {
    pub(super) sessions: Id<Sessions>,
    /// Whether the original session started on the watched launch's agent and model.
    pub(super) starts_alike: bool,
    /// `None` until one of the watched sessions is chosen, as it is created.
    pub(super) followed: Option<Followed>,
}

/// The settings of one session.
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
    pub(super) opens_task: bool,
    pub(super) has_switched: bool,
    pub(super) is_session_new: bool,
    pub(super) resets_context: bool,
    pub(super) starts_prompt: bool,
    pub(super) is_in_followed: bool,
    /// Whether the step counts as running with the followed session's settings.
    pub(super) is_listed: bool,
    pub(super) rule: RuleFate,
    pub(super) takes_snapshot: bool,
    pub(super) quirk: Option<Quirk>,
}

pub(super) type Outcome = (Task, Effect);

impl Task {
    pub(super) fn started(self) -> Option<Started> {
        match self.progress {
            Progress::Started(started) => Some(started),
            _ => None,
        }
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
