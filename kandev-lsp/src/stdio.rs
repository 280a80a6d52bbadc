//! The server on standard input and output.

use std::io;
use std::time::{Duration, Instant};

use lsp_server::{Connection, Message, ProtocolError};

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
    loop {
        let mut replies = match connection.receiver.recv_deadline(refresh_at) {
            Ok(Message::Request(request)) if connection.handle_shutdown(&request)? => break,
            Ok(message) => Vec::from_iter(server.handle(message)),
            Err(error) if error.is_disconnected() => break,
            Err(_) => {
                server.refresh();
                refresh_at = Instant::now() + REFRESH;
                Vec::new()
            }
        };
        // While keys are still coming, only the last text is worth checking.
        if connection.receiver.is_empty() {
            replies.extend(server.diagnose());
        }
        if replies.into_iter().any(|reply| connection.sender.send(reply).is_err()) {
            break;
        }
    }
    drop(connection);
    Ok(threads.join()?)
}
