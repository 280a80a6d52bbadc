//! What people get to read.

use kandev_acp_model::Field;
use kandev_session::sanitize;
use kandev_testkit::Habit;
use serde_json::json;

use crate::host::*;

#[test]
fn a_warning_names_step_family_failed_field_and_retained_value_in_kandevs_shape() {
    let message = "401 for key sk-live-0123456789abcdef in /home/me/.codex/auth.json".into();
    let host = Host::with([Habit::Refuses {
        field: Field::option("effort"),
        value: "max".into(),
        message,
    }]);
    let expected = json!({
        "type": "status", "author_type": "agent", "requests_input": false, "task_id": "task", "task_session_id": "original",
        "content": "Session settings for `codex-acp` in step `Implement`: `effort` is `high`, not `max` \
                    (the agent refused: 401 for key [secret] in [path]). As asked, the model is `luna`.",
        "metadata": {"variant": "warning", "workflow_session_config": true, "workflow_step_id": "step-1"},
    });
    assert_eq!(host.enter(&luna_max()).warning.unwrap().to_status_message(), expected);
}

#[test]
fn provider_text_loses_secrets_paths_and_control_characters() {
    let cases = [
        ("Authorization: Bearer abc.def-123456", "Authorization: [secret] [secret]"),
        (r#"{"api_key": "hunter two", "model": "x"}"#, r#"{"api_key": [secret], "model": "x"}"#),
        (
            "GET https://api.example/v1?token=hunter2&x=1",
            "GET https://api.example/v1?token=[secret]&x=1",
        ),
        ("postgres://kandev:p@ss@db/kandev is down", "postgres://[secret]@db/kandev is down"),
        (r"cannot open C:\Users\Jo Doe\key.txt now", "cannot open [path] now"),
        ("open '/home/jo doe/x' or ~/y", "open '[path]' or [path]"),
        ("\x1b[31mred\x1b[0m\r\nnext\u{202e}line", "red next line"),
        ("model openai/gpt-6-luna is unknown", "model openai/gpt-6-luna is unknown"),
    ];
    for (text, expected) in cases {
        assert_eq!(sanitize(text), expected);
    }
}

#[test]
fn provider_text_is_cut_to_300_characters() {
    let text = sanitize(&"模 ".repeat(100_000));
    assert_eq!((text.chars().count(), text.chars().last()), (300, Some('…')));
}
