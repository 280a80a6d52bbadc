//! The server on standard input and output.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use lsp_server::{ErrorCode, Message, ProtocolError, Request, RequestId, Response};

use crate::{LanguageServer, frames};

/// Not every editor can watch files for us, and a policy may lie outside its workspace.
const REFRESH: Duration = Duration::from_secs(1);
/// While keys are still coming, only the last text is worth checking.
const PAUSE: Duration = Duration::from_millis(2);

/// Why [`serve`] ended before an orderly `exit`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The editor broke the order of the protocol.
    #[error("the editor does not follow the language server protocol: {0}")]
    Protocol(#[from] ProtocolError),
    /// The editor said `exit` without `shutdown`, for which the protocol prescribes exit code 1.
    #[error("the editor said `exit` without `shutdown`")]
    Abrupt,
    /// A message could not be read or written.
    #[error("cannot talk to the editor: {0}")]
    Transport(#[from] io::Error),
}

/// Runs until the editor says `exit`, or goes away.
pub fn serve(server: LanguageServer) -> Result<(), ServeError> {
    serve_on(server, BufReader::new(io::stdin()), io::stdout().lock())
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Starting,
    Running,
    ShutDown,
}

/// As [`serve`], on other streams. A thread reads `input` until that ends.
pub fn serve_on(
    mut server: LanguageServer,
    input: impl BufRead + Send + 'static,
    mut output: impl Write,
) -> Result<(), ServeError> {
    let (inbox, mut phase) = (read_ahead(input), Phase::Starting);
    let mut waiting = VecDeque::new();
    let (mut refresh_at, mut may_be_due) = (Instant::now() + REFRESH, false);
    loop {
        let wait =
            if may_be_due { PAUSE } else { refresh_at.saturating_duration_since(Instant::now()) };
        let heard = waiting.pop_front().map_or_else(|| inbox.recv_timeout(wait), Ok);
        waiting.extend(inbox.try_iter());
        may_be_due = heard.is_ok();
        let replies = match heard {
            Ok(message) => match message? {
                Message::Notification(notification) if notification.method == "exit" => {
                    return if phase == Phase::ShutDown { Ok(()) } else { Err(ServeError::Abrupt) };
                }
                Message::Request(Request { id, .. })
                    if waiting.iter().flatten().any(|later| cancels(later, &id)) =>
                {
                    vec![
                        Response::new_err(
                            id,
                            ErrorCode::RequestCanceled as i32,
                            "the request was cancelled".to_owned(),
                        )
                        .into(),
                    ]
                }
                Message::Request(request) => {
                    Vec::from_iter(answer(&mut server, &mut phase, request))
                }
                other if phase == Phase::Running => Vec::from_iter(server.handle(other)),
                _ => Vec::new(),
            },
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Err(RecvTimeoutError::Timeout) => {
                if refresh_at <= Instant::now() {
                    server.refresh();
                    refresh_at = Instant::now() + REFRESH;
                }
                if phase == Phase::Running { server.diagnose() } else { Vec::new() }
            }
        };
        replies.iter().try_for_each(|reply| reply.write(&mut output))?;
    }
}

/// The channel has no bound, so that a whole burst of keys is waiting when a check ends.
fn read_ahead(mut input: impl BufRead + Send + 'static) -> Receiver<io::Result<Message>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        while let Some(frame) = frames::next(&mut input).transpose() {
            let Some(message) = frame.map(|bytes| frames::message(&bytes)).transpose() else {
                continue;
            };
            let is_last = message.is_err();
            if sender.send(message).is_err() || is_last {
                break;
            }
        }
    });
    receiver
}

fn cancels(message: &Message, id: &RequestId) -> bool {
    matches!(message, Message::Notification(notification) if notification.method == "$/cancelRequest" && notification.params["id"] == serde_json::json!(id))
}

fn answer(server: &mut LanguageServer, phase: &mut Phase, request: Request) -> Option<Message> {
    let refusal = |code: ErrorCode, why: &str| {
        Response::new_err(request.id.clone(), code as i32, why.to_owned())
    };
    let response = match (*phase, request.method.as_str()) {
        (Phase::Starting, "initialize") => {
            *phase = Phase::Running;
            Response::new_ok(request.id, server.meet(&request.params))
        }
        (Phase::Starting, _) => {
            refusal(ErrorCode::ServerNotInitialized, "`initialize` must come first")
        }
        (Phase::ShutDown, _) => refusal(ErrorCode::InvalidRequest, "the server has shut down"),
        (Phase::Running, "shutdown") => {
            *phase = Phase::ShutDown;
            Response::new_ok(request.id, ())
        }
        (Phase::Running, _) => return server.handle(request.into()),
    };
    Some(response.into())
}
