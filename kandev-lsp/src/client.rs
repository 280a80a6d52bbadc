//! What the editor has said that it understands.

use serde_json::Value;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Client {
    pub(crate) takes_fixes: bool,
    pub(crate) takes_versioned_edits: bool,
    pub(crate) takes_related_places: bool,
    pub(crate) refreshes_hints: bool,
}

/// For a server that has met no editor.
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
    pub(crate) fn of(capabilities: &Value) -> Self {
        let (workspace, document) = (&capabilities["workspace"], &capabilities["textDocument"]);
        Self {
            takes_fixes: document["codeAction"]["codeActionLiteralSupport"].is_object(),
            takes_versioned_edits: workspace["workspaceEdit"]["documentChanges"] == true,
            takes_related_places: document["publishDiagnostics"]["relatedInformation"] == true,
            refreshes_hints: workspace["inlayHint"]["refreshSupport"] == true,
        }
    }
}
