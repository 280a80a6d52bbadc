//! A session that was spawned beside its task's own.

use kandev_rules::Settings;
use kandev_session::{Outcome, Warning};

use crate::slots::Owner;
use crate::{Error, RunsWith, Task, Turn};

/// A spawned session. It has an agent of its own, so its turns run beside the task's.
///
/// No rule configures it and no step takes it over. The policy holds its prompts as it does the task's, by the step
/// that the task is in at the time.
///
/// [`Task::helper`] finds it again, also after a restart. The engine stores no name for a helper, and `on_update`
/// doesn't tell a helper's updates from its task's.
#[derive(Debug, Clone)]
pub struct Helper(pub(crate) Task);

/// What [`Task::spawn`] has started.
#[derive(Debug, Clone)]
#[must_use = "the host prompts the helper, and shows the warning"]
#[non_exhaustive]
pub struct NewHelper {
    /// The session.
    pub helper: Helper,
    /// The id of the profile that it really has. A profile without one is named by its agent and settings.
    pub profile_id: String,
    /// What its agent has confirmed.
    pub runs_with: RunsWith,
    /// All that went wrong, to show in the conversation.
    pub warning: Option<Warning>,
}

impl Task {
    /// A handle for one of the task's spawned sessions, also after a restart. Making one costs nothing.
    pub fn helper(&self, session_id: &str) -> Helper {
        let owner = Owner { helper: Some(session_id.into()), ..self.owner.clone() };
        Helper(Self { owner, ..self.clone() })
    }
}

impl Helper {
    /// The session's id.
    pub fn session_id(&self) -> &str {
        self.0.owner.helper.as_deref().unwrap_or_default()
    }

    /// As [`Task::prompt`].
    pub fn prompt(&self, text: &str) -> impl Future<Output = Result<Turn, Error>> + Send + use<> {
        self.0.prompt(text)
    }

    /// As [`Task::choose`].
    pub fn choose(
        &self,
        choice: &Settings,
    ) -> impl Future<Output = Result<Outcome, Error>> + Send + use<> {
        self.0.choose(choice)
    }

    /// As [`Task::cancel_turn`].
    pub fn cancel_turn(&self) -> impl Future<Output = bool> + Send + use<> {
        self.0.cancel_turn()
    }

    /// As [`Task::try_stop`], for this session's agent alone.
    pub fn try_stop(&self) -> impl Future<Output = Result<(), Error>> + Send + use<> {
        self.0.try_stop()
    }
}
