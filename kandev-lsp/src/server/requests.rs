//! The editor's requests about an open workflow.

use gen_lsp_types::{
    CodeActionKind, CodeActionParams, CodeActionRequest, CodeActionResponse, CompletionParams,
    CompletionRequest, CompletionResponse, Hover, HoverParams, HoverRequest, InlayHint,
    InlayHintParams, InlayHintRequest, LspRequestMethod as Method, Uri,
};
use lsp_server::{ErrorCode, Request, Response};

use super::{LanguageServer, params};
use crate::documents::OpenWorkflow;
use crate::text::Text;
use crate::{completion, fixes, steps};

impl LanguageServer {
    pub(super) fn handle_request(&mut self, mut request: Request) -> Response {
        match Method::from(request.method.as_str()) {
            Method::TextDocumentCodeAction => {
                params::keep_only_kinds(&mut request.params);
                self.respond::<CodeActionRequest>(request, Self::code_actions)
            }
            Method::TextDocumentCompletion => {
                self.respond::<CompletionRequest>(request, Self::completions)
            }
            Method::TextDocumentHover => self.respond::<HoverRequest>(request, Self::hover),
            Method::TextDocumentInlayHint => {
                self.respond::<InlayHintRequest>(request, Self::inlay_hints)
            }
            unknown => {
                let message = format!("there is no method {unknown}");
                Response::new_err(request.id, ErrorCode::MethodNotFound as i32, message)
            }
        }
    }

    /// Reads the parameters of a request of the kind `R`, and replies with the handler's result.
    fn respond<R: gen_lsp_types::Request>(
        &mut self,
        request: Request,
        handler: fn(&mut Self, R::Params) -> R::Result,
    ) -> Response {
        match params::read(request.params) {
            Ok(params) => Response::new_ok(request.id, handler(self, params)),
            Err(error) => {
                Response::new_err(request.id, ErrorCode::InvalidParams as i32, error.to_string())
            }
        }
    }

    /// `None` if the document isn't open, or isn't a workflow.
    fn open_workflow<'a>(&'a mut self, uri: &'a Uri) -> Option<OpenWorkflow<'a>> {
        let document = self.documents.get(uri.as_ref())?;
        let reading = document.read_workflow()?;
        Some(OpenWorkflow {
            uri,
            version: document.version,
            checker: (self.setup_of)(document.path.as_deref()).checker,
            reading,
            text: Text::new(&document.text),
        })
    }

    fn code_actions(&mut self, params: CodeActionParams) -> Option<Vec<CodeActionResponse>> {
        let client = self.client;
        let file = self.open_workflow(&params.text_document.uri)?;
        // The empty kind stands for every kind.
        let wants_fixes = params.context.only.is_none_or(|kinds| {
            kinds.contains(&CodeActionKind::QuickFix) || kinds.contains(&CodeActionKind::Empty)
        });
        if !client.takes_fixes || !wants_fixes {
            return None;
        }
        Some(fixes::quick_fixes(&file, params.range, client))
    }

    fn completions(&mut self, params: CompletionParams) -> Option<CompletionResponse> {
        let cursor = params.text_document_position_params;
        let file = self.open_workflow(&cursor.text_document.uri)?;
        let items =
            completion::items(&file.checker, &file.text, file.text.offset(cursor.position))?;
        Some(items.into())
    }

    fn hover(&mut self, params: HoverParams) -> Option<Hover> {
        let cursor = params.text_document_position_params;
        let file = self.open_workflow(&cursor.text_document.uri)?;
        steps::hover(&file, file.text.offset(cursor.position))
    }

    fn inlay_hints(&mut self, params: InlayHintParams) -> Option<Vec<InlayHint>> {
        let file = self.open_workflow(&params.text_document.uri)?;
        Some(steps::hints(&file, params.range))
    }
}
