//! Checks the documents that have changed, and publishes their diagnostics.

use gen_lsp_types::{
    Diagnostic, LspNotificationMethod, LspRequestMethod, PublishDiagnosticsParams, Uri,
};
use kandev_lint::Finding;
use kandev_rules::{Reading, Severity};
use lsp_server::{Message, Notification, Request};

use super::{FileSetup, LanguageServer};
use crate::diagnostics;
use crate::text::Text;

impl LanguageServer {
    /// The diagnostics of each workflow that has changed. Call it once no message is waiting.
    pub fn diagnose(&mut self) -> Vec<Message> {
        let mut messages = Vec::new();
        let mut has_stale_hints = false;
        for (uri, document) in &mut self.documents {
            if !document.needs_check {
                continue;
            }
            document.needs_check = false;
            let uri = Uri::from(uri.as_str());
            let was_workflow = document.is_workflow;

            let Some(reading) = document.read_workflow() else {
                document.is_workflow = false;
                if was_workflow {
                    messages.push(publish_diagnostics(uri, Some(document.version), Vec::new()));
                }
                continue;
            };
            let mut setup = (self.setup_of)(document.path.as_deref());
            let findings = check(reading, &mut setup);
            document.is_workflow = true;
            // An editor asks for hints again after an edit, but can't know that the policy has changed.
            has_stale_hints |= was_workflow && document.setup_revision != setup.revision;
            document.setup_revision = setup.revision;

            let text = Text::new(&document.text);
            let related_uri = self.client.takes_related_places.then_some(&uri);
            let mut shown = diagnostics::most_severe(&findings, related_uri, &text);
            shown.extend(policy_diagnostics(setup, &text));
            messages.push(publish_diagnostics(uri, Some(document.version), shown));
        }
        if has_stale_hints && self.client.refreshes_hints {
            messages.push(self.hint_refresh_request());
        }
        messages
    }

    fn hint_refresh_request(&mut self) -> Message {
        self.last_request_id = self.last_request_id.wrapping_add(1);
        let method = LspRequestMethod::WorkspaceInlayHintRefresh;
        Request::new(self.last_request_id.into(), method.into(), ()).into()
    }
}

/// Also notes in `setup` which of the policy's entries this file uses.
fn check(reading: Reading<'_>, setup: &mut FileSetup) -> Vec<Finding> {
    match &mut setup.usage {
        Some(usage) => setup.checker.check_noting(&reading, usage),
        None => setup.checker.check(&reading),
    }
}

/// What is wrong with the policy. The workflow shows it, because the policy's file may not be open.
fn policy_diagnostics(setup: FileSetup, text: &Text<'_>) -> Vec<Diagnostic> {
    let mut shown = Vec::new();
    if let Some(usage) = &setup.usage {
        for finding in setup.checker.check_policy(usage) {
            if finding.code == "unused-requirement" {
                let message = format!("in the policy, {}", finding.message);
                shown.push(diagnostics::about_file(finding.severity, finding.code, message, text));
            }
        }
    }
    if let Some(trouble) = setup.trouble {
        shown.push(diagnostics::about_file(Severity::Error, "policy", trouble, text));
    }
    shown
}

pub(super) fn publish_diagnostics(
    uri: Uri,
    version: Option<i32>,
    diagnostics: Vec<Diagnostic>,
) -> Message {
    let method = LspNotificationMethod::TextDocumentPublishDiagnostics;
    Notification::new(method.into(), PublishDiagnosticsParams { uri, version, diagnostics }).into()
}
