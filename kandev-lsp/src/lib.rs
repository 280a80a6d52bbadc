//! A language server for Kandev workflow files: the findings of `check`, quick fixes, what each step
//! runs with, and completion.
//!
//! [`serve`] speaks on standard input and output. A [`LanguageServer`] is the same without a transport.
//!
//! ```
//! use kandev_lsp::lsp_server::{Message, Notification};
//! use kandev_lsp::{LanguageServer, FileSetup};
//! use serde_json::json;
//!
//! let mut server = LanguageServer::new(|_| FileSetup::default());
//! let text = "type: kandev_workflow";
//! let document = json!({"uri": "file:///board.yml", "languageId": "yaml", "version": 1, "text": text});
//! server.handle(Notification::new("textDocument/didOpen".into(), json!({"textDocument": document})).into());
//!
//! let [Message::Notification(published)] = &server.diagnose()[..] else { panic!() };
//! assert_eq!(published.params["diagnostics"][0]["severity"], 1);
//! ```

mod capabilities;
mod completion;
mod diagnostics;
mod documents;
mod fixes;
mod frames;
mod server;
mod stdio;
mod steps;
mod text;

/// The crate whose messages a [`LanguageServer`] takes.
pub use lsp_server;
pub use server::{FileSetup, LanguageServer};
pub use stdio::{ServeError, serve, serve_on};
