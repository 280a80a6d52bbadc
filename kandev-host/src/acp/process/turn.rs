//! A prompt, from its sending to its end or its cancellation.

use std::pin::pin;
use std::time::Duration;

use agent_client_protocol::UntypedMessage;
use async_io::Timer;
use futures::channel::oneshot;
use futures_lite::FutureExt;
use kandev_session::{AgentError, Cancellation, Tokens, Usage};
use serde::Serialize;
use serde_json::{Value, json};

use super::{AgentProcess, GRACE, LAST_WORDS, ProcessError};
use crate::acp::inbox::Mailbox;
use crate::acp::{AcpSession, Connection, served, tokens};
use crate::lock;

/// How long to wait for a `usage_update` after a turn that had none.
const LATE_USAGE: Duration = Duration::from_millis(100);

/// The end of one prompt.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ProcessTurn {
    /// ACP's reason, such as `end_turn`.
    pub stop_reason: String,
    /// The text of the agent's answer.
    pub text: String,
    /// The tokens that the agent reported. Copilot's are those of the whole session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
    /// The reply's `usage` as it was sent, for whoever knows the agent's family.
    #[serde(skip)]
    pub(in crate::acp) usage: serde_json::Value,
    /// The models that the agent says have answered, by their provider's ids.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub served_by: Vec<String>,
}

impl AgentProcess {
    /// Sends a prompt, and waits for the turn to end. Dropping the future cancels the turn, and so
    /// does a silence of [`Timeouts::prompt`](super::Timeouts::prompt). An agent that doesn't end it even then is stopped.
    pub async fn prompt(
        &self,
        session: &AcpSession,
        text: &str,
    ) -> Result<ProcessTurn, ProcessError> {
        self.end_last_turn(session).await?;
        let (end_sender, turn_end) = oneshot::channel();
        let cancellation = Cancellation::new();
        lock(&self.child).forget_log();
        self.with_mailbox(session, |mailbox| mailbox.start_turn(turn_end, cancellation.clone()));
        // This is called or dropped when the reply comes, however late. Either way `turn_end` completes.
        let on_reply = move |reply: Value| {
            drop::<oneshot::Sender<()>>(end_sender);
            Ok(reply)
        };
        let params = json!({"sessionId": session.id(), "prompt": [{"type": "text", "text": text}]});
        let mut reply = pin!(self.request("session/prompt", params, Duration::MAX, on_reply));
        let mut canceller =
            Canceller { connection: &self.connection, session, cancellation, is_turn_over: false };
        let Some(reply) = async { Some(reply.as_mut().await) }.or(self.silence(session)).await
        else {
            drop(canceller);
            // Any reply shows that the agent has ended the cancelled turn. A failure is a reply if it has a
            // JSON-RPC code.
            let has_replied = match within_grace(reply).await {
                Some(Ok(_)) => true,
                Some(Err((_, failure))) => failure.code.is_some(),
                None => false,
            };
            if !has_replied {
                self.stop().await;
            }
            return self
                .explain_failure(Err(("session/prompt", AgentError::TimedOut.into())))
                .await;
        };
        canceller.is_turn_over = true;
        self.with_mailbox(session, |mailbox| mailbox.is_in_turn = false);
        if reply.is_err() {
            // What the agent logs about a failure may still be in the pipe.
            Timer::after(LAST_WORDS).await;
        }
        let reply = self.explain_failure(reply).await?;
        if self.with_mailbox(session, |mailbox| mailbox.usage.is_none()) == Some(true) {
            Timer::after(LATE_USAGE).await;
        }
        Ok(self.take_turn(session, &reply))
    }

    /// Puts a turn together from the prompt's reply and the session's mailbox.
    fn take_turn(&self, session: &AcpSession, reply: &Value) -> ProcessTurn {
        let (text, streamed_tokens) = self
            .with_mailbox(session, |mailbox| (std::mem::take(&mut mailbox.answer), mailbox.tokens))
            .unwrap_or_default();
        let named_in_updates = self.with_mailbox(session, Mailbox::take_served_by).flatten();
        ProcessTurn {
            stop_reason: reply["stopReason"].as_str().unwrap_or_default().to_owned(),
            text,
            tokens: tokens::read(&reply["usage"], None).or(streamed_tokens),
            usage: reply["usage"].clone(),
            served_by: named_in_updates.unwrap_or_else(|| served::in_reply(reply)),
        }
    }

    /// Waits for the agent to end a cancelled turn, whose text would otherwise go into the next turn's answer. An agent
    /// that doesn't end it in time is stopped.
    pub(in crate::acp) async fn end_last_turn(
        &self,
        session: &AcpSession,
    ) -> Result<(), ProcessError> {
        let turn_end = self.with_mailbox(session, |mailbox| mailbox.turn_end.clone());
        let Some(turn_end) = turn_end.flatten() else {
            return Ok(());
        };
        if within_grace(turn_end).await.is_some() {
            return Ok(());
        }
        self.stop().await;
        self.with_mailbox(session, |mailbox| mailbox.turn_end = None);
        let cause = AgentError::Disconnected(
            "it did not end a cancelled turn, so it was stopped".to_owned(),
        );
        Err(ProcessError::Request { method: "session/prompt", cause })
    }

    /// Whether the last turn had any output or request. A closed session can't tell, and says yes, so that its prompt
    /// isn't sent again.
    pub(in crate::acp) fn has_worked(&self, session: &AcpSession) -> bool {
        self.with_mailbox(session, |mailbox| mailbox.has_worked).unwrap_or(true)
    }

    /// The last lines that the agent has logged since the last prompt.
    pub(in crate::acp) fn last_words(&self) -> Option<String> {
        let words = lock(&self.child).last_words();
        if words.is_empty() { None } else { Some(words) }
    }

    /// The session's last `usage_update`, if one has come since this was last asked. Its cost is the
    /// session's running total.
    pub(crate) fn take_usage(&self, session: &AcpSession) -> Option<Usage> {
        self.with_mailbox(session, |mailbox| mailbox.usage.take())?
    }

    fn with_mailbox<T>(
        &self,
        session: &AcpSession,
        work: impl FnOnce(&mut Mailbox) -> T,
    ) -> Option<T> {
        lock(&self.inbox).open.get_mut(session.id()).map(work)
    }

    /// Gives `None` when the agent has said nothing of the session for too long.
    async fn silence<T>(&self, session: &AcpSession) -> Option<T> {
        let mut left = self.timeouts.prompt.unwrap_or(Duration::MAX);
        while !left.is_zero() {
            Timer::after(left).await;
            let silent = self.with_mailbox(session, |mailbox| {
                if mailbox.open_requests > 0 { Duration::ZERO } else { mailbox.heard_at.elapsed() }
            });
            left = match (silent, self.timeouts.prompt) {
                (Some(silent), Some(limit)) => limit.saturating_sub(silent),
                // The turn of a closed session is cancelled already, and the agent may serve another.
                _ => Duration::MAX,
            };
        }
        None
    }
}

/// The future's output, or `None` if it takes longer than [`GRACE`].
async fn within_grace<T>(future: impl Future<Output = T>) -> Option<T> {
    let too_late = async {
        Timer::after(GRACE).await;
        None
    };
    async { Some(future.await) }.or(too_late).await
}

/// Sends `session/cancel`, and ends the turn's permission requests.
pub(super) fn cancel_turn(
    connection: &Connection,
    session: &AcpSession,
    cancellation: &Cancellation,
) {
    let method = "session/cancel".to_owned();
    let params = json!({"sessionId": session.id()});
    // Sending fails only once the connection has ended, and the turn with it.
    let _ = connection.send_notification(UntypedMessage { method, params });
    cancellation.cancel();
}

/// When dropped, cancels a turn that nobody waits for any more.
struct Canceller<'a> {
    connection: &'a Connection,
    session: &'a AcpSession,
    cancellation: Cancellation,
    is_turn_over: bool,
}

impl Drop for Canceller<'_> {
    fn drop(&mut self) {
        if !self.is_turn_over {
            cancel_turn(self.connection, self.session, &self.cancellation);
        }
    }
}
