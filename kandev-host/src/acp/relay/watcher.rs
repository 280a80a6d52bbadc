//! Who decides about prompts, and what it is told.

use std::sync::mpsc::Receiver;

use kandev_acp_model::{Capabilities, Field};
use kandev_session::Cancellation;

use crate::acp::AcpSession;

/// Hears what the client does with a [`Relay`](super::Relay)'s agent, in order, and decides about each prompt. It may block.
pub trait Watcher: Send {
    /// The agent has opened a session. The watcher may configure it, but only in [`Self::before_prompt`].
    fn opened(&mut self, session: &AcpSession, opening: Opening);

    /// The agent has taken a setting from the client. `list` is what it had afterwards.
    fn set_by_client(
        &mut self,
        session: &AcpSession,
        setting: ClientSetting,
        list: Option<Capabilities>,
    );

    /// The client has sent a prompt. If it cancels that meanwhile, `cancellation` is raised and the verdict no longer counts.
    fn before_prompt(&mut self, session: &AcpSession, cancellation: &Cancellation) -> Verdict;
}

/// How a session began.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Opening {
    /// False if it is an earlier conversation that is loaded or resumed.
    pub is_new: bool,
    /// What the agent had then.
    pub list: Option<Capabilities>,
}

/// What a client has set.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ClientSetting {
    /// The model or an option, and its value.
    Value(Field, String),
    /// The permission mode.
    Mode(String),
}

/// What becomes of a prompt.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// Lines for the chat, which come before the agent's answer. They are shown as code, so none is read as markup.
    pub lines: Vec<String>,
    /// Whether the watcher has changed the agent's settings. The client is then told the new ones.
    pub has_changed_settings: bool,
    /// If this is set, the agent never gets the prompt, and the client gets an error with this message.
    pub hold: Option<String>,
}

/// A call of one of the [`Watcher`]'s methods, on its way to the watcher's thread.
pub(super) enum Job {
    Opened(AcpSession, Opening),
    SetByClient(AcpSession, ClientSetting, Option<Capabilities>),
    Prompt(AcpSession, Cancellation, Box<dyn FnOnce(Verdict) + Send>),
}

pub(super) fn serve(mut watcher: Box<dyn Watcher>, jobs: &Receiver<Job>) {
    for job in jobs {
        match job {
            Job::Opened(session, opening) => watcher.opened(&session, opening),
            Job::SetByClient(session, setting, list) => {
                watcher.set_by_client(&session, setting, list)
            }
            Job::Prompt(session, cancellation, answer) => {
                answer(watcher.before_prompt(&session, &cancellation))
            }
        }
    }
}
