//! A request to the agent, in raw JSON.
//!
//! The SDK's types would turn a malformed option list into an empty one, and lack the older model API.

use std::sync::Weak;
use std::time::Duration;

use agent_client_protocol::{ErrorCode, UntypedMessage, is_incoming_transport_closed};
use async_io::Timer;
use futures::channel::oneshot;
use futures_lite::FutureExt;
use kandev_session::AgentError;
use serde_json::Value;

use super::Connection;
use super::relay::Calls;

/// The way to an agent.
#[derive(Clone)]
pub(super) enum Link {
    Sdk(Connection),
    Relay(Weak<Calls>),
}

impl Link {
    /// As [`request`].
    pub(super) async fn request<T: Send + 'static>(
        &self,
        (method, params): (&str, Value),
        timeout: Duration,
        read: impl FnOnce(Value) -> Result<T, AgentError> + Send + 'static,
    ) -> Result<T, Failure> {
        match self {
            Self::Sdk(connection) => request(connection, (method, params), timeout, read).await,
            Self::Relay(relay) => {
                request_through_relay(relay, (method, params), timeout, read).await
            }
        }
    }
}

/// As [`request`], but written among the messages that a relay passes on.
async fn request_through_relay<T: Send + 'static>(
    relay: &Weak<Calls>,
    (method, params): (&str, Value),
    timeout: Duration,
    read: impl FnOnce(Value) -> Result<T, AgentError> + Send + 'static,
) -> Result<T, Failure> {
    let (sender, receiver) = oneshot::channel();
    let session_id = params["sessionId"].as_str().unwrap_or_default().to_owned();
    {
        let calls = relay.upgrade().ok_or_else(closed)?;
        let relay = relay.clone();
        let read_reply = move |reply: Result<Value, Value>| {
            if let Some(calls) = relay.upgrade()
                && let Ok(result) = &reply
            {
                calls.remember_options(&session_id, result);
            }
            let _ = sender.send(reply.map(read));
        };
        calls.send(method, params, Box::new(read_reply));
    }
    let answer = async {
        match receiver.await {
            Ok(Ok(read)) => Ok(read?),
            Ok(Err(raw_error)) => match serde_json::from_value(raw_error) {
                Ok(error) => Err(failure(&error)),
                Err(unreadable) => Err(AgentError::Unreadable(unreadable.to_string()).into()),
            },
            Err(_) => Err(closed()),
        }
    };
    let answer = answer.or(deadline(timeout)).await;
    if let Some(calls) = relay.upgrade() {
        calls.note_overdue_calls();
    }
    answer
}

fn closed() -> Failure {
    AgentError::Disconnected("the connection has closed".to_owned()).into()
}

async fn deadline<T>(timeout: Duration) -> Result<T, Failure> {
    Timer::after(timeout).await;
    Err(AgentError::TimedOut.into())
}

pub(super) struct Failure {
    pub(super) error: AgentError,
    /// The JSON-RPC code, if the agent answered with an error.
    pub(super) code: Option<ErrorCode>,
}

impl Failure {
    pub(super) fn is_unknown_method(&self) -> bool {
        self.code == Some(ErrorCode::METHOD_NOT_FOUND)
    }

    pub(super) fn needs_login(&self) -> bool {
        self.code == Some(ErrorCode::AUTH_REQUIRED)
    }
}

impl From<AgentError> for Failure {
    fn from(error: AgentError) -> Self {
        Self { error, code: None }
    }
}

/// Sends a request, and waits for its reply. `read` gets the reply in its place among the agent's updates, and even if
/// it comes after the timeout.
pub(super) async fn request<T: Send + 'static>(
    connection: &Connection,
    (method, params): (&str, Value),
    timeout: Duration,
    read: impl FnOnce(Value) -> Result<T, AgentError> + Send + 'static,
) -> Result<T, Failure> {
    let (sender, receiver) = oneshot::channel();
    let message = UntypedMessage { method: method.to_owned(), params };
    // If the connection has ended, this fails and drops the sender, which the receiver notices.
    let _ = connection.prepare_request(message).on_receiving_result(async move |reply| {
        let _ = sender.send(reply.map(read));
        Ok(())
    });
    let answer = async {
        match receiver.await {
            Ok(Ok(read)) => Ok(read?),
            Ok(Err(error))
                if connection.termination().is_none() && !is_incoming_transport_closed(&error) =>
            {
                Err(failure(&error))
            }
            _ => Err(closed()),
        }
    };
    answer.or(deadline(timeout)).await
}

fn failure(error: &agent_client_protocol::Error) -> Failure {
    let detail = error
        .data
        .as_ref()
        .and_then(|data| data.as_str().or(data["details"].as_str()).or(data["message"].as_str()));
    let text = match detail.filter(|detail| !error.message.contains(detail)) {
        Some(detail) => format!("{}: {detail}", error.message),
        None => error.message.clone(),
    };
    let code = Some(error.code);
    let error = match error.code {
        ErrorCode::REQUEST_CANCELLED => AgentError::Cancelled,
        ErrorCode::RESOURCE_NOT_FOUND | ErrorCode::AUTH_REQUIRED => AgentError::Unavailable(text),
        _ => AgentError::Refused(text),
    };
    Failure { error, code }
}
