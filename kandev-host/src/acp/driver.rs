//! Runs the connection to a child process: its lines, its updates and its requests.

use std::io;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::Dispatch;
use agent_client_protocol::{Client, Error, Lines, on_receive_dispatch};
use async_process::{ChildStdin, ChildStdout};
use futures::channel::oneshot;
use futures::io::BufReader;
use futures::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, SinkExt, Stream, future, stream};
use serde_json::{Value, json};

use super::inbox::{Inbox, MOST_BYTES};
use super::{Connection, repair};
use crate::lock;

/// How the connection ends reaches callers through their requests.
pub(super) async fn drive(
    (stdin, stdout): (ChildStdin, ChildStdout),
    inbox: Arc<Mutex<Inbox>>,
    connected: oneshot::Sender<Connection>,
    end: impl Future<Output = ()>,
) {
    let outgoing =
        stdin.into_sink().with(|line: String| future::ready(Ok::<_, io::Error>(line + "\n")));
    let transport = Lines::new(outgoing, messages(stdout, Arc::clone(&inbox)));
    let receive = async move |message: Dispatch, _| match message {
        Dispatch::Notification(message) => {
            lock(&inbox).hear(&message.method, &message.params);
            Ok(())
        }
        Dispatch::Request(message, responder) => {
            lock(&inbox).hear(&message.method, &message.params);
            match message.method.as_str() {
                "session/request_permission" => responder.respond(decline(&message.params)),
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

/// Ends with the output, or at a line that is too long.
fn messages(
    stdout: ChildStdout,
    inbox: Arc<Mutex<Inbox>>,
) -> impl Stream<Item = io::Result<String>> + Send + 'static {
    stream::try_unfold((BufReader::new(stdout), inbox), async |(mut reader, inbox)| {
        loop {
            let mut line = Vec::new();
            match (&mut reader).take(MOST_BYTES as u64 + 1).read_until(b'\n', &mut line).await? {
                0 => return Ok(None),
                length if length > MOST_BYTES => {
                    lock(&inbox).has_overflowed = true;
                    return Ok(None);
                }
                _ => {}
            }
            if let Some(message) = repair::message(&line) {
                lock(&inbox).overhear(&message);
                return Ok(Some((message, (reader, inbox))));
            }
        }
    })
}

/// `cancelled` would tell the agent that the whole turn is.
fn decline(request: &Value) -> Value {
    let of_kind =
        |kind: &str| request["options"].as_array()?.iter().find(|own| own["kind"] == kind);
    match ["reject_once", "reject_always"].into_iter().find_map(of_kind) {
        Some(option) => json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}}),
        None => json!({"outcome": {"outcome": "cancelled"}}),
    }
}
