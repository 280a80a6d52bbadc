//! A prompt, from its sending to its end or its cancellation.

use std::pin::pin;
use std::time::{Duration, Instant};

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

/// How long after a turn without usage that is still waited for.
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
    /// The same as it was sent, for whoever knows the agent's family.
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
        let ((ended, end), cancellation) = (oneshot::channel(), Cancellation::new());
        lock(&self.child).forget_log();
        self.with_mailbox(session, |mailbox| {
            (mailbox.answer, mailbox.heard_at, mailbox.is_in_turn) =
                (String::new(), Instant::now(), true);
            (mailbox.tokens, mailbox.served_by, mailbox.has_worked) = (None, None, false);
            (mailbox.announced, mailbox.worked_on) = Default::default();
            (mailbox.turn_end, mailbox.cancellation) = (Some(end), cancellation.clone());
        });
        // This is called or dropped when the reply comes, however late.
        let read = move |reply: Value| {
            drop::<oneshot::Sender<()>>(ended);
            Ok(reply)
        };
        let params = json!({"sessionId": session.id(), "prompt": [{"type": "text", "text": text}]});
        let mut reply = pin!(self.request("session/prompt", params, Duration::MAX, read));
        let mut canceller = Canceller(Some((&self.connection, session, cancellation)));
        let Some(reply) = async { Some(reply.as_mut().await) }.or(self.silence(session)).await
        else {
            drop(canceller);
            let is_stuck = async { reply.await.is_err_and(|(_, failure)| failure.code.is_none()) };
            if is_stuck.or(async { (Timer::after(GRACE).await, true).1 }).await {
                self.stop().await;
            }
            return self.explained(Err(("session/prompt", AgentError::TimedOut.into()))).await;
        };
        canceller.0 = None;
        self.with_mailbox(session, |mailbox| mailbox.is_in_turn = false);
        if reply.is_err() {
            // What it logs about a failure may still be in the pipe.
            Timer::after(LAST_WORDS).await;
        }
        let reply = self.explained(reply).await?;
        if self.with_mailbox(session, |mailbox| mailbox.usage.is_none()) == Some(true) {
            Timer::after(LATE_USAGE).await;
        }
        let heard = self
            .with_mailbox(session, |mailbox| (std::mem::take(&mut mailbox.answer), mailbox.tokens));
        let named = self.with_mailbox(session, Mailbox::take_served_by).flatten();
        let served_by = named.unwrap_or_else(|| served::in_reply(&reply));
        let ((text, streamed), stop_reason) = (
            heard.unwrap_or_default(),
            reply["stopReason"].as_str().unwrap_or_default().to_owned(),
        );
        Ok(ProcessTurn {
            stop_reason,
            text,
            tokens: tokens::read(&reply["usage"], None).or(streamed),
            usage: reply["usage"].clone(),
            served_by,
        })
    }

    /// A cancelled turn goes on until the agent has ended it, and the next one would take its text.
    pub(in crate::acp) async fn end_last_turn(
        &self,
        session: &AcpSession,
    ) -> Result<(), ProcessError> {
        let Some(end) = self.with_mailbox(session, |mailbox| mailbox.turn_end.take()).flatten()
        else {
            return Ok(());
        };
        if async { (end.await, true).1 }.or(async { (Timer::after(GRACE).await, false).1 }).await {
            return Ok(());
        }
        self.stop().await;
        let cause = AgentError::Disconnected(
            "it did not end a cancelled turn, so it was stopped".to_owned(),
        );
        Err(ProcessError::Request { method: "session/prompt", cause })
    }

    pub(in crate::acp) fn has_worked(&self, session: &AcpSession) -> bool {
        self.with_mailbox(session, |mailbox| mailbox.has_worked).unwrap_or(true)
    }

    pub(in crate::acp) fn last_words(&self) -> Option<String> {
        Some(lock(&self.child).last_words()).filter(|words| !words.is_empty())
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

    /// Completes when the agent has said nothing of the session for too long.
    async fn silence<T>(&self, session: &AcpSession) -> Option<T> {
        let mut left = self.timeouts.prompt.unwrap_or(Duration::MAX);
        while !left.is_zero() {
            Timer::after(left).await;
            let silent = self.with_mailbox(session, |mailbox| {
                if mailbox.open_requests > 0 { Duration::ZERO } else { mailbox.heard_at.elapsed() }
            });
            // The turn of a closed session is cancelled already, and the agent may serve another.
            left = silent
                .zip(self.timeouts.prompt)
                .map_or(Duration::MAX, |(silent, most)| most.saturating_sub(silent));
        }
        None
    }
}

/// Cancels a turn that nobody waits for any more.
pub(super) struct Canceller<'a>(pub(super) Option<(&'a Connection, &'a AcpSession, Cancellation)>);

impl Drop for Canceller<'_> {
    fn drop(&mut self) {
        if let Some((connection, session, cancellation)) = &self.0 {
            let (method, params) =
                ("session/cancel".to_owned(), json!({"sessionId": session.id()}));
            // It fails only once the connection has ended, and the turn with it.
            let _ = connection.send_notification(UntypedMessage { method, params });
            cancellation.cancel();
        }
    }
}
