//! The editor's notifications, which keep the open documents in step with its own.

use gen_lsp_types::{
    DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    LspNotificationMethod as Method,
};
use lsp_server::{Message, Notification};

use super::publish::publish_diagnostics;
use super::{LanguageServer, params};
use crate::documents::OpenDocument;

impl LanguageServer {
    /// A notification has no reply to carry an error, so the server ignores any that it can't read.
    pub(super) fn handle_notification(&mut self, notification: Notification) -> Option<Message> {
        let Notification { method, params } = notification;
        match Method::from(method.as_str()) {
            Method::TextDocumentDidOpen => self.did_open(params::read(params).ok()?),
            Method::TextDocumentDidChange => self.did_change(params::read(params).ok()?),
            Method::TextDocumentDidClose => return self.did_close(params::read(params).ok()?),
            Method::TextDocumentDidSave | Method::WorkspaceDidChangeWatchedFiles => self.refresh(),
            _ => {}
        }
        None
    }

    fn did_open(&mut self, params: DidOpenTextDocumentParams) {
        let item = params.text_document;
        let document = OpenDocument::new(&item.uri, item.version, item.text);
        self.documents.insert(item.uri.0, document);
    }

    fn did_change(&mut self, params: DidChangeTextDocumentParams) {
        let uri = params.text_document.text_document_identifier.uri;
        let Some(document) = self.documents.get_mut(uri.as_ref()) else { return };
        document.version = params.text_document.version;
        document.needs_check = true;
        for change in params.content_changes {
            document.apply(change);
        }
    }

    /// Gives the message that clears a workflow's diagnostics.
    fn did_close(&mut self, params: DidCloseTextDocumentParams) -> Option<Message> {
        let uri = params.text_document.uri;
        let document = self.documents.remove(uri.as_ref())?;
        document.is_workflow.then(|| publish_diagnostics(uri, None, Vec::new()))
    }
}
