//! Every reply is JSON, and none is a panic. Each line of the input is `METHOD REQUEST`.
#![no_main]

use kandev_json::{JsonEditor, JsonOperation, call};

libfuzzer_sys::fuzz_target!(|script: &str| {
    let (mut operation, mut editor) = (JsonOperation::start("", ""), None);
    for (method, request) in script.lines().filter_map(|line| line.split_once(' ')) {
        let reply = match (method.split_once('.'), &mut editor) {
            (Some(("start", method)), _) => {
                operation = JsonOperation::start(method, request);
                operation.next()
            }
            (Some(("answer", _)), _) => operation.answer(request),
            (Some(("open", _)), _) => {
                editor = JsonEditor::open(request).ok();
                continue;
            }
            (Some((_, method)), Some(editor)) => editor.call(method, request),
            _ => call(method, request),
        };
        let reply: serde_json::Value = serde_json::from_str(&reply).unwrap();
        assert_ne!(reply["error"]["code"], "panic");
    }
});
