//! The open documents, and what each message does.

use std::collections::BTreeMap;
use std::fmt::{self, Debug, Formatter};
use std::path::{Path, PathBuf};

use kandev_lint::{Checker, PolicyUsage};
use kandev_rules::{Document, Reading, Severity, limits};
use lsp_server::{ErrorCode, Message, Notification, Request, Response};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::client::Client;
use crate::diagnostics::{self, Diagnostic};
use crate::text::{Extent, Position, Text};
use crate::{completion, fixes, steps};

/// How one file is checked.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct FileSetup {
    /// With the file's policy and capabilities.
    pub checker: Checker<'static>,
    /// Why those could not be loaded. It is shown in the file, so that silence is never an all-clear.
    pub trouble: Option<String>,
    /// What the policy's other files use of it. With this, a requirement that matches no step is shown.
    pub usage: Option<PolicyUsage>,
    /// When this differs from before, the file is checked again.
    pub revision: u64,
}

struct Open {
    path: Option<PathBuf>,
    text: String,
    version: Option<i64>,
    /// Whether it was a workflow when it could last be parsed.
    is_workflow: bool,
    /// Whether its diagnostics are out of date.
    is_due: bool,
    revision: u64,
}

impl Open {
    /// `None` for other YAML.
    fn reading(&self) -> Option<Reading<'_>> {
        let reading = Document::read(&self.text);
        let is_half_typed = reading.document().is_none() && !self.text.trim().is_empty();
        (reading.is_workflow() || self.is_workflow && is_half_typed).then_some(reading)
    }
}

type Settings = dyn FnMut(Option<&Path>) -> FileSetup;

/// A language server between its `initialize` and its `shutdown`.
pub struct LanguageServer {
    settings: Box<Settings>,
    open: BTreeMap<String, Open>,
    client: Client,
    /// How often the editor was asked to fetch its hints again.
    hint_refreshes: i32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    text_document: Item,
    #[serde(default)]
    content_changes: Vec<ContentChange>,
    #[serde(default)]
    position: Position,
    #[serde(default)]
    range: Extent,
    #[serde(default)]
    context: Value,
}

#[derive(Deserialize)]
struct Item {
    uri: String,
    version: Option<i64>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct ContentChange {
    range: Option<Extent>,
    text: String,
}

#[derive(Serialize)]
struct Published<'a> {
    uri: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<i64>,
    diagnostics: Vec<Diagnostic<'a>>,
}

impl LanguageServer {
    /// `settings` is asked at each edit and each [`Self::refresh`], with the file's path if it has one.
    pub fn new(settings: impl FnMut(Option<&Path>) -> FileSetup + 'static) -> Self {
        Self {
            settings: Box::new(settings),
            open: BTreeMap::new(),
            client: Client::default(),
            hint_refreshes: 0,
        }
    }

    /// What to answer `initialize` with.
    pub(crate) fn greeting() -> Value {
        json!({
            "serverInfo": {"name": "kandev-workflow", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "positionEncoding": "utf-16",
                "textDocumentSync": {"openClose": true, "change": 2, "save": true},
                "codeActionProvider": {"codeActionKinds": ["quickfix"]},
                "completionProvider": {"triggerCharacters": [" ", "\""]},
                "hoverProvider": true,
                "inlayHintProvider": true,
            },
        })
    }

    /// Takes the parameters of `initialize`, and gives the [greeting](Self::greeting) for that editor. From now on it sends only what that understands.
    pub(crate) fn meet(&mut self, parameters: &Value) -> Value {
        self.client = Client::of(&parameters["capabilities"]);
        let mut greeting = Self::greeting();
        if !self.client.takes_fixes {
            greeting["capabilities"]["codeActionProvider"] = false.into();
        }
        greeting
    }

    /// Takes one message, and gives what to send at once. [`Self::diagnose`] gives the rest.
    pub fn handle(&mut self, message: Message) -> Option<Message> {
        match message {
            Message::Request(request) => Some(self.answer(request).into()),
            Message::Notification(notification) => self.hear(notification),
            Message::Response(_) => None,
        }
    }

    /// Looks for files whose [`FileSetup`] has changed.
    pub fn refresh(&mut self) {
        for open in self.open.values_mut().filter(|open| open.is_workflow) {
            open.is_due |= (self.settings)(open.path.as_deref()).revision != open.revision;
        }
    }

    /// The diagnostics of each workflow that has changed. Call it once no message is waiting.
    pub fn diagnose(&mut self) -> Vec<Message> {
        let (mut published, mut has_stale_hints) = (Vec::new(), false);
        for (uri, open) in self.open.iter_mut().filter(|(_, open)| open.is_due) {
            let checked = open.reading().map(|reading| {
                let mut setting = (self.settings)(open.path.as_deref());
                let findings = match &mut setting.usage {
                    Some(usage) => setting.checker.check_noting(&reading, usage),
                    None => setting.checker.check(&reading),
                };
                (findings, setting)
            });
            let was_workflow = std::mem::replace(&mut open.is_workflow, checked.is_some());
            open.is_due = false;
            let Some((findings, setting)) = checked else {
                published.extend(was_workflow.then(|| publish(uri, open.version, Vec::new())));
                continue;
            };
            has_stale_hints |= was_workflow && open.revision != setting.revision;
            open.revision = setting.revision;
            let text = Text::new(&open.text);
            let mut all = diagnostics::most_severe(
                &findings,
                Some(uri.as_str()).filter(|_| self.client.takes_related_places),
                &text,
            );
            // Their own place is in the policy, which may not be open.
            let idle =
                setting.usage.map(|usage| setting.checker.check_policy(&usage)).unwrap_or_default();
            all.extend(idle.iter().filter(|finding| finding.code == "unused-requirement").map(
                |finding| {
                    Diagnostic::general(
                        finding.severity,
                        finding.code,
                        format!("in the policy, {}", finding.message),
                        &text,
                    )
                },
            ));
            all.extend(
                setting
                    .trouble
                    .map(|why| Diagnostic::general(Severity::Error, "policy", why, &text)),
            );
            published.push(publish(uri, open.version, all));
        }
        if has_stale_hints && self.client.refreshes_hints {
            self.hint_refreshes = self.hint_refreshes.wrapping_add(1);
            published.push(
                Request::new(
                    self.hint_refreshes.into(),
                    "workspace/inlayHint/refresh".to_owned(),
                    (),
                )
                .into(),
            );
        }
        published
    }

    fn hear(&mut self, Notification { method, params }: Notification) -> Option<Message> {
        if method == "workspace/didChangeWatchedFiles" || method == "textDocument/didSave" {
            self.refresh();
        }
        let Params { text_document: Item { uri, version, text }, content_changes, .. } =
            serde_json::from_value(params).ok()?;
        match method.as_str() {
            "textDocument/didOpen" => {
                let open = Open {
                    path: path(&uri),
                    text: bounded(text?),
                    version,
                    is_workflow: false,
                    is_due: true,
                    revision: 0,
                };
                self.open.insert(uri, open);
            }
            "textDocument/didChange" => {
                let open = self.open.get_mut(&uri)?;
                (open.version, open.is_due) = (version, true);
                for ContentChange { range, text } in content_changes {
                    let span = range.map_or(0..open.text.len(), |range| {
                        let old = Text::new(&open.text);
                        old.offset(range.start.min(range.end))..old.offset(range.end)
                    });
                    open.text.replace_range(span, &text);
                    open.text = bounded(std::mem::take(&mut open.text));
                }
            }
            "textDocument/didClose" => {
                return self
                    .open
                    .remove(&uri)?
                    .is_workflow
                    .then(|| publish(&uri, None, Vec::new()));
            }
            _ => {}
        }
        None
    }

    fn answer(&mut self, Request { id, method, params }: Request) -> Response {
        type Answer = fn(&Checker<'_>, &Reading<'_>, &Text<'_>, &Params, Client) -> Option<Value>;
        let answer: Answer = match method.as_str() {
            "textDocument/codeAction" => |checker, reading, text, at, client| {
                let is_asked = at.context["only"]
                    .as_array()
                    .is_none_or(|kinds| kinds.iter().any(|kind| kind == "quickfix" || kind == ""));
                let Item { uri, version, .. } = &at.text_document;
                (client.takes_fixes && is_asked)
                    .then(|| fixes::at(checker, reading, text, (uri, *version), at.range, client))
            },
            "textDocument/completion" => {
                |checker, _, text, at, _| completion::at(checker, text, text.offset(at.position))
            }
            "textDocument/hover" => |checker, reading, text, at, _| {
                steps::hover(checker, reading, text.offset(at.position))
            },
            "textDocument/inlayHint" => {
                |checker, reading, text, at, _| Some(steps::hints(checker, reading, text, at.range))
            }
            _ => {
                return Response::new_err(
                    id,
                    ErrorCode::MethodNotFound as i32,
                    format!("there is no method {method}"),
                );
            }
        };
        let mut params: Params = match serde_json::from_value(params) {
            Ok(params) => params,
            Err(error) => {
                return Response::new_err(id, ErrorCode::InvalidParams as i32, error.to_string());
            }
        };
        let result = self.open.get(&params.text_document.uri).and_then(|open| {
            let reading = open.reading()?;
            params.text_document.version = open.version;
            answer(
                &(self.settings)(open.path.as_deref()).checker,
                &reading,
                &Text::new(&open.text),
                &params,
                self.client,
            )
        });
        Response::new_ok(id, result)
    }
}

impl Debug for LanguageServer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("open", &self.open.keys()).finish_non_exhaustive()
    }
}

/// Far enough past a document's limit that edits back below it still apply.
fn bounded(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(64 * limits::DOCUMENT_BYTES));
    text
}

fn publish(uri: &str, version: Option<i64>, diagnostics: Vec<Diagnostic<'_>>) -> Message {
    Notification::new(
        "textDocument/publishDiagnostics".to_owned(),
        Published { uri, version, diagnostics },
    )
    .into()
}

fn path(uri: &str) -> Option<PathBuf> {
    let path = uri.strip_prefix("file:")?;
    let path = path.strip_prefix("//").map_or(path, |rest| rest.trim_start_matches("localhost"));
    let path = percent_decode_str(path).decode_utf8().ok()?;
    // A drive letter follows the slash.
    Some(path.strip_prefix('/').filter(|_| cfg!(windows)).unwrap_or(&path).into())
}
