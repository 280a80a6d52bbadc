//! The server on standard input and output.

use std::io;
use std::time::{Duration, Instant};

use lsp_server::{Connection, ErrorCode, Message, ProtocolError, Response};

use crate::Server;

/// Not every editor can watch files for us, and a policy may lie outside its workspace.
const REFRESH: Duration = Duration::from_secs(1);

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
pub fn serve(mut server: Server) -> Result<(), ServeError> {
    let (connection, threads) = Connection::stdio();
    let (id, _) = connection.initialize_start()?;
    connection.initialize_finish(id, Server::greeting())?;
    let mut refresh_at = Instant::now() + REFRESH;
    let (mut is_shut_down, mut is_abrupt) = (false, false);
    loop {
        let mut replies = match connection.receiver.recv_deadline(refresh_at) {
            Ok(Message::Notification(own)) if own.method == "exit" => {
                is_abrupt = !is_shut_down;
                break;
            }
            Ok(Message::Request(late)) if is_shut_down => {
                let why = "the server has shut down".to_owned();
                vec![Response::new_err(late.id, ErrorCode::InvalidRequest as i32, why).into()]
            }
            Ok(Message::Request(request)) if request.method == "shutdown" => {
                is_shut_down = true;
                vec![Response::new_ok(request.id, ()).into()]
            }
            Ok(_) if is_shut_down => Vec::new(),
            Ok(message) => Vec::from_iter(server.handle(message)),
            Err(error) if error.is_disconnected() => break,
            Err(_) => {
                server.refresh();
                refresh_at = Instant::now() + REFRESH;
                Vec::new()
            }
        };
        // While keys are still coming, only the last text is worth checking.
        if connection.receiver.is_empty() && !is_shut_down {
            replies.extend(server.diagnose());
        }
        if replies.into_iter().any(|reply| connection.sender.send(reply).is_err()) {
            break;
        }
    }
    drop(connection);
    threads.join()?;
    if is_abrupt { Err(ServeError::Abrupt) } else { Ok(()) }
}
