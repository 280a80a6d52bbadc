//! An editor's messages, and what comes back.
#![cfg(test)]

use std::cell::RefCell;
use std::rc::Rc;

use kandev_lint::Policy;
use kandev_lsp::lsp_server::{Message, Notification, Request};
use kandev_lsp::{FileSetup, LanguageServer};
use kandev_testkit::strategy;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const URI: &str = "file:///a%20b/board.yml";
const BOARD: &str = "\
- name: Build
  position: 0
  events:
    on_enter:
    - type: configure_session
      config:
        rules:
        - agent_name: codex
          operation: set
          model: luna
          config_options: {effort: max}
    on_turn_complete: [{type: move_to_next}]
- {color: 🙂é, name: Review, position: 1} # Keep me.
";

struct Editor {
    server: LanguageServer,
    setting: Rc<RefCell<FileSetup>>,
    text: String,
}

fn position(text: &str, offset: usize) -> Value {
    let line = text[..offset].rsplit('\n').next().unwrap();
    json!({"line": text[..offset].matches('\n').count(), "character": line.encode_utf16().count()})
}

impl Editor {
    fn open(text: &str) -> Self {
        let mut setting = FileSetup::default();
        setting.checker = setting
            .checker
            .with_capabilities("codex", strategy::full_capabilities())
            .with_host(kandev_pathflow::Host::Engine);
        let setting = Rc::new(RefCell::new(setting));
        let shared = Rc::clone(&setting);
        let server = LanguageServer::new(move |path| {
            assert_eq!(path.unwrap().to_str(), Some("/a b/board.yml"));
            shared.borrow().clone()
        });
        let mut editor = Self { server, setting, text: text.to_owned() };
        editor.tell("didOpen", json!({"textDocument": {"uri": URI, "version": 1, "text": text}}));
        editor
    }

    fn tell(&mut self, method: &str, params: Value) -> Option<Message> {
        self.server.handle(Notification::new(format!("textDocument/{method}"), params).into())
    }

    fn ask(&mut self, method: &str, offset: usize) -> Value {
        let at = position(&self.text, offset);
        let params = json!({"textDocument": {"uri": URI}, "position": at, "range": {"start": at, "end": at}});
        let reply = self
            .server
            .handle(Request::new(1.into(), format!("textDocument/{method}"), params).into());
        let Some(Message::Response(response)) = reply else { panic!() };
        response.response_result.unwrap()
    }

    fn apply(&mut self, edit: &Value) {
        let offset = |at: &Value| {
            (0..=self.text.len())
                .find(|&offset| {
                    self.text.is_char_boundary(offset) && position(&self.text, offset) == *at
                })
                .unwrap()
        };
        let span = offset(&edit["range"]["start"])..offset(&edit["range"]["end"]);
        self.text.replace_range(span, edit["newText"].as_str().unwrap());
        self.tell("didChange", json!({"textDocument": {"uri": URI, "version": 2}, "contentChanges": [{"range": edit["range"], "text": edit["newText"]}]}));
    }

    /// `None` if nothing is published.
    fn diagnostics(&mut self) -> Option<Value> {
        let Message::Notification(mut published) = self.server.diagnose().pop()? else { panic!() };
        Some(published.params["diagnostics"].take())
    }

    fn codes(&mut self) -> Option<Value> {
        Some(
            self.diagnostics()?
                .as_array()
                .unwrap()
                .iter()
                .map(|diagnostic| diagnostic["code"].clone())
                .collect(),
        )
    }

    fn fix(&mut self, near: &str, title: &str) {
        let actions = self.ask("codeAction", self.text.find(near).unwrap());
        let action = actions
            .as_array()
            .unwrap()
            .iter()
            .find(|action| action["title"].as_str().unwrap().starts_with(title));
        self.apply(&action.unwrap_or_else(|| panic!("{actions:#}"))["edit"]["changes"][URI][0]);
    }
}

#[test]
fn columns_are_in_utf_16() {
    for text in [BOARD.to_owned(), BOARD.replace('\n', "\r\n")] {
        let range = Editor::open(&text).diagnostics().unwrap()[0]["range"].take();
        assert_eq!(
            range,
            json!({"start": {"line": 12, "character": 21}, "end": {"line": 12, "character": 27}})
        );
    }
}

#[test]
fn each_quick_fix_only_adds_what_resolves_its_finding() {
    for (title, added) in [
        ("Restore", "operation: restore_original"),
        ("Keep", "operation: keep"),
        ("Allow", "# Keep me. # kandev-workflow: allow[carry-forward]"),
    ] {
        for board in [BOARD.to_owned(), BOARD.replace('\n', "\r\n")] {
            let mut editor = Editor::open(&board);
            editor.fix("Review", title);
            assert_eq!(editor.codes(), Some(json!([])), "{}", editor.text);
            assert!(
                editor.text.contains(added)
                    && editor.text.starts_with(&board[..board.find("position: 1").unwrap()])
            );
        }
    }
}

#[test]
fn a_misspelling_is_put_right_with_its_quotes() {
    for (right, wrong) in [
        ("codex", "codx"),
        ("luna", "lunna"),
        ("effort", "efort"),
        ("operation: set", "operation: sat"),
        ("config_options", "config_option"),
    ] {
        for board in [BOARD.to_owned(), BOARD.replace("luna", "'luna'")] {
            let mut editor = Editor::open(&board.replace(right, wrong));
            editor.fix(wrong, "Change to");
            assert_eq!(editor.text, board);
        }
    }
}

#[test]
fn half_typed_lines_are_completed() {
    for (whole, typed, label, result) in [
        ("agent_name: codex", "agent_name: co‸", "codex", "agent_name: codex"),
        ("model: luna", "model: ‸", "terra", "model: terra"),
        ("model: luna", "model: \"t‸", "terra", "model: \"terra\n"),
        ("model: luna", "model: l‸un # why", "luna", "model: luna # why"),
        ("{effort: max}", "{effort: ‸", "high", "{effort: high\n"),
        ("{effort: max}", "{effort: 'm‸ax'}", "low", "{effort: 'low'}"),
        ("{effort: max}", "\n            sp‸", "speed", "  speed\n"),
        (
            "position: 1}",
            "position: 1, agent_profile: {agent_name: ‸}}",
            "Claude",
            "agent_name: Claude}}",
        ),
    ] {
        let text = BOARD.replace(whole, typed);
        let mut editor = Editor::open(&text.replace('‸', ""));
        let items = editor.ask("completion", text.find('‸').unwrap());
        let item = items.as_array().into_iter().flatten().find(|item| item["label"] == label);
        editor.apply(&item.unwrap_or_else(|| panic!("{typed}: {items}"))["textEdit"]);
        assert!(editor.text.contains(result), "{}", editor.text);
    }
}

#[test]
fn other_yaml_gets_nothing() {
    for text in ["services:\n  db: {image: postgres}\n", "steps: [", "- milk\n"] {
        let mut editor = Editor::open(text);
        assert_eq!(
            (editor.codes(), editor.ask("hover", 0), editor.ask("completion", 3)),
            (None, Value::Null, Value::Null)
        );
    }
}

#[test]
fn a_changed_or_broken_policy_shows_at_the_next_refresh() {
    let mut editor = Editor::open(BOARD);
    assert_eq!(editor.diagnostics().unwrap()[0]["severity"], 2);
    editor.server.refresh();
    assert_eq!(editor.codes(), None);
    let policy: Policy = "severity.carry-forward = 'error'".parse().unwrap();
    editor.setting.replace_with(|old| {
        let mut new = FileSetup::default();
        (new.checker, new.revision, new.trouble) =
            (old.checker.clone().with_policy(policy, ""), 1, Some("no file".into()));
        new
    });
    editor.server.refresh();
    let diagnostics = editor.diagnostics().unwrap();
    assert_eq!(
        json!([diagnostics[0]["severity"], diagnostics[1]["message"]]),
        json!([1, "no file"])
    );
    let Some(Message::Notification(cleared)) =
        editor.tell("didClose", json!({"textDocument": {"uri": URI}}))
    else {
        panic!()
    };
    assert_eq!(cleared.params["diagnostics"], json!([]));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn after_any_typing_it_answers_as_for_a_file_opened_so(keys in proptest::collection::vec((any::<prop::sample::Index>(), 0..6usize, "[a: \n{}\\[\\]'\"#&*🙂-]{0,3}"), 1..6)) {
        let mut editor = Editor::open(BOARD);
        editor.codes();
        for (at, removed, typed) in keys {
            let start = editor.text.floor_char_boundary(at.index(editor.text.len()));
            let end = editor.text.floor_char_boundary(start + removed);
            editor.apply(&json!({"range": {"start": position(&editor.text, start), "end": position(&editor.text, end)}, "newText": typed}));
            let (published, afresh) = (editor.diagnostics(), Editor::open(&editor.text).diagnostics());
            prop_assert!(published == afresh || afresh.is_none());
            ["hover", "completion", "codeAction", "inlayHint"].into_iter().for_each(|method| drop(editor.ask(method, start)));
        }
    }
}
