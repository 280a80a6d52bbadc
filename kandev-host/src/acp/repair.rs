//! Finds the JSON-RPC message in a line, as agents really write them.

use kandev_acp_model::without_lone_surrogates;
use serde_json::{Deserializer, Value, json};

/// How many `{` of a line are tried as its message's start. A terminal's title may hold some, and each costs a parse.
const MOST_STARTS: usize = 8;
const INTERNAL_ERROR: i32 = -32603;

/// The message in a form that the SDK takes; `None` for a line that holds none, such as a log's.
pub fn message(line: &[u8]) -> Option<String> {
    let line = String::from_utf8_lossy(line);
    let line = without_lone_surrogates(&line);
    for (start, _) in line.match_indices('{').take(MOST_STARTS) {
        let (before, rest) = line.split_at(start);
        let Some(Ok(value)) = Deserializer::from_str(rest).into_iter::<Value>().next() else {
            continue;
        };
        // A log line may quote a message. Only a reply does no harm by coming twice.
        let is_reply = value.get("jsonrpc").is_some() && value.get("method").is_none();
        if let Some(message) = normalized(value)
            && (is_reply || is_invisible(before))
        {
            return Some(message.to_string());
        }
    }
    None
}

/// Whether a terminal would show nothing for this text.
fn is_invisible(text: &str) -> bool {
    let last_row = text.rsplit('\r').next().unwrap_or_default();
    let mut shown = anstream::adapter::strip_str(last_row).flat_map(str::chars);
    shown.all(|character| {
        character.is_whitespace() || matches!(character, '\u{feff}' | char::REPLACEMENT_CHARACTER)
    })
}

/// The message as strict JSON-RPC. `None` if it is neither a call nor a reply with a usable id.
fn normalized(mut message: Value) -> Option<Value> {
    let mut take = |key: &str| message.get_mut(key).map(Value::take);
    let id = take("id");
    let method = take("method");
    let params = take("params");
    let result = take("result");
    let error = take("error");
    let is_reply = result.is_some() || error.is_some() || message.get("jsonrpc").is_some();
    let mut message = json!({"jsonrpc": "2.0"});
    if let Some(method) = method.filter(Value::is_string) {
        message["method"] = method;
        message["params"] = params.filter(Value::is_object).unwrap_or_else(|| json!({}));
    } else if !is_reply {
        return None;
    } else if let Some(error) = error.filter(|error| !error.is_null()) {
        message["error"] = normalized_error(error);
    } else {
        message["result"] = result.unwrap_or_default();
    }
    match id.filter(|id| id.is_string() || id.is_i64()) {
        Some(id) => message["id"] = id,
        None if message.get("method").is_none() => return None,
        None => {}
    }
    Some(message)
}

fn normalized_error(error: Value) -> Value {
    let code = error["code"].as_i64().and_then(|code| i32::try_from(code).ok());
    let text = error["message"].as_str().or(error.as_str()).unwrap_or("no reason was given");
    json!({"code": code.unwrap_or(INTERNAL_ERROR), "message": text, "data": error["data"]})
}
