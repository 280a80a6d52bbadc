//! The language server as a process, with an editor's real bytes.

use std::fs;
use std::io::{BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use kandev_lsp::lsp_server::Message;
use serde_json::{Value, json};

use crate::support::Folder;

const BOARD: &str =
    "- name: Plan\n  events: {on_enter: []}\n- name: Ship\n  position: 1\n  wip_limt: 1\n";
const POLICY: &str = "[[require]]\nsteps = ['Review']\noriginal = true";

struct Editor {
    server: Child,
    output: BufReader<ChildStdout>,
    uri: String,
}

fn framed(body: &[u8]) -> Vec<u8> {
    [format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

impl Editor {
    fn open(folder: &Folder, capabilities: Value, text: &str) -> Self {
        let mut server =
            folder.command("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (output, uri) = (
            BufReader::new(server.stdout.take().unwrap()),
            format!("file:{}", folder.path("a.yml").display()),
        );
        let mut editor = Self { server, output, uri };
        editor.send(
            json!({"id": 0, "method": "initialize", "params": {"capabilities": capabilities}}),
        );
        editor.next();
        let document = json!({"uri": editor.uri, "languageId": "yaml", "version": 7, "text": text});
        editor
            .send(json!({"method": "textDocument/didOpen", "params": {"textDocument": document}}));
        editor
    }

    fn write(&mut self, bytes: &[u8]) {
        self.server.stdin.as_ref().unwrap().write_all(bytes).unwrap();
    }

    fn send(&mut self, message: Value) {
        self.write(&framed(message.to_string().as_bytes()));
    }

    fn next(&mut self) -> Value {
        json!(Message::read(&mut self.output).unwrap().unwrap())
    }

    fn fixes(&mut self, line: u32, context: Value) -> Value {
        let at = json!({"line": line, "character": 3});
        let params = json!({"textDocument": {"uri": self.uri}, "range": {"start": at, "end": at}, "context": context});
        self.send(json!({"id": 1, "method": "textDocument/codeAction", "params": params}));
        self.next()["result"].take()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.server.wait().unwrap();
    }
}

#[test]
fn text_that_is_no_unicode_and_a_broken_message_end_nothing() {
    let folder = Folder::with(&[]);
    let mut editor = Editor::open(&folder, json!({}), BOARD);
    editor.next();
    for bad in [&br"\ud83d"[..], br"\ude42", b"\xff"] {
        let change = json!({"textDocument": {"uri": editor.uri, "version": 8}, "contentChanges": [{"text": "- {name: BAD, wip_limt: 1, is_start_step: true, position: 0}"}]});
        let message = json!({"method": "textDocument/didChange", "params": change}).to_string();
        let (before, after) = message.split_once("BAD").unwrap();
        editor.write(
            &[framed(b"{no"), framed(&[before.as_bytes(), bad, after.as_bytes()].concat())]
                .concat(),
        );
        assert_eq!(
            editor.next()["params"]["diagnostics"][0]["range"]["start"],
            json!({"line": 0, "character": 12})
        );
    }
}

#[test]
fn every_kind_of_line_end_counts_as_one() {
    for end in ["\n", "\r\n", "\r"] {
        let folder = Folder::with(&[]);
        let mut editor = Editor::open(&folder, json!({}), &BOARD.replace('\n', end));
        assert_eq!(
            editor.next()["params"]["diagnostics"][0]["range"]["start"],
            json!({"line": 4, "character": 2})
        );
    }
}

#[test]
fn a_new_file_beside_it_resolves_an_unused_requirement() {
    let folder = Folder::with(&[("kandev-workflow.toml", POLICY), ("sub/other.txt", "")]);
    let mut editor =
        Editor::open(&folder, json!({"workspace": {"inlayHint": {"refreshSupport": true}}}), BOARD);
    assert!(editor.next().to_string().contains("unused-requirement"));
    fs::write(folder.path("sub/other.txt"), BOARD.replace("Ship", "Review")).unwrap();
    fs::rename(folder.path("sub/other.txt"), folder.path("sub/other.yml")).unwrap();
    assert!(!editor.next().to_string().contains("unused-requirement"));
    assert_eq!(editor.next()["method"], "workspace/inlayHint/refresh");
}

#[test]
fn fixes_come_as_the_editor_can_take_them() {
    let kinds = json!({"codeActionKind": {"valueSet": ["quickfix"]}});
    let literals = json!({"codeAction": {"codeActionLiteralSupport": kinds}});
    let all = json!({"textDocument": literals, "workspace": {"workspaceEdit": {"documentChanges": true}}});
    let folder = Folder::with(&[]);
    let [none, plain, versioned] =
        [json!({}), json!({"textDocument": literals}), all].map(|capabilities| {
            let mut editor = Editor::open(&folder, capabilities, BOARD);
            editor.next();
            assert_eq!(
                editor.fixes(4, json!({"diagnostics": [], "only": ["source.fixAll"]})),
                Value::Null
            );
            editor.fixes(4, json!({"diagnostics": []}))
        });
    assert_eq!((none, plain[0]["edit"]["changes"].is_object()), (Value::Null, true));
    assert_eq!(versioned[0]["edit"]["documentChanges"][0]["textDocument"]["version"], 7);
}

#[test]
fn a_request_that_was_cancelled_while_it_waited_is_not_worked_on() {
    let folder = Folder::with(&[]);
    let steps = String::from_iter(
        (2..500).map(|position| format!("- {{name: S{position}, position: {position}}}\n")),
    );
    let mut editor = Editor::open(&folder, json!({}), &format!("{BOARD}{steps}"));
    editor.next();
    let params =
        json!({"textDocument": {"uri": editor.uri}, "position": {"line": 0, "character": 0}});
    let hover = |id: u8| json!({"id": id, "method": "textDocument/hover", "params": params});
    let messages =
        [hover(1), hover(2), hover(3), json!({"method": "$/cancelRequest", "params": {"id": 3}})];
    editor.write(&messages.map(|message| framed(message.to_string().as_bytes())).concat());
    assert_eq!(
        [1, 2, 3].map(|_| editor.next()["error"]["code"].as_i64()),
        [None, None, Some(-32800)]
    );
}
