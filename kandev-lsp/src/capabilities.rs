//! What the editor and the server tell each other in `initialize`.

use gen_lsp_types::{
    CodeActionKind, CodeActionOptions, CodeActionProvider, CompletionOptions,
    DiagnosticsCapabilities, InitializeResult, InlayHintWorkspaceClientCapabilities,
    PositionEncodingKind, ServerCapabilities, ServerInfo, TextDocumentSyncKind,
    TextDocumentSyncOptions, WorkspaceEditClientCapabilities,
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// What the editor has said that it understands.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Client {
    pub(crate) takes_fixes: bool,
    pub(crate) takes_versioned_edits: bool,
    pub(crate) takes_related_places: bool,
    pub(crate) refreshes_hints: bool,
}

/// For a server that is driven without `initialize`.
impl Default for Client {
    fn default() -> Self {
        Self {
            takes_fixes: true,
            takes_versioned_edits: false,
            takes_related_places: true,
            refreshes_hints: false,
        }
    }
}

impl Client {
    /// Reads only the groups that matter here. As one `ClientCapabilities`, a single odd value would lose them all.
    pub(crate) fn of(capabilities: &Value) -> Self {
        let document = &capabilities["textDocument"];
        let workspace = &capabilities["workspace"];
        let diagnostics: DiagnosticsCapabilities = read_group(&document["publishDiagnostics"]);
        let edits: WorkspaceEditClientCapabilities = read_group(&workspace["workspaceEdit"]);
        let hints: InlayHintWorkspaceClientCapabilities = read_group(&workspace["inlayHint"]);
        Self {
            takes_fixes: document["codeAction"]["codeActionLiteralSupport"].is_object(),
            takes_versioned_edits: edits.document_changes == Some(true),
            takes_related_places: diagnostics.related_information == Some(true),
            refreshes_hints: hints.refresh_support == Some(true),
        }
    }
}

/// Reads a group of capabilities, all of which are optional. A capability of the wrong shape counts as absent.
fn read_group<Group: DeserializeOwned + Default>(group: &Value) -> Group {
    let mut capabilities = group.as_object().cloned().unwrap_or_default();
    capabilities.retain(|name, value| {
        let alone = Map::from_iter([(name.clone(), value.clone())]);
        Group::deserialize(alone).is_ok()
    });
    Group::deserialize(capabilities).unwrap_or_default()
}

/// What the server offers to this editor.
pub(crate) fn initialize_result(client: Client) -> InitializeResult {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::Incremental),
        save: Some(true.into()),
        ..Default::default()
    };
    let code_actions = if client.takes_fixes {
        CodeActionProvider::CodeActionOptions(CodeActionOptions {
            code_action_kinds: Some(vec![CodeActionKind::QuickFix]),
            ..Default::default()
        })
    } else {
        CodeActionProvider::Bool(false)
    };
    let completion = CompletionOptions {
        trigger_characters: Some(vec![" ".to_owned(), "\"".to_owned()]),
        ..Default::default()
    };
    InitializeResult {
        server_info: Some(ServerInfo {
            name: "kandev-workflow".to_owned(),
            version: Some(env!("CARGO_PKG_VERSION").to_owned()),
        }),
        capabilities: ServerCapabilities {
            position_encoding: Some(PositionEncodingKind::UTF16),
            text_document_sync: Some(sync.into()),
            code_action_provider: Some(code_actions),
            completion_provider: Some(completion),
            hover_provider: Some(true.into()),
            inlay_hint_provider: Some(true.into()),
            ..Default::default()
        },
    }
}
