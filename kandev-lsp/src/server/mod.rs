//! The server's state, and where each message goes.

mod notifications;
mod params;
mod publish;
mod requests;

use std::collections::BTreeMap;
use std::fmt::{self, Debug, Formatter};
use std::path::Path;

use gen_lsp_types::InitializeResult;
use kandev_lint::{Checker, PolicyUsage};
use lsp_server::Message;
use serde_json::Value;

use crate::capabilities::{Client, initialize_result};
use crate::documents::OpenDocument;

/// How one file is checked.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct FileSetup {
    /// The checker, with the file's policy and capabilities.
    pub checker: Checker<'static>,
    /// Why the policy or capabilities could not be loaded. The file shows this as an error, so that a lack of
    /// findings is never taken for a pass.
    pub trouble: Option<String>,
    /// The entries of the policy that its other files use. With this, a requirement that matches no step is shown.
    pub usage: Option<PolicyUsage>,
    /// When this differs from before, the file is checked again.
    pub revision: u64,
}

/// The host's function that gives the set-up for a file's path.
type SetupSource = dyn FnMut(Option<&Path>) -> FileSetup;

/// A language server between its `initialize` and its `shutdown`.
pub struct LanguageServer {
    setup_of: Box<SetupSource>,
    /// By URI, exactly as the editor wrote it.
    documents: BTreeMap<String, OpenDocument>,
    client: Client,
    /// The id of the last request that the server sent to the editor.
    last_request_id: i32,
}

impl LanguageServer {
    /// `settings` is asked at each edit and each [`Self::refresh`], with the file's path if it has one.
    pub fn new(settings: impl FnMut(Option<&Path>) -> FileSetup + 'static) -> Self {
        Self {
            setup_of: Box::new(settings),
            documents: BTreeMap::new(),
            client: Client::default(),
            last_request_id: 0,
        }
    }

    /// Answers `initialize`. From now on the server sends only what this editor understands.
    pub(crate) fn initialize(&mut self, params: &Value) -> InitializeResult {
        self.client = Client::of(&params["capabilities"]);
        initialize_result(self.client)
    }

    /// Takes one message, and gives what to send at once. [`Self::diagnose`] gives the rest.
    pub fn handle(&mut self, message: Message) -> Option<Message> {
        match message {
            Message::Request(request) => Some(self.handle_request(request).into()),
            Message::Notification(notification) => self.handle_notification(notification),
            Message::Response(_) => None,
        }
    }

    /// Looks for files whose [`FileSetup`] has changed.
    pub fn refresh(&mut self) {
        for document in self.documents.values_mut().filter(|document| document.is_workflow) {
            let setup = (self.setup_of)(document.path.as_deref());
            if setup.revision != document.setup_revision {
                document.needs_check = true;
            }
        }
    }
}

impl Debug for LanguageServer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("open", &self.documents.keys()).finish_non_exhaustive()
    }
}
