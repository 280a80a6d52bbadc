//! Runs the connection to a child process: its lines, its updates and its requests.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use agent_client_protocol::v1::Dispatch;
use agent_client_protocol::{Client, Error, Lines, on_receive_dispatch};
use async_process::{ChildStdin, ChildStdout};
use futures::channel::oneshot;
use futures::io::BufReader;
use futures::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, SinkExt, Stream, future, stream};
use serde_json::Value;

use super::hooks::{Decision, Hooks, PermissionRequest, cancelled};
use super::inbox::{Inbox, MOST_BYTES};
use super::{Connection, repair};
use crate::lock;

/// Runs the connection until `end` completes. It returns no error: callers learn of one when their requests fail.
pub(super) async fn drive(
    (stdin, stdout): (ChildStdin, ChildStdout),
    inbox: Arc<Mutex<Inbox>>,
    hooks: Hooks,
    connected: oneshot::Sender<Connection>,
    end: impl Future<Output = ()>,
) {
    let outgoing =
        stdin.into_sink().with(|line: String| future::ready(Ok::<_, io::Error>(line + "\n")));
    let transport = Lines::new(outgoing, messages(stdout, Arc::clone(&inbox)));
    let receive = async move |message: Dispatch, connection: Connection| match message {
        Dispatch::Notification(message) => {
            lock(&inbox).hear(&message.method, &message.params);
            // The updates that replay a reopened conversation come before its session is open.
            let is_live_update = message.method == "session/update"
                && lock(&inbox).mailbox_for(&message.params).is_some();
            if is_live_update && let Some(listen) = &hooks.listen {
                listen(&hooks.task_id, &message.params["update"]);
            }
            Ok(())
        }
        Dispatch::Request(message, responder) => {
            lock(&inbox).hear(&message.method, &message.params);
            match message.method.as_str() {
                "session/request_permission" => {
                    let answer = decide(hooks.clone(), Arc::clone(&inbox), message.params);
                    connection.spawn(async move { responder.respond(answer.await) })
                }
                _ => responder.respond_with_error(Error::method_not_found()),
            }
        }
        Dispatch::Response(result, router) => router.route_with_result(result),
    };
    let main = async |connection: Connection| {
        let _ = connected.send(connection);
        end.await;
        Ok(())
    };
    let client = Client.v1().on_receive_dispatch(receive, on_receive_dispatch!());
    let _ = client.connect_with(transport, main).await;
}

/// The agent's messages. The stream ends with the output, or at a line that is too long.
fn messages(
    stdout: ChildStdout,
    inbox: Arc<Mutex<Inbox>>,
) -> impl Stream<Item = io::Result<String>> + Send + 'static {
    stream::try_unfold((BufReader::new(stdout), inbox), async |(mut reader, inbox)| {
        loop {
            let mut line = Vec::new();
            let length =
                (&mut reader).take(MOST_BYTES as u64 + 1).read_until(b'\n', &mut line).await?;
            if length == 0 {
                return Ok(None);
            }
            if length > MOST_BYTES {
                lock(&inbox).has_overflowed = true;
                return Ok(None);
            }
            if let Some(message) = repair::message(&line) {
                lock(&inbox).note_version(&message);
                return Ok(Some((message, (reader, inbox))));
            }
        }
    })
}

/// The answer to a permission request. The connection goes on while the host makes up its mind.
async fn decide(hooks: Hooks, inbox: Arc<Mutex<Inbox>>, params: Value) -> Value {
    let cancellation = match lock(&inbox).mailbox_for(&params) {
        Some(mailbox) => {
            mailbox.open_requests += 1;
            mailbox.cancellation.clone()
        }
        // The session has been closed, which cancelled its turn.
        None => return cancelled(),
    };
    let request = PermissionRequest {
        task_id: hooks.task_id,
        session_id: hooks.session_id,
        tool_call: params["toolCall"].clone(),
        options: params["options"].clone(),
    };
    let decision = match hooks.decide {
        Some(decide) if !cancellation.is_cancelled() => cancellation.race(decide(request)).await,
        _ => Some(Decision::Reject),
    };
    if let Some(mailbox) = lock(&inbox).mailbox_for(&params) {
        mailbox.open_requests = mailbox.open_requests.saturating_sub(1);
        mailbox.heard_at = Instant::now();
    }
    // ACP wants `cancelled` for every request that is open at a cancellation, or that crosses it.
    match decision {
        Some(decision) if !cancellation.is_cancelled() => decision.answer(&params["options"]),
        _ => cancelled(),
    }
}
