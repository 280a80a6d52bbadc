//! Reads a message's parameters into the protocol's types.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The types require some fields that this server can do without. Those are filled in, since a document that is
/// ignored for lack of one would look like a document without mistakes.
pub(super) fn read<T: DeserializeOwned>(mut params: Value) -> serde_json::Result<T> {
    if let Some(document) = params.get_mut("textDocument").and_then(Value::as_object_mut) {
        document.insert("languageId".to_owned(), json!(""));
        if document.get("version").is_none_or(Value::is_null) {
            document.insert("version".to_owned(), json!(0));
        }
    }
    serde_json::from_value(params)
}

/// Cuts a code action request's context down to the kinds that it asks for. The diagnostics in it go unused, and may be
/// another server's.
pub(super) fn keep_only_kinds(params: &mut Value) {
    let only = params["context"]["only"].clone();
    if let Some(params) = params.as_object_mut() {
        params.insert("context".to_owned(), json!({"diagnostics": [], "only": only}));
    }
}
