//! The server on standard input and output.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use gen_lsp_types::{CancelParams, Id, LspNotificationMethod, LspRequestMethod};
use lsp_server::{ErrorCode, Message, ProtocolError, Request, RequestId, Response};
use serde::Deserialize;

use crate::{LanguageServer, frames};

/// How often to look for a changed policy. Not every editor can watch files, and a policy may lie outside its
/// workspace.
const REFRESH_INTERVAL: Duration = Duration::from_secs(1);
/// How long the editor must be silent before a check. While keys are still coming, only the last text matters.
const PAUSE_BEFORE_CHECK: Duration = Duration::from_millis(2);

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

/// Before `initialize`, after it, and after `shutdown`.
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
    let inbox = read_ahead(input);
    let mut phase = Phase::Starting;
    // Messages that have come but aren't handled yet. A request's cancellation may be among them.
    let mut waiting = VecDeque::new();
    let mut next_refresh = Instant::now() + REFRESH_INTERVAL;
    let mut may_need_check = false;
    loop {
        let timeout = if may_need_check {
            PAUSE_BEFORE_CHECK
        } else {
            next_refresh.saturating_duration_since(Instant::now())
        };
        let received = match waiting.pop_front() {
            Some(message) => Ok(message),
            None => inbox.recv_timeout(timeout),
        };
        waiting.extend(inbox.try_iter());
        may_need_check = received.is_ok();

        let message = match received {
            Ok(message) => message?,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Err(RecvTimeoutError::Timeout) => {
                if next_refresh <= Instant::now() {
                    server.refresh();
                    next_refresh = Instant::now() + REFRESH_INTERVAL;
                }
                if phase == Phase::Running {
                    for message in server.diagnose() {
                        message.write(&mut output)?;
                    }
                }
                continue;
            }
        };
        let reply = match message {
            Message::Notification(notification)
                if notification.method == LspNotificationMethod::Exit.as_str() =>
            {
                return if phase == Phase::ShutDown { Ok(()) } else { Err(ServeError::Abrupt) };
            }
            Message::Request(request)
                if waiting.iter().flatten().any(|later| cancels(later, &request.id)) =>
            {
                Some(refusal(request, ErrorCode::RequestCanceled, "the request was cancelled"))
            }
            Message::Request(request) => answer(&mut server, &mut phase, request),
            other if phase == Phase::Running => server.handle(other),
            _ => None,
        };
        if let Some(reply) = reply {
            reply.write(&mut output)?;
        }
    }
}

/// Reads messages on a thread. The channel has no bound, so that a whole burst of keys is waiting when a check ends.
fn read_ahead(mut input: impl BufRead + Send + 'static) -> Receiver<io::Result<Message>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        loop {
            let bytes = match frames::next(&mut input) {
                Ok(Some(bytes)) => bytes,
                Ok(None) => return,
                Err(error) => {
                    // Sending fails only if the server has ended already.
                    let _ = sender.send(Err(error));
                    return;
                }
            };
            let Some(message) = frames::message(&bytes) else { continue };
            if sender.send(Ok(message)).is_err() {
                return;
            }
        }
    });
    receiver
}

fn cancels(message: &Message, request_id: &RequestId) -> bool {
    let Message::Notification(notification) = message else { return false };
    if notification.method != LspNotificationMethod::CancelRequest.as_str() {
        return false;
    }
    let Ok(params) = CancelParams::deserialize(&notification.params) else { return false };
    let cancelled_id = match params.id {
        Id::Int(number) => RequestId::from(number),
        Id::String(text) => RequestId::from(text),
    };
    cancelled_id == *request_id
}

/// Answers `initialize` and `shutdown`, and passes the requests between them on to the server.
fn answer(server: &mut LanguageServer, phase: &mut Phase, request: Request) -> Option<Message> {
    match (*phase, LspRequestMethod::from(request.method.as_str())) {
        (Phase::Starting, LspRequestMethod::Initialize) => {
            *phase = Phase::Running;
            Some(Response::new_ok(request.id, server.initialize(&request.params)).into())
        }
        (Phase::Starting, _) => {
            Some(refusal(request, ErrorCode::ServerNotInitialized, "`initialize` must come first"))
        }
        (Phase::Running, LspRequestMethod::Shutdown) => {
            *phase = Phase::ShutDown;
            Some(Response::new_ok(request.id, ()).into())
        }
        (Phase::Running, _) => server.handle(request.into()),
        (Phase::ShutDown, _) => {
            Some(refusal(request, ErrorCode::InvalidRequest, "the server has shut down"))
        }
    }
}

fn refusal(request: Request, code: ErrorCode, reason: &str) -> Message {
    Response::new_err(request.id, code as i32, reason.to_owned()).into()
}
